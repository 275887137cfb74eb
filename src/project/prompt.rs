//! A prompt's versions: `prompts/<id>/v<semver>.md`, and the `meta.json` that may pin one.

use std::fs;
use std::path::{Path, PathBuf};

use semver::Version;

use super::{Project, Prompt};
use crate::config::document::{Document, Shape};
use crate::config::{SuiteConfig, stays_in_folder};
use crate::error::{Diagnostics, Problem, shown};
use crate::files::{self, TextFile};
use crate::text::{choose_from, nearest, quoted_list};

const META_NAME: &str = "meta.json";

/// The part of a version that a bump raises.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Part {
    Major,
    Minor,
    Patch,
}

pub(crate) struct PromptFolder {
    pub(crate) id: String,
    path: PathBuf,
    /// In ascending order, and never empty.
    pub(crate) versions: Vec<Version>,
    /// The version that a run takes.
    pub(crate) current: Version,
    meta: Option<Document>,
}

fn file_of(folder: &Path, version: &Version) -> PathBuf {
    folder.join(format!("v{version}.md"))
}

fn parse_version(text: &str) -> Option<Version> {
    text.trim_start_matches(['v', 'V']).parse().ok()
}

fn names_in(folder: &Path) -> Result<Vec<String>, Problem> {
    let paths = files::paths_in(folder)?;
    Ok(paths.iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect())
}

impl Project {
    /// The prompts that suites use, and any others under `prompts/`.
    pub(crate) fn prompt_ids(&self) -> Result<Vec<String>, Problem> {
        let prompts = self.root.join("prompts");
        let mut ids = Vec::new();
        for id in names_in(&prompts)? {
            if names_in(&prompts.join(&id))?.iter().any(|name| version_of(name).is_some()) {
                ids.push(id);
            }
        }
        ids.extend(self.config.suites.iter().filter_map(|suite| suite.prompt_id.clone()));
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    pub(crate) fn prompt_folder(&self, id: &str, found: &mut Diagnostics) -> Result<PromptFolder, Problem> {
        let mut folder = self.unpinned_prompt_folder(id, found)?;
        folder.meta = read_meta(&folder.path)?;
        if let Some(meta) = &folder.meta
            && let Some(pinned) = pinned_version(meta, &folder.versions, found)?
        {
            folder.current = pinned;
        }
        Ok(folder)
    }

    /// Makes a version the one that runs take, and gives it with the file that says so.
    /// The old pin is not read, since one that names no version is a reason to move it.
    pub(crate) fn pin_prompt(
        &self,
        id: &str,
        version: &str,
        found: &mut Diagnostics,
    ) -> Result<(Version, PathBuf), Problem> {
        let folder = self.unpinned_prompt_folder(id, found)?;
        let version = folder.find(version)?;
        let path = folder.path.join(META_NAME);
        let _lock = files::lock_for_edit(&path)?;
        let meta = match read_meta(&folder.path)? {
            Some(meta) => meta,
            None => Document::parse_json(TextFile::new(&path, "{}\n".to_owned()))?,
        };
        with_version(with_a_pin(meta)?, &version)?.save()?;
        Ok((version, path))
    }

    fn unpinned_prompt_folder(&self, id: &str, found: &mut Diagnostics) -> Result<PromptFolder, Problem> {
        if !stays_in_folder(id) {
            return Err(
                Problem::new(format!("the prompt id `{id}` leads out of `prompts/`")).hint("name a folder there")
            );
        }
        let path = self.root.join("prompts").join(id);
        let names = names_in(&path)?;
        let looks_like_one =
            |name: &&String| name.trim_start_matches(['v', 'V']).starts_with(|c: char| c.is_ascii_digit());
        for name in names.iter().filter(looks_like_one).filter(|name| version_of(name).is_none()) {
            let problem = Problem::new("this file is ignored, because of its name").in_file(&path.join(name));
            found.warn(problem.hint("name a version as in `v1.2.0.md`"));
        }
        let mut versions: Vec<Version> = names.iter().filter_map(|name| version_of(name)).collect();
        versions.sort();
        let Some(latest) = versions.last().cloned() else {
            return Err(Problem::new(format!("there is no prompt `{id}`")).hint(self.remedy_for_no_prompt(id, &path)?));
        };
        Ok(PromptFolder { id: id.to_owned(), path, current: latest, versions, meta: None })
    }

    /// What was typed is often a suite's id, or the name of a prompt that lives outside `prompts/`.
    fn remedy_for_no_prompt(&self, id: &str, folder: &Path) -> Result<String, Problem> {
        let suites = &self.config.suites;
        let is_needed = suites.iter().any(|suite| suite.prompt_id.as_deref() == Some(id));
        let names_it = |suite: &&SuiteConfig| suite.id == id || suite.prompt_path.as_deref() == Some(id);
        if let Some(suite) = suites.iter().find(names_it).filter(|_| !is_needed) {
            return Ok(match (&suite.prompt_id, &suite.prompt_path) {
                (Some(prompt), _) => format!("the suite `{}` uses the prompt `{prompt}`", suite.id),
                (None, Some(file)) => format!("the suite `{}` reads `{file}`, whose versions are in git", suite.id),
                (None, None) => format!("the suite `{}` has no prompt under `prompts/`", suite.id),
            });
        }
        let others = self.prompt_ids()?;
        Ok(match nearest(id, others.iter().map(String::as_str).filter(|other| *other != id)) {
            Some(other) => format!("did you mean `{other}`?"),
            None => format!("write it in `{}`", shown(&folder.join("v1.0.0.md")).display()),
        })
    }
}

/// The version that a file of this name holds.
pub(crate) fn version_of(file_name: &str) -> Option<Version> {
    file_name.strip_prefix('v')?.strip_suffix(".md")?.parse().ok()
}

fn read_meta(folder: &Path) -> Result<Option<Document>, Problem> {
    let path = folder.join(META_NAME);
    path.exists().then(|| Document::read_json(&path)).transpose()
}

fn pinned_version(meta: &Document, versions: &[Version], found: &mut Diagnostics) -> Result<Option<Version>, Problem> {
    let Some(pin) = meta.root.child("currentVersion") else {
        let problem = meta.problem_at(&meta.root, "there is no `currentVersion`, so the highest version is used");
        found.warn(problem.hint("add it, or delete the file"));
        return Ok(None);
    };
    let pinned = pin.value().and_then(|value| parse_version(value.as_str()?)).filter(|pin| versions.contains(pin));
    pinned.map(Some).ok_or_else(|| {
        meta.problem_at(pin, "`currentVersion` names no file of this prompt")
            .hint(format!("use one of {}", quoted_list(versions)))
    })
}

impl PromptFolder {
    fn latest(&self) -> &Version {
        self.versions.last().unwrap_or(&self.current)
    }

