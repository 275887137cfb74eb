//! `promptmgr calibrate`

use std::io::BufRead;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::json;

use super::run_flags::{Calls, percentage};
use super::{Context, Exit, Format, context};
use crate::config::SuiteConfig;
use crate::dataset::GivenLabel;
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::project::Project;
use crate::render;
use crate::report::{Mask, Tally};
use crate::run::RunOptions;
use crate::run::calibration::{self, Calibration, CalibrationPlan, Judge, Labelling};
use crate::text::count;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The suite [default: each that has a file of labels]
    #[arg(long, value_name = "ID")]
    suite: Option<String>,
    /// The labelled answers [default: SUITE.labels.jsonl beside the dataset]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Label the latest run's answers yourself, and add them to that file
    #[arg(long, conflicts_with_all = ["provider", "model", "fail_under", "dry_run"])]
    label: bool,
    /// Try a judge at this provider
    #[arg(long, value_name = "ID")]
    provider: Option<String>,
    /// Try this model as the judge
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// Exit 1 if a judge agrees with less than this percentage of its labels
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under: Option<f64>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    calls: Calls,
    /// Check the labels, say how many there are, and ask nothing
    #[arg(long, help_heading = "Calls")]
    dry_run: bool,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let project = context.project()?;
    let suites = suites_with_labels(&project, &args)?;
    if let (true, [(suite, path)]) = (args.label, suites.as_slice()) {
        return label(&project, suite, path, context).map(|()| Exit::Done);
    }
    super::run_flags::warn_of_a_share(args.fail_under, context);
    let (provider, model) = (args.provider.clone(), args.model.clone());
    let options = RunOptions { provider, model, is_dry: args.dry_run, ..args.calls.options() };
    let plan = |(suite, path)| CalibrationPlan::new(&project, suite, path, &options, &mut context.found);
    let plans: Vec<_> = suites.into_iter().filter_map(plan).collect();
    context.checked(())?;
    if args.dry_run {
        let calls = plans.iter().map(|plan| plan.ratings).sum();
        match args.format {
            Format::Json => context.json(&json!({"dryRun": true, "judgeCalls": calls})),
            Format::Text => {
                context.out.line(format!("Nothing was asked. It would make {} to the judge.", count(calls, "call")))
            }
        }
        return Ok(Exit::Done);
    }

    let control = context::control();
    let mut exit = Exit::Done;
    let mut all = Vec::new();
    for plan in plans {
        let mut calibration = plan.run(&control).await;
        if args.format == Format::Text {
            render::calibration::print(&mut context.out, &calibration);
        }
        exit = exit.max(exit_of(&calibration, args.fail_under, context));
        let ratings = calibration.judges.iter_mut().flat_map(|judge| &mut judge.disagreements);
        for rating in ratings.filter(|_| context.out.masks) {
            [&mut rating.input, &mut rating.output, &mut rating.reason].into_iter().for_each(Mask::mask);
        }
        all.push(calibration);
        if exit.stops_later_suites(options.is_budget_spent()) {
            break;
        }
    }
    let spans_suites = args.suite.is_none() && args.labels.is_none() && project.config.suites.len() > 1;
    match (args.format, all.as_slice()) {
        (Format::Text, _) => {}
        (Format::Json, [one]) if !spans_suites => context.json(one),
        (Format::Json, _) => context.json(&json!({ "suites": all })),
    }
    Ok(exit)
}

fn suites_with_labels<'a>(project: &'a Project, args: &Args) -> Result<Vec<(&'a SuiteConfig, PathBuf)>, Problem> {
    let mut suites = project.suites(args.suite.as_deref())?;
    if suites.len() > 1 {
        suites.retain(|suite| suite.judge.is_some());
    }
    let path_of =
        |suite: &SuiteConfig| args.labels.clone().unwrap_or_else(|| calibration::usual_labels_path(project, suite));
    let takes_one_suite = args.label || args.labels.is_some();
    if suites.len() > 1 && !takes_one_suite {
        suites.retain(|suite| path_of(suite).is_file());
    }
    if suites.is_empty() || (suites.len() > 1 && takes_one_suite) {
        return Err(Problem::new("it is not clear whose judge is meant").hint("name its suite with `--suite`"));
    }
    Ok(suites.into_iter().map(|suite| (suite, path_of(suite))).collect())
}

