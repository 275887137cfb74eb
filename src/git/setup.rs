//! Runs `baseSetup` in the copy, kept apart from the packages that the user has installed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::base::Base;
use super::ledger::hash_of;
use super::listing::Listing;
use super::lockfiles::guides_installers;
use super::program::LOCATING_VARIABLES;
use super::repository::ChangeKind;
use super::slot::{self, Slot};
use crate::error::Problem;
use crate::files::real;
use crate::process::wait_at_most;
use crate::project::{Project, Relocation};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const SHOWN_BYTES: u64 = 2000;
const SCRIPT_ENDINGS: [&str; 7] = ["sh", "bash", "py", "js", "mjs", "cjs", "ts"];

/// Each of these would have an installer work on today's environment.
const ENVIRONMENT_VARIABLES: [&str; 7] = [
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "UV_PROJECT_ENVIRONMENT",
    "UV_SYSTEM_PYTHON",
    "npm_config_local_prefix",
    "INIT_CWD",
    "PROJECT_CWD",
];

pub(super) struct SetupCommand<'a> {
    base: &'a Base,
    today: &'a Project,
    program: &'a str,
    arguments: &'a [String],
    /// The base's config folder, from the top of the tree.
    root: &'a Path,
}

impl<'a> SetupCommand<'a> {
    /// It is today's command, so that it already serves the change which adds it.
    pub(super) fn of(base: &'a Base, today: &'a Project, root: &'a Path) -> Option<Self> {
        let (program, arguments) = today.config.base_setup.as_ref()?.split_first()?;
        Some(Self { base, today, program, arguments, root })
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.program)
            .chain(self.arguments.iter().map(String::as_str))
            .flat_map(|word| word.split([' ', ';', '"', '\'', '=']))
    }

    /// The scripts that the command names and that this change adds, from the top of the tree. A new list of packages
    /// is not among them, since it would give the base today's.
    fn new_scripts(&self) -> Vec<&Path> {
        let named: HashSet<PathBuf> = self.words().map(|word| real(&self.today.root.join(word))).collect();
        let is_script = |path: &&Path| {
            let has_ending = path.extension().is_none_or(|end| SCRIPT_ENDINGS.iter().any(|known| end == *known));
            has_ending && path.is_file() && !guides_installers(path)
        };
        let added =
            self.base.changes.iter().filter(|change| matches!(change.kind, ChangeKind::Added | ChangeKind::Untracked));
        let added = added.map(|change| change.path.as_path()).filter(|path| named.contains(*path));
        added.filter(is_script).filter_map(|path| path.strip_prefix(&self.base.top).ok()).collect()
    }

    /// The copy has today's new scripts for only as long as the command runs.
    fn run_with_new_scripts(&self, slot: &Slot, relocation: &Relocation) -> io::Result<(Option<ExitStatus>, String)> {
        let mut lent = Vec::new();
        for script in self.new_scripts() {
            let place = relocation.copy.join(script);
            if place.symlink_metadata().is_err() {
                fs::create_dir_all(place.parent().unwrap_or(&relocation.copy))?;
                fs::copy(self.base.top.join(script), &place)?;
                lent.push(place);
            }
        }
        let ran = self.run_fenced(slot, relocation);
        for place in lent.iter().filter(|place| place.exists()) {
            fs::remove_file(place)?;
            // A folder that still holds something stays.
            for folder in place.ancestors().skip(1) {
                if fs::remove_dir(folder).is_err() {
                    break;
                }
            }
        }
        ran
    }

    /// A hash of the command, the base's lockfiles and manifests, and the scripts that the command names.
    pub(super) fn cache_key(&self, listing: &Listing) -> u64 {
        let named: HashSet<_> = self.words().filter_map(|word| Path::new(word).file_name()).collect();
        let files = listing
            .paths_where(|path| guides_installers(path) || path.file_name().is_some_and(|name| named.contains(name)));
        let new_scripts: Vec<_> =
            self.new_scripts().iter().map(|path| fs::read(self.base.top.join(path)).ok()).collect();
        hash_of((self.program, self.arguments, self.root, files, new_scripts))
    }

    pub(super) fn run(&self, slot: &Slot, relocation: &Relocation) -> Result<(), Problem> {
        let failure = |what: String| {
            Problem::new(format!("`baseSetup` {what}"))
                .hint("it runs in the base's copy of the config's folder, so it must work with the base's files")
        };
        let (status, printed) = self
            .run_with_new_scripts(slot, relocation)
            .map_err(|cause| failure(format!("cannot start `{}`: {cause}", self.program)))?;
        let ending = match status {
            Some(status) if status.success() => return Ok(()),
            Some(status) => format!("failed ({status})"),
            None => format!("ran past the limit of {} minutes", TIMEOUT.as_secs() / 60),
        };
        Err(failure(format!("{ending}\n{}", self.today.environment.hide_secrets(&printed)).trim_end().to_owned()))
    }

    /// Installers search upwards for a project or an environment. Where the base has none, these stand-ins beside the
    /// copy end the search before it reaches the user's own.
    fn run_fenced(&self, slot: &Slot, relocation: &Relocation) -> io::Result<(Option<ExitStatus>, String)> {
        let files = [("package.json", "{}"), ("pnpm-workspace.yaml", ""), ("pyproject.toml", "")];
        let missing =
            |name: &str| !self.root.ancestors().any(|folder| relocation.copy.join(folder).join(name).exists());
        let is_needed =
            |name: &str| missing(name) && self.today.root.ancestors().any(|folder| folder.join(name).exists());
        let mut fence = Vec::new();
        for (name, content) in files.into_iter().filter(|(name, _)| is_needed(name)) {
            fs::write(slot.folder.join(name), content)?;
            fence.push(slot.folder.join(name));
        }
        let folders = [".venv", "node_modules"].map(|name| slot.folder.join(name));
        folders.iter().try_for_each(fs::create_dir_all)?;
        let ran = self.run_in_copy(slot, relocation);
        fence.iter().try_for_each(fs::remove_file)?;
        folders.iter().try_for_each(|folder| slot::remove(folder))?;
        ran
    }

    fn run_in_copy(&self, slot: &Slot, relocation: &Relocation) -> io::Result<(Option<ExitStatus>, String)> {
        let folder = relocation.copy.join(self.root);
        let mut output = tempfile::tempfile()?;
        let program = if self.program.contains('/') { folder.join(self.program) } else { self.program.into() };
        let mut command = Command::new(relocation.prefer_twin(&program));
        command.args(self.arguments.iter().map(|word| relocation.argument(word)));
        command.current_dir(&folder).envs(self.today.environment.additions()).env("PWD", &folder);
        for name in ENVIRONMENT_VARIABLES.iter().chain(&LOCATING_VARIABLES) {
            command.env_remove(name);
        }
        if let Some(path) = self.today.environment.get("PATH") {
            command.env("PATH", without_python_environments(&path)?);
        }
        // Outside an environment, pip would put the base's versions in the place of the candidate's.
        command.env("PIP_REQUIRE_VIRTUALENV", "true").env("POETRY_VIRTUALENVS_IN_PROJECT", "true");
        command.env("PIPENV_VENV_IN_PROJECT", "1");
        command.stdin(slot.locked_input()?).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let status = wait_at_most(&mut command.spawn()?, TIMEOUT)?;
        Ok((status, last_lines(&mut output)?))
    }
}

/// An active environment's `pip` and `python` install into that environment, wherever they are run.
fn without_python_environments(path: &OsString) -> io::Result<OsString> {
    let is_environment = |folder: &PathBuf| folder.parent().is_some_and(|top| top.join("pyvenv.cfg").is_file());
    std::env::join_paths(std::env::split_paths(path).filter(|folder| !is_environment(folder))).map_err(io::Error::other)
}

fn last_lines(output: &mut File) -> io::Result<String> {
    let start = output.metadata()?.len().saturating_sub(SHOWN_BYTES);
    output.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    output.take(SHOWN_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // A line that is cut could hold half a secret, which would no longer be recognised.
    let whole_lines = if start == 0 { &text } else { text.split_once('\n').map_or("", |(_, rest)| rest) };
    Ok(whole_lines.to_owned())
}
