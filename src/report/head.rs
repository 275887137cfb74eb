//! All of a report but its cases.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Brief, Status, Tally};
use crate::dataset::{CaseKey, Shard};
use crate::model::{Api, Bill, Price, ToolChoice, ToolMode, Usage, add_dollars};
use crate::project::StoredFlow;

/// The version of the keys that promptmgr adds. It rises when an older reader would misread them.
pub(super) const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Head {
    /// PromptManager's format, which is `"1"`.
    pub(crate) version: String,
    /// Missing where PromptManager wrote the report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) promptmgr: Option<Producer>,
    pub(crate) suite_id: String,
    pub(crate) provider: String,
    pub(crate) model: String,
    #[serde(default)]
    pub(crate) started_at: String,
    #[serde(default)]
    pub(crate) ended_at: String,
    /// The run was stopped before every sample had finished.
    #[serde(default)]
    pub(crate) partial: bool,
    /// The replies came from recordings.
    #[serde(default)]
    pub(crate) replayed: bool,
    /// `--tag` or `--case` left cases out.
    #[serde(default)]
    pub(crate) filtered: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<ShardRecord>,
    /// The samples that every case was to get. A gate draws more of some.
    pub(crate) repeat: Option<u32>,
    #[serde(default)]
    pub(crate) summary: Summary,
    #[serde(default)]
    pub(crate) warnings: Vec<String>,
    #[serde(default)]
    pub(crate) prompt: PromptRecord,
    #[serde(flatten)]
    pub(crate) settings: Option<Settings>,
    /// The versions that the provider said had answered.
    #[serde(default)]
    pub(crate) model_versions: Vec<String>,
    pub(crate) git_commit: Option<String>,
    pub(crate) dataset_path: Option<String>,
    /// A hash of the schema and the assertions.
    pub(crate) checks_hash: Option<CaseKey>,
    /// A hash of the tools module and the files that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tools_hash: Option<CaseKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) price: Option<Price>,
    /// Never masked, like the prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) flow: Option<StoredFlow>,
    /// The cases ran through an agent that is written in Rust.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) own_agent: bool,
}

