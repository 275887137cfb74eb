//! The views of a comparison: a table of the columns, the verdict on the cheapest, and the cases where they differ.

mod badges;
mod plot;

use std::io::{self, Write};

use serde::Serialize;

use self::badges::letter;
use self::plot::plot;
use super::review::markdown::{code, code_in_a_table, prose};
use super::scores::Digits;
use super::style::{FAINT, STRONG, paint};
use super::{Screen, Shield, page, units};
use crate::explain::compare::{Column, Comparison, Gap, ScoreGap};
use crate::setup::ScoreRecord;
use crate::stats::Rate;
use crate::text::{clip, count};

/// All of its text has passed the shield. Each table starts with its header.
#[derive(Serialize)]
struct Text {
    id: String,
    table: Vec<Vec<String>>,
    scores: Vec<Vec<String>>,
    verdict: Vec<String>,
    differences: Vec<Vec<String>>,
    more: String,
    effort: String,
}

fn points(Gap { change, .. }: &Gap) -> String {
    let [estimate, low, high] = [change.estimate, change.low, change.high].map(|share| share * 100.0);
    format!("{estimate:+.1} points ({low:+.1} to {high:+.1})")
}

impl Text {
    fn new(comparison: &Comparison, max_cases: usize, shield: Shield) -> Self {
        let Comparison { columns, differences, .. } = comparison;
        let row = |(index, column): (usize, &Column)| {
            let Rate { passed, of } = column.pass_rate;
            let against = match &column.against_best {
                _ if !column.complete => "not finished".to_owned(),
                Some(gap) => format!("{}{}", points(gap), if gap.measurably_worse { ", worse" } else { "" }),
                None if comparison.best == Some(index) => "best".to_owned(),
                None => "not tested".to_owned(),
            };
            let interval = column.interval.map(|interval| {
                format!("{:.0}% to {:.0}%", (interval.low * 100.0).floor(), (interval.high * 100.0 - 1e-9).ceil())
            });
            vec![
                format!("{}  {}", letter(index), shield.short(&column.name())),
                if of == 0 { "-".to_owned() } else { format!("{} ({passed}/{of})", units::percent(passed, of)) },
                interval.unwrap_or("-".to_owned()),
                column.cost_per_sample_usd.map_or("unknown".to_owned(), |cost| units::dollars(cost * 1000.0)),
                column.latency_ms.map_or("-".to_owned(), |time| units::duration(time.round() as u64)),
                against,
            ]
        };
        let header =
            ["", "pass rate", "95% interval", "1,000 samples", "latency", "against the best"].map(str::to_owned);
        let cell = |rate: &Rate| match (rate.passed, rate.of) {
            (_, 0) => "-".to_owned(),
            (1, 1) => "pass".to_owned(),
            (0, 1) => "fail".to_owned(),
            _ => rate.to_string(),
        };
        let cases = differences
            .iter()
            .take(max_cases)
            .map(|case| [shield.short(&case.case_id)].into_iter().chain(case.rates.iter().map(cell)).collect());
        let letters = ["case".to_owned()].into_iter().chain((0..columns.len()).map(letter)).collect();
        let more = match differences.len().saturating_sub(max_cases) {
            0 if differences.is_empty() && comparison.errors.is_empty() => {
                if comparison.scores.is_empty() { "No case differs." } else { "" }.to_owned()
            }
            0 => String::new(),
            more => format!("{} differ too; `--format json` lists all.", count(more, "more case")),
        };
        Self {
            id: shield.short(&comparison.suite_id),
            table: [header.to_vec()].into_iter().chain(columns.iter().enumerate().map(row)).collect(),
            scores: score_table(comparison, shield),
            verdict: verdict(comparison, shield),
            differences: [letters].into_iter().chain(cases).collect(),
            more,
            effort: units::effort(comparison.spent)
                + if comparison.replayed { "   replayed from recordings" } else { "" },
        }
    }
}

