use proptest::prelude::*;
use serde_json::json;

use super::extract;
use crate::trace::{Format, Trace, ValidationStatus};

/// As in `s1 other, s2 opposes s1, approve, 0.45`.
fn outline(text: &str) -> String {
    let found = extract(text);
    let steps = found.steps.iter().map(|step| format!("{} {}", step.id, step.category));
    let links =
        found.relations.iter().map(|link| format!("{} {} {}", link.child_id, link.relation_type, link.parent_id));
    let action = found.decision.iter().map(|decision| decision.action.clone());
    steps.chain(links).chain(action).chain([found.score().to_string()]).collect::<Vec<_>>().join(", ")
}

#[test]
fn replies_of_every_shape() {
    let rows = [
        (
            "1. Amount is under the limit\n2. Low risk\nDecision: Approve",
            "s1 financial_threshold, s2 risk_assessment, approve, 0.45",
        ),
        (
            "\u{feff}  a) Cost and risk\r\n• Legal\r\n\r\n**Final decision:**\r\n\r\nDENIED\r\n",
            "s1 risk_assessment, s2 regulatory_requirement, reject, 0.45",
        ),
        ("- Sky is blue\n\nWe cannot approve this, so it is denied.", "s1 other, reject, 0.35"),
        ("Hello", "0"),
        (
            "1.\u{a0}Risk\r2. Cost\r## Decision\rApprove\r\rAsk for a review.",
            "s1 risk_assessment, s2 cost_benefit, approve, 0.45",
        ),
        ("I would not approve or accept this", "0"),
        (r#"{"steps":[{"title":"We may accept"}],"decision":{"action":"reject""#, "0"),
        ("{\n  \"verdict\": \"reject\",\n  \"options\": [\n    \"approve\"\n  ]\n}", "0"),
        ("{\"decision\": {\"rationale\": \"No \\\" } receipt,\nso none to approve", "0"),
        ("We may accept.\n\n['approve', 'reject']", "0"),
        ("Decision: I am unable to approve this.", "0"),
        ("My decision: Reject\n\nWith a receipt, we can approve.", "reject, 0.15"),
        ("1.5 litres\n-3 degrees\n**Bold** words", "0"),
        ("After review we grant it.", "approve, 0.15"),
        ("It needs review.", "escalate, 0.15"),
        ("We can’t yet accept an unapproved approval.", "0"),
        ("Decision: approve\nDecision: wait\n\nRejected.", "0"),
        (
            r#"{"steps":[{"title":"Cost"},{"title":"Risk","opposes":["s1"]}]}"#,
            "s1 cost_benefit, s2 risk_assessment, s2 opposes s1, 0.4",
        ),
        (r#"Sure: {"decision":{"action":"hold","confidence":0.9}}"#, "hold, 0.15"),
        (
            r#"{"arguments":[{"id":"a"},{"id":"b","parent_id":"a","is_pro":false}],"steps":[{}]}"#,
            "a other, b other, b opposes a, 0.3",
        ),
        (
            r#"{"arguments":[{"id":1},{"id":2,"parent_id":1}],"relations":[7,{"parent_id":2,"child_id":1}]}"#,
            "1 other, 2 other, 1 supports 2, 0.3",
        ),
        (
            "{oops}\n```json\n{\"steps\": [3, {\"category\": \"Legal Review\"}, {\"id\": \"s2\"}]}\n```",
            "s2 legal_review, s2_3 other, 0.2",
        ),
        ("{\"other\": 1}\n- approved", "s1 other, approve, 0.35"),
    ];
    for (text, wanted) in rows {
        assert_eq!(outline(text), wanted, "{text}");
    }
    assert_eq!(extract(&format!("- {}", "é".repeat(51))).steps[0].title, format!("{}...", "é".repeat(50)));
}

#[test]
fn validation_names_each_fault_and_a_whole_trace_scores_one() {
    let steps = json!([{"title": "Cost", "confidence": 1}, {"title": "Risk", "supports": "s1"}, {"title": "Law"}]);
    let decision = json!({"action": "go", "confidence": 0, "rationale": "because"});
    let whole = json!({"inputs": [{"key": "a", "value": 1}], "steps": steps, "decision": decision});
    let validated = |key: &str, value| {
        let mut reply = whole.clone();
        reply[key] = value;
        let found = extract(&reply.to_string()).validate();
        (found.validation_status, found.findings.join("; "))
    };
    assert_eq!(extract(&whole.to_string()).score(), 1.0);
    assert_eq!(validated("x", json!(1)), (ValidationStatus::Valid, String::new()));
    assert_eq!(validated("inputs", json!([])), (ValidationStatus::Warnings, "there are no inputs".into()));
    let invalid = [
        ("steps", json!([]), "there are no steps"),
        ("steps", json!([{"confidence": 90}]), "the confidence of `s1` is not from 0 to 1"),
        ("steps", json!([{"supports": ["x"]}]), "a relation names `x`, which is no step"),
        ("steps", json!([{}, {"supports": ["s1", "s3"]}, {"opposes": "s2"}]), "the relations form a cycle"),
        ("decision", json!({"action": " "}), "there is no action; there is no rationale"),
    ];
    for (key, value, finding) in invalid {
        assert_eq!(validated(key, value), (ValidationStatus::Invalid, finding.into()));
    }
}

#[test]
fn each_con_edge_turns_the_stance() {
    let steps = json!([{"opposes": "s3"}, {"is_pro": false}, {"opposes": "s2"}, {"supports": ["s2", "s3"]}]);
    let tree = extract(&json!({"steps": steps}).to_string()).arguments();
    let places: Vec<_> =
        tree.iter().map(|it| (&*it.step.id, it.level, it.supports_decision, it.cross_links.len())).collect();
    assert_eq!(places, [("s2", 0, false, 0), ("s3", 1, true, 0), ("s1", 2, false, 0), ("s4", 1, false, 1)]);
}

/// Quadratic work on any of these would not end in a test's lifetime, and recursion would overflow.
#[test]
fn huge_and_deep_replies_are_read_and_drawn() {
    for piece in ["{", "```", "not ", "Decision:\n", "\n", "[", "{\"steps\":"] {
        assert!(extract(&piece.repeat(300_000)).steps.is_empty());
    }
    let chain: Vec<_> = (0..20_000).map(|at| json!({"id": "x", "supports": format!("x_{at}")})).collect();
    let trace = Trace::of_reply(&json!({"steps": chain}).to_string());
    assert_eq!(trace.reasoning.arguments().last().unwrap().level, 19_998);
    assert!(trace.render(Format::Text).len() < 20_000 * 200);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_gives_a_trace_of_linear_size(
        pieces in prop::collection::vec(r#"\PC{0,8}|[{}\[\],:"\n]|```|- |1\. |"(steps|arguments|decision|id|supports|s1)"|Decision: |not |approve"#, 0..60),
    ) {
        let text = pieces.concat();
        let trace = Trace::of_reply(&text);
        prop_assert!((0.0..=1.0).contains(&trace.reasoning.score()));
        prop_assert!(json!(trace.reasoning).to_string().len() <= 200 + 80 * text.len());
    }

    #[test]
    fn any_relations_place_each_step_once_and_any_title_stays_a_label(
        steps in prop::collection::vec((any::<String>(), prop::collection::vec(0..9, 0..3)), 0..8),
    ) {
        let step = |(title, parents): &(String, Vec<i32>)| {
            json!({"title": title, "opposes": parents.iter().map(|at| format!("s{at}")).collect::<Vec<_>>()})
        };
        let trace = Trace::of_reply(&json!({"steps": steps.iter().map(step).collect::<Vec<_>>()}).to_string());
        let placed: std::collections::HashSet<_> = trace.reasoning.arguments().into_iter().map(|it| it.step.id).collect();
        prop_assert_eq!(placed.len(), steps.len());
        let graph = trace.render(Format::Mermaid);
        prop_assert_eq!(graph.matches('"').count(), 2 * steps.len());
        prop_assert!(!graph.replace("-->", "").contains(['<', '>', '`', '%', '\r']));
    }
}
