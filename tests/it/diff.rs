//! `diff`: two reports, and no new call.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, breaking, case, standings, steady, wrong};

const DIFF: &str = "diff --baseline a.json --candidate b.json";

fn both_sides(cases: &[Value], flags: &str) -> Project {
    let project = Project::new(cases);
    project.call(&format!("run --out a.json {flags}")).exits(0);
    project.edit_prompt();
    project.call(&format!("run --out b.json {flags}")).exits(0);
    project
}

#[test]
fn single_samples_are_compared_by_status_with_a_caution() {
    let mended = case("mended", json!({"say": wrong(), "when": {"EDIT": {"say": null}}}));
    let cut_off = case("cut-off", json!({"say": wrong(), "when": {"EDIT": {"finish": "length"}}}));
    let project = both_sides(&[steady("plain"), breaking("eu-date"), mended, cut_off], "");
    assert_snapshot!(project.call(DIFF).exits(0));
    let diff = project.call(&format!("{DIFF} --format json")).json();
    let hash = &project.json("b.json")["cases"][1]["hashedCaseId"];
    assert_eq!(
        diff["regressions"][0],
        json!({"hashedCaseId": hash, "baselineStatus": "pass", "candidateStatus": "fail"})
    );
    assert_eq!(
        json!([diff["totalCompared"], diff["unchanged"], diff["regressions"][1]["candidateStatus"]]),
        json!([4, 1, "error"])
    );

    // Away from the project, only the hashes are known.
    project.remove("promptmanager.config.json");
    project.call(DIFF).exits(0).says(hash.as_str().unwrap());
}

#[test]
fn repeats_tell_noise_from_change() {
    let right = json!({"fare": "FLEX"});
    let noisy = case("noisy", json!({"say": [right, wrong()], "when": {"EDIT": {"say": [wrong(), wrong(), right]}}}));
    for (repeat, word) in [(3, "likely"), (8, "regressed")] {
        let project = both_sides(&[noisy.clone(), breaking("eu-date")], &format!("--repeat {repeat} --concurrency 1"));
        let calls = project.provider.calls();
        let diff = project.call(&format!("{DIFF} --format json")).exits(0).json();
        assert_eq!(standings(&diff), [format!("{word} eu-date"), "flaky noisy".to_owned()]);
        assert_eq!((diff["regressions"].as_array().unwrap().len(), project.provider.calls()), (1, calls));
    }
}

#[test]
fn an_outage_is_no_regression() {
    let project = both_sides(&[steady("a"), case("down", json!({"when": {"EDIT": {"status": 503}}}))], "");
    assert_eq!(standings(&project.call(&format!("{DIFF} --format json")).json()), ["undecided down"]);
}

#[test]
fn both_unreadable_reports_are_named() {
    let project = Project::new(&[steady("a")]);
    project.write("a.json", "[]");
    project
        .call(DIFF)
        .exits(2)
        .complains("a.json:1: this is not a whole run report")
        .complains("b.json: cannot read it");
}
