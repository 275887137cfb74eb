//! What a plan would ask, without asking it.

use serde::Serialize;

use super::Plan;
use super::resume::EarlierSamples;
use crate::error::Problem;
use crate::model::store::Replies;
use crate::model::{Price, Usage};
use crate::project::Project;
use crate::report::Side;
use crate::text::estimated_tokens;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Forecast {
    pub(crate) suite_id: String,
    pub(crate) side: Side,
    pub(crate) prompt_version: String,
    #[serde(skip)]
    pub(crate) subject: String,
    #[serde(skip)]
    pub(crate) is_app: bool,
    pub(crate) provider: String,
    pub(crate) model: String,
    pub(crate) cases: usize,
    /// Those that are still to be drawn. Each takes a call, and one more for each further turn.
    pub(crate) samples: u64,
    pub(crate) resumed_samples: u64,
    pub(crate) may_take_more_turns: bool,
    /// The cache may hold some of them, which is known only once they are asked for.
    pub(crate) may_be_cached: bool,
    pub(crate) is_batched: bool,
    /// An estimate, of each sample's first request without its attachments.
    pub(crate) input_tokens: u64,
    pub(crate) input_cost_usd: Option<f64>,
    /// The samples that may go to the judge, and to the embedding model.
    pub(crate) judged_samples: u64,
    pub(crate) embedded_samples: u64,
    /// The most that the judge is asked in a first pass, where no path has `[*]`.
    pub(crate) judge_calls: u64,
    /// An estimate of what those cost without the answers that it is shown, and without its replies.
    pub(crate) judge_input_cost_usd: Option<f64>,
    /// What a live run still lacks.
    pub(crate) needs: Option<String>,
}

/// About what a judge's instructions and a rubric take.
const TOKENS_OF_A_JUDGES_PROMPT: u64 = 150;

impl Plan {
    pub(crate) fn forecast(&self, project: &Project) -> Result<Forecast, Problem> {
        self.forecast_with_comparisons(project, 0)
    }

    /// The same where its answers are to be compared with those of this many other runs, by each preference.
    pub(crate) fn forecast_with_comparisons(&self, project: &Project, other_runs: usize) -> Result<Forecast, Problem> {
        let Self { suite, sampler, repeat, .. } = self;
        let target = self.target();
        let earlier = EarlierSamples::open(&self.earlier_journals(project).unwrap_or_default());
        let tools = sampler.subject.harness.tools.as_ref();
        let tool_tokens =
            tools.map_or(0, |tools| estimated_tokens(&serde_json::json!(tools.catalog.specs()).to_string()));
        let is_app = sampler.subject.app().is_some();
        let mut samples = 0;
        let mut input_tokens = 0;
        let mut tokens_of_inputs = 0;
        for case in self.cases()? {
            let case = case?;
            let still_to_draw = (0..*repeat).filter(|number| earlier.find(&case, *number).is_none()).count() as u64;
            let message_tokens = if is_app { 0 } else { sampler.subject.prompt()?.estimated_tokens(&case)? };
            samples += still_to_draw;
            tokens_of_inputs += estimated_tokens(&case.input);
            input_tokens += still_to_draw * (message_tokens + tool_tokens);
        }
        let samples_of = |cases: usize| cases as u64 * u64::from(*repeat);
        let cases = suite.selected.len() as u64;
        // Each pair is judged in both orders.
        let comparison_calls = 2 * cases * (self.setup.measures.preferences().count() * other_runs) as u64;
        let judge_calls = (suite.needs.judge_calls as u64 * samples).div_ceil(cases.max(1)) + comparison_calls;
        let judge_tokens = judge_calls * (TOKENS_OF_A_JUDGES_PROMPT + tokens_of_inputs / cases.max(1));
        // The first sample is asked directly.
        let share_in_batches = Price::SHARE_IN_A_BATCH + (1.0 - Price::SHARE_IN_A_BATCH) / samples.max(1) as f64;
        let share_at =
            |provider: &str| if self.batches && provider == target.provider { share_in_batches } else { 1.0 };
        let judge_input_cost_usd = match sampler.grading.of_scores.judge.as_ref().filter(|_| judge_calls > 0) {
            Some(judge) => {
                // Answers are compared directly.
                let share_of_comparisons = comparison_calls as f64 / judge_calls as f64;
                let share = share_of_comparisons + (1.0 - share_of_comparisons) * share_at(&judge.target.provider);
                judge.target.price().and_then(|price| price.of(Usage::new(judge_tokens, 0))).map(|cost| cost * share)
            }
            None => Some(0.0),
        };
        let mut live_models = sampler.models().filter(|model| !model.is_replayed());
        let unreachable = live_models.find_map(|model| project.endpoint(&model.target).err());
        Ok(Forecast {
            suite_id: suite.config.id.clone(),
            side: sampler.side,
            prompt_version: suite.prompt_version().to_owned(),
            subject: self.setup.prompt.label(),
            provider: target.provider.clone(),
            model: target.identity.model.clone(),
            cases: suite.selected.len(),
            judge_calls,
            judge_input_cost_usd,
            samples,
            resumed_samples: samples_of(suite.selected.len()).saturating_sub(samples),
            may_take_more_turns: sampler.subject.may_take_several_turns(),
            may_be_cached: matches!(sampler.model().replies, Replies::Cache(..)),
            is_batched: self.batches,
            input_tokens,
            is_app,
            input_cost_usd: target
                .price()
                .filter(|_| !is_app)
                .map(|price| price.of(Usage::new(input_tokens, 0)).unwrap_or_default() * share_at(&target.provider)),
            judged_samples: samples.min(samples_of(suite.needs.judged)),
            embedded_samples: samples.min(samples_of(suite.needs.embedded)),
            needs: unreachable.and_then(|problem| problem.hint),
        })
    }
}
