//! `blame`, and `ci --blame`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, Provider, breaking, case, chat_reply, steady, wrong};

fn rules(changed: &[(usize, &str)]) -> String {
    let rule = |line| {
        changed.iter().find(|(at, _)| *at == line).map_or(format!("Rule {line} holds."), |(_, text)| text.to_string())
    };
    (1..=12).map(|line| format!("- {}\n", rule(line))).collect()
}

/// Version 1.1.0 rewords some rules, and has these too.
fn edited(cases: &[Value], culprits: &[(usize, &str)]) -> Project {
    let project = Project::new(cases);
    project.write("prompts/p/v1.0.0.md", rules(&[]));
    project.commit();
    let innocent = [(1, "Rule 1 is so."), (4, "Rule 4 is so."), (5, "Rule 5 is so."), (12, "Rule 12 is so.")];
    project.write("prompts/p/v1.1.0.md", rules(&[culprits, &innocent].concat()));
    project
}

fn lines(case: &Value) -> Vec<u64> {
    case["hunks"].as_array().unwrap().iter().map(|hunk| hunk["line"].as_u64().unwrap()).collect()
}

#[test]
fn goes_on_from_the_last_gate_and_tells_causes_apart() {
    let either = case("either", json!({"when": {"EDIT": {"say": wrong()}, "OTHER": {"say": wrong()}}}));
    let project = edited(&[breaking("a"), steady("s"), either], &[(6, "EDIT the fare."), (9, "Do OTHER things.")]);
    project.call("blame").exits(2).complains("no case to blame");
    project.call("ci").exits(1).says("`promptmgr blame` finds the lines");
    assert_snapshot!(project.call("blame").exits(0));
    let found = project.call("blame --case a --format json").exits(0).json();
    assert_eq!(
        found["cases"][0]["hunks"],
        json!([{"path": "prompts/p/v1.1.0.md", "line": 6, "removed": "- Rule 6 holds.", "added": "- EDIT the fare."}])
    );
}

#[test]
fn the_last_gates_cases_come_with_its_version() {
    let project = Project::new(&[crate::support::breaking("a")]);
    project.commit();
    project.edit_prompt();
    project.write("prompts/p/v1.2.0.md", "Name the fare, please.");
    project.call("ci --prompt-version 1.1.0").exits(1);
    project.call("blame --from 1.0.0").exits(0).says("v1.0.0 -> v1.1.0");
}

#[test]
fn says_why_it_is_not_sure() {
    let failing = case("failing", json!({"say": wrong()}));
    let project = edited(&[steady("steady"), failing], &[]);
    assert_snapshot!(project.call("blame --case steady --case failing").exits(0));
    let so_far = project.provider.calls();
    project.call("blame --case failing --from 1.1.0").exits(0).says("nothing differs");
    project.call("blame --case failng").exits(2).complains("did you mean `failing`?");
    project.call("blame --case failing --to 1.0.0").exits(2).complains("no version before");
    assert_eq!(project.provider.calls(), so_far);
    assert!(!project.has("promptmanager-reports"));
}

#[test]
fn a_model_a_parameter_a_description_and_a_handler_are_suspects() {
    let provider = Provider::new(|request, _| {
        let (body, text) = (&request.body, request.body.to_string());
        let harms = [
            ("model", body["model"] == "small"),
            ("heat", body["temperature"] == 2),
            ("words", text.contains("Guesses")),
            ("code", text.contains("STALE")),
        ];
        let is_wrong =
            harms.iter().any(|(id, holds)| *holds && body["messages"][1]["content"].as_str().unwrap().contains(id));
        let call =
            json!({"id": "c", "type": "function", "function": {"name": "lookup", "arguments": "{\"label\": \"x\"}"}});
        let message = match body["messages"].as_array().unwrap().len() {
            2 => json!({"tool_calls": [call]}),
            _ => json!({"content": if is_wrong { wrong() } else { json!({"fare": "FLEX"}) }.to_string()}),
        };
        chat_reply(message, "stop")
    });
    let project = Project::at(provider, &[steady("model")]).with_tool("", "return 'fresh';");
    project.commit();
    // The base need not have the case.
    project.set_cases(&["model", "heat", "words", "code"].map(steady));
    project.edit_prompt();
    project.set("/suites/0/modelByProvider/local", json!("small"));
    project.set("/suites/0/params", json!({"temperature": 2, "seed": 1}));
    project.write("tools/t.mjs", project.read("tools/t.mjs").replace("Finds", "Guesses").replace("fresh", "STALE"));
    assert_snapshot!(project.call("blame --base main --case model --case heat --case words --case code").exits(0));
}

#[test]
fn honours_a_budget_and_the_cache_and_can_be_replayed() {
    let project = edited(&[breaking("a")], &[(6, "EDIT the fare.")]);
    let stopped =
        project.call("blame --case a --cache --max-calls 10 --format json").exits(3).complains("is spent").json();
    assert_eq!((lines(&stopped["cases"][0]), project.provider.calls()), (vec![], 10));
    let found = project.call("blame --case a --cache --format json").exits(0).json();
    assert_eq!((lines(&found["cases"][0]), &found["spent"]["reusedCalls"]), (vec![6], &json!(10)));

    project.run("--record");
    project.call("blame --case a --record").exits(0);
    let so_far = project.provider.calls();
    project.call("blame --case a --replay").exits(0).says("EDIT the fare").says("replayed");
    project.run("--replay");
    assert_eq!(project.provider.calls(), so_far);
}

#[test]
fn an_outage_blames_nothing() {
    let project = edited(&[case("a", json!({"when": {"EDIT": {"status": 503}}}))], &[(6, "EDIT the fare.")]);
    project.call("blame --case a").exits(3).says("not sure").complains("is up");
}

#[test]
fn the_gate_shows_it_in_every_view_and_masks_it() {
    let project = edited(&[breaking("a")], &[(6, "EDIT <b>for</b> ada@mail.org")]);
    let line = "ci --blame --html out.html --junit out.xml";
    let told = project.call_with(line, |command| command.env("GITHUB_ACTIONS", "true")).exits(1);
    let told = told.says("::error file=prompts/p/v1.1.0.md,line=6,title=blamed (s)::");
    let (markdown, json) = (project.call("ci --blame --format markdown"), project.call("ci --blame --format json"));
    assert_eq!(lines(&json.json()["blame"][0]), [6]);
    for view in [told.stdout, markdown.stdout, project.read("out.html"), project.read("out.xml")] {
        assert!(view.contains("caused by this") && !view.contains("ada@"), "{view}");
    }
    assert!(!json.stdout.contains("ada@") && !project.read("out.html").contains("<b>for"));
    // What blame lacks is no reason to doubt the verdict.
    project.call("ci --blame --max-calls 15").exits(1).says("blame did not finish");
}
