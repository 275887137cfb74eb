//! A private copy of the base's files, and the projects in it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::base::Base;
use super::listing::Listing;
use super::partial::{PartialCopy, runs_no_code};
use super::repository::{Change, ChangeKind, path_from};
use super::slot::Slot;
use super::whole;
use crate::config::environment::Environment;
use crate::config::{JSON_NAME, SuiteConfig, TYPESCRIPT_NAME};
use crate::error::{Diagnostics, Problem, shown};
use crate::files::{TextFile, real};
use crate::model::Vendor;
use crate::project::{Project, Relocation};

const CONFIG_ENDINGS: [&str; 6] = ["json", "jsonc", "ts", "mts", "js", "mjs"];

/// The copy is this gate's alone for as long as this value lasts.
pub(crate) struct Checkout {
    /// The base's version of today's project, or `None` where it has no config for that.
    pub(crate) project: Option<Result<Project, Vec<Problem>>>,
    /// Whether that config stands where today's does.
    pub(super) is_in_place: bool,
    /// Other projects of the base, whose configs this change deletes or edits. A suite may have come from one.
    pub(super) others: Vec<Project>,
    pub(super) relocation: Relocation,
    name: String,
    _slot: Slot,
}

impl Base {
    /// Copies as much of the base as a gate of today's project needs.
    pub(crate) fn check_out(&self, today: &Project) -> Result<Checkout, Problem> {
        let mut slot = Slot::claim(today)?;
        // The copy has the name of the work tree, which a tool may go by.
        let copy = slot.folder.join("tree").join(self.top.file_name().unwrap_or("base".as_ref()));
        let relocation = Relocation { work_tree: self.top.clone(), copy, hooks: slot.folder.join("hooks") };
        let mut listing = Listing::of(&*self.repository, &self.commit)?;
        let root = real(&today.root).strip_prefix(&self.top).unwrap_or(Path::new("")).to_owned();
        let reader = ConfigReader { base: self, today, relocation: &relocation, root: &root };

        let projects = match reader.in_partial_copy(&listing)? {
            Some(project) => Projects { own: Some(Ok(project)), is_in_place: true, others: Vec::new() },
            None => {
                listing.add_submodules()?;
                let former_root = reader.former_root(&listing);
                match whole::prepare(self, today, &listing, &former_root, &mut slot, &relocation)? {
                    Ok(()) => reader.in_whole_copy(),
                    Err(failure) => Projects { own: Some(Err(vec![failure])), is_in_place: true, others: Vec::new() },
                }
            }
        };
        let Projects { own, is_in_place, others } = projects;
        Ok(Checkout { project: own, is_in_place, others, relocation, name: self.name.clone(), _slot: slot })
    }
}

struct Projects {
    own: Option<Result<Project, Vec<Problem>>>,
    is_in_place: bool,
    others: Vec<Project>,
}

/// Finds the base's configs, and reads them.
struct ConfigReader<'a> {
    base: &'a Base,
    today: &'a Project,
    relocation: &'a Relocation,
    /// Today's config folder, from the top of the work tree.
    root: &'a Path,
}

