//! Writes a suite around the user's own prompt or app: in a new config, or in the one that is there.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::ignore_file;
use super::own_subject::{OwnSubject, TypedSubject};
use super::suite_entry::{check_id, dataset_path_for, empty_dataset_for, render};
use super::written::Written;
use crate::config::environment::Environment;
use crate::config::{JSON_NAME, TYPESCRIPT_NAME};
use crate::error::{Diagnostics, Error, Problem};
use crate::files;
use crate::model::Vendor;
use crate::project::Project;
use crate::text::{choose_from, quoted_list};

/// Where Python's tools put a project's own interpreter.
const INTERPRETERS: [&str; 4] =
    [".venv/bin/python", "venv/bin/python", ".venv/Scripts/python.exe", "venv/Scripts/python.exe"];

pub(crate) struct WantedSuite<'a> {
    pub(crate) subject: TypedSubject<'a>,
    pub(crate) id: Option<&'a str>,
    pub(crate) provider: Option<&'a str>,
    pub(crate) model: Option<&'a str>,
    /// Replaces the config, or the suite's entry in it. Cases are never replaced.
    pub(crate) force: bool,
}

pub(crate) struct OwnSuite {
    pub(crate) id: String,
    pub(crate) subject: OwnSubject,
    pub(crate) provider: String,
    /// An app needs none.
    pub(crate) model: Option<String>,
    /// The variable for the provider's key, where that is not set yet.
    pub(crate) missing_key: Option<String>,
    pub(crate) written: Vec<(Written, PathBuf)>,
}

/// Starts a project in `folder` that has this one suite.
pub(crate) fn init(folder: &Path, wanted: &WantedSuite, found: &mut Diagnostics) -> Result<OwnSuite, Problem> {
    let config_path = folder.join(JSON_NAME);
    let subject = OwnSubject::read(wanted.subject, folder)?;
    let environment = Environment::load(folder, found);
    let has_key = |id: &&str| unset_key_of(id, &environment).is_none();
    let likely = wanted.model.and_then(vendor_of_model).or_else(|| Vendor::IDS.into_iter().find(has_key));
    let provider = wanted.provider.or(likely).unwrap_or("openai");
    if Vendor::of(provider).is_none() {
        let hint = format!(
            "start with one of {}; for another server, give that provider an `api` and a `baseUrl` in the config",
            quoted_list(Vendor::IDS)
        );
        return Err(Problem::new(format!("there is no provider `{provider}`")).hint(hint));
    }
    let mut suite = OwnSuite::new(wanted, subject, provider, wanted.model, found)?;
    suite.missing_key = unset_key_of(provider, &environment);

    let lock = files::lock_for_edit(&config_path)?;
    refuse_another_config(folder, wanted.force)?;
    let dataset = suite.write_dataset(folder, found)?;
    let config = suite.as_whole_config(interpreter_in(folder).filter(|_| suite.subject.is_python()));
    suite.written = vec![(Written::create(&config_path, config.as_bytes(), true)?, config_path), dataset];
    // The ignore file lies in the same folder, and so needs the same lock.
    drop(lock);
    let ignore_path = folder.join(".gitignore");
    suite.written.push((ignore_file::complete(&ignore_path)?, ignore_path));
    Ok(suite)
}

fn refuse_another_config(folder: &Path, force: bool) -> Result<(), Problem> {
    let (name, remedy) = if folder.join(TYPESCRIPT_NAME).exists() {
        (TYPESCRIPT_NAME, "delete it first")
    } else if folder.join(JSON_NAME).exists() && !force {
        (JSON_NAME, "replace it with `--force`")
    } else {
        return Ok(());
    };
    let hint = format!("add to it with `promptmgr add-suite ID` and the same flags, or {remedy}");
    Err(Problem::new("this folder has a config already").in_file(&folder.join(name)).hint(hint))
}

impl Project {
    pub(crate) fn add_own_suite(&self, wanted: &WantedSuite, found: &mut Diagnostics) -> Result<OwnSuite, Error> {
        self.editing_config(|project| project.add_own_suite_under_lock(wanted, found))
    }

    fn add_own_suite_under_lock(&self, wanted: &WantedSuite, found: &mut Diagnostics) -> Result<OwnSuite, Problem> {
        let subject = OwnSubject::read(wanted.subject, &self.root)?;
        let provider = self.provider_for(wanted)?;
        let model_of_others = self.config.suites.iter().find_map(|suite| suite.model_by_provider.get(provider));
        let model = wanted.model.or(model_of_others.map(String::as_str).filter(|_| !subject.is_an_app));
        let mut suite = OwnSuite::new(wanted, subject, provider, model, found)?;
        let settings = self.config.providers.get(provider).cloned().unwrap_or_default();
        suite.missing_key = match settings.api_key_env {
            Some(name) => self.environment.text(&name).is_none().then_some(name),
            None => unset_key_of(provider, &self.environment).filter(|_| settings.api_key_command.is_none()),
        };

        let replaced = self.suite_to_replace(&suite.id, wanted.force)?;
        self.check_unclaimed(&self.resolve(&dataset_path_for(&suite.id)), &suite.id)?;
        let config = self.config_with(&suite.entry(), replaced)?;
        files::check_writable(&config.path)?;
        let dataset = suite.write_dataset(&self.root, found)?;
        config.save()?;
        suite.written = vec![dataset, (Written::Updated, config.path)];
        let usual_provider = self.config.default_provider.as_deref().or(self.provider_ids().first().copied());
        if suite.model.is_none() && wanted.provider.is_some() && wanted.provider != usual_provider {
            let problem =
                Problem::new("an app's suite has no provider of its own, so its calls go where its client's API leads");
            found.warn(problem.hint(format!("to choose, pass `--provider {provider}` to `run` and `ci`")));
        }
        if suite.subject.is_python()
            && self.config.tool_runner.python.is_none()
            && let Some(interpreter) = interpreter_in(&self.root)
        {
            let problem = Problem::new(format!("the suite runs with `python3`, and not with `{interpreter}`"));
            found.warn(problem.hint("if it needs the packages there, name that in `toolRunner.python`"));
        }
        Ok(suite)
    }

