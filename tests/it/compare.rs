//! `compare`.

use serde_json::{Value, json};

use crate::support::{Project, breaking, case, steady, wrong};

/// `small` fails this many of twelve cases.
fn with_models(failures: usize) -> Project {
    let case = |index: usize| {
        case(
            &format!("<c{index}>"),
            if index < failures { json!({"when": {"small": {"say": wrong()}}}) } else { json!({}) },
        )
    };
    let project = Project::new(&(0..12).map(case).collect::<Vec<Value>>());
    project.set_price("large", 0.01);
    project.set_price("small", 0.001);
    project
}

const BOTH: &str = "compare --target local:large --target local:small";

#[test]
fn the_cheapest_is_called_worse_only_with_evidence() {
    let project = with_models(8);
    let shown = project.call(&format!("{BOTH} --target local:llama3:8b --html c.html")).exits(0).to_string();
    insta::assert_snapshot!(shown.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "));
    let page = project.read("c.html");
    assert!(page.contains("&lt;c0&gt;") && page.matches("<circle class=\"lettered\"").count() == 2, "{page}");

    let project = with_models(1);
    project
        .call(&format!("{BOTH} --format markdown"))
        .exits(0)
        .says("is not measurably worse than A")
        .says("| `<c0>` | pass | fail |");
    let repeated = project.call(&format!("{BOTH} --repeat 8 --format json")).exits(0).json();
    assert_eq!(
        (&repeated["cheapest"], &repeated["columns"][1]["againstBest"]["measurablyWorse"]),
        (&json!(1), &json!(true))
    );
}

#[test]
fn versions_are_compared_and_a_retired_model_leaves_the_rest() {
    let project =
        Project::new(&[breaking("eu-date"), steady("b"), case("c", json!({"when": {"old": {"status": 404}}}))]);
    project.edit_prompt();
    project.call("compare").exits(2).complains("nothing to compare");
    project.call("compare --prompt-version 1.0.0,1.1.0").exits(0).says("eu-date").says("cannot be told");
    project
        .call("compare --target local:old --target local:m")
        .exits(2)
        .complains("local:old v1.1.0: ")
        .says("66.6% (2/3)");
    project.call("accept --failed").exits(2).complains("nothing has been run");
}

#[test]
fn a_comparison_is_resumed_column_by_column() {
    let project = with_models(0);
    project.call(&format!("{BOTH} --max-calls 15")).exits(3).says("not finished");
    project.call(&format!("{BOTH} --resume")).exits(0).says("no other passes more often");
    assert_eq!(project.provider.calls(), 24);
}

#[test]
fn a_model_that_was_mostly_down_is_not_the_best() {
    let down = |id: &str| case(id, json!({"when": {"small": {"status": 503}}}));
    let project = Project::new(&[case("up", json!({})), down("a"), down("b")]);
    project
        .call("compare --target local:m --target local:small")
        .exits(3)
        .complains("an outage took 2 of its 3")
        .says("no verdict");
}
