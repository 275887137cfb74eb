//! `promptmgr accept`

use std::collections::HashSet;
use std::io::{BufRead, IsTerminal};

use super::{Context, Exit};
use crate::dataset::{CaseKey, Selection};
use crate::error::{Problem, Result};
use crate::gate::LastGate;
use crate::project::Project;
use crate::render;
use crate::report::Outcome;
use crate::run::accept::{self, Offer};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The cases' ids [default: ask about each failed or unreviewed case of the latest run]
    #[arg(value_name = "CASE", conflicts_with_all = ["failed", "unreviewed"])]
    cases: Vec<String>,
    /// Accept every case that failed in the latest run
    #[arg(long)]
    failed: bool,
    /// Accept every case of the latest run that has no `expected`
    #[arg(long)]
    unreviewed: bool,
    /// Mark the last gate's regressions, or the named cases, as known failures
    #[arg(long, value_name = "REASON", conflicts_with_all = ["failed", "unreviewed"])]
    known_failure: Option<String>,
    /// The suite [default: the one that had the case last]
    #[arg(long, value_name = "ID")]
    suite: Option<String>,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Exit> {
    let (project, suite) = (context.project()?, args.suite.as_deref());
    if let Some(reason) = &args.known_failure {
        return mark_known_failures(&project, args, reason.trim(), context);
    }
    if !args.cases.is_empty() {
        let offers = accept::named(&project, suite, &args.cases, &mut context.found)?;
        context.found.errors.extend(offers.iter().filter_map(|offer| offer.refusal.as_deref().cloned()));
        context.checked(())?;
        return write(&project, offers.iter().collect(), context).map(|()| Exit::Done);
    }
    let asks = !args.failed && !args.unreviewed;
    if asks && !std::io::stdin().is_terminal() {
        let problem = Problem::new("there is no terminal to ask at");
        return Err(problem.hint("name the cases, or pass `--failed` or `--unreviewed`").into());
    }
    let outcomes = [(args.failed, Outcome::Fail), (args.unreviewed, Outcome::Unreviewed)];
    let outcomes: Vec<_> =
        outcomes.into_iter().filter(|(is_on, _)| *is_on || asks).map(|(_, outcome)| outcome).collect();
    let all = accept::with_outcome(&project, suite, &outcomes)?;
    let (offers, refused): (Vec<&Offer>, Vec<&Offer>) = all.iter().partition(|offer| offer.refusal.is_none());
    if all.is_empty() {
        context.out.line("there is nothing to accept from the latest run");
    }
    if asks { review(&project, &offers, context) } else { write(&project, offers, context) }?;
    context.found.errors.extend(refused.iter().filter_map(|offer| offer.refusal.as_deref().cloned()));
    context.out.flush();
    context.checked(Exit::Done)
}

fn mark_known_failures(project: &Project, args: &Args, reason: &str, context: &mut Context) -> Result<Exit> {
    if reason.is_empty() {
        return Err(Problem::new("`--known-failure` gives no reason").hint("say why these cases may fail").into());
    }
    let suites = project.suites(args.suite.as_deref())?;
    let datasets: Vec<_> = suites.iter().map(|suite| project.dataset(suite)).collect();
    let last_gate = LastGate::read(project);
    if args.cases.is_empty() && last_gate.is_none() {
        return Err(Problem::new("no gate has run here yet")
            .hint("run `promptmgr ci` first, or name the cases")
            .into());
    }
    context.found.errors.extend(Selection { ids: args.cases.clone(), ..Selection::default() }.unmatched(&datasets)?);
    context.checked(())?;

    let mut marked = 0;
    for (suite, dataset) in suites.into_iter().zip(&datasets) {
        let mut keys: HashSet<CaseKey> = args.cases.iter().map(|id| CaseKey::of(id)).collect();
        if keys.is_empty() {
            let gated = last_gate.iter().flat_map(|last| &last.suites).filter(|gated| gated.id == suite.id);
            keys.extend(gated.flat_map(|gated| &gated.regressions));
        }
        if dataset.names(&keys)?.is_empty() {
            continue;
        }
        for case in accept::mark_as_known_failures(project, suite, &keys, reason, &mut context.found)? {
            let out = &mut context.out;
            out.line(format!("marked {} at {}:{}", out.text(&case.id), out.path(&dataset.path), case.line));
            marked += 1;
        }
    }
    if marked == 0 {
        context.out.line("there is no regression that is still to be marked");
        context.out.hint("a score that fell, or a limit that was passed, is accepted in the suite's `gate`");
    }
    context.out.flush();
    context.checked(Exit::Done)
}

/// Each answer is written at once, so that leaving at any point loses none.
fn review(project: &Project, offers: &[&Offer], context: &mut Context) -> Result<()> {
    let mut answers = std::io::stdin().lock().lines().map_while(|line| line.ok());
    for (index, offer) in offers.iter().enumerate() {
        let Some(case) = offer.case(project)? else { continue };
        render::offer::print(&mut context.out, offer.suite, &case, &offer.graded()?, (index + 1, offers.len()));
        loop {
            context
                .out
                .write(|out| write!(out, "accept? [y]es, [n]o, [a]ll the rest, [q]uit: ").and_then(|()| out.flush()));
            match answers.next().as_deref().map(|line| line.trim().to_lowercase()).as_deref() {
                Some("y" | "yes") => write(project, vec![offer], context)?,
                Some("n" | "no") => {}
                Some("a" | "all") => return write(project, offers[index..].to_vec(), context),
                Some("q" | "quit") | None => return Ok(()),
                Some(_) => continue,
            }
            break;
        }
    }
    Ok(())
}

fn write(project: &Project, mut offers: Vec<&Offer>, context: &mut Context) -> Result<()> {
    offers.sort_by_key(|offer| &offer.suite.id);
    for group in offers.chunk_by(|a, b| a.suite.id == b.suite.id) {
        let dataset = project.resolve(&group[0].suite.dataset_path);
        for case in accept::accept(project, group, &mut context.found)? {
            let out = &mut context.out;
            out.line(format!("accepted {} at {}:{}", out.text(&case.id), out.path(&dataset), case.line));
        }
    }
    context.out.flush();
    context.checked(())
}
