//! Finds the commit that a change is held against, and the files that differ from it.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::github::Event;
use super::open::open;
use super::repository::{Change, ChangeKind, ObjectId, Repository};
use crate::error::Problem;
use crate::project::{Project, version_of};
use crate::text::nearest;

const FETCH_MORE: &str =
    "fetch the history: set `fetch-depth: 0` on `actions/checkout`, or run `git fetch --unshallow` for every branch";
pub(super) const OR_A_FILE: &str = "compare with a file: `promptmgr baseline save`, and later `--baseline`";

pub(crate) struct Base {
    pub(super) repository: Box<dyn Repository>,
    /// The top of the work tree, with links resolved.
    pub(crate) top: PathBuf,
    /// What views call it, as in `main`.
    pub(crate) name: String,
    pub(crate) commit: ObjectId,
    pub(crate) tree: ObjectId,
    /// Their paths are absolute.
    pub(crate) changes: Vec<Change>,
    /// Set once all of the base has been copied.
    pub(super) whole_copy: OnceCell<PreparedCopy>,
}

/// A copy in which the base's code can run.
pub(super) struct PreparedCopy {
    pub(super) top: PathBuf,
    /// The config's folder in the copy.
    pub(super) root: PathBuf,
    /// The folders, from the top, in which `baseSetup` made a `node_modules`.
    pub(super) own_modules: Vec<PathBuf>,
}

/// A commit, and what views call it.
struct Named {
    name: String,
    commit: ObjectId,
}

impl Named {
    fn by_id(commit: ObjectId) -> Self {
        Self { name: format!("{commit:.7}"), commit }
    }
}

/// The commits that lead up to the one that is checked out.
struct History<'a> {
    repository: &'a dyn Repository,
    head: ObjectId,
}

impl Project {
    /// The merge base of HEAD and `reference`, or without one, of the branch that a change is meant for.
    pub(crate) fn base(&self, reference: Option<&str>) -> Result<Base, Problem> {
        self.check_change_is_checked_out()?;
        let repository = open(&self.root)?.ok_or_else(|| {
            Problem::new("the project is in no git repository, so it has no base")
                .hint(format!("commit it, or {OR_A_FILE}"))
        })?;
        let head = repository.commit_of("HEAD")?.ok_or_else(|| {
            Problem::new("the repository has no commit yet").hint(format!("commit first, or {OR_A_FILE}"))
        })?;
        let history = History { repository: &*repository, head };
        let event = Event::read(&self.environment);
        let target = match reference {
            Some(name) => history.resolve(name, &[name, &format!("origin/{name}")])?,
            None => self.branch_merged_into(&history, &event)?,
        };
        let mut chosen = history.fork_from(target)?;
        let mut changes = history.changes_since(&chosen.commit)?;
        if reference.is_none()
            && chosen.commit == history.head
            && let Some(earlier) = self.before_landed_change(&history, &event, &changes)?
        {
            changes = history.changes_since(&earlier.commit)?;
            chosen = earlier;
        }
        let Named { name, commit } = chosen;
        let tree = repository.tree_of(&commit)?;
        Ok(Base {
            top: repository.top().to_owned(),
            repository,
            name,
            commit,
            tree,
            changes,
            whole_copy: OnceCell::new(),
        })
    }

    /// The base of the merge queue's entry or of the pull request, else the default branch.
    fn branch_merged_into(&self, history: &History, event: &Event) -> Result<Named, Problem> {
        if let Some(group) = &event.merge_group {
            return Ok(Named::by_id(history.resolve(&group.base_sha, &[&group.base_sha])?.commit));
        }
        if Event::is_named("merge_group", &self.environment) {
            return Err(Problem::new("the event in `GITHUB_EVENT_PATH` does not say what the merge group is based on")
                .hint("pass `github.event.merge_group.base_sha` to `--base`"));
        }
        match self.environment.text("GITHUB_BASE_REF") {
            Some(name) => history.resolve(&name, &[&format!("origin/{name}"), &name]),
            None => history.default_branch(),
        }
    }

    /// The base of a change that is already on its branch. A push is gated whatever the job has done to its files.
    fn before_landed_change(
        &self,
        history: &History,
        event: &Event,
        changes: &[Change],
    ) -> Result<Option<Named>, Problem> {
        if let Some(commit) = history.before_push(event)? {
            return Ok(Some(Named::by_id(commit)));
        }
        if self.has_work_in_progress(changes)? {
            return Ok(None);
        }
        history.before_last_commit(changes)
    }

    /// What a build leaves behind or rewrites must not make a push look like work in progress.
    fn has_work_in_progress(&self, changes: &[Change]) -> Result<bool, Problem> {
        let is_ci = self.environment.is_ci();
        let suite_files = self.suite_files()?;
        let is_work = |change: &Change| {
            if change.kind != ChangeKind::Untracked {
                return !is_ci || suite_files.overlaps(&change.path);
            }
            let name = change.path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let is_of_a_prompt = name == "meta.json" || version_of(name).is_some();
            (is_of_a_prompt && suite_files.covers(&change.path))
                || suite_files.iter().any(|named| named.starts_with(&change.path))
        };
        Ok(changes.iter().any(is_work))
    }
}

