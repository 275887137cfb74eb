//! Checks all that a run needs, without calling a model.

use serde::Serialize;

use super::{Project, Suite};
use crate::dataset::Selection;
use crate::error::{Diagnostics, Problem};
use crate::tool::sandbox;

#[derive(Default)]
pub(crate) struct Checkup {
    pub(crate) suites: Vec<SuiteState>,
    pub(crate) providers: Vec<ProviderState>,
    /// Missing where no suite has tools.
    pub(crate) sandbox: Option<Network>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SuiteState {
    pub(crate) id: String,
    /// Missing where the suite cannot run, and empty where its subject has no versions.
    pub(crate) prompt_version: Option<String>,
    #[serde(skip)]
    pub(crate) is_app: bool,
    pub(crate) cases: usize,
    pub(crate) tools: usize,
}

#[derive(Serialize)]
pub(crate) struct ProviderState {
    pub(crate) id: String,
    /// What a live run still needs. It is no error, since a replay does without.
    pub(crate) needs: Option<String>,
}

/// What keeps handlers off the network.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Network {
    Allowed,
    DeniedByKernel,
    DeniedInProcess,
}

impl Network {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Allowed => "handlers may use the network, as `toolRunner.network` says",
            Self::DeniedByKernel => "the kernel denies handlers the network, and their child processes too",
            Self::DeniedInProcess => "the network is blocked inside handlers, but not for their child processes",
        }
    }
}

impl Project {
    pub(crate) async fn check_up(&self, suite_id: Option<&str>, found: &mut Diagnostics) -> Checkup {
        let mut checkup = Checkup::default();
        for config in found.take(self.suites(suite_id)).unwrap_or_default() {
            let mut own = Diagnostics::default();
            let suite = self.load_suite(config, None, &Selection::default(), &mut own);
            let are_files_sound = own.errors.is_empty();
            self.load_app(config, &mut own);
            let tools = self.load_tools(config, &mut own).await;
            if let Some(flow) = suite.as_ref().and_then(|suite| suite.flow.as_ref()) {
                tools.iter().for_each(|tools| flow.check_tools(tools.as_ref(), &mut own));
                own.errors.extend(
                    self.target(config, None, None).ok().and_then(|target| flow.targets(self, config, &target).err()),
                );
            }
            if let Some(suite) = &suite {
                tools.iter().for_each(|tools| suite.check_needs(tools.as_ref(), &mut own));
                self.helpers(&suite.config, &suite.needs, &mut own);
            }
            let tools = tools.flatten();
            if let Some(tools) = tools.as_ref().filter(|_| config.runs_code()) {
                tools.shut_down().await;
                checkup.sandbox = Some(self.network());
            }
            if let Some(suite) = suite.as_ref().filter(|_| are_files_sound) {
                let warnings = own.take(self.review_cases(suite));
                own.warnings.extend(warnings.unwrap_or_default());
            }
            checkup.suites.push(SuiteState {
                id: config.id.clone(),
                cases: suite.as_ref().map_or(0, |suite| suite.selected.len()),
                prompt_version: suite.filter(|_| own.errors.is_empty()).map(|suite| suite.prompt_version().to_owned()),
                is_app: config.app.is_some(),
                tools: tools.map_or(0, |tools| tools.catalog.specs().len()),
            });
            own.warnings.extend(self.foreign_parameters(config));
            found.absorb(own);
            let of_app = self.target(config, None, None).ok().filter(|target| target.is_for_an_app);
            for id in config.model_by_provider.keys().chain(of_app.iter().map(|target| &target.provider)) {
                if checkup.providers.iter().all(|known| known.id != *id) {
                    let lacking = self.target_at(id, "").and_then(|target| self.endpoint(&target)).err();
                    checkup
                        .providers
                        .push(ProviderState { id: id.clone(), needs: lacking.and_then(|problem| problem.hint) });
                }
            }
        }
        #[cfg(feature = "git")]
        if self.exposes_keys() {
            found.warn(
                Problem::new("git does not ignore this file")
                    .in_file(&self.root.join(".env"))
                    .hint("add `.env` to `.gitignore`"),
            );
        }
        if self.config.privacy.encryption_at_rest {
            let message =
                "`encryptionAtRest` encrypts nothing: it keeps unmasked data off the disk, and turns off recording";
            found.warn(Problem::new(message).in_file(self.config_path()));
        }
        checkup
    }

    /// The warnings that take another pass over the cases, which a run does not spend time on.
    fn review_cases(&self, suite: &Suite) -> Result<Vec<Problem>, Problem> {
        let mut warnings = suite.dataset.impossible_expectations(&suite.grader)?;
        if !self.config.privacy.allow_raw_production_fixtures {
            warnings.extend(suite.dataset.personal_data()?);
        }
        Ok(warnings)
    }

    fn network(&self) -> Network {
        match (self.config.tool_runner.network, sandbox::kernel_denies_network()) {
            (true, _) => Network::Allowed,
            (false, true) => Network::DeniedByKernel,
            (false, false) => Network::DeniedInProcess,
        }
    }
}
