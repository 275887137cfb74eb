//! A secret that a tool was given reaches the model and the checks, and no report or view.

use serde_json::json;

use crate::support::{Project, case, case_expecting, statuses};

/// No pattern knows this, and JSON and addresses each spell it in their own way.
const SECRET: &str = "opal7/wren+\"quartz\"9";
const PARTS: [&str; 3] = ["opal7", "wren", "quartz"];

/// The model answers with what the tool's handler, which has this body, gives.
fn giving(body: &str) -> Project {
    let project =
        Project::new(&[case("a", json!({"call": ["x"]}))]).with_tool("const secret = process.env.SHOP_TOKEN;", body);
    project.write(".env", format!("SHOP_TOKEN='{SECRET}'\nSHOP_URL=https://shop.example.com/api\n"));
    project.set("/toolRunner/envAllowlist", json!(["SHOP_TOKEN", "SHOP_URL"]));
    project
}

#[track_caller]
fn assert_holds_no_part(text: &str) {
    assert!(PARTS.iter().all(|part| !text.contains(part)), "{text}");
}

#[test]
fn no_report_or_view_holds_it_whatever_the_config_says() {
    for redacts in [true, false] {
        let project = giving(
            "console.log(encodeURIComponent(secret));
             return { fare: secret, [secret]: JSON.stringify([secret]), at: `${process.env.SHOP_URL}?t=${encodeURIComponent(secret)}` };",
        );
        project.set("/privacy/redactInReports", json!(redacts));
        let commands = [
            "run --out out/run.json --html out/run.html --junit out/run.xml",
            "show a",
            "show a --format json",
            "suggest",
            "baseline save --out out/base.json",
            "ci --baseline out/base.json --format markdown",
        ];
        for line in commands {
            assert_holds_no_part(&project.call(line).exits(0).to_string());
        }
        assert_holds_no_part(&(project.everything_in("out") + &project.everything_in(".promptmgr")));
        assert!(project.read("out/run.json").contains("https://shop.example.com/api?t=[KEY]"));
        assert!(project.provider.requests()[1].body.to_string().contains("opal7/wren+"));
    }
}

#[test]
fn checks_see_it_and_a_recording_with_it_replays() {
    let project = giving("return { fare: secret };");
    let expecting = |id: &str, fare: &str| case_expecting(id, json!({"call": ["x"]}), json!({"fare": fare}));
    project.set_cases(&[expecting("real", SECRET), expecting("mask", "[KEY]")]);
    project.call("run --record").exits(0).complains("this recording is not masked, and holds what looks like a key");
    assert_eq!(statuses(&project.run("--replay")), ["pass", "fail"]);

    project.write(".env", "SHOP_TOKEN=the-next-token-7\n");
    let missed = project.call("run --replay").complains("no recorded reply fits");
    assert!(!missed.to_string().contains("next-token"), "{missed}");
}

#[test]
fn a_cut_through_it_or_through_an_address_leaves_no_part() {
    let project =
        giving("throw new Error(`${','.repeat(1990)}${label === 'key' ? encodeURIComponent(secret) : label}`);");
    let cases = ["key", "wren.opal7@example.com"].map(|label| case(&label.len().to_string(), json!({"call": [label]})));
    project.set_cases(&cases);
    let report = project.run("");
    assert_eq!(statuses(&report), ["error", "error"]);
    assert_holds_no_part(&report.to_string());
}