impl ConfigReader<'_> {
    fn path_in_place(&self) -> PathBuf {
        self.relocation.copy.join(self.root).join(self.today.config_path().file_name().unwrap_or_default())
    }

    fn read(&self, path: &Path) -> Result<Project, Vec<Problem>> {
        let mut found = Diagnostics::default();
        let project = Project::read(path, self.environment_beside(path, &mut found), &mut found);
        let project = project.filter(|_| found.errors.is_empty()).ok_or(found.errors)?;
        Ok(Project {
            key_commands: self.today.key_commands.clone(),
            lender: Some(self.today.root.clone()),
            relocation: Some(self.relocation.clone()),
            ..project
        })
    }

    /// A `.env` that git tracks is part of the change, so the base has its own. Today's keys serve in any case, since
    /// the base's may have been revoked.
    fn environment_beside(&self, config: &Path, found: &mut Diagnostics) -> Environment {
        let own = config.with_file_name(".env");
        let is_committed = own.is_file() && real(&own).starts_with(&self.relocation.copy);
        let todays = real(&self.today.root).join(".env");
        let is_added = self.base.changes.iter().any(|change| change.kind == ChangeKind::Added && change.path == todays);
        let file = match self.changed_file_behind_dot_env().and_then(|path| self.relocation.twin_of(path)) {
            _ if is_committed => own,
            Some(twin) => twin,
            None if is_added => own,
            None => return self.today.environment.clone(),
        };
        Environment::read(&file, found).in_place_of(&self.today.environment, &self.key_names())
    }

    /// The tracked file that today's `.env` is a link to, if this change edits or adds it.
    fn changed_file_behind_dot_env(&self) -> Option<&Path> {
        let link = self.today.root.join(".env");
        let target = link.is_symlink().then(|| real(&link))?;
        let change = self.base.changes.iter().find(|change| change.path == target)?;
        (change.kind != ChangeKind::Untracked).then_some(change.path.as_path())
    }

    /// The variables that providers and MCP servers take their keys from.
    fn key_names(&self) -> Vec<&str> {
        let config = &self.today.config;
        let mut names: Vec<&str> =
            config.providers.values().filter_map(|provider| provider.api_key_env.as_deref()).collect();
        let servers = config.suites.iter().flat_map(|suite| suite.mcp_servers.values());
        names.extend(servers.filter_map(|server| server.api_key_env.as_deref()));
        for vendor in ["openai", "anthropic", "google"].into_iter().filter_map(Vendor::of) {
            names.extend_from_slice(vendor.key_variables);
        }
        names
    }

    fn in_partial_copy(&self, listing: &Listing) -> Result<Option<Project>, Problem> {
        if !runs_no_code(self.today) || self.changed_file_behind_dot_env().is_some() {
            return Ok(None);
        }
        let copy = PartialCopy { base: self.base, listing, tree: &self.relocation.copy };
        // A config with mistakes is read again in the whole copy, which reports them.
        let project = copy.project(&self.path_in_place(), |path| self.read(path).ok())?;
        Ok(project.filter(|project| self.has_every_suite(project) || self.possible_configs().next().is_none()))
    }

    fn in_whole_copy(&self) -> Projects {
        let in_place = self.path_in_place();
        let is_in_place = in_place.is_file();
        let beside = [TYPESCRIPT_NAME, JSON_NAME].map(|name| in_place.with_file_name(name));
        let own_path = std::iter::once(in_place).chain(beside).find(|path| path.is_file());
        let mut own = own_path.as_ref().map(|path| self.read(path));
        if is_in_place && own.iter().all(|own| own.as_ref().is_ok_and(|own| self.has_every_suite(own))) {
            return Projects { own, is_in_place, others: Vec::new() };
        }
        let mut deleted = Vec::new();
        let mut others = Vec::new();
        for change in self.possible_configs() {
            let Some(path) = self.relocation.twin_of(&change.path) else { continue };
            if Some(&path) == own_path.as_ref() || !looks_like_config(&path) {
                continue;
            }
            match self.read(&path) {
                Ok(project) if change.kind != ChangeKind::Deleted => others.push(project),
                read if change.kind == ChangeKind::Deleted && (read.is_ok() || has_config_name(&path)) => {
                    deleted.push(read)
                }
                // It only looked like a config, or is another project's business.
                _ => {}
            }
        }
        // A project that has moved used to be where a config was deleted. Among several, each suite finds its own.
        if own.is_none() && deleted.len() == 1 {
            own = deleted.pop();
        }
        others.extend(deleted.into_iter().filter_map(Result::ok));
        Projects { own, is_in_place, others }
    }

    fn has_every_suite(&self, project: &Project) -> bool {
        let ids: HashSet<&str> = project.config.suites.iter().map(|suite| suite.id.as_str()).collect();
        self.today.config.suites.iter().all(|suite| ids.contains(suite.id.as_str()))
    }

    /// The changes that may have taken a suite out of another config. One under a name of the user's choice is looked
    /// for only among the deleted files.
    fn possible_configs(&self) -> impl Iterator<Item = &Change> {
        let own = real(self.today.config_path());
        self.base.changes.iter().filter(move |change| match change.kind {
            ChangeKind::Deleted => {
                change.path.extension().is_some_and(|end| CONFIG_ENDINGS.iter().any(|known| end == *known))
            }
            ChangeKind::Modified => has_config_name(&change.path) && change.path != own,
            ChangeKind::Added | ChangeKind::Untracked => false,
        })
    }

    /// The folder for `baseSetup`: today's, or where the base has no config there, that of one which was deleted.
    fn former_root(&self, listing: &Listing) -> PathBuf {
        let own_name = self.today.config_path().file_name().unwrap_or_default();
        let names = [own_name, TYPESCRIPT_NAME.as_ref(), JSON_NAME.as_ref()];
        if names.iter().any(|name| !listing.needed_for(&self.root.join(name)).is_empty()) {
            return self.root.to_owned();
        }
        let deleted = self.possible_configs().filter(|change| change.kind == ChangeKind::Deleted);
        let deleted = deleted.filter(|change| names.iter().any(|name| change.path.ends_with(name)));
        let folders = deleted.filter_map(|change| change.path.parent()?.strip_prefix(&self.base.top).ok());
        folders.min_by_key(|folder| folder.file_name() != self.root.file_name()).unwrap_or(self.root).to_owned()
    }
}

fn has_config_name(path: &Path) -> bool {
    path.ends_with(TYPESCRIPT_NAME) || path.ends_with(JSON_NAME)
}

/// Reading a config may run it, which must not happen to any deleted script.
fn looks_like_config(path: &Path) -> bool {
    let has_keys = |file: TextFile| ["providers", "suites", "datasetPath"].iter().all(|key| file.text.contains(key));
    has_config_name(path) || TextFile::read(path).is_ok_and(has_keys)
}

impl Checkout {
    /// A problem in the copy, with its files named as git would name them: `main:evals/cases.jsonl`.
    pub(crate) fn describe(&self, problem: &Problem) -> String {
        let spellings = [self.relocation.copy.clone(), shown(&self.relocation.copy)];
        spellings.iter().fold(problem.headline(), |text, folder| {
            text.replace(&format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR), &format!("{}:", self.name))
        })
    }

    /// The changed files that the code of one of the base's suites has read from the work tree so far. Where there
    /// are any, its samples are partly the candidate's.
    pub(crate) fn files_reached_by(&self, suite: &SuiteConfig) -> Result<Vec<PathBuf>, Problem> {
        let notes = self.relocation.notes_of(suite);
        let bytes = match std::fs::read(&notes) {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            Err(cause) => return Err(Problem::io("read", &notes, &cause)),
        };
        let paths = bytes.split(|byte| *byte == 0).filter(|path| !path.is_empty()).map(path_from);
        Ok(paths.collect::<BTreeSet<_>>().into_iter().collect())
    }
}
