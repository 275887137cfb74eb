//! A classifier's precision and recall, and the gate on them.

use std::sync::atomic::{AtomicUsize, Ordering};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::judged::{Asked, bare_cases, saying};
use crate::support::{Project, Reply};

/// Ten cases of fraud, and thirty of billing.
fn classifier(model: impl Fn(Asked) -> Reply + Send + Sync + 'static) -> Project {
    let mut cases = bare_cases(40);
    for (number, case) in cases.iter_mut().enumerate() {
        case["expected"] = json!(if number < 10 { "fraud" } else { "billing" });
    }
    let project = Project::answering(&cases, model);
    project.set("/suites/0/classify", json!("output.intent"));
    project
}

fn intent(label: &str) -> Reply {
    saying(json!({"intent": label, "why": "It reads so."}))
}

#[test]
fn a_run_has_each_labels_figures() {
    let project = classifier(|asked| match asked.number {
        0..8 | 10..14 => intent("fraud"),
        8 => saying("I cannot say."),
        _ => intent("billing"),
    });
    let output = project.call("run --out out.json --html page.html").exits(0);
    assert_snapshot!(output.to_string().split_once("\n\n").unwrap().1);
    let summary = &project.json("out.json")["summary"];
    assert_eq!(summary["pass"], 34);
    assert_eq!(
        summary["labels"]["fraud"],
        json!({"precision": 8.0 / 12.0, "recall": 0.8, "f1": 16.0 / 22.0, "support": 10})
    );
    assert!(project.read("page.html").contains("Confusion matrix"));
}

#[test]
fn precision_that_is_lost_among_failing_cases_blocks_only_where_its_label_is_gated() {
    let wrong_in_another_way = |asked: Asked| match asked.number {
        0..10 => intent("fraud"),
        10..20 => intent(if asked.is_new { "fraud" } else { "other" }),
        _ => intent("billing"),
    };
    let project = classifier(wrong_in_another_way).edited();
    project.call("ci --base main").exits(0).says("precision 100% -> 50%");
    let project = project.with_gate(json!({"labels": ["billing"]}));
    project.call("ci --base main").exits(0);
    for labels in [json!(["fraud"]), Value::Bool(true)] {
        project.set("/suites/0/gate/labels", labels);
        project.call("ci --base main --html page.html").exits(1).says("the precision of `fraud` fell: 100.0% -> 50.0%");
    }
    assert!(project.read("page.html").contains(r#"10 <b class="bad">+10</b>"#));
}

#[test]
fn recall_that_is_lost_thinly_blocks_against_a_saved_baseline() {
    let turn = AtomicUsize::new(0);
    let project = classifier(move |asked| {
        let is_missed = asked.is_new && asked.number < 10 && turn.fetch_add(1, Ordering::Relaxed) % 7 < 3;
        intent(if asked.number < 10 && !is_missed { "fraud" } else { "billing" })
    });
    // With no check on the label, only its figures can block.
    project.set_checks("assertions", json!({"requiredKeys": ["intent", "why"]}));
    let project = project.with_gate(json!({"labels": ["fraud"]}));
    project.call("baseline save --out base.json").exits(0);
    project.call("ci --baseline base.json").exits(0);
    project.edit_prompt();
    project.call("ci --baseline base.json").exits(1).says("the recall of `fraud` fell");
}

#[test]
fn labels_ignore_letter_case_where_their_check_does() {
    let mut cases = bare_cases(20);
    cases.iter_mut().for_each(|case| case["expected"] = json!("fraud"));
    let project = Project::answering(&cases, |asked| saying(if asked.is_new { "Fraud" } else { "fraud" }));
    project.set("/suites/0/classify", json!("output"));
    project.set_checks("assertions", json!({"checks": [{"path": "output", "op": "equals", "ignoreCase": true}]}));
    project.with_gate(json!({"labels": true})).edited().call("ci --base main").exits(0).says("macro F1    1.00");
}
