//! Turns a promptfoo config into a project that gives the same verdicts. Runs none of the user's code.
//!
//! `test_cases`, `prompts` and `providers` read the config, and `suites` makes one suite of each prompt at each
//! provider. An assertion becomes a check of promptmgr's where one decides alike. Otherwise it becomes a function in
//! the generated module, which runs on the files in `runtime/`. What can be neither is a *gap*: it is listed, and the
//! cases that it concerns cannot pass.

mod apps;
mod assertion;
mod checks;
mod code;
mod csv_tests;
mod folders;
mod graders;
mod item;
mod lazy_regex;
mod models;
mod names;
mod nunjucks;
mod parameters;
mod promptfoo;
mod prompts;
mod providers;
mod remarks;
mod rubrics;
mod script;
mod suites;
mod test_cases;
mod variables;

pub(crate) use promptfoo::{Imported, import_promptfoo};