    fn provider_for<'a>(&'a self, wanted: &WantedSuite<'a>) -> Result<&'a str, Problem> {
        let known = self.provider_ids();
        let knows_model = |id: &&str| {
            let mut models = self.config.suites.iter().filter_map(|suite| suite.model_by_provider.get(*id));
            models.any(|model| Some(model.as_str()) == wanted.model)
        };
        let of_model = known.iter().copied().find(knows_model).or(wanted.model.and_then(vendor_of_model));
        let usual = self.config.default_provider.as_deref().or(known.first().copied());
        let provider = wanted.provider.or(of_model).or(usual).unwrap_or_default();
        if known.contains(&provider) {
            return Ok(provider);
        }
        let problem = Problem::new(format!("there is no provider `{provider}`"));
        Err(problem.in_file(self.config_path()).hint(choose_from(provider, known)))
    }
}

impl OwnSuite {
    fn new(
        wanted: &WantedSuite,
        subject: OwnSubject,
        provider: &str,
        model: Option<&str>,
        found: &mut Diagnostics,
    ) -> Result<Self, Problem> {
        let id = wanted.id.map_or_else(|| subject.usual_id(), str::to_owned);
        check_id(&id)?;
        let model = model.map(str::trim).filter(|model| !model.is_empty()).map(str::to_owned);
        if model.is_none() && !subject.is_an_app {
            // A default would gate the prompt on another model than the one that ships.
            let problem = Problem::new("a prompt needs a model to be tested with");
            return Err(problem.hint("name the one that your product uses, with `--model`"));
        }
        if model.is_some() && subject.is_an_app {
            let problem = Problem::new("an app chooses its own model, so only `compare` uses this one");
            found.warn(problem.hint("`promptmgr run --model` replaces the app's for one run"));
        }
        Ok(Self { id, subject, provider: provider.to_owned(), model, missing_key: None, written: Vec::new() })
    }

    fn entry(&self) -> Map<String, Value> {
        let mut entry = Map::from_iter([("id".to_owned(), json!(self.id))]);
        entry.extend(self.subject.keys());
        entry.insert("datasetPath".to_owned(), dataset_path_for(&self.id).into());
        if let Some(model) = &self.model {
            entry.insert("modelByProvider".to_owned(), json!({ &self.provider: model }));
        }
        entry
    }

    fn as_whole_config(&self, interpreter: Option<&str>) -> String {
        let mut lines = vec![format!(r#"  "providers": {{ {}: {{}} }},"#, json!(self.provider))];
        lines.extend(interpreter.map(|path| format!(r#"  "toolRunner": {{ "python": {} }},"#, json!(path))));
        let entry = render(&self.entry(), true).replace('\n', "\n    ");
        format!("{{\n{}\n  \"suites\": [\n    {entry}\n  ]\n}}\n", lines.join("\n"))
    }

    fn write_dataset(&self, root: &Path, found: &mut Diagnostics) -> Result<(Written, PathBuf), Problem> {
        let path = root.join(dataset_path_for(&self.id));
        let written = Written::create(&path, empty_dataset_for(&self.id).as_bytes(), false)?;
        #[cfg(feature = "git")]
        if written == Written::Created {
            found.warnings.extend(crate::git::warning_if_ignored(&path));
        }
        Ok((written, path))
    }
}

fn vendor_of_model(model: &str) -> Option<&'static str> {
    let families = [("gpt-", "openai"), ("claude-", "anthropic"), ("gemini-", "google")];
    families.into_iter().find(|(start, _)| model.starts_with(start)).map(|(_, vendor)| vendor)
}

/// The usual variable for a vendor's key, unless the environment has a key for it.
fn unset_key_of(provider: &str, environment: &Environment) -> Option<String> {
    let variables = Vendor::of(provider)?.key_variables;
    let is_set = variables.iter().any(|name| environment.text(name).is_some());
    variables.first().filter(|_| !is_set).map(|name| (*name).to_owned())
}

fn interpreter_in(root: &Path) -> Option<&'static str> {
    INTERPRETERS.into_iter().find(|path| root.join(path).is_file())
}
