//! The library's interface.

use promptmgr::{ErrorKind, Report, RunOptions, Status, SuggestOptions, diff_runs, generate_suggestions, run_suite};
use serde_json::json;

use crate::support::{Project, case};

#[tokio::test]
async fn a_program_runs_compares_and_gets_advice() {
    let project = Project::new(&[
        case("a", json!({"call": ["flex"]})),
        case("b", json!({"when": {"EDIT": {"say": {"fare": 1}}}})),
    ])
    .with_fare_tool();
    project.write("prompts/p/v2.0.0.md", "EDIT");
    let options = RunOptions::new().config(project.root.join("promptmanager.config.json"));
    let baseline = run_suite("s", options.clone().prompt_version("1.0.0")).await.unwrap();
    // Spawning shows that the future is `Send`.
    let candidate = tokio::spawn(run_suite("s", options.clone())).await.unwrap().unwrap();
    assert_eq!((baseline.summary().pass, candidate.status_of("b")), (2, Some(Status::Fail)));

    let diff = diff_runs(&Report::open(baseline.path()).unwrap(), &candidate);
    assert_eq!((diff.regressions.len(), diff.unchanged), (1, 1));
    let advice = tokio::spawn(async move { generate_suggestions(&candidate, SuggestOptions::new()).await });
    assert_eq!(advice.await.unwrap().unwrap().suggestions[0].impacted_fields, ["fare"]);

    let error = run_suite("t", options).await.unwrap_err();
    assert_eq!((error.kind(), error.problems()[0].message.as_str()), (ErrorKind::CouldNotRun, "there is no suite `t`"));
}
