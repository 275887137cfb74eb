//! Finds the commit that a change is held against, and the files that differ from it.

use std::path::{Path, PathBuf};

use git2::{Commit, Delta, DiffOptions, Oid, Repository};

use crate::error::Problem;
use crate::project::Project;
use crate::text::nearest;

const FETCH_MORE: &str =
    "fetch the history: set `fetch-depth: 0` on `actions/checkout`, or run `git fetch --unshallow` for every branch";
const OR_A_FILE: &str = "compare with a file: `promptmgr baseline save`, and later `--baseline`";

pub(crate) struct Base {
    pub(super) repository: Repository,
    /// The top of the work tree, with links resolved.
    pub(super) top: PathBuf,
    /// What views call it, as in `main`.
    pub(crate) name: String,
    pub(crate) commit: Oid,
    pub(crate) tree: Oid,
    pub(super) changes: Vec<Change>,
}

/// A file that the work tree does not have as the base does.
pub(super) struct Change {
    pub(super) path: PathBuf,
    pub(super) kind: Delta,
}

/// What GitHub's `push` event says of the branch's tip.
#[derive(serde::Deserialize)]
struct Push {
    before: String,
    after: String,
}

fn failed(error: git2::Error) -> Problem {
    Problem::new(format!("cannot read the git repository: {}", error.message()))
}

impl Project {
    /// The merge base of HEAD and `reference`, or without one, of the branch that a change is meant for.
    pub(crate) fn base(&self, reference: Option<&str>) -> Result<Base, Problem> {
        let repository = self.repository()?;
        let no_commit =
            |_| Problem::new("the repository has no commit yet").hint(format!("commit first, or {OR_A_FILE}"));
        let head = repository.head().and_then(|head| head.peel_to_commit()).map_err(no_commit)?;
        let (name, tip) = match reference {
            Some(name) => (name.to_owned(), resolve(&repository, name, [name.to_owned(), format!("origin/{name}")])?),
            None => self.usual_branch(&repository)?,
        };
        let commit = repository.merge_base(tip, head.id()).map_err(|_| match repository.is_shallow() {
            true => Problem::new(format!("this clone is shallow, and lacks the commit that `{name}` and HEAD share"))
                .hint(FETCH_MORE),
            false => Problem::new(format!("`{name}` and HEAD share no history")).hint("name another ref in `--base`"),
        })?;
        let base = Base::at(self.repository()?, name, commit)?;
        // What a build leaves behind or rewrites must not make a push look like work in progress.
        let is_ci = ["CI", "GITHUB_ACTIONS"].iter().any(|name| self.environment.text(name).is_some());
        let is_work = |change: &Change| (change.kind != Delta::Untracked && !is_ci) || self.is_suite_file(&change.path);
        if reference.is_some() || commit != head.id() || base.changes.iter().any(is_work) {
            return Ok(base);
        }
        if let Some(base) = self.before_push(&head, &repository)? {
            return Ok(base);
        }
        // Work on a first commit has nothing else to be held against.
        let has_work = !base.changes.is_empty() && !repository.is_shallow();
        self.parent_of(&head, &repository).or_else(|problem| if has_work { Ok(base) } else { Err(problem) })
    }

    fn repository(&self) -> Result<Repository, Problem> {
        Repository::discover(&self.root).map_err(|error| match error.code() {
            git2::ErrorCode::NotFound => Problem::new("the project is in no git repository, so it has no base")
                .hint(format!("commit it, or {OR_A_FILE}")),
            _ => failed(error),
        })
    }

    /// The pull request's base, else the default branch.
    fn usual_branch(&self, repository: &Repository) -> Result<(String, Oid), Problem> {
        if let Some(name) = self.environment.text("GITHUB_BASE_REF") {
            return resolve(repository, &name, [format!("origin/{name}"), name.clone()]).map(|tip| (name, tip));
        }
        let remote = repository.find_reference("refs/remotes/origin/HEAD").and_then(|head| head.resolve());
        let remote = remote.ok().and_then(|branch| Some(branch.shorthand().ok()?.to_owned()));
        let usual = ["origin/main", "origin/master", "main", "master"].map(str::to_owned);
        let found = remote.into_iter().chain(usual).find_map(|name| Some((commit_of(repository, &name)?, name)));
        found.map(|(tip, name)| (name, tip)).ok_or_else(|| {
            let hint = if repository.is_shallow() { FETCH_MORE } else { "name it, as in `--base trunk`" };
            Problem::new("cannot tell which branch is the default one").hint(hint)
        })
    }

