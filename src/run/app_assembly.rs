//! Puts a suite's app together with the providers that its calls go to.

use std::sync::Arc;

use super::RunOptions;
use super::paced_model::PacedModel;
use crate::error::{Diagnostics, Problem};
use crate::model::store::IgnoredText;
use crate::project::{Project, Suite};
use crate::report::Side;
use crate::subject::{App, AppProvider, AppProviders};

/// Each is a whole process of the user's program, which may well take some hundred megabytes.
const DEFAULT_INSTANCES: usize = 8;
const MAX_CASES_NAMED: usize = 10;

/// The most processes of a suite's app, and so the most samples at once. A suite without an app has no such limit.
pub(super) fn instances_of(suite: &Suite, options: &RunOptions) -> usize {
    let Some(app) = &suite.config.app else { return usize::MAX };
    app.instances.or(options.concurrency).map_or(DEFAULT_INSTANCES, usize::from)
}

pub(super) fn assemble_app(
    project: &Project,
    suite: &Suite,
    options: &RunOptions,
    own: &PacedModel,
    side: Side,
    found: &mut Diagnostics,
) -> Option<App> {
    let loaded = project.load_app(&suite.config, found)?;
    // The config's own check has reported a pattern that is of no use.
    let ignored = IgnoredText::new(&loaded.config.ignore).ok()?;
    let providers = AppProviders::new(providers_beside(own, project, options), Arc::clone(&options.budget), ignored);
    let instances = instances_of(suite, options);
    let app = App::new(&suite.config.id, loaded, side, providers, instances, options.notices.clone());
    // A dataset that cannot be read has been reported with the suite's other files.
    let cases = suite.dataset.cases().into_iter().flatten().filter_map(Result::ok);
    let at_its_line =
        |case: crate::dataset::Case| Some(app.check_case(&case).err()?.at(&suite.dataset.path, case.line));
    let problems: Vec<Problem> = cases.filter_map(at_its_line).take(MAX_CASES_NAMED).collect();
    for problem in problems {
        found.error(problem);
    }
    Some(app)
}

/// The run's own provider, and then all others.
fn providers_beside(own: &PacedModel, project: &Project, options: &RunOptions) -> Vec<AppProvider> {
    let own_target = &own.model.target;
    let mut paced = vec![(own_target.clone(), Arc::clone(&own.pace))];
    for id in project.provider_ids().into_iter().filter(|id| *id != own_target.provider) {
        // One that cannot be used has been reported with the config's other mistakes.
        if let Ok(target) = project.target_at(id, "") {
            let pace = options.pace(&target);
            paced.push((target, pace));
        }
    }
    let provider = |(target, pace)| {
        let endpoint = project.endpoint(&target);
        AppProvider::new(target, endpoint, &own.model.replies, pace)
    };
    paced.into_iter().map(provider).collect()
}
