//! The gate, for a program whose agent is written in Rust.

use std::path::Path;

use super::prepare::against_file_alone;
use super::{Against, GateOptions};
use crate::error::{Diagnostics, Error, ErrorKind, Problem, Result};
use crate::project::Project;
use crate::review::{Decision, MeasureShift, SuiteEvent};
use crate::run::{Control, RunOptions};

/// What [`gate_suite`] found.
///
/// [`gate_suite`] has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    /// Whether nothing got worse.
    pub passed: bool,
    /// The ids of the cases that regressed or broke, or likely did.
    pub regressions: Vec<String>,
    /// Whether the suite fell as a whole, which it can without any one case being shown to: in its pass rate, in a
    /// score or a label, or by going over a limit of its `gate`.
    pub fell: bool,
}

/// Runs a suite against a stored report as `promptmgr ci --baseline` does, drawing more samples of what looks worse.
///
/// The baseline's prompt and model are asked again through today's [`agent`](RunOptions::agent), so a change to
/// the agent itself is caught where it breaks a case. A gate that an outage leaves open is an error.
///
/// ```no_run
/// use promptmgr::engine::{Agent, Llm};
/// use promptmgr::{RunOptions, gate_suite, run_suite};
///
/// # #[tokio::main] async fn main() -> promptmgr::Result<()> {
/// let options = RunOptions::new().agent(Agent::new().system("${prompt}").user("${input}").assistant(Llm::default()));
/// run_suite("support", options.clone().repeat(3).out("baseline.json")).await?;
/// // After a change:
/// let judgement = gate_suite("support", "baseline.json", options).await?;
/// assert!(judgement.passed, "{judgement:?}");
/// # Ok(()) }
/// ```
pub async fn gate_suite(suite_id: &str, baseline: impl AsRef<Path>, options: RunOptions) -> Result<Judgement> {
    let mut found = Diagnostics::default();
    let project = Project::load(options.config.as_deref(), &mut found);
    let baseline = baseline.as_ref().to_owned();
    let options = GateOptions::of_suite(suite_id, Against::Baseline(baseline.clone()), options);
    let gate = match &project {
        Some(project) => against_file_alone(project, &options, &baseline, &mut found).await.pop(),
        None => None,
    };
    let (project, gate) = found.finish(project.zip(gate))?;
    let review = gate.run(&project, &options, &Control::default()).await;
    if let Some(error) = review.stopped() {
        return Err(error.clone());
    }
    let verdict = review.verdict();
    if verdict.decision() == Some(Decision::Inconclusive) {
        let outage = || Problem::new("the gate is undecided, since samples or scores were lost").hint("run again");
        return Err(Error::new(ErrorKind::Inconclusive, review.notes().next().cloned().unwrap_or_else(outage)));
    }
    let blocking = review.listed().iter().filter(|listed| listed.blocks());
    Ok(Judgement {
        passed: verdict.decision() == Some(Decision::Pass),
        regressions: blocking.filter_map(|listed| listed.id.clone()).collect(),
        fell: verdict.events().iter().any(|(event, _)| matches!(event, SuiteEvent::Fell(_)))
            || review.results().measures.iter().any(|result| result.shift == MeasureShift::Worse),
    })
}
