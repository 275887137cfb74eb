//! Opens stored reports, and refuses one that could let a change through untested.

use std::collections::HashMap;
use std::path::Path;

use crate::error::{Problem, Result, shown};
use crate::files;
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::{Content, Report};
use crate::run::{Plan, Purpose};

/// Opens a whole report of the plan's suite. `remedy` says how to get one.
fn open(what: &str, path: &Path, plan: &Plan, remedy: &str) -> Result<Report> {
    let suite_id = &plan.sampler.suite.config.id;
    let refuse = |message: String, hint: &str| Err(Problem::new(message).in_file(path).hint(hint).into());
    if !path.exists() {
        return refuse(format!("there is no such {what}"), remedy);
    }
    let report = Report::open(path)?;
    if report.suite_id() != suite_id {
        let message = format!("this {what} is of the suite `{}`, not of `{suite_id}`", report.suite_id());
        return refuse(message, "choose the suite with `--suite`, or name another file");
    }
    if report.head.partial {
        return refuse(format!("this {what} is partial: its run was stopped"), remedy);
    }
    if let Some(shard) = report.head.shard {
        return refuse(format!("this {what} is only shard {}", shard.part), "join the shards with `promptmgr merge`");
    }
    Ok(report)
}

pub(super) fn open_baseline(path: &Path, plan: &Plan) -> Result<Report> {
    let suite = &plan.sampler.suite;
    let make_one =
        format!("make one with `promptmgr baseline save --suite {} --out {}`", suite.config.id, shown(path).display());
    let refuse = |message: &str, hint: &str| Err(Problem::new(message).in_file(path).hint(hint).into());
    if plan.purpose == Purpose::Report && files::is_same(path, &plan.out) {
        return refuse("the new report would replace the baseline", "name another file in `--out`");
    }
    let report = open("baseline", path, plan, &make_one)?;
    let answered = report.briefs.iter().filter(|brief| brief.seen.tally.evidence() > 0);
    let inputs: HashMap<_, _> = answered.map(|brief| (brief.key, brief.content.map(|content| content.input))).collect();
    let mut cases = suite.dataset.cases()?.flatten().filter(|case| plan.selection.takes(case));
    if !cases
        .any(|case| inputs.get(&case.key()).is_some_and(|input| input.is_none_or(|input| input == case.input_hash())))
    {
        return refuse("this baseline has an answer for none of today's cases", &make_one);
    }
    Ok(report)
}

/// Opens a report that is to stand for the plan's first pass, and so has to be of just what the plan would run.
pub(crate) fn open_candidate(path: &Path, plan: &Plan, project: &Project) -> Result<Report> {
    let report = open("candidate", path, plan, "make it with `promptmgr run`, or with `promptmgr merge` from shards")?;
    let (theirs, ours) = (&report.head, plan.head(project));
    let contents: HashMap<_, _> = report.briefs.iter().map(|brief| (brief.key, brief.content)).collect();
    let suite = &plan.sampler.suite;
    let mut cases = suite.dataset.cases()?.flatten().filter(|case| plan.selection.takes(case));
    let has_every_case = cases.all(|case| {
        contents.get(&case.key()) == Some(&Some(Content { input: case.input_hash(), expected: case.expected_hash() }))
    });
    let lines = |text: &Option<String>| text.as_ref().map(|text| text.replace("\r\n", "\n"));
    let has_same_tools = !suite.config.has_tools() || theirs.git_commit == ours.git_commit;
    let aspects = [
        ("another prompt", lines(&theirs.prompt.text) == lines(&ours.prompt.text)),
        ("another flow or agent", (&theirs.flow, theirs.own_agent) == (&ours.flow, ours.own_agent)),
        ("another model", (&theirs.provider, &theirs.model) == (&ours.provider, &ours.model)),
        ("other parameters", theirs.settings == ours.settings),
        ("other checks", theirs.checks_hash == ours.checks_hash),
        ("other cases", has_every_case && report.briefs.len() == suite.selected.len()),
        ("other tools", theirs.tools_hash == ours.tools_hash),
        ("the tools of another commit", has_same_tools),
        ("replayed replies", !theirs.replayed || matches!(plan.sampler.replies, Replies::Replay(_))),
    ];
    if let Some((what, _)) = aspects.into_iter().find(|(_, is_same)| !is_same) {
        let problem = Problem::new(format!("this candidate was run with {what}, so it does not test today's suite"));
        return Err(problem.in_file(path).hint("make it from this checkout, with the same flags").into());
    }
    Ok(report)
}