    /// Where the branch stood before the push that GitHub Actions runs for, since a push can bring several commits.
    fn before_push(&self, head: &Commit, repository: &Repository) -> Result<Option<Base>, Problem> {
        let event = self.environment.get("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
        let push = event.and_then(|event| serde_json::from_slice::<Push>(&event).ok());
        // A new branch had no commit before, and the job may have checked out another than the one pushed.
        let push = push.filter(|push| push.after == head.id().to_string());
        let Some(before) = push.and_then(|push| Oid::from_str(&push.before).ok()).filter(|id| !id.is_zero()) else {
            return Ok(None);
        };
        match repository.merge_base(before, head.id()) {
            Ok(commit) if commit != head.id() => Base::at(self.repository()?, format!("{commit:.7}"), commit).map(Some),
            Err(_) if repository.is_shallow() => {
                Err(Problem::new("this clone is shallow, and lacks the commit before the push").hint(FETCH_MORE))
            }
            // A forced push can leave the old commit out of every clone.
            _ => Ok(None),
        }
    }

    fn parent_of(&self, head: &Commit, repository: &Repository) -> Result<Base, Problem> {
        match head.parent(0) {
            Ok(parent) => Base::at(self.repository()?, "HEAD~1".to_owned(), parent.id()),
            Err(_) if repository.is_shallow() => {
                Err(Problem::new("this clone is shallow, and lacks the commit before HEAD").hint(FETCH_MORE))
            }
            Err(_) => Err(Problem::new("nothing differs from HEAD, and it is the first commit")
                .hint("change a prompt first, or test this one with `promptmgr run`")),
        }
    }
}

fn commit_of(repository: &Repository, name: &str) -> Option<Oid> {
    Some(repository.revparse_single(name).ok()?.peel_to_commit().ok()?.id())
}

/// The commit of the first of these spellings that the repository knows.
fn resolve(repository: &Repository, name: &str, spellings: [String; 2]) -> Result<Oid, Problem> {
    spellings.iter().find_map(|spelling| commit_of(repository, spelling)).ok_or_else(|| {
        if repository.is_shallow() {
            return Problem::new(format!("this clone is shallow, and has no `{name}`")).hint(FETCH_MORE);
        }
        let references = repository.references().into_iter().flatten().flatten();
        let known: Vec<String> = references.filter_map(|found| Some(found.shorthand().ok()?.to_owned())).collect();
        let slip = nearest(name, known.iter().map(String::as_str)).map(|known| format!("did you mean `{known}`?"));
        Problem::new(format!("there is no branch, tag or commit `{name}`"))
            .hint(slip.unwrap_or("fetch it, or name another in `--base`".to_owned()))
    })
}

impl Base {
    fn at(repository: Repository, name: String, commit: Oid) -> Result<Self, Problem> {
        let top = repository.workdir().and_then(|top| top.canonicalize().ok());
        let top = top.ok_or_else(|| Problem::new("the git repository has no work tree").hint(OR_A_FILE))?;
        let tree = repository.find_commit(commit).map_err(failed)?.tree_id();
        let changes = changes_since(&repository, tree, &top).map_err(failed)?;
        Ok(Self { repository, top, name, commit, tree, changes })
    }

    /// A changed file that says which dependencies are installed. The base has to borrow today's.
    pub(crate) fn changed_lockfile(&self) -> Option<&Path> {
        let paths = self.changes.iter().map(|change| change.path.as_path());
        paths.into_iter().find(|path| LOCKFILES.iter().any(|name| path.ends_with(name)))
    }
}

pub(super) const LOCKFILES: [&str; 7] =
    ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb", "deno.lock"];

fn changes_since(repository: &Repository, tree: Oid, top: &Path) -> Result<Vec<Change>, git2::Error> {
    let mut options = DiffOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).include_typechange(true);
    let diff = repository.diff_tree_to_workdir_with_index(Some(&repository.find_tree(tree)?), Some(&mut options))?;
    let change =
        |delta: git2::DiffDelta| Some(Change { path: top.join(delta.new_file().path()?), kind: delta.status() });
    Ok(diff.deltas().filter_map(change).collect())
}
