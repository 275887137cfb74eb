//! The user's own prompt or function as the subject of a new suite. Its file is read, and never run.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::check::Placeholder;
use crate::config::document::Document;
use crate::config::is_json;
use crate::dataset::read_turns;
use crate::error::Problem;
use crate::files::{self, TextFile};
use crate::text::{choose_from, quoted_list};

const SCRIPT_ENDINGS: [&str; 8] = ["mjs", "js", "cjs", "ts", "mts", "cts", "tsx", "jsx"];
const JINJA_ENDINGS: [&str; 3] = ["j2", "jinja", "jinja2"];

/// The function that an app's suite calls unless it names another.
const USUAL_EXPORT: &str = "answer";

/// A `FILE` or `FILE#NAME` as it was typed, from the working directory.
#[derive(Clone, Copy)]
pub(crate) enum TypedSubject<'a> {
    Prompt(&'a str),
    App(&'a str),
}

pub(crate) struct OwnSubject {
    /// From the config's folder.
    pub(super) path: String,
    name: Option<String>,
    pub(crate) is_an_app: bool,
    is_a_template: bool,
    /// The keys that its template asks of an input.
    pub(crate) input_keys: Vec<String>,
}

impl OwnSubject {
    /// `root` is the config's folder.
    pub(super) fn read(typed: TypedSubject, root: &Path) -> Result<Self, Problem> {
        let (TypedSubject::Prompt(written) | TypedSubject::App(written)) = typed;
        let (path, name) = match written.rsplit_once('#') {
            Some((path, name)) if !Path::new(written).exists() => (Path::new(path), Some(name)),
            _ => (Path::new(written), None),
        };
        let name = name.filter(|name| !name.is_empty());
        if !path.is_file() {
            let problem = Problem::new(format!("there is no file `{}`", path.display()));
            return Err(problem.hint("give its path from this folder, with any name in it after a `#`"));
        }
        let is_an_app = matches!(typed, TypedSubject::App(_));
        let path_from_root = way_from(root, path)?;
        let mut subject =
            Self { path: path_from_root, name: None, is_an_app, is_a_template: false, input_keys: Vec::new() };
        let is_code = ends_in(path, &["py"]) || ends_in(path, &SCRIPT_ENDINGS);
        match (is_code, is_an_app, name) {
            (true, true, _) => subject.name = Some(function_in(&TextFile::read(path)?, name)?),
            (true, false, _) => subject.name = Some(prompt_in(&TextFile::read(path)?, name)?),
            (false, false, None) => subject.read_prompt_file(TextFile::read(path)?)?,
            (false, false, Some(_)) => {
                let problem = Problem::new("only Python, JavaScript and TypeScript have a name after `#`");
                return Err(problem.in_file(path).hint("name the file alone"));
            }
            (false, true, _) => {
                let problem = Problem::new("`--app` takes a Python, JavaScript or TypeScript file").in_file(path);
                return Err(
                    problem.hint("for another program, write the suite's `app` yourself, with `command` or `url`")
                );
            }
        }
        Ok(subject)
    }

    fn read_prompt_file(&mut self, file: TextFile) -> Result<(), Problem> {
        let placeholders = Placeholder::all_in(&file.text);
        let names =
            placeholders.iter().filter(|placeholder| !placeholder.is_quoted).map(|placeholder| placeholder.name);
        let keys: IndexSet<&str> = names.filter_map(|name| name.split('.').next()).collect();
        let has_tags = file.text.contains("{%") && file.text.contains("%}");
        self.is_a_template = !keys.is_empty() || has_tags || ends_in(&file.path, &JINJA_ENDINGS);
        self.input_keys = keys.into_iter().filter(|key| *key != "input").map(str::to_owned).collect();

        let list = if is_json(&file.path) {
            Document::parse_json(file)?
        } else if ends_in(&file.path, &["yaml", "yml"]) {
            Document::parse_yaml(file)?
        } else {
            return Ok(());
        };
        read_turns(&list.root.value().unwrap_or_default())
            .map(drop)
            .map_err(|mistake| Problem::new(mistake.message).in_file(&list.file.path).hint(mistake.hint))
    }

    /// The keys of a suite that say what it tests.
    pub(super) fn keys(&self) -> Map<String, Value> {
        let mut keys = Map::new();
        if self.is_an_app {
            keys.insert("app".to_owned(), json!({"module": self.path, "export": self.name}));
        } else {
            keys.insert("promptPath".to_owned(), self.to_string().into());
        }
        if self.is_a_template {
            keys.insert("template".to_owned(), "jinja".into());
        }
        keys
    }

    pub(super) fn is_python(&self) -> bool {
        ends_in(Path::new(&self.path), &["py"])
    }

    /// An id for its suite, made of the file's name.
    pub(super) fn usual_id(&self) -> String {
        let file_name = self.path.rsplit('/').next().unwrap_or_default().to_lowercase();
        let stem = file_name.trim_start_matches('.').split('.').next().unwrap_or_default();
        let words: Vec<&str> =
            stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        if words.is_empty() { "main".to_owned() } else { words.join("-") }
    }
}

impl std::fmt::Display for OwnSubject {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(out, "{}#{name}", self.path),
            None => out.write_str(&self.path),
        }
    }
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|end| endings.iter().any(|known| end.eq_ignore_ascii_case(known)))
}