    /// A warning where `meta.json` holds a run back from the newest version.
    pub(crate) fn stale_pin(&self) -> Option<Problem> {
        let (meta, latest) = (self.meta.as_ref()?, self.latest());
        (*latest != self.current).then(|| {
            let message = format!("v{} is pinned, so the newer v{latest} is not tested", self.current);
            meta.problem(&["currentVersion"], message)
                .hint(format!("pass `--prompt-version {latest}`, or move the pin"))
        })
    }

    /// The version that a user has named, if the prompt has it.
    pub(crate) fn find(&self, name: &str) -> Result<Version, Problem> {
        parse_version(name).filter(|version| self.versions.contains(version)).ok_or_else(|| {
            let known: Vec<String> = self.versions.iter().rev().map(Version::to_string).collect();
            Problem::new(format!("the prompt `{}` has no version `{name}`", self.id))
                .hint(choose_from("", known.iter().map(String::as_str)))
        })
    }

    /// The version that was asked for, or else the current one.
    pub(crate) fn read(&self, wanted: Option<&str>) -> Result<Prompt, Problem> {
        let version = match wanted {
            None => self.current.clone(),
            Some(name) => self.find(name)?,
        };
        let TextFile { path, text, .. } = TextFile::read(&file_of(&self.path, &version))?;
        Ok(Prompt { id: self.id.clone(), version: version.to_string(), path, text, ..Prompt::default() })
    }

    /// Copies the latest version to the next one, and gives the old and the new file.
    /// With `text`, the new one has that instead.
    pub(crate) fn bump(self, part: Part, text: Option<&str>) -> Result<(PathBuf, PathBuf), Problem> {
        let _lock = files::lock_for_edit(&self.path.join(META_NAME))?;
        // Another command may have added a version since this one listed the folder.
        let versions = names_in(&self.path)?.into_iter().filter_map(|name| version_of(&name));
        let latest = &versions.max().unwrap_or_else(|| self.latest().clone());
        let &Version { major, minor, patch, .. } = latest;
        let next = match part {
            Part::Major => major.checked_add(1).map(|major| Version::new(major, 0, 0)),
            Part::Minor => minor.checked_add(1).map(|minor| Version::new(major, minor, 0)),
            Part::Patch if !latest.pre.is_empty() => Some(Version::new(major, minor, patch)),
            Part::Patch => patch.checked_add(1).map(|patch| Version::new(major, minor, patch)),
        };
        let next = next.ok_or_else(|| Problem::new(format!("there is no version after {latest}")))?;
        let (from, to) = (file_of(&self.path, latest), file_of(&self.path, &next));
        let meta = read_meta(&self.path)?.map(|meta| with_version(meta, &next)).transpose()?;
        let mut file = TextFile::read(&from)?;
        (file.path, file.text) = (to.clone(), text.map_or(file.text, str::to_owned));
        file.save()?;
        if let Some(Err(problem)) = meta.map(|meta| meta.save()) {
            // The problem to report is the first one.
            let _ = fs::remove_file(&to);
            return Err(problem);
        }
        Ok((from, to))
    }
}

/// `meta.json` with the key `currentVersion`, which is put first where it is missing.
fn with_a_pin(mut meta: Document) -> Result<Document, Problem> {
    let Shape::Object(fields) = &meta.root.shape else {
        return Err(meta.problem_at(&meta.root, "this is not a JSON object").hint("delete the file, and pin again"));
    };
    if meta.root.child("currentVersion").is_some() {
        return Ok(meta);
    }
    let after_brace = meta.root.span.start + 1;
    let rest = &meta.file.text[after_brace..];
    let layout = &rest[..rest.len() - rest.trim_start().len()];
    let comma = if fields.is_empty() { "" } else { "," };
    let entry = format!("{layout}\"currentVersion\": null{comma}");
    meta.file.text.insert_str(after_brace, &entry);
    Document::parse_json(meta.file)
}

/// `meta.json` with a version listed and pinned, and otherwise as it was.
fn with_version(mut meta: Document, version: &Version) -> Result<TextFile, Problem> {
    let quoted = format!("\"{version}\"");
    let is_listed = matches!(meta.root.child("versions").map(|node| &node.shape), Some(Shape::List(items))
        if items.iter().any(|item| item.value() == Some(version.to_string().into())));
    if let Some(text) = meta.with_item("versions", &quoted).filter(|_| !is_listed) {
        meta.file.text = text;
        meta = Document::parse_json(meta.file)?;
    }
    if let Some(pin) = meta.root.child("currentVersion") {
        meta.file.text.replace_range(pin.span.clone(), &quoted);
    }
    Ok(meta.file)
}
