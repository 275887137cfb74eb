//! All of a report but its cases.

use serde::{Deserialize, Serialize};

use super::Summary;
use crate::dataset::{CaseKey, Shard};
use crate::model::Price;
use crate::project::StoredFlow;
use crate::setup::{MeasureSetup, PromptRecord, Settings, Setup};
use crate::text::timestamp;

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
    #[serde(default, skip_serializing_if = "MeasureSetup::is_empty")]
    pub(crate) measures: MeasureSetup,
    /// A hash of the tools module and the files that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tools_hash: Option<CaseKey>,
    /// A hash of how the tools were run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool_settings_hash: Option<CaseKey>,
    /// A hash of the files that `dependsOn` matched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) depends_on_hash: Option<CaseKey>,
    /// A hash of the models' addresses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) endpoints_hash: Option<CaseKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) price: Option<Price>,
    /// Never masked, like the prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) flow: Option<StoredFlow>,
    /// The cases ran through an agent that is written in Rust.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) own_agent: bool,
    /// Present where the subject is an app: a hash of how it was run, and of the files that it leads to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) app_hash: Option<CaseKey>,
}

impl Head {
    /// The head of a run that starts now under this setup.
    pub(crate) fn of_new_run(setup: &Setup) -> Self {
        let Setup {
            suite_id,
            prompt,
            own_agent,
            app_hash,
            provider,
            model,
            settings,
            flow,
            checks_hash,
            measures,
            tools_hash,
            tool_settings_hash,
            depends_on_hash,
            endpoints_hash,
            replayed,
            git_commit,
            // The hash of the tools covers their descriptions, and the rest means something only on this machine.
            tool_descriptions: _,
            config_hash: _,
            dependencies: _,
        } = setup.clone();
        Self {
            version: "1".to_owned(),
            promptmgr: Some(Producer::this()),
            suite_id,
            provider,
            model,
            started_at: timestamp(),
            ended_at: String::new(),
            partial: true,
            replayed,
            filtered: false,
            shard: None,
            repeat: None,
            summary: Summary::of_nothing(),
            warnings: Vec::new(),
            prompt,
            settings,
            model_versions: Vec::new(),
            git_commit,
            dataset_path: None,
            checks_hash,
            measures,
            tools_hash,
            tool_settings_hash,
            depends_on_hash,
            endpoints_hash,
            price: None,
            flow,
            own_agent,
            app_hash,
        }
    }

    /// What its run was set up with, as far as a report records that.
    pub(crate) fn setup(&self) -> Setup {
        Setup {
            suite_id: self.suite_id.clone(),
            prompt: self.prompt.clone(),
            own_agent: self.own_agent,
            app_hash: self.app_hash,
            provider: self.provider.clone(),
            model: self.model.clone(),
            settings: self.settings.clone(),
            tool_descriptions: Default::default(),
            flow: self.flow.clone(),
            checks_hash: self.checks_hash,
            measures: self.measures.clone(),
            tools_hash: self.tools_hash,
            tool_settings_hash: self.tool_settings_hash,
            depends_on_hash: self.depends_on_hash,
            endpoints_hash: self.endpoints_hash,
            replayed: self.replayed,
            git_commit: self.git_commit.clone(),
            config_hash: None,
            dependencies: Default::default(),
        }
    }

    /// Whether its run went through every case of the dataset.
    pub(crate) fn covers_every_case(&self) -> bool {
        !self.partial && !self.filtered && self.shard.is_none()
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
