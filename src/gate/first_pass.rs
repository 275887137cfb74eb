//! Gets each side's first samples, and pairs them.

use std::path::Path;

use super::contest::{BaseSide, Rival};
use super::draws::{Source, Sources};
use super::prepare::concerned;
use super::procedure::Provenance;
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::{Brief, EditedInput, Head, Report, Row, pair};
use crate::run::{Control, Plan, Run};

/// The baseline's side of a contest, once it has its first samples.
pub(super) struct Baseline {
    pub(super) head: Head,
    pub(super) from: Provenance,
    briefs: Vec<Brief>,
    /// The file that its first samples are in, unless they are in its run.
    pub(super) report: Option<Report>,
    /// Why it cannot be asked again.
    pub(super) unaskable: Option<Problem>,
}

/// Draws or opens the baseline's first samples. Its run is left in `source`, also after an error.
pub(super) async fn of_baseline(
    rival: &Rival,
    name: &str,
    (project, plan): (&Project, &Plan),
    source: &mut Option<Source>,
    control: &Control,
) -> Result<Option<Baseline>> {
    match rival {
        Rival::None => Ok(None),
        Rival::Unusable { cause, lockfile } => Err(unusable(name, cause, lockfile.as_deref())),
        Rival::Base(base) => of_base(base, name, project, source, control).await.map(Some),
        Rival::Stored { report, again } => {
            if let Ok(again) = again {
                *source = Some(Source::new(Run::start(project, Plan::clone(again))?, 1));
            }
            let mut briefs = report.briefs.clone();
            if !plan.selection.is_everything() {
                let concerns = concerned(plan);
                briefs.retain(|brief| concerns(brief.key, &brief.labels.tags));
            }
            let (head, unaskable) = (report.head.clone(), again.as_ref().err().cloned());
            Ok(Some(Baseline {
                head,
                from: Provenance::Stored,
                briefs,
                report: Some(Report::clone(report)),
                unaskable,
            }))
        }
    }
}

async fn of_base(
    base: &BaseSide,
    name: &str,
    project: &Project,
    source: &mut Option<Source>,
    control: &Control,
) -> Result<Baseline> {
    let run = &source.insert(Source::new(Run::start(project, base.plan.clone())?, 1)).run;
    let baseline = |report: &Report, from| Baseline {
        head: Head { git_commit: Some(base.commit.clone()), ..report.head.clone() },
        from,
        briefs: report.briefs.clone(),
        report: (from == Provenance::Kept).then(|| report.clone()),
        unaskable: None,
    };
    if let Some(report) = base.kept.as_ref().and_then(|kept| kept.open()) {
        return Ok(baseline(&report, Provenance::Kept));
    }
    let lockfile = base.lockfile.as_deref();
    // A refused key or a missing recording is today's to mend, as it would be for the candidate.
    let is_shared = |error: &Error| {
        error.kind() != ErrorKind::CouldNotRun || base.shares_model || matches!(run.sampler.replies, Replies::Replay(_))
    };
    run.pass(0..1, control).await.map_err(|error| match is_shared(&error) {
        true => error,
        false => unusable(name, &error.problems()[0].headline(), None),
    })?;
    let pass = run.so_far();
    if run.has_dead_tools() {
        return Err(unusable(name, "every call of its tools fails", lockfile));
    }
    if pass.report.head.summary.pass == 0 {
        return Err(unusable(name, "no case passes on it, so none could get worse", lockfile));
    }
    if let Some(kept) = &base.kept {
        kept.write(project, &pass)?;
    }
    Ok(baseline(&pass.report, Provenance::Fresh))
}

fn unusable(name: &str, cause: &str, lockfile: Option<&Path>) -> Error {
    let hint = match lockfile {
        Some(lockfile) => format!(
            "it borrows today's dependencies, and `{}` has changed; compare with a file from `promptmgr baseline save`",
            lockfile.display()
        ),
        None => "judge this change with `promptmgr run`, or compare with a file through `--baseline`".to_owned(),
    };
    Error::new(ErrorKind::Inconclusive, Problem::new(format!("`{name}` cannot serve as the base: {cause}")).hint(hint))
}

impl Baseline {
    pub(super) fn pair_with(this: Option<&mut Self>, candidate: &[Brief], edited_input: EditedInput) -> Vec<Row> {
        pair(&this.map(|this| std::mem::take(&mut this.briefs)).unwrap_or_default(), candidate, edited_input)
    }
}

/// Runs the candidate on the cases that were deleted, so that deleting one hides nothing.
pub(super) async fn of_removed(
    rows: &mut [Row],
    base: &BaseSide,
    (project, plan): (&Project, &Plan),
    sources: &mut Sources<'_>,
    control: &Control,
) -> Result<()> {
    let mut removed: Vec<&mut Row> = rows.iter_mut().filter(|row| row.is_removed && !row.is_known_failure()).collect();
    if removed.is_empty() {
        return Ok(());
    }
    let plan = plan.on_cases_of(&base.plan, removed.iter().map(|row| row.key).collect());
    let run = &sources.removed.insert(Source::new(Run::start(project, plan)?, 1)).run;
    // An outage here leaves these cases undecided, and the others still count.
    run.pass(0..1, control)
        .await
        .or_else(|error| if error.kind() == ErrorKind::Inconclusive { Ok(()) } else { Err(error) })?;
    let mut briefs = run.briefs().into_iter().peekable();
    for row in &mut removed {
        let seen = briefs.next_if(|brief| brief.key == row.key).map(|brief| brief.seen);
        row.candidate = Some(seen.unwrap_or_else(|| [].into_iter().collect()));
    }
    Ok(())
}
