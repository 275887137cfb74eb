//! A suite of bare inputs, gated by a judge who compares both sides' answers.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::judged::{Asked, bare_cases, is_to_the_judge, outage, saying};
use crate::support::{Project, Reply};

const CI: &str = "ci --base main";

fn verdict(winner: &str) -> Reply {
    saying(json!({"reason": "It says more.", "winner": winner}))
}

fn prefers_the_longer(shown: Value) -> Reply {
    let length = |key: &str| shown[key].as_str().unwrap().len();
    verdict(if length("first") > length("second") { "first" } else { "second" })
}

fn comparing(old: &'static str, new: &'static str, judge: fn(Value) -> Reply) -> Project {
    let answer = move |asked: Asked| saying(if asked.is_new || asked.model == "other" { new } else { old });
    Project::judged(&bare_cases(20), answer, judge)
        .with_scores(json!({"helpful": {"op": "prefer", "value": "Which helps more?"}}))
}

#[test]
fn the_gate_blocks_when_the_old_side_wins_and_the_judge_cannot_tell_which_that_is() {
    let project = comparing("A long answer.", "Short.", prefers_the_longer).edited();
    assert_snapshot!(project.call(&format!("{CI} --out out.json")).exits(1));
    assert_eq!((project.provider.calls(), project.judge_calls()), (80, 40));
    let asked: Vec<String> =
        project.provider.requests().iter().filter(|it| is_to_the_judge(it)).map(|it| it.body.to_string()).collect();
    let swapped =
        |body: &str| body.replace("A long answer.", "\0").replace("Short.", "A long answer.").replace('\0', "Short.");
    assert!(asked.iter().all(|body| asked.contains(&swapped(body))));
    comparing("Short.", "A long answer.", prefers_the_longer).edited().call(CI).exits(0).says("old won 0, new 20");
}

#[test]
fn equal_answers_tie_without_a_call_and_no_answer_loses_without_one() {
    let project = comparing("Same.", "Same.", prefers_the_longer).edited();
    project.call(CI).exits(0).says("20 equal");
    assert_eq!(project.judge_calls(), 0);
    let project = comparing("Some.", "", prefers_the_longer).edited();
    project.call(CI).exits(1).says("the new side has no answer to compare");
    assert_eq!(project.judge_calls(), 0);
}

#[test]
fn a_judge_that_sees_nothing_leaves_the_gate_open() {
    comparing("One.", "Another.", |_| verdict("first")).edited().call(CI).exits(3).says("contradicted itself on 100%");
    comparing("One.", "Another.", |_| verdict("both")).edited().call(CI).exits(3).says("no `winner`");
    comparing("One.", "Another.", |_| outage()).edited().call(CI).exits(3).says("could not be measured on 20 cases");
    comparing("One.", "Another.", |_| verdict("tie")).edited().call(CI).exits(0);
}

#[test]
fn it_replays_resumes_and_works_against_files() {
    let project = comparing("A long answer.", "Short.", prefers_the_longer);
    project.call("baseline save --out base.json").exits(0).says("nothing to compare here");
    let project = project.edited();
    project.call(&format!("{CI} --record")).exits(1);
    let calls = project.provider.calls();
    project.call(&format!("{CI} --replay")).exits(1).says("`helpful` fell");
    assert_eq!(project.provider.calls(), calls);

    project.call(&format!("{CI} --max-calls 50 --concurrency 1")).exits(3);
    project.call(&format!("{CI} --resume")).exits(1);
    assert_eq!(project.provider.calls(), calls + 80);

    project.call("ci --baseline base.json").exits(1);
    project.run("");
    project.call("ci --baseline base.json --candidate out.json").exits(1).says("old won 20, new 0");
}

#[test]
fn compare_goes_by_the_judge() {
    let project = comparing("Short.", "A long answer.", prefers_the_longer);
    project.set_price("m", 0.001);
    project.set_price("other", 0.01);
    let comparison = project.call("compare --target local:m --target local:other --format json").exits(0).json();
    assert_eq!([&comparison["best"], &comparison["cheapestGoodEnough"]], [1, 1]);
    assert_eq!(comparison["columns"][0]["scoresAgainstBest"][0]["measurablyWorse"], true);
    comparing("One.", "Another.", |_| verdict("second")).call("compare --target local:m --target local:other").exits(3);
}
