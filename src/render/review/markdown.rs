//! A review as GitHub's Markdown, short enough for a comment on a pull request.

use super::case::CaseText;
use super::measures::{self, FallText};
use super::suite::{self, Alert, Note, SuiteText, decision_word};
use crate::render::Shield;
use crate::render::scores::{LabelRow, LabelsText, ScoreText};
use crate::report::Mask;
use crate::review::{MAX_DRAWN, Review, SuiteReview};
use crate::trace::Reasoning;

/// In bytes. A comment may have 65,536 characters, and whoever posts it adds a few.
const MAX_LENGTH: usize = 60_000;
/// How many cases, tags and lines of the prompt each suite gets, tried in turn until it all fits.
const ALLOWANCES: [usize; 6] = [200, 60, 20, 6, 2, 0];

/// A graph with more steps or relations cannot be read in a comment.
const MAX_GRAPH: usize = 40;

pub(crate) fn render(review: &Review, shield: Shield) -> String {
    let mut attempts = ALLOWANCES.into_iter().map(|allowance| page(review, &review.suites, allowance, shield));
    attempts.find(|page| page.len() <= MAX_LENGTH).unwrap_or_else(|| {
        let mut worst_first: Vec<&SuiteReview> = review.suites.iter().collect();
        worst_first.sort_by_key(|suite| std::cmp::Reverse(suite.verdict().decision()));
        let with = |suites: usize| page(review, worst_first.iter().copied().take(suites), 0, shield);
        let fewer = [40, 10, 2].into_iter().map(with).find(|page| page.len() <= MAX_LENGTH - 100);
        fewer.unwrap_or_else(|| with(0)) + "\nThe other suites do not fit here.\n"
    })
}

fn page<'a>(
    review: &Review,
    suites: impl IntoIterator<Item = &'a SuiteReview>,
    allowance: usize,
    shield: Shield,
) -> String {
    let decision = review.decision().map(|decision| format!(": {}", decision_word(decision))).unwrap_or_default();
    let mut blocks = vec![format!("## promptmgr{decision}")];
    for suite in suites {
        suite_blocks(suite, allowance, shield, &mut blocks);
    }
    blocks.extend(suite::left_out(review, shield).iter().map(alert));
    blocks.extend(review.warnings.iter().take(10).map(|warning| note("Warning", &Note::new(warning, shield))));
    blocks.extend(suite::effort(review).map(|effort| prose(&effort.replace("   ", ", "))));
    blocks.join("\n\n") + "\n"
}

fn suite_blocks(suite: &SuiteReview, allowance: usize, shield: Shield, blocks: &mut Vec<String>) {
    let text = SuiteText::new(suite, shield);
    let decision = text.decision.map(|word| format!("{word} ")).unwrap_or_default();
    blocks.push(format!("### {decision}{}\n\n{}: {}", code(&text.id), code(&text.versions), prose(&text.totals)));
    // A diff decides nothing, so nothing in it blocks.
    let is_decided = text.decision.is_some();
    blocks.extend(text.alerts.iter().map(|each| if is_decided { alert(each) } else { prose(&each.text) }));
    blocks.extend(text.notes.iter().map(|each| note("Note", each)));

    let lines: Vec<_> = suite::prompt_change(suite, 1, shield).into_iter().flatten().collect();
    if !lines.is_empty() && allowance > 0 {
        let shown = lines.iter().take(allowance).map(|line| format!("{} {}", line.sign(), line.text));
        let more = (lines.len() > allowance).then(|| format!("  and {} more lines", lines.len() - allowance));
        blocks.extend(text.prompt_path.as_deref().map(code));
        blocks.push(fence("diff", &shown.chain(more).collect::<Vec<_>>().join("\n"), ""));
    }

    let mut items = Vec::new();
    for listed in suite.news().take(allowance) {
        let case = CaseText::new(suite, listed, shield);
        let standing = if case.blocks { format!("**{}**", case.standing) } else { case.standing.to_owned() };
        let place = case.place.as_ref().map(|place| format!(" at {}", code(place))).unwrap_or_default();
        items.push(format!("- {standing} {}{place}: {}", code(&case.name), prose(&case.account)));
        items.extend(
            ((case.blocks || suite.case(listed).standing.is_regression()) && !case.findings.is_empty())
                .then(|| fence("text", &case.plain_findings(), "  ")),
        );
    }
    let more = suite.news().count().saturating_sub(allowance);
    items.extend((more > 0).then(|| format!("- and {more} more, which `--format json` lists")));
    blocks.extend((!items.is_empty()).then(|| items.join("\n")));

    let traces = suite.listed().iter().filter_map(|listed| Some((listed, listed.candidate_sample()?.trace.as_ref()?)));
    let can_be_drawn =
        |trace: &Reasoning| (1..=MAX_GRAPH).contains(&trace.steps.len()) && trace.relations.len() <= MAX_GRAPH;
    for (listed, trace) in traces.filter(|(_, trace)| can_be_drawn(trace)).take(allowance.min(MAX_DRAWN)) {
        let (name, mut trace) = (code(&CaseText::new(suite, listed, shield).name), trace.clone());
        if shield.masks {
            trace.mask();
        }
        let graph = fence("mermaid", trace.to_mermaid().trim_end(), "");
        blocks.push(format!("<details><summary>\n\nThe trace of {name}\n\n</summary>\n\n{graph}\n\n</details>"));
    }

    let falls = measures::falls(suite, allowance.min(3), shield).into_iter().map(
        |(FallText { score, case, change, .. }, _)| {
            let place = case.place.as_ref().map(|place| format!(" at {}", code(place))).unwrap_or_default();
            format!("- {} in {}{place}: {}", code(&score), code(&case.name), prose(&change))
        },
    );
    let falls: Vec<String> = falls.take(allowance).collect();
    blocks.extend((!falls.is_empty()).then(|| format!("Where scores worsened most:\n\n{}", falls.join("\n"))));

    let rows = text.pass_rates.iter().take(1 + allowance.min(20)).map(|figure| {
        let name = figure.tag.as_deref().map_or("All".to_owned(), code_in_a_table);
        format!("| {name} | {} | {} | {} |", figure.cases, prose(&figure.rates), figure.spread)
    });
    let head = ["| Tag | Cases | Pass rate | |".to_owned(), "|-|-:|-|-|".to_owned()];
    blocks.extend((!text.pass_rates.is_empty()).then(|| head.into_iter().chain(rows).collect::<Vec<_>>().join("\n")));
    blocks.extend(score_blocks(&text.scores, allowance.min(8)));
    blocks.extend(text.labels.iter().flat_map(|labels| label_blocks(labels, allowance)));
    let facts = text.facts.iter().map(|(label, fact)| format!("- {label}: {}", code(&fact.replace("   ", ", "))));
    blocks.push(facts.collect::<Vec<_>>().join("\n"));
}