/// The way from a folder to a file, with `/` on every system. A file that is a link stays that link.
fn way_from(root: &Path, file: &Path) -> Result<String, Problem> {
    let real = |folder: &Path| -> Result<PathBuf, Problem> {
        let absolute = std::path::absolute(Path::new(".").join(folder));
        Ok(files::real(&absolute.map_err(|cause| Problem::io("find", folder, &cause))?))
    };
    let root = real(root)?;
    let file = real(file.parent().unwrap_or(Path::new("")))?.join(file.file_name().unwrap_or_default());
    let shared = root.components().zip(file.components()).take_while(|(left, right)| left == right).count();
    let steps = root.components().skip(shared).map(|_| Component::ParentDir).chain(file.components().skip(shared));
    Ok(steps.map(|step| step.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/"))
}

/// The names that a module offers at its top level, each with whether it looks like a function.
fn names_in(module: &TextFile) -> Vec<(&str, bool)> {
    static PYTHON: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:(?:async +)?def +(?<function>[a-zA-Z]\w*)|(?<value>[a-zA-Z]\w*) *(?::[^=\n]+)?=)").ok()
    });
    static SCRIPT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let declared = r"export +(?:async +)?function[ *]+(?<function>\w+)";
        let assigned = r"(?:export +(?:const|let) +|(?:module\.)?exports\.)(?<value>\w+)[^=\n]*= *(?<opening>async\b|function\b|\(|\w+ *=>)?";
        Regex::new(&format!("(?m)^(?:{declared}|{assigned})")).ok()
    });
    let pattern = if ends_in(&module.path, &["py"]) { &PYTHON } else { &SCRIPT };
    let mut names = Vec::new();
    for found in pattern.iter().flat_map(|pattern| pattern.captures_iter(&module.text)) {
        let is_function = found.name("function").or(found.name("opening")).is_some();
        names.extend(found.name("function").or(found.name("value")).map(|name| (name.as_str(), is_function)));
    }
    names
}

/// A module can get a name in many ways, so only one that stands nowhere in its text is refused.
fn check_name(module: &TextFile, name: &str) -> Result<String, Problem> {
    let top_name = name.split('.').next().unwrap_or(name);
    let mut words = module.text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
    let takes_all_of_another = module.text.contains("import *") || module.text.contains("export *");
    if takes_all_of_another || words.any(|word| word == top_name) {
        return Ok(name.to_owned());
    }
    let known = names_in(module).into_iter().map(|(name, _)| name);
    Err(Problem::new(format!("there is no `{top_name}` in it")).in_file(&module.path).hint(choose_from(name, known)))
}

fn function_in(module: &TextFile, name: Option<&str>) -> Result<String, Problem> {
    if let Some(name) = name {
        return check_name(module, name);
    }
    let names = names_in(module);
    let functions: Vec<&str> = names.iter().filter(|(_, is_function)| *is_function).map(|(name, _)| *name).collect();
    match functions[..] {
        _ if names.iter().any(|(name, _)| *name == USUAL_EXPORT) => Ok(USUAL_EXPORT.to_owned()),
        [only] => Ok(only.to_owned()),
        _ => Err(lack_of_a_name(module, "which function takes an input and gives the answer", &functions)),
    }
}

fn prompt_in(module: &TextFile, name: Option<&str>) -> Result<String, Problem> {
    match name {
        Some(name) if name.contains(['.', '/']) => {
            let problem = Problem::new(format!("`{name}` is not a name at the module's top level"));
            Err(problem.in_file(&module.path).hint("give the prompt a name of its own there"))
        }
        Some(name) => check_name(module, name),
        None => {
            let names: Vec<&str> = names_in(module).into_iter().map(|(name, _)| name).collect();
            Err(lack_of_a_name(module, "which name in it is the prompt", &names))
        }
    }
}

fn lack_of_a_name(module: &TextFile, question: &str, candidates: &[&str]) -> Problem {
    let example = format!("{}#{}", module.path.display(), candidates.first().unwrap_or(&"NAME"));
    let mut hint = format!("add it after a `#`, as in `{example}`");
    if candidates.len() > 1 {
        hint += &format!("; the file has {}", quoted_list(candidates.iter().take(20)));
    }
    Problem::new(format!("it is not clear {question}")).in_file(&module.path).hint(hint)
}
