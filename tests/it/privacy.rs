//! What is masked, and where.

use serde_json::json;

use crate::support::{Project, case, case_expecting, statuses};

const SECRETS: [&str; 3] = ["okafor", "4111 1111 1111 1111", "7946 0958"];

fn leaky() -> Project {
    let mira = "mira.okafor@example.com";
    let mut wrong = case_expecting(
        mira,
        json!({"say": {mira: "Card:\n4111 1111 1111 1111", "day": "2027-03-02"}}),
        json!({mira: "+44 20 7946 0958"}),
    );
    wrong["tags"] = json!([mira]);
    Project::new(&[wrong, case("thrown", json!({"call": [mira]}))])
        .with_tool("", "console.log(label); throw new Error(`no ${label}`);")
}

fn leaks(text: &str) -> Vec<&'static str> {
    SECRETS.into_iter().filter(|secret| text.contains(secret)).collect()
}

#[test]
fn reports_and_the_terminal_are_masked_and_show_is_not() {
    let project = leaky();
    let shown =
        [project.call("run --out out.json"), project.call("suggest"), project.call("show thrown --run out.json")];
    let public = shown.map(|output| output.exits(0).to_string()).concat() + &project.read("out.json");
    assert_eq!(leaks(&public), [""; 0]);
    assert!(project.read("out.json").contains("2027-03-02"));
    assert_eq!(leaks(&project.call("show mira.okafor@example.com").stdout), SECRETS);

    project.set("/privacy/redactInReports", json!(false));
    assert_eq!(leaks(&project.run("").to_string()), SECRETS);
}

#[test]
fn a_report_has_real_ids_only_on_request_and_masks_those_too() {
    let project = leaky();
    assert_eq!(project.run("")["cases"][1]["rawCaseId"], "[HASHED]");
    project.set("/reporting/includeCaseIds", json!(true));
    let report = project.run("");
    assert_eq!(report["cases"][1]["rawCaseId"], "thrown");
    assert_eq!(leaks(&report.to_string()), [""; 0]);
    project.call("diff --baseline out.json --candidate out.json").exits(0);
}

#[test]
fn checks_see_the_real_values() {
    let project =
        Project::new(&[case_expecting("a", json!({"say": {"to": "a@example.com"}}), json!({"to": "b@example.com"}))]);
    let report = project.run("");
    assert_eq!(statuses(&report), ["fail"]);
    assert_ne!(report["cases"][0]["output"], report["cases"][0]["expected"]);
}

#[test]
fn encryption_at_rest_keeps_real_values_off_the_disk() {
    let project = leaky();
    project.set("/privacy", json!({"encryptionAtRest": true, "redactInReports": false}));
    project.call("run").exits(0);
    assert_eq!(
        leaks(&(project.everything_in(".promptmgr") + &project.everything_in("promptmanager-reports"))),
        [""; 0]
    );
    project.call("show thrown").exits(0).says("[EMAIL:");
    project.call("run --record").exits(2).complains("turns off `--record`");
    project.call("run --cache").exits(2).complains("turns off `--cache`");
}

#[test]
fn personal_data_draws_warnings() {
    let project = leaky();
    project.call("doctor").exits(0).complains("cases.jsonl:1: this case holds what looks like");
    project.call("run --record").exits(0).complains("this recording is not masked");
    project.set("/privacy/allowRawProductionFixtures", json!(true));
    assert_eq!(project.call("doctor").stderr, "");
}

#[test]
fn the_tool_trace_can_be_left_out() {
    let project = Project::new(&[case("a", json!({"call": ["flex"], "say": {"fare": "FLEX"}}))])
        .with_tool("", "return 'internal';");
    assert!(project.run("").to_string().contains("internal"));
    project.set("/reporting/includeToolTrace", json!(false));
    assert!(!project.run("").to_string().contains("internal"));
}

#[test]
fn the_hinted_command_works_for_a_case_whose_id_is_masked() {
    let project = Project::new(&[case("ann@mail.org", json!({"say": {"fare": "WRONG"}}))]);
    project.set("/privacy/redactInReports", json!(true));
    let run = project.call("run").exits(0).says("[EMAIL:");
    let said = run.stdout + &run.stderr;
    let command = said.split('`').find_map(|words| words.strip_prefix("promptmgr ")).unwrap();
    project.call(command).exits(0).says("WRONG");
}