fn score_blocks(scores: &[ScoreText], max_tags: usize) -> Vec<String> {
    let mut rows = Vec::new();
    let mut remarks = Vec::new();
    for score in scores {
        let name = code_in_a_table(&score.name);
        for figure in score.figures.iter().take(1 + max_tags) {
            let tag = figure.tag.as_deref().map_or("All".to_owned(), code_in_a_table);
            rows.push(format!("| {name} | {tag} | {} | {} | {} |", figure.cases, prose(&figure.rates), figure.spread));
        }
        remarks.extend(score.remarks.iter().map(|remark| format!("- {}: {}", code(&score.name), prose(remark))));
    }
    let table =
        (!rows.is_empty()).then(|| format!("| Score | Tag | Cases | Mean | |\n|-|-|-:|-|-|\n{}", rows.join("\n")));
    table.into_iter().chain((!remarks.is_empty()).then(|| remarks.join("\n"))).collect()
}

fn label_blocks(labels: &LabelsText, allowance: usize) -> Vec<String> {
    let mut table = "| Label | Cases | Precision | Recall | F1 |\n|-|-:|-|-|-|".to_owned();
    for LabelRow { label, precision, recall, f1, support, .. } in labels.rows.iter().take(allowance) {
        let [precision, recall, f1] = [precision, recall, f1].map(|cell| prose(cell));
        table += &format!("\n| {} | {support} | {precision} | {recall} | {f1} |", code_in_a_table(label));
    }
    table += &format!("\n| Macro | | | | {} |", prose(&labels.macro_f1));
    let mistakes =
        labels.confusions.iter().take(allowance).map(|(what, times)| format!("{} {}", code(what), prose(times)));
    let mistakes: Vec<String> = mistakes.collect();
    [table].into_iter().chain((!mistakes.is_empty()).then(|| format!("Mistaken: {}", mistakes.join(", ")))).collect()
}

/// In a table, a bar ends the cell even inside code.
pub(in crate::render) fn code_in_a_table(text: &str) -> String {
    code(&text.replace('|', "¦"))
}

fn alert(Alert { blocks, text }: &Alert) -> String {
    format!("{}{}", if *blocks { "**Blocks:** " } else { "" }, prose(text))
}

fn note(label: &str, Note { text, hint }: &Note) -> String {
    let hint = hint.as_ref().map(|hint| format!("<br>Hint: {}", prose(hint))).unwrap_or_default();
    format!("> {label}: {}{hint}", prose(text))
}

/// More backticks than the text has in a row.
fn ticks_around(text: &str, at_least: usize) -> String {
    "`".repeat(at_least.max(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or(0)))
}

/// One line as code, where nothing is markup, a link or a mention.
pub(in crate::render) fn code(text: &str) -> String {
    let ticks = ticks_around(text, 1);
    let space = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

fn fence(language: &str, text: &str, margin: &str) -> String {
    let ticks = ticks_around(text, 3);
    format!("{ticks}{language}\n{text}\n{ticks}")
        .lines()
        .map(|line| format!("{margin}{line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// One line of a message, whose backticks mark code and in which nothing else is markup.
pub(in crate::render) fn prose(text: &str) -> String {
    // Two spans that touched would be read as one with other ends.
    let text = text.replace("``", "` `").replace("``", "` `");
    let part =
        |(index, part): (usize, &str)| if index % 2 == 1 { code(part) } else { crate::text::markdown_text(part) };
    text.split('`').enumerate().map(part).collect()
}
