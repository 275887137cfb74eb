//! Commands that edit one of the user's files at the same time.

use std::process::{Child, Stdio};

use crate::support::{Project, steady};

/// Starts all the commands before it waits for any, and gives their exit codes in rising order.
fn race(project: &Project, lines: impl IntoIterator<Item = String>) -> Vec<i32> {
    let start = |line: String| project.command(&line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let children: Vec<Child> = lines.into_iter().map(start).collect();
    let mut codes: Vec<i32> = children.into_iter().map(|mut child| child.wait().unwrap().code().unwrap()).collect();
    codes.sort_unstable();
    codes
}

fn names_in(project: &Project, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(project.root.join(folder)).unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn suite_count(project: &Project) -> usize {
    project.json("promptmanager.config.json")["suites"].as_array().unwrap().len()
}

#[test]
fn suites_that_are_added_at_once_are_all_kept() {
    let project = Project::new(&[steady("a")]);
    assert_eq!(race(&project, (0..8).map(|number| format!("add-suite t{number}"))), [0; 8]);
    assert_eq!(suite_count(&project), 9);
    assert_eq!(names_in(&project, ""), ["evals", "promptmanager.config.json", "prompts"]);
}

#[test]
fn one_suite_that_is_added_several_times_at_once_is_added_once() {
    let project = Project::new(&[steady("a")]);
    assert_eq!(race(&project, vec!["add-suite t".to_owned(); 4]), [0, 2, 2, 2]);
    assert_eq!(suite_count(&project), 2);
}

#[test]
fn bumps_at_once_each_make_a_version_of_their_own() {
    let project = Project::new(&[steady("a")]);
    project.write("prompts/p/meta.json", r#"{"currentVersion": "1.0.0", "versions": ["1.0.0"]}"#);
    assert_eq!(race(&project, vec!["prompt bump p".to_owned(); 6]), [0; 6]);
    assert_eq!(names_in(&project, "prompts/p").len(), 8);
    let meta = project.json("prompts/p/meta.json");
    assert_eq!((meta["currentVersion"].as_str(), meta["versions"].as_array().unwrap().len()), (Some("1.0.6"), 7));
}
