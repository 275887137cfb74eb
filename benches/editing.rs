//! What it costs to grow a large dataset, beside what it costs to run it.

mod measure;
#[expect(unused, reason = "the tests use the rest")]
#[allow(clippy::unwrap_used, reason = "a failed step should end the benchmark")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::error::Error;

use serde_json::json;
use support::Project;

fn main() -> Result<(), Box<dyn Error>> {
    measure::print_header();
    for count in [10_000, 100_000] {
        let cases: Vec<_> =
            (0..count).map(|index| json!({"caseId": format!("c{index}"), "input": {"id": index}})).collect();
        let project = Project::new(&cases);
        project
            .write("more.jsonl", (0..count).map(|index| format!("{}\n", json!({"input": index}))).collect::<String>());
        let rows = [
            (format!("run {count} cases"), "run --concurrency 16"),
            ("  add-case".to_owned(), "add-case s --input new --expected {}"),
            ("  accept one".to_owned(), "accept c7"),
            ("  accept all".to_owned(), "accept --unreviewed"),
            ("  add as many from a file".to_owned(), "add-case s --from-file more.jsonl"),
        ];
        for (name, line) in rows {
            measure::print_row(&name, project.command(line))?;
        }
    }
    Ok(())
}
