//! The cases that `flaky` has found.

use std::path::Path;

use super::Screen;
use super::style::{FAINT, STRONG, UNSURE, paint};
use crate::history::{FlakyCases, Trouble};
use crate::text::count;

const MAX_LISTED: usize = 30;

pub(crate) fn print(screen: &mut Screen, found: &FlakyCases, dataset: &Path) {
    let runs = count(found.runs, "remembered run");
    let totals = match found.cases.len() {
        _ if found.runs == 0 => "no live run is remembered".to_owned(),
        0 => format!("no flaky case in {runs}"),
        cases => {
            let extra_samples = found.cases.iter().map(|case| case.extra_samples as usize).sum();
            format!("{} took {} in {runs}", count(cases, "case"), count(extra_samples, "extra sample"))
        }
    };
    screen.line(format!("{}   {totals}", paint(STRONG, screen.short(&found.suite_id))));
    for case in found.cases.iter().take(MAX_LISTED) {
        let trouble = match case.trouble {
            Trouble::Flaky => "flaky       ",
            Trouble::NeverPasses => "never passes",
        };
        let name = paint(STRONG, screen.short(&case.case_id));
        let place = paint(FAINT, format!("{}:{}", screen.path(dataset), case.line));
        let extra_samples = count(case.extra_samples as usize, "extra sample");
        screen.line(format!("  {}  {name}   {place}   passed {}, {extra_samples}", paint(UNSURE, trouble), case.rate));
    }
    if found.cases.len() > MAX_LISTED {
        screen.line(format!("  and {} more; `--format json` lists all", found.cases.len() - MAX_LISTED));
    }
}
