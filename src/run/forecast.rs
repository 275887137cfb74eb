//! What a plan would ask, without asking it.

use serde::Serialize;

use super::Plan;
use super::resume::Earlier;
use crate::error::Problem;
use crate::model::Usage;
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::Side;
use crate::text::estimated_tokens;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Forecast {
    pub(crate) suite_id: String,
    pub(crate) side: Side,
    pub(crate) prompt_version: String,
    pub(crate) provider: String,
    pub(crate) model: String,
    pub(crate) cases: usize,
    /// Those that are still to be drawn. Each takes a call, and one more for each further turn.
    pub(crate) samples: u64,
    pub(crate) resumed_samples: u64,
    pub(crate) may_take_more_turns: bool,
    /// The cache may hold some of them, which is known only once they are asked for.
    pub(crate) may_be_cached: bool,
    /// An estimate, of each sample's first request without its attachments.
    pub(crate) input_tokens: u64,
    pub(crate) input_cost_usd: Option<f64>,
    /// The samples that may go to the judge, and to the embedding model.
    pub(crate) judged_samples: u64,
    pub(crate) embedded_samples: u64,
    /// What a live run still lacks.
    pub(crate) needs: Option<String>,
}

impl Plan {
    pub(crate) fn forecast(&self, project: &Project) -> Result<Forecast, Problem> {
        let (sampler, earlier) = (&self.sampler, Earlier::open(&self.earlier_journals(project).unwrap_or_default()));
        let (suite, target) = (&sampler.suite, &sampler.target);
        let tools = sampler.tools.as_ref().map(|tools| serde_json::json!(tools.catalog.specs()).to_string());
        let selected: std::collections::HashSet<_> = suite.selected.iter().collect();
        let (mut samples, mut input_tokens, all) = (0, 0, suite.selected.len() as u64 * u64::from(self.repeat));
        for case in suite.dataset.cases()?.flatten().filter(|case| selected.contains(&case.key())) {
            let wanted = (0..self.repeat).filter(|number| earlier.find(&case, *number).is_none()).count() as u64;
            let parts = [&*sampler.prompt_for(&case)?, &case.input, tools.as_deref().unwrap_or_default()];
            samples += wanted;
            input_tokens += wanted * parts.into_iter().map(estimated_tokens).sum::<u64>();
        }
        let at_most = |cases: usize| samples.min(cases as u64 * u64::from(self.repeat));
        let is_replayed = matches!(sampler.replies, Replies::Replay(_));
        let lacking = sampler.targets().filter(|_| !is_replayed).find_map(|target| project.endpoint(target).err());
        Ok(Forecast {
            suite_id: suite.config.id.clone(),
            side: sampler.side,
            prompt_version: suite.prompt.version.clone(),
            provider: target.provider.clone(),
            model: target.identity.model.clone(),
            cases: suite.selected.len(),
            samples,
            resumed_samples: all - samples,
            may_take_more_turns: tools.is_some() || suite.flow.is_some(),
            may_be_cached: matches!(sampler.replies, Replies::Cache(..)),
            input_tokens,
            input_cost_usd: target.price().map(|price| price.of(Usage::new(input_tokens, 0)).unwrap_or_default()),
            judged_samples: at_most(suite.needs.judged),
            embedded_samples: at_most(suite.needs.embedded),
            needs: lacking.and_then(|problem| problem.hint),
        })
    }
}
