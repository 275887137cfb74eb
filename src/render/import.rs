//! What an import made, and what it left for a person to do.

use std::path::Path;

use super::Screen;
use super::style::{BAD, STRONG, UNSURE, paint};
use crate::error::Problem;
use crate::import::Imported;
use crate::text::count;

/// `config` is the new one, where it is not the usual one.
pub(crate) fn print(out: &mut Screen, imported: &Imported, config: Option<&Path>) {
    out.line("");
    for suite in &imported.suites {
        let blocked = match suite.blocked_cases {
            0 => String::new(),
            number => paint(BAD, format!(", of which {number} cannot pass yet")),
        };
        out.line(format!("{}   {}{blocked}", paint(STRONG, out.text(&suite.id)), count(suite.cases, "case")));
    }
    print_list(out, &paint(UNSURE, "Different here"), &imported.remarks.notes);
    print_list(out, &paint(BAD, "Not imported; each case that this concerns has a `todo`"), &imported.remarks.gaps);
    out.line("");
    if !imported.packages.is_empty() {
        out.hint(&format!("the generated code needs `npm install --save-dev {}`", imported.packages.join(" ")));
    }
    let flag = config.map(|path| format!(" --config {}", out.path(path))).unwrap_or_default();
    out.hint(&format!("`promptmgr doctor{flag}` checks the new files, and `promptmgr run{flag}` runs them"));
}

fn print_list(out: &mut Screen, title: &str, problems: &[Problem]) {
    if !problems.is_empty() {
        out.line("");
        out.line(title);
    }
    for problem in problems {
        out.block("  ", &problem.headline());
        if let Some(hint) = &problem.hint {
            out.block("    ", hint);
        }
    }
}
