//! A judge held against a team's own labels.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::Project;
use crate::support::judged::{bare_cases, outage, saying};

/// Its judge likes what has `good` in it, and gives a point for each `*`. The one named `judge-2` likes all.
fn project() -> Project {
    let judge = |shown: Value| {
        let text = shown["text"].as_str().unwrap();
        match text {
            "down" => outage(),
            _ => {
                let pass = text.contains("good") || shown["model"] == "judge-2";
                saying(json!({"reason": "As I see it.", "pass": pass, "score": text.matches('*').count().max(1)}))
            }
        }
    };
    let project =
        Project::judged(&bare_cases(3), |asked| saying(format!("good {}", "*".repeat(asked.number + 1))), judge);
    let checks = json!([{"name": "polite", "op": "judge", "value": "Is polite."}]);
    let scores = json!({"depth": {"op": "judge", "value": "Goes deep.", "scale": 5}});
    project.set_checks("assertions", json!({"checks": checks, "scores": scores}));
    project
}

const ROWS: [(&str, bool, u32); 5] = [
    ("good *", true, 1),
    ("good ***", true, 2),
    ("good ****", false, 4),
    ("poor *****", false, 5),
    ("poor **", false, 3),
];

fn write_labels(project: &Project, rows: &[(&str, bool, u32)]) {
    let row = |(output, polite, depth): &(&str, bool, u32)| {
        format!("{}\n", json!({"input": "q", "output": output, "labels": {"polite": polite, "depth": depth}}))
    };
    project.write("evals/s.labels.jsonl", rows.iter().map(row).collect::<String>());
}

#[test]
fn only_the_judge_is_asked_and_each_disagreement_has_its_reason() {
    let project = project();
    write_labels(&project, &ROWS);
    project.call("calibrate --dry-run").exits(0).says("10 calls");
    assert_snapshot!(project.call("calibrate").exits(0));
    assert_eq!((project.provider.calls(), project.judge_calls()), (10, 10));
    let other = project.call("calibrate --model judge-2 --format json").exits(0).json();
    assert_eq!([&other["judges"][0]["falsePasses"], &other["judges"][0]["kappa"]], [&json!(3), &json!(0.0)]);
    project.call("calibrate --fail-under 60").exits(0);
    project.call("calibrate --fail-under 70").exits(1).complains("`depth` agrees with 3 of 5");
    project.call("calibrate --record").exits(0);
    let calls = project.provider.calls();
    project.call("calibrate --replay").exits(0).says("4 of 5");
    assert_eq!(project.provider.calls(), calls);
}

#[test]
fn a_table_as_people_save_it_gives_the_same_figures() {
    let project = project();
    write_labels(&project, &ROWS);
    let figures = |flags: &str| {
        let judges = project.call(&format!("calibrate --format json {flags}")).exits(0).json()["judges"].take();
        [0, 1].map(|at| ["of", "agree", "kappa", "rankCorrelation"].map(|key| judges[at][key].clone()))
    };
    let rows =
        ROWS.map(|(output, polite, depth)| format!("q;{output};{};{depth},0\r\n", if polite { "WAHR" } else { "No" }));
    project.write("labels.csv", format!("\u{feff}Our labels\r\nInput;Output;Labels.Polite;depth\r\n{}", rows.concat()));
    assert_eq!(figures("--labels labels.csv"), figures(""));
}

#[test]
fn an_empty_cell_is_an_empty_answer_where_the_table_has_answers() {
    let project = project();
    project.write("labels.csv", "input,output,polite\nq,,true\nq,good,true\n");
    let judge = &project.call("calibrate --labels labels.csv --format json").exits(0).json()["judges"][0];
    assert_eq!([&judge["of"], &judge["agree"], &judge["falseFailures"]], [2, 1, 1]);
    project.write("labels.csv", "input,reply,polite\nq,good,true\n");
    project.call("calibrate --labels labels.csv").exits(2).complains("the row has no `output`");
}

#[test]
fn an_answer_with_no_verdict_cannot_help_a_judge_over_the_bar() {
    let project = project();
    write_labels(&project, &[("good *", true, 1), ("down", true, 1)]);
    project.call("calibrate --fail-under 90").exits(3).says("no verdict");
}

#[test]
fn every_mistake_in_the_labels_is_named_before_any_call() {
    let project = project();
    project.call("calibrate").exits(2).complains("calibrate --label");
    let rows = [
        json!({"input": "q", "labels": {"polite": true}}),
        json!({"input": "q", "output": "a", "labels": {"polit": true}}),
        json!({"input": "q", "output": "a", "labels": {"polite": 3, "depth": 9}}),
        json!({"input": "q", "output": "a", "labels": {"polite": "maybe"}}),
        json!({"input": "q", "output": "a", "labels": true}),
    ];
    project.write("evals/s.labels.jsonl", rows.map(|row| format!("{row}\n")).concat());
    assert_snapshot!(project.call("calibrate").exits(2));
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn labelling_hides_the_verdict_and_goes_on_where_it_stopped() {
    let project = project();
    project.run("");
    let label = |typed: &str| {
        project.write("typed.txt", typed);
        let typed = std::fs::File::open(project.root.join("typed.txt")).unwrap();
        project.call_with("calibrate --label", |command| command.stdin(typed)).exits(0)
    };
    let first = label("what\ny\n9\n2\nq\n").says("Is polite.").says("1 of 3").says("added 1 labelled answer");
    assert!(!first.stdout.contains("As I see it"));
    label("n\ns\ny\n1\n").says("2 of 2").says("added 2 labelled answers");
    // What was skipped is offered again, for that judge alone.
    let again = label("4\n").says("1 of 1").says("Goes deep.");
    assert!(!again.stdout.contains("Is polite."));
    label("").says("no answer that is still to be labelled");
    let judges = project.call("calibrate --format json").exits(0).json()["judges"].take();
    assert_eq!([&judges[0]["of"], &judges[0]["falsePasses"], &judges[1]["of"]], [3, 1, 3]);
}
