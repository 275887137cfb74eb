//! What a report says about how its run was set up.

use super::Plan;
use super::sampler::Sampler;
use crate::error::Problem;
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::{Head, Mask, Producer, PromptRecord, Settings, ShardRecord, Summary};
use crate::text::timestamp;

impl Plan {
    /// The head of its report, as it stands before the first sample.
    pub(crate) fn head(&self, project: &Project) -> Head {
        let Sampler { suite, target, replies, others, agent, .. } = &self.sampler;
        let mut warnings: Vec<String> = self.warnings.iter().map(Problem::headline).collect();
        if project.config.privacy.redacts() {
            warnings.mask();
        }
        Head {
            version: "1".to_owned(),
            promptmgr: Some(Producer::this()),
            suite_id: suite.config.id.clone(),
            provider: target.provider.clone(),
            model: target.identity.model.clone(),
            started_at: timestamp(),
            ended_at: String::new(),
            partial: true,
            replayed: matches!(replies, Replies::Replay(_)),
            filtered: !self.selection.is_everything(),
            shard: self
                .selection
                .shard
                .and_then(|part| Some(ShardRecord { part, cases_hash: suite.dataset.fingerprint(&self.selection)? })),
            repeat: Some(self.repeat),
            summary: Summary::of_nothing(),
            warnings,
            prompt: PromptRecord {
                prompt_id: suite.prompt.id.clone(),
                version: suite.prompt.version.clone(),
                path: Some(project.relative(&suite.prompt.path)),
                text: Some(suite.prompt.text.clone()),
            },
            settings: Some(Settings {
                api: target.identity.api,
                params: target.params.as_ref().clone(),
                tool_mode: target.identity.tool_mode,
                tool_choice: target.settings.tool_choice,
                parallel_tool_calls: target.settings.parallel_tool_calls,
                structured_output: suite.config.structured_output,
                interpolate: suite.config.interpolate,
                trace: suite.config.trace,
            }),
            model_versions: Vec::new(),
            git_commit: project.head_commit(),
            dataset_path: Some(project.relative(&suite.dataset.path)),
            checks_hash: Some(suite.checks_hash),
            tools_hash: project.tools_hash(&suite.config),
            // One price cannot stand for several models.
            price: target.price().filter(|_| others.iter().all(|(other, _)| other.price() == target.price())),
            flow: suite.flow.as_ref().filter(|_| agent.is_none()).map(|flow| flow.stored.clone()),
            own_agent: agent.is_some(),
        }
    }
}
