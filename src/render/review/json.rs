//! A review as JSON: PromptManager's diff, with the verdict beside it.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::figures::PerSample;
use super::suite::{Alert, Note, SuiteText};
use crate::check::Finding;
use crate::dataset::CaseKey;
use crate::gate::{Blamed, Broad, Decision, Listed, Review, Spent, Verdict};
use crate::render::Shield;
use crate::report::{Diff, Head, Mask, Standing, first_pairs};
use crate::stats::{Interval, Paired, Rate};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Whole<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Decision>,
    #[serde(flatten)]
    body: Body<'a>,
    #[serde(flatten)]
    scope: Option<Scope<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a> {
    One(Box<Suite<'a>>),
    Unaffected(Box<Diff>),
    Several { suites: Vec<Suite<'a>>, spent: Spent },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Scope<'a> {
    base: Option<&'a str>,
    unaffected_suites: &'a [String],
    removed_suites: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Suite<'a> {
    /// For one suite alone, the whole's decision stands here.
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Decision>,
    #[serde(flatten)]
    diff: Diff,
    baseline: Option<Side<'a>>,
    candidate: Side<'a>,
    pass_rate: Shifted,
    by_tag: BTreeMap<String, Shifted>,
    broad: Option<Broad>,
    alerts: Vec<Alert>,
    notes: Vec<Note>,
    cases: Cases<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blame: Vec<Blamed>,
    spent: Spent,
    report: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Side<'a> {
    prompt_version: &'a str,
    provider: &'a str,
    model: &'a str,
    git_commit: Option<&'a str>,
    replayed: bool,
    per_sample: PerSample,
}

#[derive(Serialize)]
struct Shifted {
    #[serde(flatten)]
    paired: Paired,
    change: Option<Interval>,
}

/// Written one at a time, since there may be very many.
struct Cases<'a>(&'a Verdict, Shield);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    case_id: Option<String>,
    hashed_case_id: CaseKey,
    line: Option<usize>,
    standing: Standing,
    blocks: bool,
    baseline: Option<Rate>,
    candidate: Option<Rate>,
    removed: bool,
    edited_input: bool,
    edited_expected: bool,
    known_failure: Option<String>,
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason_shift: Option<crate::trace::Shift>,
}

pub(crate) fn of(review: &Review, shield: Shield) -> impl Serialize {
    let body = match (review.verdicts.as_slice(), review.unaffected.first()) {
        ([verdict], _) if !review.spans_suites => {
            Body::One(Box::new(Suite { decision: None, ..suite(verdict, shield) }))
        }
        ([], Some(id)) if !review.spans_suites => Body::Unaffected(Box::new(Diff::of(&[], id, id))),
        (all, _) => {
            Body::Several { suites: all.iter().map(|verdict| suite(verdict, shield)).collect(), spent: review.spent() }
        }
    };
    let scope = review.is_gate.then(|| Scope {
        base: review.base.as_deref(),
        unaffected_suites: &review.unaffected,
        removed_suites: &review.removed,
    });
    Whole { decision: review.decision(), body, scope }
}

fn suite(verdict: &Verdict, shield: Shield) -> Suite<'_> {
    let SuiteText { alerts, notes, .. } = SuiteText::new(verdict, shield);
    let (before, now) = (verdict.baseline.as_ref().map(|origin| &origin.head), &verdict.candidate);
    let shifted = |paired: Paired| Shifted { paired, change: paired.change() };
    let mut blame = verdict.blamed.clone();
    blame.iter_mut().filter(|_| shield.masks).for_each(Mask::mask);
    Suite {
        blame,
        decision: verdict.decision,
        diff: Diff::of(&verdict.rows, &before.unwrap_or(now).suite_id, &now.suite_id),
        baseline: before.map(side),
        candidate: side(now),
        pass_rate: shifted(first_pairs(&verdict.rows)),
        by_tag: verdict
            .by_tag()
            .into_iter()
            .map(|(tag, paired)| (shield.masked(tag).into(), shifted(paired)))
            .collect(),
        broad: verdict.broad,
        alerts,
        notes,
        cases: Cases(verdict, shield),
        spent: verdict.spent,
        report: verdict.report.as_ref().map(|path| crate::error::shown(path).to_string_lossy().into()),
    }
}

fn side(head: &Head) -> Side<'_> {
    Side {
        prompt_version: &head.prompt.version,
        provider: &head.provider,
        model: &head.model,
        git_commit: head.git_commit.as_deref(),
        replayed: head.replayed,
        per_sample: PerSample::of(head),
    }
}

impl Serialize for Cases<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(verdict, shield) = *self;
        out.collect_seq(verdict.news().map(|listed: &Listed| {
            let row = &verdict.rows[listed.row];
            let sample = listed.detail.as_ref().and_then(|detail| detail.candidate.as_ref());
            let mut case = Case {
                case_id: listed.id.clone(),
                hashed_case_id: row.key,
                line: listed.line,
                standing: row.standing,
                blocks: verdict.blocks(row),
                baseline: row.baseline.map(|_| row.baseline_rate()),
                candidate: row.candidate.map(|_| row.candidate_rate()),
                removed: row.is_removed,
                edited_input: row.has_edited_input,
                edited_expected: row.has_edited_expected,
                known_failure: row.labels.known_failure.clone(),
                reason_shift: verdict.shifts.get(&row.key).cloned(),
                findings: sample.map(|sample| sample.findings.clone()).unwrap_or_default(),
            };
            if shield.masks {
                case.case_id.mask();
                case.known_failure.mask();
                case.findings.mask();
            }
            case
        }))
    }
}
