//! A review as JSON: PromptManager's diff, with the verdict beside it.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::suite::{Alert, Note, SuiteText};
use crate::check::Finding;
use crate::dataset::CaseKey;
use crate::render::Shield;
use crate::report::{Diff, Head, Mask, MeasureSummary, PreferenceCounts, Spent, Standing, first_pairs};
use crate::review::{
    BlamedCase, BroadTest, Decision, Fall, ListedCase, Measure, MeasureResult, MeasureShift, PerSample, Review,
    ScoreChange, SuiteReview,
};
use crate::stats::{Interval, Paired, PairedMeans, Rate};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReviewJson<'a> {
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
    One(Box<SuiteJson<'a>>),
    Unaffected(Box<Diff>),
    Several { suites: Vec<SuiteJson<'a>>, spent: Box<Spent> },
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
struct SuiteJson<'a> {
    /// For one suite alone, the whole's decision stands here.
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Decision>,
    #[serde(flatten)]
    diff: Diff,
    baseline: Option<SideJson<'a>>,
    candidate: SideJson<'a>,
    /// Missing where the base was not asked about every case.
    pass_rate: Option<RateChange>,
    by_tag: BTreeMap<String, RateChange>,
    broad: Option<BroadTest>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    scores: IndexMap<&'a str, ScoreJson>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    measure_tests: Vec<MeasureTestJson>,
    alerts: Vec<Alert>,
    notes: Vec<Note>,
    cases: CasesJson<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blame: Vec<BlamedCase>,
    spent: Spent,
    report: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SideJson<'a> {
    prompt_version: &'a str,
    provider: &'a str,
    model: &'a str,
    git_commit: Option<&'a str>,
    replayed: bool,
    /// These two are missing for a base that was not asked about every case.
    per_sample: Option<PerSample>,
    #[serde(flatten)]
    measures: Option<&'a MeasureSummary>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ScoreJson {
    #[serde(flatten)]
    whole: MeansJson,
    by_tag: BTreeMap<String, MeansJson>,
    fell_most: Vec<FallJson>,
}

#[derive(Serialize)]
struct MeansJson {
    pairs: u32,
    baseline: Option<f64>,
    candidate: Option<f64>,
    change: Option<Interval>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FallJson {
    case_id: Option<String>,
    hashed_case_id: CaseKey,
    baseline: f64,
    candidate: f64,
    #[serde(skip_serializing_if = "String::is_empty")]
    reason: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MeasureTestJson {
    measure: &'static str,
    /// Of the score or the label.
    name: Option<String>,
    allowance: f64,
    shift: MeasureShift,
    pairs: u32,
    baseline: Option<f64>,
    candidate: Option<f64>,
    cases_lost: u32,
    visible_fall: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preferences: Option<PreferenceCounts>,
}

#[derive(Serialize)]
struct RateChange {
    #[serde(flatten)]
    paired: Paired,
    change: Option<Interval>,
}

/// Written one at a time, since there may be very many.
struct CasesJson<'a>(&'a SuiteReview, Shield);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CaseJson {
    case_id: Option<String>,
    hashed_case_id: CaseKey,
    line: Option<usize>,
    standing: Standing,
    blocks: bool,
    baseline: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remembered: Option<Rate>,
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
    let body = match (review.suites.as_slice(), review.left_out.unaffected.first()) {
        ([suite], _) if !review.spans_suites => {
            Body::One(Box::new(SuiteJson { decision: None, ..suite_json(suite, shield) }))
        }
        ([], Some(id)) if !review.spans_suites => Body::Unaffected(Box::new(Diff::of(&[], id, id))),
        (all, _) => Body::Several {
            suites: all.iter().map(|suite| suite_json(suite, shield)).collect(),
            spent: review.spent().into(),
        },
    };
    let scope = review.is_gate.then(|| Scope {
        base: review.base.as_deref(),
        unaffected_suites: &review.left_out.unaffected,
        removed_suites: &review.left_out.removed,
    });
    ReviewJson { decision: review.decision(), body, scope }
}

fn suite_json(suite: &SuiteReview, shield: Shield) -> SuiteJson<'_> {
    let SuiteText { alerts, notes, .. } = SuiteText::new(suite, shield);
    let before = suite.results().baseline();
    let now = &suite.results().candidate;
    let shifted = |paired: Paired| RateChange { paired, change: paired.change() };
    let mut blame = suite.explanation().cases.clone();
    if shield.masks {
        blame.mask();
    }
    SuiteJson {
        blame,
        decision: suite.verdict().decision(),
        diff: Diff::of(&suite.results().cases, &before.unwrap_or(now).suite_id, &now.suite_id),
        baseline: before.map(|head| side(head, suite.results().whole_baseline().is_some())),
        candidate: side(now, true),
        pass_rate: (before.is_none() || suite.results().whole_baseline().is_some())
            .then(|| shifted(first_pairs(&suite.results().cases))),
        by_tag: suite
            .results()
            .by_tag()
            .into_iter()
            .map(|(tag, paired)| (shield.masked(tag).into(), shifted(paired)))
            .collect(),
        broad: suite.results().broad,
        scores: suite
            .results()
            .scores
            .iter()
            .map(|score| (score.name.as_str(), score_json(score, suite, shield)))
            .collect(),
        measure_tests: suite.results().measures.iter().map(|result| measure_test_json(result, shield)).collect(),
        alerts,
        notes,
        cases: CasesJson(suite, shield),
        spent: suite.spent(),
        report: suite.files().report.as_ref().map(|path| crate::error::shown(path).to_string_lossy().into()),
    }
}

fn side(head: &Head, is_whole: bool) -> SideJson<'_> {
    SideJson {
        prompt_version: &head.prompt.version,
        provider: &head.provider,
        model: &head.model,
        git_commit: head.git_commit.as_deref(),
        replayed: head.replayed,
        per_sample: is_whole.then(|| PerSample::of(head)),
        measures: is_whole.then_some(&head.summary.measures),
    }
}

