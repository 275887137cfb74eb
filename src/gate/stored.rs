//! Opens stored reports, and refuses one that could let a change through untested.

use std::collections::HashMap;
use std::path::Path;

use crate::dataset::CaseKey;
use crate::error::{Problem, Result, shown};
use crate::files;
use crate::project::Project;
use crate::report::{Content, Report};
use crate::run::{Plan, Purpose};
use crate::setup::Aspect;

/// Opens a whole report of the plan's suite. `role` is what it is to serve as, and `remedy` says how to get one.
fn open_whole(role: &str, path: &Path, plan: &Plan, remedy: &str) -> Result<Report> {
    let refuse = |message: String, hint: &str| Err(Problem::new(message).in_file(path).hint(hint).into());
    if !path.exists() {
        return refuse(format!("there is no such {role}"), remedy);
    }
    let report = Report::open(path)?;
    if report.suite_id() != plan.suite_id() {
        let message = format!("this {role} is of the suite `{}`, not of `{}`", report.suite_id(), plan.suite_id());
        return refuse(message, "choose the suite with `--suite`, or name another file");
    }
    if report.head.partial {
        return refuse(format!("this {role} is partial: its run was stopped"), remedy);
    }
    if let Some(shard) = report.head.shard {
        return refuse(format!("this {role} is only shard {}", shard.part), "join the shards with `promptmgr merge`");
    }
    Ok(report)
}

pub(super) fn open_baseline(path: &Path, plan: &Plan) -> Result<Report> {
    let make_one =
        format!("make one with `promptmgr baseline save --suite {} --out {}`", plan.suite_id(), shown(path).display());
    let refuse = |message: &str, hint: &str| Err(Problem::new(message).in_file(path).hint(hint).into());
    if plan.purpose == Purpose::Report && files::is_same(path, &plan.out) {
        return refuse("the new report would replace the baseline", "name another file in `--out`");
    }
    let report = open_whole("baseline", path, plan, &make_one)?;
    if !answers_any_case(&report, plan)? {
        return refuse("this baseline has an answer for none of today's cases", &make_one);
    }
    Ok(report)
}

fn answers_any_case(report: &Report, plan: &Plan) -> Result<bool, Problem> {
    let answered = report.briefs.iter().filter(|brief| brief.observed.tally.evidence() > 0);
    let contents: HashMap<CaseKey, Option<Content>> = answered.map(|brief| (brief.key, brief.content)).collect();
    for case in plan.cases()? {
        let case = case?;
        match contents.get(&case.key()) {
            // PromptManager's reports do not say what the input was.
            Some(None) => return Ok(true),
            Some(Some(content)) if content.input == case.input_hash() => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}

/// Opens a report that is to stand for the plan's first pass, and so has to be of just what the plan would run.
pub(crate) fn open_candidate(path: &Path, plan: &Plan, project: &Project) -> Result<Report> {
    let remedy = "make it with `promptmgr run`, or with `promptmgr merge` from shards";
    let report = open_whole("candidate", path, plan, remedy)?;
    let differences = report.head.setup().differences(&plan.setup);
    let refuse = |what: &str, hint: &str| {
        let problem = Problem::new(format!("this candidate was run with {what}, so it does not test today's suite"));
        Err(problem.in_file(path).hint(hint).into())
    };
    let make_it_again = "make it from this checkout, with the same flags";
    if let Some(what) = differences.iter().find_map(|aspect| objection_to(aspect, plan)) {
        return refuse(what, make_it_again);
    }
    if !has_the_same_cases(&report, plan)? {
        let hint = if plan.selection.formerly_tagged.is_empty() {
            make_it_again
        } else {
            "make it from this checkout; or if a case has lost its tag, which keeps it in this gate, drop `--candidate`"
        };
        return refuse("other cases", hint);
    }
    if let Some(file) = plan.file_edited_since(&report.head, project)? {
        return refuse(&format!("an earlier `{}`, which its code may read", shown(&file).display()), make_it_again);
    }
    Ok(report)
}

/// What a candidate that differs from the plan in this respect was run with, unless that does no harm.
fn objection_to(aspect: &Aspect, plan: &Plan) -> Option<&'static str> {
    match aspect {
        Aspect::Suite => Some("another suite"),
        Aspect::PromptText | Aspect::PromptRole | Aspect::PromptTemplate | Aspect::IncludedFile(_) => {
            Some("another prompt")
        }
        Aspect::PromptName => None,
        Aspect::Flow | Aspect::Agent => Some("another flow or agent"),
        Aspect::App => Some("another app"),
        Aspect::Model => Some("another model"),
        Aspect::Parameter(_) | Aspect::ToolChoice | Aspect::StructuredOutput | Aspect::Interpolate | Aspect::Trace => {
            Some("other parameters")
        }
        Aspect::Checks => Some("other checks"),
        Aspect::Tools | Aspect::ToolDescription(_) => Some("other tools"),
        Aspect::ToolSettings => Some("another `toolRunner`, or other variables for its tools"),
        Aspect::DeclaredFiles => Some("other contents of the files in `dependsOn`"),
        Aspect::Endpoint => Some("another address or other headers of a provider"),
        Aspect::Commit => plan.setup.dependencies.runs_code.then_some("the tools of another commit"),
        // Live replies may stand in for replayed ones, but not the other way round.
        Aspect::Replay => (!plan.setup.replayed).then_some("replayed replies"),
        Aspect::OtherSettings => Some("other settings"),
    }
}

fn has_the_same_cases(report: &Report, plan: &Plan) -> Result<bool, Problem> {
    let contents: HashMap<CaseKey, Option<Content>> =
        report.briefs.iter().map(|brief| (brief.key, brief.content)).collect();
    for case in plan.cases()? {
        let case = case?;
        let today = Content { input: case.input_hash(), expected: case.expected_hash() };
        if contents.get(&case.key()) != Some(&Some(today)) {
            return Ok(false);
        }
    }
    Ok(report.briefs.len() == plan.suite.selected.len())
}
