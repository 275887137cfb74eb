//! One suite's review as data for the studio's pages. A gate leaves one behind, and `blame` adds to it.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::case::CaseText;
use super::overview::Overview;
use super::suite::{Alert, SuiteText};
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::files;
use crate::project::{Project, file_name_for};
use crate::render::findings::Line;
use crate::render::{Shield, blame};
use crate::report::{Preference, Sample};
use crate::review::{BlamedCase, ListedCase, SuiteReview};

const FORMAT: u32 = 1;
const FOLDER: &str = "verdicts";
const MAX_STORED_CASES: usize = 200;
const MAX_ANSWER: usize = 4000;
/// It is kept beside the journals, which are not masked either.
const SHIELD: Shield = Shield { masks: false };

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(crate) struct Digest {
    /// `PASS`, `FAIL` or `INCONCLUSIVE`.
    decision: Option<String>,
    /// As in `v1.2.0 (main) -> v1.3.0`.
    versions: String,
    totals: String,
    alerts: Vec<Alert>,
    /// Further lines of the summary, each with its label.
    facts: Vec<(String, String)>,
    overview: Overview,
    /// Those about which there is something to say, the gravest first.
    pub(crate) cases: Vec<DigestCase>,
    cases_left_out: usize,
    pairs: Vec<JudgedPair>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(crate) struct DigestCase {
    pub(crate) key: CaseKey,
    name: String,
    /// Whether today's dataset has it.
    is_in_dataset: bool,
    pub(crate) standing: String,
    blocks: bool,
    account: String,
    tags: Vec<String>,
    /// Why it failed, and the lines that `ci --blame` found.
    findings: Vec<Line>,
}

/// Two answers to one case, and which of them a judge preferred.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct JudgedPair {
    score: String,
    name: String,
    preference: Preference,
    reason: String,
    old: Option<String>,
    new: Option<String>,
}

/// The latest gate of one suite.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(crate) struct LastVerdict {
    format: u32,
    ended_at: String,
    pub(crate) report: Option<PathBuf>,
    digest: Digest,
    /// What `blame` has found since: each case's name, and its lines.
    blamed: Vec<(String, Vec<Line>)>,
}

impl Digest {
    pub(crate) fn new(suite: &SuiteReview, max_cases: usize) -> Self {
        let text = SuiteText::new(suite, SHIELD);
        let notes = text.notes.into_iter().map(|note| Alert { blocks: false, text: note.text });
        let is_blamed =
            |listed: &ListedCase| suite.explanation().cases.iter().any(|it| it.key == suite.case(listed).key);
        let is_news = |listed: &&ListedCase| suite.results().is_news(suite.case(listed)) || is_blamed(listed);
        let news: Vec<_> = suite.listed().iter().filter(is_news).collect();
        Self {
            decision: text.decision.map(str::to_owned),
            versions: text.versions,
            totals: text.totals,
            alerts: text.alerts.into_iter().chain(notes).collect(),
            facts: text.facts.into_iter().map(|(label, fact)| (label.to_owned(), fact)).collect(),
            overview: Overview::of_comparison(suite, SHIELD),
            cases: news.iter().take(max_cases).map(|listed| DigestCase::new(suite, listed)).collect(),
            cases_left_out: news.len().saturating_sub(max_cases),
            pairs: judged_pairs(suite),
        }
    }
}

impl DigestCase {
    fn new(suite: &SuiteReview, listed: &ListedCase) -> Self {
        let CaseText { standing, blocks, name, account, findings, .. } = CaseText::new(suite, listed, SHIELD);
        let paired = suite.case(listed);
        Self {
            key: paired.key,
            name,
            is_in_dataset: listed.line.is_some(),
            standing: standing.to_owned(),
            blocks,
            account,
            tags: paired.labels.distinct_tags().map(|tag| SHIELD.short(tag)).collect(),
            findings,
        }
    }
}

/// Those that were listed with their answers, and first those that the old answer won.
fn judged_pairs(suite: &SuiteReview) -> Vec<JudgedPair> {
    let answer = |sample: &Option<Sample>| {
        let text = sample.as_ref()?.value_at("text", "")?;
        Some(SHIELD.passage(text.as_str()?, MAX_ANSWER))
    };
    let listed_at: HashMap<usize, &ListedCase> =
        suite.listed().iter().map(|listed| (listed.position, listed)).collect();
    let mut pairs = Vec::new();
    for result in &suite.results().measures {
        let Some(score) = result.test.preference() else { continue };
        for (position, ruling) in result.first_rulings.iter().filter(|(_, it)| it.preference != Preference::Equal) {
            let Some(listed) = listed_at.get(position) else { continue };
            let Some(samples) = listed.samples.as_deref().filter(|samples| samples.expected.is_some()) else {
                continue;
            };
            pairs.push(JudgedPair {
                score: SHIELD.short(&score.name),
                name: CaseText::new(suite, listed, SHIELD).name,
                preference: ruling.preference,
                reason: SHIELD.passage(&ruling.reason, MAX_ANSWER),
                old: answer(&samples.baseline),
                new: answer(&samples.candidate),
            });
        }
    }
    pairs.sort_by_key(|pair| pair.preference != Preference::Old);
    pairs
}

impl LastVerdict {
    pub(crate) fn write(project: &Project, suite: &SuiteReview) -> Result<(), Problem> {
        let this = Self {
            format: FORMAT,
            ended_at: crate::text::timestamp(),
            report: suite.files().report.as_deref().map(files::real),
            digest: Digest::new(suite, MAX_STORED_CASES),
            blamed: Vec::new(),
        };
        this.save(project, &suite.results().candidate.suite_id)
    }

    /// One that cannot be read is passed over, as if deleted.
    pub(crate) fn read(project: &Project, suite_id: &str) -> Option<Self> {
        let bytes = std::fs::read(project.state_folder(FOLDER).join(file_name(suite_id))).ok()?;
        serde_json::from_slice(&bytes).ok().filter(|this: &Self| this.format == FORMAT)
    }

    /// Does nothing where the suite has not been gated.
    pub(crate) fn add_blame(project: &Project, suite_id: &str, cases: &[BlamedCase]) -> Result<(), Problem> {
        let Some(mut this) = Self::read(project, suite_id) else { return Ok(()) };
        for case in cases {
            let name = SHIELD.short(&case.case_id);
            this.blamed.retain(|(earlier, _)| *earlier != name);
            this.blamed.push((name, blame::lines(case, SHIELD)));
        }
        this.save(project, suite_id)
    }

    fn save(&self, project: &Project, suite_id: &str) -> Result<(), Problem> {
        let path = project.create_state_folder(FOLDER)?.join(file_name(suite_id));
        files::write_with(&path, |out| Ok(serde_json::to_writer(out, self)?))
    }
}

fn file_name(suite_id: &str) -> String {
    format!("{}.json", file_name_for(suite_id))
}