/// A row for each score of each column, under a header. Empty where there is no score and no label.
fn score_table(Comparison { columns, best, scores, .. }: &Comparison, shield: Shield) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for score in scores {
        for (index, column) in columns.iter().enumerate().filter(|(_, column)| column.complete) {
            let gap = column.scores_against_best.iter().find(|gap| gap.name == score.name);
            let digits = Digits::of(score.width(), gap.map_or(0.0, |gap| gap.change));
            let mean = column.measures.scores.get(&score.name).and_then(|summary| summary.mean);
            let unscored = match column.measures.scores.get(&score.name).map_or(0, |summary| summary.unscored) {
                0 => String::new(),
                samples => format!(" ({samples} not scored)"),
            };
            let against = |gap: &ScoreGap| {
                let figure = match gap.preferences {
                    Some(it) => {
                        format!("won {}, lost {}, contradictions {}", it.new_wins, it.old_wins, it.contradictions)
                    }
                    None => digits.change(gap.change, gap.interval),
                };
                format!("{figure}{}", if gap.measurably_worse { ", worse" } else { "" })
            };
            let falls =
                gap.into_iter().flat_map(|gap| &gap.fell_most).map(|id| clip(&shield.text(id), 30).into_owned());
            rows.push(vec![
                format!("{}  {}", letter(index), shield.short(&score.name)),
                format!("{}{unscored}", mean.map_or("-".to_owned(), |mean| digits.plain(mean))),
                gap.map_or(if *best == Some(index) { "-" } else { "not tested" }.to_owned(), against),
                falls.collect::<Vec<_>>().join(", "),
            ]);
        }
    }
    for (index, column) in columns.iter().enumerate() {
        let row =
            |f1: f64| vec![format!("{}  macro F1", letter(index)), format!("{f1:.2}"), String::new(), String::new()];
        rows.extend(column.measures.macro_f1.map(row));
    }
    if !rows.is_empty() {
        rows.insert(0, ["", "mean", "against the best", "furthest behind in"].map(str::to_owned).to_vec());
    }
    rows
}

/// In what a column is measurably worse than the best.
fn shortcomings(column: &Column, shield: Shield) -> String {
    let of_pass_rate = column.against_best.iter().filter(|gap| gap.measurably_worse).map(points);
    let worse_scores = column.scores_against_best.iter().filter(|gap| gap.measurably_worse);
    of_pass_rate
        .chain(worse_scores.map(|gap| format!("in `{}`", shield.short(&gap.name))))
        .collect::<Vec<_>>()
        .join(", and ")
}

/// As in ", and of 0.12 in `grounded`".
fn room_in_scores(column: &Column, scores: &[ScoreRecord], shield: Shield) -> String {
    let room = |gap: &ScoreGap| {
        let (score, interval) = (scores.iter().find(|score| score.name == gap.name)?, gap.interval?);
        let loss = if score.lower_is_better { interval.high } else { -interval.low };
        let shown = Digits::of(score.width(), loss).plain(loss);
        (loss > 0.0).then(|| format!(", and of {shown} in `{}`", shield.short(&gap.name)))
    };
    column.scores_against_best.iter().filter_map(room).collect()
}

