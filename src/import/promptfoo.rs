//! The import from start to end: it reads everything, and then writes all of its files or none.

use std::collections::VecDeque;
use std::io::Write;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::apps::is_an_app;
use super::code::{self, Code};
use super::folders::{Folders, is_code};
use super::item::Item;
use super::models::Endpoints;
use super::names::UniqueNames;
use super::nunjucks::has_tags;
use super::providers::Provider;
use super::remarks::Remarks;
use super::suites::{SuiteEntry, SuiteSummary, SuiteWriter};
use super::test_cases::{self, TestCase, is_chosen};
use super::{prompts, providers};
use crate::config::{JSON_NAME, TYPESCRIPT_NAME, is_json};
use crate::error::{Diagnostics, Problem, Result};
use crate::files;
use crate::redact::holds_a_secret;
use crate::text::clip;

/// A script may take its time, and one in Python starts anew for each call.
const SCRIPT_TIMEOUT_MS: u64 = 60_000;

pub(crate) struct Imported {
    pub(crate) files: Vec<PathBuf>,
    pub(crate) suites: Vec<SuiteSummary>,
    pub(crate) remarks: Remarks,
    /// The npm packages that the generated code needs.
    pub(crate) packages: Vec<&'static str>,
}

/// Writes `new_config`, or the usual one in the working directory, and the other files in `into`.
pub(crate) fn import_promptfoo(source: &Path, new_config: Option<&Path>, into: Option<&Path>) -> Result<Imported> {
    let absolute = |path: &Path| {
        std::path::absolute(path).map(|path| files::real(&path)).map_err(|cause| Problem::io("find", path, &cause))
    };
    let source = absolute(source)?;
    let config_path = absolute(new_config.unwrap_or(Path::new(JSON_NAME)))?;
    if !is_json(&config_path) {
        let problem = Problem::new("the new config is JSON").in_file(&config_path);
        return Err(problem.hint("give `--config` a name that ends in `.json`").into());
    }
    let project = config_path.parent().unwrap_or(&config_path).to_owned();
    let generated = into.map_or(Ok(project.join("evals/imported")), absolute)?;
    let folders = Folders { source: source.parent().unwrap_or(&source).to_owned(), project, generated };

    let config = read_config(&source)?;
    let mut remarks = Remarks::default();
    let mut writer = SuiteWriter {
        folders: &folders,
        gaps_of_all: gaps_in_top_level(&config, &mut remarks),
        endpoints: Endpoints::default(),
        code: Code::default(),
        remarks,
        files: IndexMap::new(),
        file_names: UniqueNames::default(),
    };
    let (entries, suites) = suites_of(&config, &mut writer)?;

    let SuiteWriter { endpoints, code, remarks, mut files, .. } = writer;
    let mut new_config = json!({"providers": endpoints, "suites": entries});
    if !code.is_empty() || files.keys().any(|path| is_code(path)) {
        files.insert(folders.generated.join(code::MODULE), code.text());
        files.extend(code::RUNTIME.map(|(name, text)| (folders.generated.join(name), text.to_owned())));
        new_config["toolRunner"] = tool_runner_for(&code);
    }
    files.insert(config_path.clone(), format!("{new_config:#}\n"));
    refuse_to_overwrite(&config_path, &files)?;
    create_all(&files)?;
    Ok(Imported { files: files.into_keys().collect(), suites, remarks, packages: code.packages.into_iter().collect() })
}

fn read_config(path: &Path) -> Result<Item, Problem> {
    if is_code(path) {
        let problem = Problem::new("this config is a program, and an import runs none").in_file(path);
        return Err(problem.hint("print its value as JSON into a file beside it, and import that"));
    }
    let config = Item::read(path)?;
    if !config.is_object() {
        return Err(config.problem("this is not a promptfoo config").hint("name the file that has the `providers`"));
    }
    Ok(config)
}

fn gaps_in_top_level(config: &Item, remarks: &mut Remarks) -> Vec<Problem> {
    const OPTIONS_THAT_NAME_TESTS: [&str; 5] = ["vars", "tests", "assertions", "prompts", "providers"];
    let mut gaps = Vec::from_iter(config.misspelt_key(&["defaultTest", "scenarios", "tests"]));
    for (key, item) in config.fields().iter().filter(|(key, _)| config.get(key).is_some()) {
        let left_out = |hint: &str| item.problem(format!("`{key}` is left out")).hint(hint);
        let is_secret = |(name, _): &(String, Item)| name.ends_with("_KEY") || name.ends_with("_TOKEN");
        match key.as_str() {
            _ if item.value() == json!([]) || item.value() == json!({}) => {}
            "extensions" => {
                gaps.push(left_out("its hooks may change any test; do their work in the app or the checks"))
            }
            "nunjucksFilters" => gaps.push(left_out("apply the filters in a prompt that is a function")),
            "env" if item.fields().iter().all(is_secret) => remarks.note(left_out("put its keys in `.env`")),
            "env" => gaps.push(left_out("put its variables in `.env`, and check the providers' addresses")),
            "commandLineOptions" if item.get("grader").is_some() => {
                gaps.push(left_out("move its `grader` to `defaultTest.options.provider`, and import again"));
            }
            "commandLineOptions" if OPTIONS_THAT_NAME_TESTS.iter().any(|option| item.get(option).is_some()) => {
                gaps.push(left_out("move its tests, prompts and providers to the top level, and import again"));
            }
            "evaluateOptions" | "commandLineOptions" => {
                remarks.note(left_out("`promptmgr run` has flags such as `--repeat` and `--concurrency`"));
            }
            "derivedMetrics" => remarks.note(left_out("a `custom` score can compute one")),
            _ => {}
        }
    }
    gaps
}

