//! `coverage`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, case, steady, wrong};

const PROMPT: &str = "# Fares\nName the fare. Use ISO dates. Be <b>kind</b>.\n\n- Say PLEASE.\n- Say THANKS.\n\n\
    Input: a\nOutput: SAMPLE\n";

/// A case that passes while the prompt has one of the words.
fn needing(id: &str, words: &[&str]) -> Value {
    let when: Value = words.iter().map(|word| (*word, json!({"say": {"fare": "FLEX"}}))).collect();
    case(id, json!({"say": wrong(), "when": when}))
}

fn project(cases: &[Value]) -> Project {
    let project = Project::new(cases);
    project.write("prompts/p/v1.0.0.md", PROMPT);
    project
}

#[test]
fn shows_who_notices_each_rule() {
    let cases = [
        needing("date", &["ISO"]),
        needing("shape", &["SAMPLE"]),
        needing("polite", &["PLEASE", "THANKS"]),
        needing("never", &[]),
    ];
    let project = project(&cases);
    project.set_price("m", 0.001);
    assert_snapshot!(project.call("coverage --html out.html").exits(0));
    let page = project.read("out.html");
    assert!(page.contains("&lt;b&gt;kind") && page.contains(r#"<span class="tag">date</span>"#));
    let rules = project.call("coverage --format json").json()["rules"].take();
    assert_eq!(rules.as_array().unwrap().len(), 6);
    assert_eq!(
        rules[1],
        json!({"line": 2, "text": "Use ISO dates.", "cases": ["date"], "status": "noticed", "tokens": 4})
    );
}

#[test]
fn a_rule_that_enough_cases_notice_is_left_alone() {
    let cases: Vec<_> = (0..48).map(|index| needing(&index.to_string(), &["ISO"])).collect();
    let project = project(&cases);
    project.call("coverage").exits(0).says("10+ | Use ISO dates.");
    let prompts_for = |id: &str| -> Vec<String> {
        let bodies = project.provider.requests().into_iter().map(|request| request.body["messages"].clone());
        let own = bodies.filter(|messages| messages[1]["content"].as_str().unwrap().contains(&format!(r#""{id}""#)));
        own.map(|messages| messages[0]["content"].to_string()).collect()
    };
    assert!(prompts_for("0").iter().any(|prompt| !prompt.contains("ISO")));
    assert_eq!(prompts_for("47").iter().map(|prompt| prompt.contains("ISO")).min(), Some(true));
}

#[test]
fn nothing_is_called_unnoticed_without_evidence() {
    let project = project(&[steady("a"), needing("never", &[])]);
    let stopped = project.call("coverage --max-calls 5 --format json").exits(3).json();
    let hopeless = project.call("coverage --case never --format json").exits(2).complains("no case passes").json();
    for found in [stopped, hopeless] {
        let rules = found["rules"].as_array().unwrap();
        assert!(!rules.is_empty() && rules.iter().all(|rule| rule["status"] == "not-sure"), "{found:#}");
        assert_eq!(found["unnoticedTokens"], 0);
    }
    project.write("prompts/p/v1.0.0.md", "# Nothing\n");
    project.call("coverage").exits(2).complains("no rules");
}
