//! The two JSON shapes, read leniently: a model's slip in one item costs only that item.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;

use crate::json::{self, one_or_more};
use crate::trace::constants::{categorize, usual_spelling};
use crate::trace::reasoning::WrittenRelation;
use crate::trace::{Decision, Evidence, EvidenceKind, Input, Policy, PolicyOutcome, Reasoning, Relation, Step};

const KNOWN_KEYS: [&str; 8] = [
    "inputs_considered",
    "inputs",
    "reasoning_steps",
    "steps",
    "policies_evaluated",
    "decision",
    "arguments",
    "relations",
];

/// `None` unless it is an object with a known key.
pub(super) fn read(root: &Value) -> Option<Reasoning> {
    KNOWN_KEYS.iter().find_map(|key| root.get(key))?;
    let (mut steps, mut links, mut taken) = (Vec::new(), Vec::new(), HashSet::new());
    let items = list(root, &["arguments", "reasoning_steps", "steps"]);
    for (number, item) in (1_usize..).zip(items).filter(|(_, item)| item.is_object()) {
        let mut step = step(item, number);
        // As events, two steps with one id would be one.
        while !taken.insert(step.id.clone()) {
            step.id = format!("{}_{number}", step.id);
        }
        for (key, is_pro) in [("parent_id", step.is_pro), ("supports", true), ("opposes", false)] {
            let parents = one_or_more(&item[key]).iter().filter_map(word);
            links.extend(parents.map(|parent| (parent, steps.len(), is_pro)));
        }
        steps.push(step);
    }
    let mut relations: Vec<Relation> = list(root, &["relations"]).iter().filter_map(relation).collect();
    if relations.is_empty() {
        // A long id under many parents would otherwise take quadratic space.
        let is_short = |(_, child, _): &(String, usize, bool)| steps[*child].id.len() <= 200;
        let link = |(parent, child, is_pro): (String, usize, bool)| Relation::new(parent, &steps[child].id, is_pro);
        relations = links.into_iter().filter(is_short).map(link).collect();
    }
    Some(Reasoning {
        inputs: list(root, &["inputs_considered", "inputs"]).iter().filter_map(input).collect(),
        steps,
        relations,
        policies: list(root, &["policies_evaluated", "policies"]).iter().filter_map(policy).collect(),
        decision: decision(&root["decision"]),
    })
}

/// The first of these lists that has anything.
fn list<'a>(object: &'a Value, keys: &[&str]) -> &'a [Value] {
    keys.iter().filter_map(|key| object[key].as_array()).find(|items| !items.is_empty()).map_or(&[], Vec::as_slice)
}

/// A string with something in it, or a number.
fn word(value: &Value) -> Option<String> {
    let text = (value.is_string() || value.is_number()).then(|| json::to_text(value))?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn field(object: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| word(&object[key]))
}

fn number(value: &Value) -> Option<f64> {
    word(value)?.parse().ok().filter(|number: &f64| number.is_finite())
}

fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| word(value)?.to_lowercase().parse().ok())
}

fn step(item: &Value, position: usize) -> Step {
    let id = field(item, &["id"]).unwrap_or_else(|| format!("s{position}"));
    let title = field(item, &["title"]).unwrap_or_else(|| format!("Step {position}"));
    let text = field(item, &["reasoning", "text"]);
    let category = match field(item, &["category"]) {
        Some(given) => usual_spelling(&given).to_owned(),
        None => categorize(&format!("{title} {}", text.as_deref().unwrap_or_default())).to_owned(),
    };
    let evidence = |item: &Value| match word(item) {
        Some(reference) => Some(Evidence { kind: EvidenceKind::Document, reference }),
        None => Evidence::deserialize(item).ok(),
    };
    Step {
        text,
        confidence: number(&item["confidence"]),
        evidence_refs: one_or_more(&item["evidence_refs"]).iter().filter_map(evidence).collect(),
        is_pro: flag(&item["is_pro"]).unwrap_or(true),
        ..Step::new(id, title, category)
    }
}

fn relation(item: &Value) -> Option<Relation> {
    Some(Relation::from(WrittenRelation {
        parent_id: field(item, &["parent_id"])?,
        child_id: field(item, &["child_id"])?,
        is_pro: flag(&item["is_pro"]),
        relation_type: field(item, &["relation_type"]),
        strength: number(&item["strength"]),
    }))
}

fn input(item: &Value) -> Option<Input> {
    Some(Input { key: field(item, &["key"])?, value: item["value"].clone(), source: field(item, &["source"]) })
}

fn policy(item: &Value) -> Option<Policy> {
    Some(Policy {
        policy_id: field(item, &["policy_id", "id", "policy", "name"])?,
        outcome: PolicyOutcome::deserialize(Value::from(field(item, &["outcome", "result"])?.to_lowercase())).ok()?,
        version: field(item, &["version"]),
        details: item.get("details").filter(|details| !details.is_null()).cloned(),
    })
}

fn decision(value: &Value) -> Option<Decision> {
    Some(Decision {
        decision_id: String::new(),
        action: field(value, &["action"]).or_else(|| word(value))?,
        confidence: number(&value["confidence"]),
        rationale: field(value, &["rationale"]),
        alternatives: list(value, &["alternatives_considered", "alternatives"]).iter().map(json::to_text).collect(),
    })
}
