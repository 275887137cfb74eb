//! Has Node evaluate a config that is a program.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::document::is_json;
use super::environment::Environment;
use super::erase::erase;
use crate::error::Problem;
use crate::files::TextFile;
use crate::json;
use crate::process::wait_at_most;
use crate::text::clip;

const SCRIPT: &str = include_str!("evaluate.mjs");
const TIMEOUT: Duration = Duration::from_secs(30);

/// Stands before the answer, since the config may print.
const ANSWER_MARK: &str = "\0promptmgr:config\0";

/// A file that Node is handed as JavaScript, instead of reading it.
#[derive(Serialize)]
struct Module {
    source: String,
    /// The files behind those of its imports that are handed over too.
    imports: BTreeMap<String, PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Answer {
    Config(Box<RawValue>),
    Failure { message: String, line: Option<usize> },
}

pub(super) fn evaluate(file: &TextFile, environment: &Environment) -> Result<Value, Problem> {
    let modules = gather(file)?;
    let failed = |cause: &dyn std::fmt::Display| {
        Problem::new(format!("the config cannot be evaluated: {cause}")).in_file(&file.path)
    };
    let printed = run_node(&file.path, &modules, environment).map_err(|cause| match cause.kind() {
        std::io::ErrorKind::NotFound => failed(&"it computes values, and `node` was not found")
            .hint("install Node 20.6 or later, or write the config with literals only"),
        _ => failed(&cause),
    })?;
    match printed.rsplit_once(ANSWER_MARK).map(|(_, answer)| serde_json::from_str(answer)) {
        Some(Ok(Answer::Config(config))) => {
            json::parse_rounding(config.get().as_bytes()).map_err(|cause| failed(&cause))
        }
        Some(Ok(Answer::Failure { message, line })) => Err(Problem { line, ..failed(&clip(&message, 500)) }),
        Some(Err(cause)) => Err(failed(&cause)),
        None => Err(failed(&format!("Node ended without a value\n{}", clip(printed.trim(), 1000)))
            .hint("it needs Node 20.6 or later, and must not exit")),
    }
}

/// The config, and the TypeScript and JSON files that it leads to by relative imports.
fn gather(config: &TextFile) -> Result<BTreeMap<PathBuf, Module>, Problem> {
    let entry = module_of(config)?;
    let mut waiting: Vec<PathBuf> = entry.imports.values().cloned().collect();
    let mut modules = BTreeMap::from([(config.path.clone(), entry)]);
    while let Some(path) = waiting.pop() {
        if let Entry::Vacant(place) = modules.entry(path) {
            let module = module_of(&TextFile::read(place.key())?)?;
            waiting.extend(module.imports.values().cloned());
            place.insert(module);
        }
    }
    Ok(modules)
}

fn module_of(file: &TextFile) -> Result<Module, Problem> {
    if is_json(&file.path) {
        return Ok(Module { source: format!("export default {}", file.text), imports: BTreeMap::new() });
    }
    let erased = erase(file)?;
    let found = |specifier: String| Some((specifier.clone(), resolve(&file.path, &specifier)?));
    Ok(Module { source: erased.source, imports: erased.imports.into_iter().filter_map(found).collect() })
}

/// TypeScript lets an import leave out its ending, or name the JavaScript that it would become.
fn resolve(importer: &Path, specifier: &str) -> Option<PathBuf> {
    let stem = specifier.strip_suffix(".js").or(specifier.strip_suffix(".mjs")).unwrap_or(specifier);
    let names = [specifier.to_owned(), format!("{stem}.ts"), format!("{stem}.mts"), format!("{specifier}/index.ts")];
    let folder = importer.parent().filter(|_| specifier.starts_with('.'))?;
    let path = names.iter().map(|name| folder.join(name)).find(|path| path.is_file())?.canonicalize().ok()?;
    path.extension().is_some_and(|end| end == "ts" || end == "mts" || end == "json").then_some(path)
}

/// Gives all that Node printed. Files stand in for pipes, so that neither side can block the other.
fn run_node(entry: &Path, modules: &BTreeMap<PathBuf, Module>, environment: &Environment) -> std::io::Result<String> {
    let mut input = tempfile::tempfile()?;
    let mut output = tempfile::tempfile()?;
    input.write_all(&serde_json::to_vec(&(entry, modules))?)?;
    input.rewind()?;
    let mut node = Command::new("node");
    for name in environment.withheld() {
        node.env_remove(name);
    }
    let mut child = node
        .args(["--input-type=module", "--eval", SCRIPT])
        .current_dir(entry.parent().unwrap_or(entry))
        .envs(environment.additions())
        .stdin(Stdio::from(input))
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .spawn()?;
    if wait_at_most(&mut child, TIMEOUT)?.is_none() {
        return Err(std::io::Error::other(format!("it ran past the limit of {} s", TIMEOUT.as_secs())));
    }
    let mut printed = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut printed)?;
    Ok(String::from_utf8_lossy(&printed).into())
}