fn score_json(score: &ScoreChange, suite: &SuiteReview, shield: Shield) -> ScoreJson {
    let means = |PairedMeans { before, now, change }: PairedMeans| MeansJson {
        pairs: change.count(),
        baseline: before.mean(),
        candidate: now.mean(),
        change: change.interval(),
    };
    let fall = |fall: &Fall| FallJson {
        case_id: suite.listed_at(fall.position).and_then(|it| it.id.as_ref()).map(|id| shield.masked(id).into()),
        hashed_case_id: suite.results().cases[fall.position].key,
        baseline: fall.before,
        candidate: fall.now,
        reason: shield.masked(&fall.reason).into(),
    };
    ScoreJson {
        whole: means(score.whole),
        by_tag: score.by_tag.iter().map(|(tag, of_tag)| (shield.masked(tag).into(), means(*of_tag))).collect(),
        fell_most: score.falls.iter().map(fall).collect(),
    }
}

fn measure_test_json(result: &MeasureResult, shield: Shield) -> MeasureTestJson {
    let (measure, name) = match &result.test.measure {
        Measure::Score(score) => (if score.is_preference { "preference" } else { "score" }, Some(&score.name)),
        Measure::Precision(label) => ("precision", Some(label)),
        Measure::Recall(label) => ("recall", Some(label)),
        Measure::Cost => ("cost", None),
        Measure::Tokens => ("tokens", None),
        Measure::Latency => ("latency", None),
    };
    MeasureTestJson {
        measure,
        name: name.map(|name| shield.masked(name).into()),
        allowance: result.test.allowance,
        shift: result.shift,
        pairs: result.harm.count(),
        baseline: result.before.mean(),
        candidate: result.now.mean(),
        cases_lost: result.cases_lost,
        visible_fall: result.visible_fall,
        preferences: result.test.preference().map(|_| result.preferences),
    }
}

impl Serialize for CasesJson<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(suite, shield) = *self;
        out.collect_seq(suite.news().map(|listed: &ListedCase| {
            let paired = suite.case(listed);
            let sample = listed.candidate_sample();
            let mut case = CaseJson {
                case_id: listed.id.clone(),
                hashed_case_id: paired.key,
                line: listed.line,
                standing: paired.standing,
                blocks: listed.blocks(),
                baseline: paired.is_known_to_the_baseline().then(|| paired.baseline_rate()),
                remembered: Some(paired.remembered).filter(|rate| rate.of > 0),
                candidate: paired.candidate.as_ref().map(|_| paired.candidate_rate()),
                removed: paired.is_removed,
                edited_input: paired.has_edited_input,
                edited_expected: paired.has_edited_expected,
                known_failure: paired.labels.known_failure.clone(),
                reason_shift: suite.results().reason_shifts.get(&paired.key).cloned(),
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
