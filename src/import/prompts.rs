//! Reads a config's prompts, and finds out which of them a suite can name as they are.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::folders::{FILE_SCHEME, Folders, ending_of, is_code, is_data, read_text, split_function};
use super::item::{Item, Place};
use super::lazy_regex::LazyRegex;
use super::nunjucks::render_alike;
use super::script::Script;
use super::variables::Variables;
use crate::config::document::Document;
use crate::dataset::read_turns;
use crate::error::Problem;
use crate::files::TextFile;
use crate::json;
use crate::model::Role;
use crate::text::clip;

const UNNAMED: &str = "prompt";

const TEXT_ENDINGS: [&str; 6] = ["txt", "md", "j2", "json", "yaml", "yml"];

pub(super) struct Prompt {
    /// For the suite's id.
    pub(super) name: String,
    /// What a test's or a provider's `prompts` may call it.
    pub(super) aliases: Vec<String>,
    /// Goes over the provider's.
    pub(super) config: Option<Item>,
    pub(super) place: Place,
    pub(super) source: Result<Source, Problem>,
}

pub(super) enum Source {
    Inline(String),
    /// `part` counts from 0, in a text file that holds several prompts.
    File {
        path: PathBuf,
        text: String,
        part: Option<usize>,
    },
    Function(Script),
}

/// What a suite's `promptPath` reads without any generated code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Text,
    Messages,
}

/// Without any, promptfoo sends the variable `prompt`.
pub(super) fn read(config: &Item, folders: &Folders) -> Vec<Prompt> {
    let usual = Item::of("{{prompt}}".into(), &config.place);
    let written = config.get("prompts").unwrap_or(&usual);
    let is_map_of_labels = written.is_object() && written.get("raw").or(written.get("id")).is_none();
    if is_map_of_labels {
        let labelled =
            |(raw, label): &(String, Item)| Item::of(json!({"raw": raw, "label": label.value()}), &label.place);
        return written.fields().iter().flat_map(|field| prompts_of(&labelled(field), folders)).collect();
    }
    let mut prompts: Vec<Prompt> = written.one_or_more().iter().flat_map(|entry| prompts_of(entry, folders)).collect();
    if prompts.len() > 1 {
        for (position, prompt) in prompts.iter_mut().enumerate().filter(|(_, prompt)| prompt.name == UNNAMED) {
            prompt.name = format!("{UNNAMED} {}", position + 1);
        }
    }
    prompts
}

fn prompts_of(entry: &Item, folders: &Folders) -> Vec<Prompt> {
    let raw = entry.text().or(entry.text_at("raw")).or(entry.text_at("id"));
    let sources = match raw {
        Some(raw) => sources_of(raw, &entry.place, folders),
        None => Err(entry.problem("this prompt is neither a text nor has it a `raw` or an `id`")),
    };
    let sources = sources.map_or_else(|gap| vec![Err(gap)], |sources| sources.into_iter().map(Ok).collect());
    let prompt = |source: Result<Source, Problem>| {
        let source = source.and_then(|source| refuse_a_memory(source, &entry.place));
        let own_name = match &source {
            Ok(Source::File { path, .. }) => stem_of(path),
            Ok(Source::Function(Script::InFile { file, name, .. })) => name.clone().unwrap_or(stem_of(Path::new(file))),
            _ => UNNAMED.to_owned(),
        };
        let bare_raw = raw.map(|raw| raw.strip_prefix(FILE_SCHEME).unwrap_or(raw));
        let aliases = [entry.text_at("label"), entry.text_at("id"), bare_raw];
        Prompt {
            name: entry.text_at("label").map_or(own_name, str::to_owned),
            aliases: aliases.into_iter().flatten().map(str::to_owned).collect(),
            config: entry.get("config").cloned(),
            place: entry.place.clone(),
            source,
        }
    };
    sources.into_iter().map(prompt).collect()
}

/// promptfoo fills `_conversation` with the answers to earlier tests, and cases know nothing of each other.
fn refuse_a_memory(source: Source, place: &Place) -> Result<Source, Problem> {
    static MEMORY: LazyRegex = LazyRegex::new(r"\b_conversation\b");
    if !MEMORY.is_in(source.text()) {
        return Ok(source);
    }
    let problem = place.problem("this prompt reads `_conversation`, and one case does not see another's answer");
    Err(problem.hint("give each case its `messages`, or write a flow"))
}