fn verdict(comparison: &Comparison, shield: Shield) -> Vec<String> {
    let Comparison { columns, best, cheapest, cheapest_good_enough, scores, .. } = comparison;
    let name = |index: usize| format!("{} ({})", letter(index), shield.short(&columns[index].name()));
    let finished = || (0..columns.len()).filter(|index| columns[*index].complete && columns[*index].pass_rate.of > 0);
    let unpriced: Vec<_> =
        finished().filter(|index| columns[*index].cost_per_sample_usd.is_none()).map(letter).collect();
    let which = if unpriced.is_empty() { "The cheapest" } else { "The cheapest whose price is known" };
    let room = |index: usize| match &columns[index].against_best {
        Some(gap) => format!(
            " These samples leave room for a loss of up to {:.0} points{}; `--repeat` narrows that.",
            (-gap.change.low * 100.0).ceil(),
            room_in_scores(&columns[index], scores, shield)
        ),
        None => String::new(),
    };
    let main = match (*best, *cheapest) {
        _ if finished().count() < 2 => "Fewer than two of them have results, so there is no verdict.".to_owned(),
        (None, _) => "The judge did not finish, so there is no verdict.".to_owned(),
        (Some(best), _) if finished().all(|index| index == best || columns[index].is_undecided()) => {
            "Too little of the scores could be measured, so there is no verdict.".to_owned()
        }
        (Some(best), _) if columns[best].pass_rate.passed == 0 && scores.is_empty() => {
            "None of them passes a case.".to_owned()
        }
        (Some(best), None) => {
            let merit = if scores.is_empty() { "passes most often" } else { "is the best" };
            format!("{} {merit}, and which is the cheapest cannot be told.", name(best))
        }
        (Some(best), Some(cheapest)) if cheapest == best => {
            let merit = if scores.is_empty() { "no other passes more often" } else { "it is the best" };
            format!("{which}, {}, is not measurably worse: {merit}.", name(cheapest))
        }
        (Some(best), Some(cheapest)) if *cheapest_good_enough == Some(cheapest) => {
            format!("{which}, {}, is not measurably worse than {}.{}", name(cheapest), name(best), room(cheapest))
        }
        (Some(best), Some(cheapest)) => {
            let standing = match columns[cheapest].is_measurably_worse() {
                true => {
                    format!("is measurably worse than {}: {}", name(best), shortcomings(&columns[cheapest], shield))
                }
                false => format!("could not be held against {} in every score", name(best)),
            };
            let choice = cheapest_good_enough
                .map(|it| format!(" The cheapest that is not measurably worse is {}.{}", name(it), room(it)));
            format!("{which}, {}, {standing}.{}", name(cheapest), choice.unwrap_or_default())
        }
    };
    let unknown = (!unpriced.is_empty())
        .then(|| format!("The cost of {} is unknown; a provider's `prices` can give it.", unpriced.join(", ")));
    [main].into_iter().chain(unknown).collect()
}

fn print_table(screen: &mut Screen, rows: &[Vec<String>]) {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for (index, row) in rows.iter().enumerate() {
        let cells: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        let line = format!("  {}", cells.join("   ").trim_end());
        screen.line(if index == 0 { paint(FAINT, line) } else { line });
    }
    screen.line("");
}

pub(crate) fn print(screen: &mut Screen, comparison: &Comparison) {
    let text = Text::new(comparison, 30, screen.shield());
    screen.line(format!("{}\n", paint(STRONG, &text.id)));
    print_table(screen, &text.table);
    if !text.scores.is_empty() {
        print_table(screen, &text.scores);
    }
    if text.differences.len() > 1 {
        print_table(screen, &text.differences);
    }
    let lines = [&text.more].into_iter().chain(&text.verdict).chain([&text.effort]);
    lines.filter(|line| !line.is_empty()).for_each(|line| screen.line(line));
}

pub(crate) fn markdown(comparison: &Comparison, shield: Shield) -> String {
    let text = Text::new(comparison, 100, shield);
    let table = |rows: &[Vec<String>]| {
        let cell = |(column, text): (usize, &String)| {
            if column == 0 && !text.is_empty() { code_in_a_table(text) } else { prose(text) }
        };
        let mut lines: Vec<_> = rows
            .iter()
            .map(|row| format!("| {} |", row.iter().enumerate().map(cell).collect::<Vec<_>>().join(" | ")))
            .collect();
        lines.insert(1, format!("|{}", "-|".repeat(rows[0].len())));
        lines.join("\n")
    };
    let mut blocks = vec![format!("### {}", code(&text.id)), table(&text.table)];
    blocks.extend((!text.scores.is_empty()).then(|| table(&text.scores)));
    blocks.extend(text.verdict.iter().map(|line| prose(line)));
    blocks.extend((text.differences.len() > 1).then(|| table(&text.differences)));
    blocks.extend(
        [&text.more, &text.effort.replace("   ", ", ")]
            .into_iter()
            .filter(|line| !line.is_empty())
            .map(|line| prose(line)),
    );
    blocks.join("\n\n") + "\n\n"
}

pub(crate) fn html(out: &mut dyn Write, comparisons: &[Comparison], shield: Shield) -> io::Result<()> {
    let suite = |comparison: &Comparison| {
        let problems = comparison.errors.iter().flat_map(|error| error.problems());
        let errors: Vec<_> = problems.map(|problem| shield.short(&problem.message)).collect();
        serde_json::json!({"text": Text::new(comparison, 5000, shield), "plot": plot(comparison, shield), "errors": errors})
    };
    let suites: Vec<_> = comparisons.iter().map(suite).collect();
    page::write(out, "compare · promptmgr", page::COMPARISON, serde_json::json!({ "suites": suites }))
}