fn exit_of(calibration: &Calibration, fail_under: Option<f64>, context: &mut Context) -> Exit {
    if let Some(error) = &calibration.stopped {
        return context.fail(error);
    }
    let mut exit = Exit::Done;
    for judge in &calibration.judges {
        let (name, tally) = (&judge.name, judge.as_tally());
        let at_best = Tally { pass: tally.pass + tally.no_evidence, no_evidence: 0, ..tally };
        match fail_under {
            Some(percentage) if !at_best.reaches(percentage) => {
                let (agree, of) = (tally.pass, tally.total());
                context.out.flush();
                context.err.error(&Problem::new(format!(
                    "`{name}` agrees with {agree} of {of} labels, and `--fail-under` asks for {percentage}%"
                )));
                exit = exit.max(Exit::Regression);
            }
            _ if judge.of == 0 || fail_under.is_some_and(|percentage| !tally.reaches(percentage)) => {
                let problem =
                    Problem::new(format!("`{name}` gave no verdict on {}", count(judge.no_verdict as usize, "answer")));
                exit =
                    exit.max(context.fail(&Error::new(
                        ErrorKind::Inconclusive,
                        problem.hint("run again, or try another `--model`"),
                    )));
            }
            _ => {}
        }
    }
    exit
}

/// Each answer is written at once, so that leaving at any point loses none.
fn label(project: &Project, suite: &SuiteConfig, path: &Path, context: &mut Context) -> Result<()> {
    let grader = project.load_grader(suite, &mut context.found);
    let grader = context.found.finish(grader)?;
    let judges = calibration::judges_of(project, suite, &grader)?;
    let labelling = Labelling::new(project, suite, None, &judges, path)?;
    let mut typed_lines = std::io::stdin().lock().lines().map_while(|line| line.ok());
    let answers = labelling.answers(&judges);
    let offered = answers.len();
    let mut added = 0;
    for (index, answer) in answers.enumerate() {
        let answer = answer?;
        render::calibration::print_answer(&mut context.out, &answer, (index + 1, offered));
        let mut labels = IndexMap::new();
        let mut has_quit = false;
        for judge in &answer.judges {
            render::calibration::print_rubrics(&mut context.out, *judge, &answer);
            match ask(*judge, &mut typed_lines, context) {
                Typed::Label(label) => labels.extend([(judge.name(), label)]),
                Typed::Skip => {}
                Typed::Quit => {
                    has_quit = true;
                    break;
                }
            }
        }
        if !labels.is_empty() {
            labelling.append(answer, &labels)?;
            added += 1;
        }
        if has_quit {
            break;
        }
    }
    if offered == 0 {
        context.out.line("the latest run has no answer that is still to be labelled");
    } else {
        context.out.line(format!("\nadded {} to {}", count(added, "labelled answer"), context.out.path(path)));
    }
    Ok(())
}

enum Typed {
    Label(GivenLabel),
    Skip,
    Quit,
}

fn ask(judge: Judge, typed_lines: &mut impl Iterator<Item = String>, context: &mut Context) -> Typed {
    let choices = judge.scale().map_or("meets it? [y]es, [n]o".to_owned(), |scale| format!("points? 1 to {scale}"));
    loop {
        context.out.write(|out| write!(out, "{choices}, [s]kip, [q]uit: ").and_then(|()| out.flush()));
        let Some(line) = typed_lines.next() else { return Typed::Quit };
        let word = line.trim().to_lowercase();
        return match (word.as_str(), judge.scale().zip(word.parse::<u32>().ok())) {
            ("q" | "quit", _) => Typed::Quit,
            ("s" | "skip", _) => Typed::Skip,
            ("y" | "yes" | "n" | "no", _) if judge.scale().is_none() => {
                Typed::Label(GivenLabel::Verdict(word.starts_with('y')))
            }
            (_, Some((scale, points))) if (1..=scale).contains(&points) => {
                Typed::Label(GivenLabel::Number(points.into()))
            }
            _ => continue,
        };
    }
}
