//! A suite that was renamed or moved is held against what it was.

use std::fs;

use serde_json::json;

use crate::support::{Project, breaking, steady};

const CI: &str = "ci --base main";
const CONFIG: &str = "promptmanager.config.json";

fn rename(project: &Project, from: &str, to: &str) {
    fs::create_dir_all(project.root.join(to).parent().unwrap()).unwrap();
    fs::rename(project.root.join(from), project.root.join(to)).unwrap();
}

fn rename_with_files(project: &Project) {
    rename(project, "prompts/p", "prompts/q");
    rename(project, "evals/cases.jsonl", "tests/q.jsonl");
    for (key, value) in [("id", "t"), ("promptId", "q"), ("datasetPath", "tests/q.jsonl")] {
        project.set(&format!("/suites/0/{key}"), json!(value));
    }
}

/// Puts a copy of the project's files into a folder, with other cases.
fn copy_to(project: &Project, folder: &str, cases: &[serde_json::Value], prompt: &str) {
    project.set_cases(cases);
    for path in [CONFIG, "evals/cases.jsonl"] {
        project.write(&format!("{folder}/{path}"), project.read(path));
    }
    project.write(&format!("{folder}/prompts/p/v1.0.0.md"), prompt);
}

#[test]
fn a_suite_that_is_renamed_with_its_files_is_followed_by_its_cases() {
    let project = Project::new(&[breaking("a"), steady("b")]);
    project.add_suite("other", &[steady("c")]);
    project.commit();
    rename_with_files(&project);
    project.call(CI).exits(0).says("v1.0.0 (main) -> v1.0.0");
    project.set("/suites", json!([project.json(CONFIG)["suites"][0]]));
    project.write("prompts/q/v1.0.0.md", "EDIT");
    project.call(CI).exits(1).says("regressed  a");
}

#[test]
fn projects_that_move_at_once_each_find_their_own_past() {
    let project = Project::new(&[]);
    copy_to(&project, "a", &[steady("one"), steady("two")], "First.");
    copy_to(&project, "b", &[steady("three"), breaking("four")], "Second.");
    project.commit();
    rename(&project, "a", "apps/y");
    rename(&project, "b", "apps/x");
    project.write("apps/x/prompts/p/v1.0.0.md", "EDIT");
    project.write("apps/y/prompts/p/v1.0.0.md", "EDIT");
    project.call(&format!("{CI} --config apps/x")).exits(1).says("regressed  four");
    let unharmed = project.call(&format!("{CI} --config apps/y")).exits(0);
    assert!(!unharmed.stdout.contains("is new") && !unharmed.stdout.contains("added"), "{unharmed}");
}

#[test]
fn between_two_different_pasts_that_fit_alike_it_does_not_guess() {
    let project = Project::new(&[]);
    copy_to(&project, "a", &[steady("one"), breaking("two")], "First.");
    copy_to(&project, "b", &[steady("one"), breaking("two")], "Second, with EDIT.");
    project.commit();
    rename(&project, "a", "x");
    rename(&project, "b", "y");
    project.write("x/prompts/p/v1.0.0.md", "EDIT");
    project.call(&format!("{CI} --config x")).exits(2).complains("is equally like several");
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn a_renamed_config_is_followed() {
    for (before, after) in [(CONFIG, "llm.json"), ("llm.json", CONFIG), ("llm.json", "evals.json")] {
        let project = Project::new(&[breaking("a")]);
        rename(&project, CONFIG, before);
        project.commit();
        rename(&project, before, after);
        project.edit_prompt();
        project.call(&format!("{CI} --config {after}")).exits(1).says("regressed  a");
    }
}

#[test]
fn a_suite_that_is_split_off_into_a_project_of_its_own_is_followed() {
    let project = Project::new(&[steady("a")]);
    let alone = project.read(CONFIG);
    project.add_suite("mail", &[breaking("b")]);
    project.commit();
    project.write(CONFIG, alone);
    copy_to(&project, "mail", &[breaking("b")], "EDIT");
    project.set_cases(&[steady("a")]);
    project.call(&format!("{CI} --config mail")).exits(1).says("regressed  b");
}

#[test]
fn a_suite_whose_files_the_base_has_without_a_config_is_not_new() {
    let project = Project::new(&[breaking("a")]);
    project.write(".gitignore", CONFIG);
    project.commit();
    project.call(CI).exits(2).complains("git ignores this config");
    project.write(".gitignore", "promptmanager-reports");
    project.call(CI).exits(0).says("this suite is new");
    project.edit_prompt();
    project.call(CI).exits(2).complains("commit the config in a change of its own first");
    rename_with_files(&project);
    project.call(CI).exits(2).complains("`main` has the cases of the suite `t`");
}

#[test]
fn a_second_suite_on_the_same_files_and_a_copied_project_are_new() {
    let project = Project::new(&[breaking("a")]);
    project.commit();
    copy_to(&project, "copy", &[breaking("a")], "EDIT");
    project.call(&format!("{CI} --config copy")).exits(0).says("this suite is new");
    let mut second = project.json(CONFIG)["suites"][0].clone();
    second["id"] = "second".into();
    project.set("/suites/1", second);
    project.call(CI).exits(0).says("this suite is new");
}