impl Head {
    /// The first thing that keeps its samples from standing beside the other's in one report.
    pub(crate) fn difference(&self, other: &Self) -> Option<&'static str> {
        let aspects = [
            ("the suite", self.suite_id == other.suite_id),
            // A base's prompt lies in another copy each time.
            ("the prompt", (&self.prompt.version, &self.prompt.text) == (&other.prompt.version, &other.prompt.text)),
            ("the flow", self.flow == other.flow),
            ("the model", (&self.provider, &self.model) == (&other.provider, &other.model)),
            ("the parameters", self.settings == other.settings),
            ("the checks", self.checks_hash == other.checks_hash),
            ("the tools", self.tools_hash == other.tools_hash),
            ("`--replay`", self.replayed == other.replayed),
        ];
        aspects.into_iter().find(|(_, is_same)| !is_same).map(|(name, _)| name)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ShardRecord {
    pub(crate) part: Shard,
    /// A hash of the cases of all parts together.
    pub(crate) cases_hash: CaseKey,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Producer {
    pub(crate) format: u32,
    pub(crate) version: String,
}

impl Producer {
    pub(crate) fn this() -> Self {
        Self { format: FORMAT, version: env!("CARGO_PKG_VERSION").to_owned() }
    }
}

/// The totals of a run. A case counts by its first sample.
///
/// [`Report`](super::Report) has an example.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// The cases in the report.
    pub total: usize,
    /// Those that passed.
    pub pass: usize,
    /// Those whose answer failed a check.
    pub fail: usize,
    /// Those that got no answer to check.
    pub error: usize,
    /// How long the run took.
    pub duration_ms: u64,
    /// The replies that the model gave.
    pub calls: u64,
    /// The tokens of all samples.
    pub usage: Usage,
    /// What those tokens cost in dollars, if that is known.
    pub cost_usd: Option<f64>,
    /// What the judge and the embedding model took besides.
    #[serde(skip_serializing_if = "Bill::is_empty")]
    pub(crate) grading: Bill,
    /// The part of all that which was asked for now, where the rest came from the cache or a resumed run.
    #[serde(skip_serializing_if = "Option::is_none")]
    paid: Option<Paid>,
    pub(crate) samples: Tally,
    pub(crate) first_pass: FirstPass,
    /// The samples whose flow warned of something.
    #[serde(skip_serializing_if = "super::sample::is_zero")]
    pub(crate) warned: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Paid {
    pub(crate) model: Bill,
    pub(crate) grading: Bill,
}

impl Paid {
    pub(crate) fn calls(self) -> u64 {
        self.model.calls.saturating_add(self.grading.calls)
    }
}

/// The samples that every case got, without those that a gate drew of its suspects.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct FirstPass {
    pub(crate) samples: Tally,
    pub(crate) usage: Usage,
    pub(crate) cost_usd: Option<f64>,
    /// Summed over the samples that are evidence.
    pub(crate) latency_ms: u64,
}

impl FirstPass {
    /// A sum's share for each sample that got a reply.
    pub(crate) fn mean(self, sum: f64) -> Option<f64> {
        let answered = self.samples.total() - self.samples.no_evidence;
        (answered > 0).then(|| sum / f64::from(answered))
    }
}

impl std::ops::AddAssign for FirstPass {
    fn add_assign(&mut self, more: Self) {
        self.samples += more.samples;
        self.usage += more.usage;
        self.cost_usd = add_dollars(self.cost_usd, more.cost_usd);
        self.latency_ms = self.latency_ms.saturating_add(more.latency_ms);
    }
}

impl Summary {
    pub(crate) fn of_nothing() -> Self {
        Self {
            cost_usd: Some(0.0),
            first_pass: FirstPass { cost_usd: Some(0.0), ..FirstPass::default() },
            ..Self::default()
        }
    }

    /// What all of its samples took, whenever they were drawn.
    pub(crate) fn taken(&self) -> Paid {
        let cost_usd = if self.calls == 0 && self.usage.total_tokens == 0 { Some(0.0) } else { self.cost_usd };
        Paid { model: Bill { calls: self.calls, usage: self.usage, cost_usd }, grading: self.grading }
    }

    pub(crate) fn paid(&self) -> Paid {
        self.paid.unwrap_or_else(|| self.taken())
    }

    pub(crate) fn charge(&mut self, model: Bill, grading: Bill, more: Paid) {
        let (mut all, mut paid) = (self.taken(), self.paid());
        all.model += model;
        all.grading += grading;
        paid.model += more.model;
        paid.grading += more.grading;
        (self.calls, self.usage, self.cost_usd, self.grading) =
            (all.model.calls, all.model.usage, all.model.cost_usd, all.grading);
        self.paid = (paid.calls() != all.calls()).then_some(paid);
    }

    /// Sets the counts of cases.
    pub(crate) fn count_cases(&mut self, briefs: &[Brief]) {
        let with = |status: Status| briefs.iter().filter(|brief| brief.status == status).count();
        (self.total, self.pass) = (briefs.len(), with(Status::Pass));
        (self.fail, self.error) = (with(Status::Fail), with(Status::Error));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PromptRecord {
    pub(crate) prompt_id: String,
    pub(crate) version: String,
    pub(crate) path: Option<String>,
    /// Never masked, since a gate may send it again.
    pub(crate) text: Option<String>,
}

/// How the model was asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settings {
    pub(crate) api: Api,
    pub(crate) params: Map<String, Value>,
    pub(crate) tool_mode: ToolMode,
    pub(crate) tool_choice: ToolChoice,
    pub(crate) parallel_tool_calls: Option<bool>,
    pub(crate) structured_output: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) interpolate: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trace: Option<crate::trace::Stage>,
}
