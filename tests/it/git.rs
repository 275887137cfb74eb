//! `ci --base`: the baseline comes from git.

use std::fs;
use std::os::unix::fs::symlink;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, breaking, case, standings, steady, wrong};

const CI: &str = "ci --base main";

fn committed(cases: &[Value]) -> Project {
    let project = Project::new(cases);
    project.commit();
    project
}

fn suites_run(project: &Project, flags: &str) -> Vec<String> {
    let review = project.call(&format!("{CI} --format json {flags}")).json();
    review["suites"]
        .as_array()
        .unwrap()
        .iter()
        .map(|suite| suite["candidateSuiteId"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn uncommitted_work_is_gated_and_left_as_it_is() {
    let project = Project::new(&[steady("plain"), breaking("eu-date")]);
    project.add_suite("other", &[steady("a")]);
    project.commit();
    project.edit_prompt();
    project.write("notes.txt", "staged");
    project.git("add notes.txt");
    let index = fs::read(project.root.join(".git/index")).unwrap();
    assert_snapshot!(project.call(&format!("{CI} --out out")).exits(1));
    assert_eq!(fs::read(project.root.join(".git/index")).unwrap(), index);
    assert_eq!(project.git("status --porcelain"), "A  notes.txt\n?? out/\n?? prompts/p/v1.1.0.md");
    assert_eq!(project.everything_in(".promptmgr/checkouts"), "");
    project.call("show eu-date").exits(0).says("EDIT");
}

#[test]
fn the_base_is_the_merge_base_and_not_the_branchs_tip() {
    let project = committed(&[breaking("a")]);
    project.git("branch topic");
    project.edit_prompt();
    project.commit();
    project.git("checkout -q topic");
    project.call(CI).exits(0).says("1 suite unaffected");
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn the_bases_first_pass_is_reused_until_it_is_old_or_anything_behind_it_changes() {
    let project = committed(&[steady("a"), steady("b")]);
    project.edit_prompt();
    let calls =
        |flags: &str| project.call(&format!("{CI} --format json {flags}")).exits(0).json()["spent"]["calls"].clone();
    assert_eq!([calls(""), calls(""), calls("--model other"), calls("--record")], [4, 2, 4, 4]);
    for entry in fs::read_dir(project.root.join(".promptmgr/base")).unwrap() {
        let path = entry.unwrap().path();
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(r#""endedAt": "20"#, r#""endedAt": "19"#)).unwrap();
    }
    assert_eq!(calls(""), 4);
}

#[test]
fn a_suite_runs_only_for_what_it_depends_on() {
    let project = Project::new(&[steady("a")]).with_tool("import './shared.mjs';", "return {};");
    project.write("tools/shared.mjs", "");
    project.add_suite("plain", &[steady("a")]);
    project.commit();
    let after = |path: &str, wanted: &[&str]| {
        project.write(path, format!("{}\n", if project.has(path) { project.read(path) } else { String::new() }));
        assert_eq!(suites_run(&project, ""), wanted, "{path}");
        project.commit();
    };
    after("docs/README.md", &[]);
    after("promptmanager.config.json", &[]);
    after("evals/plain.jsonl", &["plain"]);
    after("src/anything.js", &["s"]);
    project.set("/suites/0/dependsOn", json!(["data/*.csv", "lib"]));
    project.commit();
    after("src/anything.js", &[]);
    after("data/fares.csv", &["s"]);
    after("lib/deep/util.mjs", &["s"]);
    after("tools/shared.mjs", &["s"]);
    assert_eq!(suites_run(&project, "--all"), ["s", "plain"]);
    project.set("/suites/1/params", json!({"temperature": 1}));
    assert_eq!(suites_run(&project, ""), ["plain"]);
    project.set("/providers/local/params", json!({"seed": 1}));
    assert_eq!(suites_run(&project, ""), ["s", "plain"]);
    project.set("/suites/0/dependsOn", json!(["a[b"]));
    project.call(CI).exits(2).complains("is no glob");
}

#[test]
fn a_dataset_that_git_ignores_is_never_taken_as_unchanged() {
    let project = Project::new(&[steady("a")]);
    project.write(".gitignore", "evals\n");
    project.commit();
    project
        .call(CI)
        .exits(3)
        .complains("main:promptmanager.config.json")
        .complains("there is no file `evals/cases.jsonl`");
}

#[test]
fn the_base_runs_its_own_tools_with_todays_packages() {
    let project = Project::new(&[case("a", json!({"call": ["flex"]}))]);
    let project = project
        .with_tool("import { up } from 'words'; import { end } from './end.mjs';", "return { fare: up(label) + end };");
    project.write("tools/end.mjs", "export const end = '';");
    project.write("node_modules/words/index.js", "exports.up = (text) => text.toUpperCase();");
    project.write(".gitignore", "node_modules\n");
    project.commit();
    project.write("tools/end.mjs", "export const end = '!';");
    project.call(CI).exits(1).says("regressed  a");

    project.write("package-lock.json", "{}");
    project.write("node_modules/words/index.js", "exports.up = undefined;");
    project.call(CI).exits(3).complains("every call of its tools fails").complains("`package-lock.json` has changed");
}

#[test]
fn a_base_on_which_nothing_passes_is_inconclusive() {
    let project = committed(&[case("a", json!({"say": wrong()}))]);
    project.edit_prompt();
    project.call(CI).exits(3).complains("no case passes on it");
}

#[test]
fn deleting_or_rewording_a_case_hides_nothing() {
    let project = committed(&[steady("kept"), breaking("gone"), breaking("reworded"), steady("idle")]);
    project.edit_prompt();
    project.set_cases(&[steady("kept"), steady("reworded")]);
    let verdict = project.call(&format!("{CI} --format json")).exits(1).json();
    assert_eq!(standings(&verdict), ["regressed gone", "regressed reworded", "removed idle", "added reworded"]);

    let accepted = |mut case: Value| {
        case["knownFailure"] = "the cheapest fare is wanted now".into();
        case
    };
    project.set_cases(&[steady("kept"), accepted(breaking("gone")), accepted(steady("reworded"))]);
    project.call(CI).exits(0).says("the cheapest fare is wanted now");
}

#[test]
fn new_and_removed_suites_are_named() {
    let project = committed(&[steady("a")]);
    project.add_suite("t", &[steady("b")]);
    project.set("/suites", json!([project.json("promptmanager.config.json")["suites"][1]]));
    project.call(CI).exits(0).says("this suite is new").says("1 suite removed since `main`: `s`");
    project.call(&format!("{CI} --fail-on removed")).exits(1);
}

fn move_project(project: &Project, folder: &str) {
    fs::create_dir_all(project.root.join(folder)).unwrap();
    for name in ["promptmanager.config.json", "prompts", "evals"] {
        fs::rename(project.root.join(name), project.root.join(folder).join(name)).unwrap();
    }
}

#[test]
fn renaming_a_suite_or_moving_the_project_hides_nothing() {
    let project = committed(&[breaking("a")]);
    project.edit_prompt();
    project.set("/suites/0/id", json!("renamed"));
    project.call(CI).exits(1);
    move_project(&project, "llm");
    project.call(&format!("{CI} --config llm")).exits(1);
}

#[test]
fn the_base_has_its_own_workspace_packages() {
    let imports = "import { fare } from '@shop/pricing'; import { end } from 'built';";
    let project =
        Project::new(&[case("a", json!({"call": ["flex"]}))]).with_tool(imports, "return { fare: fare + end };");
    for (path, text) in [
        (".gitignore", "node_modules\ndist\n"),
        ("package.json", "{}"),
        ("packages/pricing/package.json", "{}"),
        ("packages/pricing/index.js", "exports.fare = 'FLEX';"),
        ("packages/built/package.json", r#"{"main": "dist/index.js"}"#),
        ("packages/built/dist/index.js", "exports.end = '';"),
        ("node_modules/@shop/.keep", ""),
    ] {
        project.write(path, text);
    }
    symlink("../../packages/pricing", project.root.join("node_modules/@shop/pricing")).unwrap();
    symlink("../packages/built", project.root.join("node_modules/built")).unwrap();
    project.commit();
    project.write("packages/pricing/index.js", "exports.fare = 'BASIC';");
    project.call(CI).exits(1).says("regressed  a");
    assert!(project.has("packages/built/dist/index.js") && project.has("node_modules/@shop/.keep"));
}

#[test]
fn the_base_has_its_own_commit_of_a_submodule() {
    let project = Project::new(&[breaking("a")]);
    let commit_prompts =
        || ["init -q", "add -A", "commit -q -m change"].map(|line| project.git(&format!("-C prompts {line}")));
    commit_prompts();
    project.commit();
    project.edit_prompt();
    commit_prompts();
    project.call(CI).exits(1).says("v1.0.0 (main) -> v1.1.0");
}

#[test]
fn cases_that_the_bases_tools_cannot_serve_are_pointed_out() {
    let needy = case("needy", json!({"call": ["built"], "when": {"EDIT": {"say": wrong()}}}));
    let project = Project::new(&[case("a", json!({"call": ["flex"]})), needy]);
    let project = project.with_tool("", "if (label === 'built') await import('./dist.mjs'); return { fare: 'FLEX' };");
    project.write("tools/dist.mjs", "");
    project.write(".gitignore", "dist.mjs\n");
    project.commit();
    project.edit_prompt();
    project.call(CI).exits(0).says("1 failing case ended in an error on `main`");
}

#[test]
fn a_case_that_the_provider_always_rejects_can_be_deleted() {
    let project = committed(&[steady("a"), case("too-long", json!({"status": 400}))]);
    project.set_cases(&[steady("a")]);
    project.call(CI).exits(0).says("removed  too-long");
}

#[test]
fn a_version_that_is_edited_in_place_draws_a_warning() {
    let project = committed(&[steady("a")]);
    project.write("prompts/p/v1.0.0.md", "Name the fare, please.\n");
    project.call(CI).exits(0).complains("warning: prompts/p/v1.0.0.md: this version was released on `main`");
}

#[test]
fn without_a_ref_it_takes_the_pull_requests_base_the_default_branch_or_the_parent() {
    let project = committed(&[breaking("a")]);
    project.write("package-lock.json", "{}");
    project.commit();
    project.git("branch release");
    project.edit_prompt();
    project.call("ci").exits(1).says("(main)");
    project.commit();
    project.write("build.log", "left by an earlier step");
    project.call("ci").exits(1).says("(HEAD~1)");
    project.write("package-lock.json", "{ }");
    project.call_with("ci", |command| command.env("CI", "true")).exits(1).says("(HEAD~1)");
    project.call_with("ci", |command| command.env("GITHUB_BASE_REF", "release")).exits(1).says("(release)");
}

#[test]
fn every_commit_of_a_push_is_gated_under_github_actions() {
    let project = committed(&[breaking("a")]);
    let head = || project.read(".git/refs/heads/main").trim().to_owned();
    let before = head();
    project.edit_prompt();
    project.commit();
    project.write("notes.txt", "the last commit reaches no suite");
    project.commit();
    project.git(&format!("clone -q --depth 2 file://{} shallow", project.root.display()));
    let push = |folder: &str, before: &str, after: &str| {
        project.write("event.json", json!({"before": before, "after": after}).to_string());
        let (folder, event) = (project.root.join(folder), project.root.join("event.json"));
        project.call_with("ci", |command| command.current_dir(folder).env("GITHUB_EVENT_PATH", event))
    };
    push("", &before, &head()).exits(1).says(&format!("({})", &before[..7]));
    push("shallow", &before, &head())
        .exits(2)
        .complains("lacks the commit before the push")
        .complains("fetch-depth: 0");
    // A new branch, a forced push, and a job that checked out something else.
    for (before, after) in [("0".repeat(40), head()), ("1".repeat(40), head()), (before, "1".repeat(40))] {
        push("", &before, &after).exits(0).says("HEAD~1");
    }
}

#[test]
fn it_works_in_a_subfolder_of_a_linked_worktree() {
    let project = Project::new(&[breaking("a")]);
    move_project(&project, "apps/mail");
    project.commit();
    project.git("worktree add -q -b topic linked");
    project.write("linked/apps/mail/prompts/p/v1.1.0.md", "EDIT");
    let folder = project.root.join("linked/apps/mail/evals");
    let output = project.call_with(CI, |command| command.current_dir(folder).env("GITHUB_ACTIONS", "true"));
    output.exits(1).says("::error file=apps/mail/evals/cases.jsonl,line=1,");
}

#[test]
fn what_git_lacks_is_named_with_its_remedy_before_any_call() {
    let project = Project::new(&[steady("a")]);
    project.call("ci").exits(2).complains("in no git repository").complains("baseline save");
    project.commit();
    project.call("ci --base mian").exits(2).complains("there is no branch, tag or commit `mian`");
    project.git("checkout -q -b topic");
    project.edit_prompt();
    project.commit();
    for (name, flags) in [("one", "--single-branch"), ("all", "--no-single-branch")] {
        project.git(&format!("clone -q --depth 1 {flags} file://{} {name}", project.root.display()));
        for line in [CI, "ci"] {
            project
                .call_with(line, |command| command.current_dir(project.root.join(name)))
                .exits(2)
                .complains("fetch-depth: 0");
        }
    }
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn two_gates_at_once_do_not_disturb_each_other() {
    let project = committed(&[case("slow", json!({"delayMs": 100})), breaking("a")]);
    project.edit_prompt();
    std::thread::scope(|scope| {
        let gates = [
            scope.spawn(|| project.call(CI).code),
            scope.spawn(|| project.call(&format!("{CI} --prompt-version 1.0.0")).code),
        ];
        assert_eq!(gates.map(|gate| gate.join().unwrap()), [1, 0]);
    });
}

#[test]
fn a_base_replays_from_what_a_plain_run_recorded() {
    let project = Project::new(&[steady("a")]);
    project.run("--record");
    project.commit();
    project.edit_prompt();
    project.run("--record");
    project.call(&format!("{CI} --replay")).exits(0).says("replayed from recordings");
    assert_eq!(project.provider.calls(), 2);
}

#[test]
fn dropping_an_expected_hides_no_regression() {
    let mut cases = [steady("a"), breaking("b")];
    let project = committed(&cases);
    project.call("baseline save --out base.json").exits(0);
    cases[1].as_object_mut().unwrap().remove("expected");
    project.set_cases(&cases);
    project.call(CI).exits(0).says("this is with the `expected` that it has lost");
    for rule in ["removed", "edited-checks"] {
        project.call(&format!("ci --baseline base.json --fail-on {rule}")).exits(1);
    }
    project.edit_prompt();
    for rule in ["confirm", "strict"] {
        let verdict = project.call(&format!("{CI} --gate {rule} --format json")).exits(1).json();
        assert_eq!(crate::support::standings(&verdict), ["regressed b", "unreviewed b"]);
    }
    cases[0].as_object_mut().unwrap().remove("expected");
    project.set_cases(&cases);
    project.call("ci --baseline base.json").exits(2).complains("nothing was tested");
}

#[test]
fn slips_are_named_also_where_no_suite_is_affected() {
    let project = Project::new(&[steady("a")]).with_fare_tool();
    project.write("src/fares.txt", "FLEX");
    project.set("/suites/0/dependsOn", json!(["Src/**", "tools", "*.txt"]));
    project.commit();
    project.write("src/fares.txt", "BASIC");
    let said = project.call(CI).exits(0).complains("`Src/**` matches no file").complains("`*.txt` matches no file");
    assert!(!said.stderr.contains("`tools` matches"));
    project.call(&format!("{CI} --provider locl")).exits(2).complains("did you mean `local`");
}