fn stem_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn sources_of(raw: &str, place: &Place, folders: &Folders) -> Result<Vec<Source>, Problem> {
    if ["exec:", "langfuse://", "portkey://", "helicone://"].iter().any(|start| raw.starts_with(start)) {
        let problem = place.problem(format!("the prompt `{}` comes from a program or a service", clip(raw, 80)));
        return Err(problem.hint("save it as a file, or give it from a function"));
    }
    let (file, function) = split_function(raw);
    let has_known_ending = is_code(Path::new(file)) || TEXT_ENDINGS.contains(&ending_of(Path::new(file)).as_str());
    let is_a_name = raw.starts_with(FILE_SCHEME) || (has_known_ending && !raw.contains(['\n', ' ']));
    if !is_a_name && (raw.contains('\n') || !folders.source.join(file).is_file()) {
        return Ok(vec![Source::Inline(raw.to_owned())]);
    }
    let mut sources = Vec::new();
    for path in folders.files_named(file, place)? {
        let ending = ending_of(&path);
        if ending == "py" && function.is_none() {
            let problem = place.problem("this Python prompt is a whole script, and names no function");
            return Err(problem.hint("name one, as in `file://prompts.py:build`"));
        } else if is_code(&path) {
            sources.push(Source::Function(Script::at(&path, function, folders)?));
        } else if TEXT_ENDINGS.contains(&ending.as_str()) {
            sources.extend(sources_in(&path)?);
        } else {
            let problem = place.problem(format!("a prompt is not read from a `.{ending}` file"));
            return Err(problem.hint("give each prompt a text file of its own"));
        }
    }
    Ok(sources)
}

/// In a `.txt` file, a line of three hyphens ends one prompt and starts the next.
fn sources_in(path: &Path) -> Result<Vec<Source>, Problem> {
    let text = read_text(path)?;
    if ending_of(path) != "txt" {
        return Ok(vec![Source::File { path: path.to_owned(), text, part: None }]);
    }
    let lines: Vec<&str> = text.lines().collect();
    let parts = lines.split(|line| line.trim() == "---").map(|part| part.join("\n").trim().to_owned());
    let parts: Vec<String> = parts.filter(|part| !part.is_empty()).collect();
    if parts.is_empty() {
        return Err(Problem::new("the file holds no prompt").at(path, 1));
    }
    let source = |(position, text)| Source::File { path: path.to_owned(), text, part: Some(position) };
    Ok(parts.into_iter().enumerate().map(source).collect())
}

impl Source {
    pub(super) fn text(&self) -> &str {
        match self {
            Self::Inline(text) | Self::File { text, .. } => text,
            Self::Function(script) => script.text(),
        }
    }

    /// The ending that an inline prompt needs once it is a file.
    pub(super) fn ending(&self) -> String {
        match self {
            Self::File { path, .. } => ending_of(path),
            _ if json::parse(self.text()).is_ok_and(|value| value.is_array()) => "json".to_owned(),
            _ if self.text().trim_start().starts_with("- role:") => "yaml".to_owned(),
            _ => "md".to_owned(),
        }
    }

    /// How a suite can name it, if Jinja then sends what promptfoo sends for each of these cases.
    pub(super) fn shape_for(&self, cases: &[&Variables]) -> Option<Shape> {
        let is_whole_file = match self {
            Self::Inline(_) => true,
            Self::File { path, text, .. } => read_text(path).is_ok_and(|whole| whole.trim() == text.trim()),
            Self::Function(_) => false,
        };
        if !is_whole_file || cases.iter().any(|case| case.has_templates) {
            return None;
        }
        if !is_data(&Path::new("prompt").with_extension(self.ending())) {
            let stays_a_text = |case: &&Variables| {
                render_alike(self.text(), &case.values).is_some_and(|text| !is_a_conversation(&text))
            };
            // promptfoo fills a prompt that is JSON value by value, which escapes what is put in.
            return (json::parse(self.text()).is_err() && cases.iter().all(stays_a_text)).then_some(Shape::Text);
        }
        let list = self.data()?;
        let texts = json::strings_in(&list);
        let is_filled_alike = |text: &&str| cases.iter().all(|case| render_alike(text, &case.values).is_some());
        let ends_with_the_user = read_turns(&list).ok()?.last()?.role == Role::User;
        let names_files = texts.iter().any(|text| text.starts_with(FILE_SCHEME));
        (ends_with_the_user && !names_files && texts.iter().all(is_filled_alike)).then_some(Shape::Messages)
    }

    /// Whether it is a list of nothing but system messages, after which promptmgr would send the input.
    pub(super) fn has_only_instructions(&self) -> bool {
        let turns = self.data().and_then(|list| read_turns(&list).ok());
        turns.is_some_and(|turns| turns.iter().all(|turn| turn.role == Role::System))
    }

    fn data(&self) -> Option<Value> {
        match self.ending().as_str() {
            "json" => json::parse(self.text()).ok(),
            "yaml" | "yml" => {
                Document::parse_yaml(TextFile::new(Path::new(""), self.text().to_owned())).ok()?.root.value()
            }
            _ => None,
        }
    }
}

fn is_a_conversation(text: &str) -> bool {
    text.trim_start().starts_with("- role:") || json::parse(text).is_ok_and(|value| value[0].get("role").is_some())
}
