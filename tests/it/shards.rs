//! One run on several machines: `--shard`, `merge` and `ci --candidate`.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Project, breaking, standings, steady};

fn twenty_cases() -> Project {
    Project::new(
        &(0..20).map(|number| (if number == 7 { breaking } else { steady })(&format!("c{number}"))).collect::<Vec<_>>(),
    )
}

fn run_shards(project: &Project, count: usize) {
    (1..=count)
        .for_each(|index| drop(project.call(&format!("run --shard {index}/{count} --out {index}.json")).exits(0)));
}

#[test]
fn merged_shards_are_the_first_pass_of_a_gate() {
    let project = twenty_cases();
    project.call("baseline save --out base.json").exits(0);
    project.edit_prompt();
    run_shards(&project, 3);
    assert_eq!(project.provider.calls(), 60 + 20);
    project.call("merge 3.json 1.json 2.json --out all.json").exits(0).says("19 of 20 passed");
    let (merged, whole) = (project.json("all.json"), project.run(""));
    let lines = |report: &serde_json::Value| {
        report["cases"]
            .as_array()
            .unwrap()
            .iter()
            .map(|case| json!([case["hashedCaseId"], case["status"]]))
            .collect::<Vec<_>>()
    };
    assert_eq!((lines(&merged), &merged["summary"]["usage"]), (lines(&whole), &whole["summary"]["usage"]));

    let verdict = project.call("ci --baseline base.json --candidate all.json --format json").exits(1).json();
    assert_eq!((standings(&verdict), &verdict["spent"]["calls"]), (vec!["regressed c7".to_owned()], &json!(10)));
    assert_eq!(project.json("all.json"), merged);
}

#[test]
fn an_empty_shard_is_whole_and_folders_merge_by_suite() {
    let project = Project::new(&[steady("a")]);
    project.add_suite("t", &[steady("b")]);
    (1..=3).for_each(|index| drop(project.call(&format!("run --shard {index}/3 --out {index}")).exits(0)));
    project.call("merge 1 2 3 --out all").exits(0);
    assert_eq!(
        [&project.json("all/s.json")["summary"]["total"], &project.json("all/t.json")["summary"]["total"]],
        [1, 1]
    );
}

#[test]
fn a_missing_repeated_or_mismatched_shard_is_named() {
    let project = twenty_cases();
    run_shards(&project, 4);
    project.call("run --shard 1/4 --model other --out 1.json").exits(0);
    project.run("");
    assert_snapshot!(project.call("merge 1.json 2.json 3.json 3.json out.json --out all.json").exits(2));
    assert!(!project.has("all.json"));
    for text in ["0/3", "4/3", "1/0", "2"] {
        project.call(&format!("run --shard {text}")).exits(2).complains("give I/N");
    }
}

#[test]
fn a_candidate_that_does_not_test_todays_suite_is_refused() {
    let project = twenty_cases();
    project.call("baseline save --out base.json").exits(0);
    let refused = |flags: &str, cause: &str| {
        project.run(flags);
        project.call("ci --baseline base.json --candidate out.json").exits(2).complains(cause);
    };
    refused("--shard 1/2", "only shard 1/2");
    refused("--case c1", "other cases");
    refused("--model other", "another model");
    project.run("--record");
    refused("--replay", "replayed replies");
    project.edit_prompt();
    refused("--prompt-version 1.0.0", "another prompt");

    let project = project.with_tool("import './table.mjs';", "return {};");
    project.write("tools/table.mjs", "");
    project.run("");
    project.write("tools/table.mjs", "export const edited = true;");
    project.call("ci --baseline base.json --candidate out.json").exits(2).complains("other tools");
}