impl History<'_> {
    /// The commit of the first of these spellings that the repository knows.
    fn resolve(&self, name: &str, spellings: &[&str]) -> Result<Named, Problem> {
        for spelling in spellings {
            if let Some(commit) = self.repository.commit_of(spelling)? {
                return Ok(Named { name: name.to_owned(), commit });
            }
        }
        if self.repository.is_shallow() {
            return Err(Problem::new(format!("this clone is shallow, and has no `{name}`")).hint(FETCH_MORE));
        }
        let known = self.repository.reference_names()?;
        let hint = match nearest(name, known.iter().map(String::as_str)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "fetch it, or name another in `--base`".to_owned(),
        };
        Err(Problem::new(format!("there is no branch, tag or commit `{name}`")).hint(hint))
    }

    fn default_branch(&self) -> Result<Named, Problem> {
        let usual = ["origin/main", "origin/master", "main", "master"].map(str::to_owned);
        for name in self.repository.default_remote_branch()?.into_iter().chain(usual) {
            if let Some(commit) = self.repository.commit_of(&name)? {
                return Ok(Named { name, commit });
            }
        }
        let hint = if self.repository.is_shallow() { FETCH_MORE } else { "name it, as in `--base trunk`" };
        Err(Problem::new("cannot tell which branch is the default one").hint(hint))
    }

    /// The last commit that HEAD shares with a branch.
    fn fork_from(&self, Named { name, commit: tip }: Named) -> Result<Named, Problem> {
        match self.repository.merge_base(&tip, &self.head)? {
            Some(commit) => Ok(Named { name, commit }),
            None if self.repository.is_shallow() => Err(lacks(&format!("the commit that `{name}` and HEAD share"))),
            None => {
                Err(Problem::new(format!("`{name}` and HEAD share no history")).hint("name another ref in `--base`"))
            }
        }
    }

    /// The commit before the change that has already landed. `None` is for work on a first commit, which has only
    /// that commit to be held against.
    fn before_last_commit(&self, changes: &[Change]) -> Result<Option<Named>, Problem> {
        match self.repository.commit_of("HEAD~1")? {
            Some(commit) => Ok(Some(Named { name: "HEAD~1".to_owned(), commit })),
            None if self.repository.is_shallow() => Err(lacks("the commit before HEAD")),
            None if !changes.is_empty() => Ok(None),
            None => Err(Problem::new("nothing differs from HEAD, and it is the first commit")
                .hint("change a prompt first, or test this one with `promptmgr run`")),
        }
    }

    /// Where the branch stood before the push that GitHub Actions runs for, since a push can bring several commits.
    fn before_push(&self, event: &Event) -> Result<Option<ObjectId>, Problem> {
        // A new branch had no commit before, and the job may have checked out another than the one pushed.
        let Some(before) = event.before.as_ref().filter(|id| id.bytes().any(|digit| digit != b'0')) else {
            return Ok(None);
        };
        if event.after.as_ref() != Some(&self.head.0) {
            return Ok(None);
        }
        let shared = match self.repository.commit_of(before)? {
            Some(before) => self.repository.merge_base(&before, &self.head)?,
            None => None,
        };
        match shared {
            None if self.repository.is_shallow() => Err(lacks("the commit before the push")),
            // A forced push can leave the old commit out of every clone.
            shared => Ok(shared.filter(|commit| *commit != self.head)),
        }
    }

    fn changes_since(&self, commit: &ObjectId) -> Result<Vec<Change>, Problem> {
        let absolute = |change: Change| Change { path: self.repository.top().join(&change.path), ..change };
        Ok(self.repository.changes_since(commit)?.into_iter().map(absolute).collect())
    }
}

fn lacks(commit: &str) -> Problem {
    Problem::new(format!("this clone is shallow, and lacks {commit}")).hint(FETCH_MORE)
}

impl Base {
    /// Whether git is told to ignore a file that the base does not have, and so cannot say if it changed. It cannot
    /// say that either where it fails to answer.
    pub(crate) fn is_ignored_and_uncommitted(&self, path: &Path) -> bool {
        let Ok(path) = path.strip_prefix(&self.top) else { return false };
        let is_ignored = !self.repository.ignored_among(&[path.to_owned()]).is_ok_and(|ignored| ignored.is_empty());
        is_ignored && !self.repository.has_path(&self.commit, path).unwrap_or(false)
    }

    /// The absolute path of every file that git tracks today.
    pub(crate) fn tracked_files(&self) -> Result<Vec<PathBuf>, Problem> {
        Ok(self.repository.tracked_files()?.iter().map(|path| self.top.join(path)).collect())
    }
}
