//! Repositories of every kind are gated, and the events of GitHub Actions lead to the right base.

use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Output, Project, breaking, case, steady};

const CI: &str = "ci --base main";

/// A suite whose answer comes from a file beside its tool.
fn with_tool() -> Project {
    let project = Project::new(&[case("a", json!({"call": ["flex"]})), steady("b")]);
    let project = project.with_tool("import { fare } from './fare.mjs';", "return { fare };");
    project.write("tools/fare.mjs", "export const fare = 'FLEX';");
    project.write("far/away.txt", "no suite reads this");
    project.write(".gitignore", "*.log\npromptmanager-reports\n");
    project.write("package.json", "{}");
    project.write("build.log", "");
    project
}

/// Goes through the kinds of change, which each way of asking git has to see alike.
fn sees_every_change(project: &Project, call: impl Fn(&str) -> Output) {
    call(CI).exits(0).says("1 suite unaffected");
    call("ci --base mian").exits(2).complains("there is no branch, tag or commit `mian`");
    project.write("tools/fare.mjs", "export const fare = 'BASIC';");
    let index = std::fs::read(project.root.join(".git/index")).unwrap();
    call(CI).exits(1).says("regressed  a");
    assert_eq!(std::fs::read(project.root.join(".git/index")).unwrap(), index);
    project.git("add tools");
    call("ci").exits(1).says("regressed  a");
    project.git("commit -q -m change");
    call("ci").exits(1).says("HEAD~1");
    project.write("prompts/p/v1.1.0.md", "Untracked.");
    call(&format!("{CI} --case b")).exits(0).says("v1.0.0 (main) -> v1.1.0");
}

fn has_git(project: &Project, wanted: [u32; 2]) -> bool {
    let version = project.git("--version");
    let numbers: Vec<u32> = version.split([' ', '.']).filter_map(|word| word.parse().ok()).collect();
    numbers[..2] >= wanted[..]
}

#[test]
fn sha_256_and_reftable_are_gated() {
    for (flag, since) in [("--object-format=sha256", [2, 29]), ("--ref-format=reftable", [2, 45])] {
        let project = with_tool();
        if !has_git(&project, since) {
            eprintln!("this git cannot make a repository with {flag}");
            continue;
        }
        project.git(&format!("init -q -b main {flag}"));
        let commit = project.commit();
        project.call("run --out out.log").exits(0);
        assert!(project.read("out.log").contains(&commit));
        sees_every_change(&project, |line| project.call(line));
    }
}

#[test]
fn split_and_sparse_indexes_are_gated() {
    for line in [
        "update-index --split-index",
        "sparse-checkout set --sparse-index evals prompts tools",
        "sparse-checkout set --no-sparse-index evals prompts tools",
    ] {
        let project = with_tool();
        project.commit();
        project.git(line);
        sees_every_change(&project, |line| project.call(line));
    }
}

#[test]
fn partial_clones_fetch_what_the_base_needs() {
    for filter in ["blob:none", "tree:0"] {
        let origin = with_tool();
        origin.commit();
        origin.git("config uploadpack.allowFilter true");
        origin.git("checkout -q -b topic");
        origin.write("tools/fare.mjs", "export const fare = 'BASIC';");
        origin.commit();
        let clone = Project::empty();
        clone.git(&format!("clone -q -b topic --filter={filter} file://{} .", origin.root.display()));
        clone.call(CI).exits(1).says("regressed  a");
    }
}

/// A folder for `PATH` that has Node and no git.
fn without_git() -> Project {
    let programs = Project::empty();
    let node = programs.isolated(std::process::Command::new("node")).args(["-p", "process.execPath"]).output().unwrap();
    symlink(String::from_utf8(node.stdout).unwrap().trim(), programs.root.join("node")).unwrap();
    programs
}

#[test]
fn without_a_git_program_ordinary_repositories_are_gated_and_others_are_named() {
    let programs = without_git();
    let project = with_tool();
    project.commit();
    sees_every_change(&project, |line| project.call_with(line, |command| command.env("PATH", &programs.root)));

    let project = with_tool();
    project.git("init -q -b main --object-format=sha256");
    project.commit();
    project.call_with(CI, |command| command.env("PATH", &programs.root)).exits(2).complains("install a recent git");
}

#[test]
fn another_users_repository_is_gated_where_git_trusts_it() {
    let project = Project::new(&[breaking("a")]);
    project.commit();
    project.edit_prompt();
    if project.root.metadata().unwrap().uid() != 0 {
        eprintln!("only root can give a repository to another user");
        return;
    }
    for path in [project.root.clone(), project.root.join(".git")] {
        lchown(path, Some(4242), None).unwrap();
    }
    project.call(CI).exits(2).complains("git config --global --add safe.directory '[ROOT]'");
    let trusting = |folder: &Path| {
        let setting = [("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", "safe.directory")];
        project.call_with(CI, |command| command.envs(setting).env("GIT_CONFIG_VALUE_0", folder))
    };
    trusting(Path::new("/elsewhere")).exits(2);
    trusting(&project.root).exits(1);
    let home = Project::empty();
    home.write(".gitconfig", "[safe]\ndirectory = *\n");
    project.call_with(CI, |command| command.env("HOME", &home.root)).exits(1);
}

fn on_event(project: &Project, line: &str, name: &str, event: &Value) -> Output {
    project.write(".git/event.json", event.to_string());
    let variables = [("GITHUB_ACTIONS", "true"), ("GITHUB_EVENT_NAME", name), ("GITHUB_EVENT_PATH", ".git/event.json")];
    project.call_with(line, |command| command.envs(variables))
}

#[test]
fn a_pull_request_that_is_not_checked_out_is_refused() {
    let project = Project::new(&[breaking("a")]);
    project.commit();
    project.commit();
    project.call("baseline save --out .git/baseline.json").exits(0);
    let calls = project.provider.calls();
    project.git("checkout -q -b theirs");
    project.edit_prompt();
    let event = json!({"pull_request": {"head": {"sha": project.commit()}, "merge_commit_sha": null}});
    project.git("checkout -q main");
    let unfetched = json!({"pull_request": {"head": {"sha": "1".repeat(40)}}});
    for event in [&event, &unfetched, &json!("no event")] {
        for line in ["ci", CI, "ci --baseline .git/baseline.json"] {
            on_event(&project, line, "pull_request_target", event).exits(2).complains("is not checked out");
        }
    }
    assert_eq!((project.provider.calls(), project.git("branch --show-current").as_str()), (calls, "main"));
    project.git("checkout -q theirs");
    on_event(&project, CI, "pull_request_target", &event).exits(1);
}

#[test]
fn a_merge_group_is_held_against_the_commit_that_it_was_put_on() {
    let project = Project::new(&[breaking("a")]);
    project.edit_prompt();
    project.commit();
    project.git("checkout -q -b release");
    project.remove("prompts/p/v1.1.0.md");
    let base = project.commit();
    project.git("checkout -q -b gh-readonly-queue/release/pr-7");
    project.edit_prompt();
    project.commit();
    let head = project.commit();
    let event = json!({"merge_group": {"base_sha": base, "base_ref": "refs/heads/release", "head_sha": head}});
    on_event(&project, "ci", "merge_group", &event).exits(1).says(&format!("({})", &base[..7]));
    on_event(&project, "ci", "merge_group", &json!({})).exits(2).complains("what the merge group is based on");
}