/// One suite for each prompt at each provider, so that a run covers what promptfoo's does.
fn suites_of(config: &Item, writer: &mut SuiteWriter) -> Result<(Vec<SuiteEntry>, Vec<SuiteSummary>), Problem> {
    let providers = providers::read(config, writer.folders)?;
    let prompts = prompts::read(config, writer.folders);
    let tests = test_cases::read(config, writer.folders)?;
    let mut ids = UniqueNames::default();
    let mut suites = Vec::new();
    let mut is_used = vec![false; tests.len()];
    for provider in &providers {
        note_copied_secrets(provider, &mut writer.remarks);
        for prompt in &prompts {
            let prompt_names: Vec<&str> = prompt.aliases.iter().map(String::as_str).collect();
            let mut chosen: Vec<&TestCase> = Vec::new();
            for (test, is_used) in tests.iter().zip(&mut is_used) {
                let lists = [provider.prompts.as_deref(), test.prompts.as_deref()];
                if lists.into_iter().all(|list| is_chosen(list, &prompt_names))
                    && is_chosen(test.providers.as_deref(), &provider.aliases())
                {
                    chosen.push(test);
                    *is_used = true;
                }
            }
            if chosen.is_empty() {
                continue;
            }
            let name = match providers.len() {
                1 => prompt.name.clone(),
                _ if prompts.len() == 1 => provider.name().to_owned(),
                _ => format!("{} {}", prompt.name, provider.name()),
            };
            suites.push(writer.suite(ids.for_text(&name, "suite"), prompt, provider, &chosen));
        }
    }
    // A test that no suite has could not fail, so it would be lost without a word.
    if let Some((test, _)) = tests.iter().zip(is_used).find(|(_, is_used)| !is_used) {
        let problem = test.place.problem("no prompt and provider are left for this test to run with");
        return Err(problem.hint("give each a `label`, and name those in `prompts` and `providers`"));
    }
    Ok(suites.into_iter().unzip())
}

/// A header, and all of an app's `config`, go into the new files as they are written.
fn note_copied_secrets(provider: &Provider, remarks: &mut Remarks) {
    let headers = provider.config.get("headers").map(Item::fields).unwrap_or_default();
    let of_an_app = provider.config.iter().filter(|_| is_an_app(&provider.id));
    let of_an_app = of_an_app.filter(|(name, _)| *name != "headers");
    let mut waiting: VecDeque<_> = headers.iter().map(|(name, item)| (name, item)).chain(of_an_app).collect();
    while let Some((name, item)) = waiting.pop_front() {
        waiting.extend(item.fields().iter().map(|(name, inner)| (name, inner)));
        if item.text().is_some_and(|text| !has_tags(text) && holds_a_secret(name, text)) {
            let problem = item.problem(format!("`{}` looks like a secret, and is copied as it is", clip(name, 40)));
            remarks.note(problem.hint("take it from a variable before you commit the new files"));
        }
    }
}

fn tool_runner_for(code: &Code) -> Value {
    let variables: Vec<&str> = code.variables.iter().map(String::as_str).chain(["PROMPTFOO_PYTHON"]).collect();
    json!({"timeoutMs": SCRIPT_TIMEOUT_MS, "envAllowlist": variables, "network": code.uses_the_network})
}

fn refuse_to_overwrite(config_path: &Path, files: &IndexMap<PathBuf, String>) -> Result<()> {
    let is_taken = |path: &Path| path.symlink_metadata().is_ok();
    let taken = |path: &Path, hint| {
        Problem::new("this file is there already, and nothing was written").in_file(path).hint(hint)
    };
    let mut found = Diagnostics::default();
    // A config in TypeScript would hide the new one.
    let rival = config_path.ends_with(JSON_NAME).then(|| config_path.with_file_name(TYPESCRIPT_NAME));
    if let Some(path) = rival.as_deref().into_iter().chain([config_path]).find(|path| is_taken(path)) {
        found.error(taken(path, "name another config with `--config`"));
    }
    if let Some(path) = files.keys().find(|path| *path != config_path && is_taken(path)) {
        found.error(taken(path, "name another folder with `--into`"));
    }
    found.finish(Some(()))
}

/// Where one file cannot be written, those before it are removed, so that the import can simply be run again.
fn create_all(files: &IndexMap<PathBuf, String>) -> Result<(), Problem> {
    let mut created = Vec::new();
    for (path, text) in files {
        let mut create = || {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            let mut file = std::fs::File::create_new(path)?;
            created.push(path);
            file.write_all(text.as_bytes())
        };
        if let Err(cause) = create() {
            for path in created {
                // The first fault is the one to report.
                let _ = std::fs::remove_file(path);
            }
            return Err(Problem::io("write", path, &cause));
        }
    }
    Ok(())
}
