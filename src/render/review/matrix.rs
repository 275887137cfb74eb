//! The confusion matrix, with its change since the baseline.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::render::Shield;
use crate::render::scores::{NO_LABEL, comparable_labels, count_in};
use crate::report::Head;
use crate::text::clip;

/// A larger matrix cannot be read. The labels with the most mistakes are kept.
const MAX_ROWS: usize = 24;
const MAX_OTHER_COLUMNS: usize = 6;

/// A row for each expected label, and a column for each that was given. All of its text has passed the shield.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct Matrix {
    columns: Vec<String>,
    rows: Vec<(String, Vec<Cell>)>,
    is_whole: bool,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "MatrixCell"))]
struct Cell {
    count: u32,
    /// As in `+3`. Empty where it has not changed.
    change: String,
    is_right: bool,
    /// Whether the change is `bad` or `good`.
    tone: String,
}

impl Matrix {
    pub(super) fn new(before: Option<&Head>, now: &Head, shield: Shield) -> Option<Self> {
        let (before, now) = (comparable_labels(before, now), &now.summary.measures);
        let mut expected: Vec<_> = now.labels.iter().filter(|(_, label)| label.support > 0).collect();
        let all_expected = expected.len();
        expected.sort_by_key(|(_, label)| Reverse(((1.0 - label.recall) * f64::from(label.support)).round() as u32));
        let mut rows: Vec<&str> = expected.into_iter().take(MAX_ROWS).map(|(name, _)| name.as_str()).collect();
        rows.sort_unstable();

        let mut columns: Vec<Option<&str>> = rows.iter().copied().map(Some).collect();
        let mut cells: Vec<_> =
            now.confusions.iter().chain(before.iter().flat_map(|before| &before.confusions)).collect();
        cells.sort_by_key(|cell| Reverse(cell.count));
        for cell in cells.into_iter().filter(|cell| rows.contains(&cell.label.expected.as_str())) {
            if !columns.contains(&cell.label.given.as_deref()) {
                columns.push(cell.label.given.as_deref());
            }
        }
        let is_whole = all_expected <= MAX_ROWS && columns.len() <= rows.len() + MAX_OTHER_COLUMNS;
        columns.truncate(rows.len() + MAX_OTHER_COLUMNS);

        let cell = |expected: &str, given: Option<&str>| {
            let count = count_in(now, expected, given);
            let change = before.map_or(0, |before| i64::from(count) - i64::from(count_in(before, expected, given)));
            let is_right = given == Some(expected);
            let tone = if (change > 0) == is_right { "good" } else { "bad" };
            Cell {
                count,
                change: if change == 0 { String::new() } else { format!("{change:+}") },
                is_right,
                tone: tone.to_owned(),
            }
        };
        let name = |label: &str| clip(&shield.text(label), 24).into_owned();
        let row = |expected: &&str| (name(expected), columns.iter().map(|given| cell(expected, *given)).collect());
        (!rows.is_empty()).then(|| Self {
            rows: rows.iter().map(row).collect(),
            columns: columns.iter().map(|given| name(given.unwrap_or(NO_LABEL))).collect(),
            is_whole,
        })
    }
}
