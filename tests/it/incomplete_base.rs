//! A base that does badly only because it runs from a copy must not excuse a failure, or make up for one.

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::judged::{bare_cases, saying};

const CI: &str = "ci --base main";

/// An app of these lines, which get the case's `number`. Git ignores its index.
fn project_with(cases: &[Value], lines: &str) -> Project {
    let first_is_better = |shown: Value| {
        let text = shown.to_string();
        saying(json!({"winner": if text.find("GOOD") < text.find("POOR") { "first" } else { "second" }}))
    };
    let project = Project::judged(cases, |_| saying(""), first_is_better);
    let judge = project.json("promptmanager.config.json")["suites"][0]["judge"].clone();
    let app = json!({"module": "app.py", "reuse": true, "instances": 1});
    project.set("/suites/0", json!({"id": "s", "app": app, "datasetPath": "evals/cases.jsonl", "judge": judge}));
    project.write(".gitignore", "data/index.json\nout.json\npromptmanager-reports\n");
    project.write("data/about.txt", "Built from the articles.");
    project.write("data/index.json", "{}");
    let lines = lines.replace('\n', "\n    ");
    project
        .write("app.py", format!("import os\n\ndef answer(question):\n    number = int(question[1:])\n    {lines}\n"));
    project
}

fn cases_expecting_good(count: usize) -> Vec<Value> {
    (0..count).map(|at| json!({"caseId": format!("c{at}"), "input": format!("q{at}"), "expected": "GOOD"})).collect()
}

fn change(project: &Project, old: &str, new: &str) {
    project.write("app.py", project.read("app.py").replace(old, new));
}

#[test]
fn its_errors_do_not_make_up_for_a_fall_in_a_score() {
    let project = project_with(&bare_cases(20), "if number < 5: open('data/index.json')\nreturn 0.9")
        .with_scores(json!({"quality": {"path": "output"}}));
    project.commit();
    change(&project, "0.9", "0.90");
    project.call(CI).exits(0).says("5 cases ended in an error on `main`").says("`baseSetup`");
    change(&project, "0.9", "0.7");
    project.call(CI).exits(3).says("only the baseline's errors make up for that");
}

#[test]
fn its_errors_do_not_make_up_for_a_lost_preference() {
    let project = project_with(&bare_cases(20), "if number < 11: open('data/index.json')\nreturn 'GOOD'")
        .with_scores(json!({"helpful": {"op": "prefer", "value": "Which helps more?"}}));
    project.commit();
    change(&project, "GOOD", "POOR");
    project.call(CI).exits(3).says("only the baseline's errors make up for that");
}

#[test]
fn its_errors_are_no_gains_under_the_rule_net() {
    let lines = "if number < 2: open('data/index.json')\nreturn 'POOR' if number == -1 else 'GOOD'";
    let project = project_with(&cases_expecting_good(8), lines);
    project.commit();
    change(&project, "-1", "5");
    project.call("ci --base main --gate net").exits(3).says("the baseline's errors left others open");
}

#[test]
fn a_wrong_answer_is_not_excused_by_a_crash() {
    let lines = "if number > 0: return 'GOOD'\nopen('data/index.json')\nreturn \"GOOD\"";
    let project = project_with(&cases_expecting_good(6), lines);
    project.commit();
    change(&project, "\"GOOD\"", "\"POOR\"");
    project.call(CI).exits(3).complains("`main` has no answer to 1 failing case").says("FileNotFoundError");
    project.set("/baseSetup", json!(["touch", "data/index.json"]));
    project.call(CI).exits(1).says("regressed  c0");
}

#[test]
fn a_new_crash_is_not_excused_by_one_for_a_missing_file() {
    let project = project_with(&cases_expecting_good(6), "if number == 0: open('data/index.json')\nreturn 'GOOD'");
    project.commit();
    change(&project, "json')", "json').fare");
    project.call(CI).exits(3).complains("`main` has no answer to 1 failing case").complains("`data/index.json`");
}

#[test]
fn a_crash_of_its_own_is_an_old_failure() {
    let project = project_with(&cases_expecting_good(6), "return 'GOOD' if number else {}['fare']");
    project.commit();
    change(&project, "'GOOD'", "\"GOOD\"");
    project.call(CI).exits(0).says("1 failing on both sides");

    project.remove("data/index.json");
    change(&project, "{}['fare']", "'Sorry'");
    project.call(CI).exits(0).says("1 failing on both sides");
}

#[test]
fn two_cases_that_need_no_index_do_not_vouch_for_the_rest() {
    let lines = "if number < 2: return 'GOOD'\nreturn \"GOOD\" if os.path.exists('data/index.json') else 'No idea'";
    let project = project_with(&cases_expecting_good(8), lines);
    project.commit();
    change(&project, "\"GOOD\"", "\"POOR\"");
    project.call(CI).exits(3).complains("6 of 8 cases fail on `main` too").complains("lacks `data/index.json`");

    // Where nothing is missing, those are old failures.
    project.remove("data/index.json");
    project.write(".git/info/exclude", "*.html\n");
    for _ in 0..2 {
        project.call("ci --base main --html gate.html --out out.json").exits(0).says("6 failing on both sides");
    }
}

#[test]
fn an_index_beside_the_projects_folder_counts_too() {
    let lines = "if number < 2: return 'GOOD'\nreturn \"GOOD\" if os.path.exists('../data/index.json') else 'No idea'";
    let project = project_with(&cases_expecting_good(8), lines);
    for file in ["promptmanager.config.json", "app.py", "evals/cases.jsonl"] {
        project.write(&format!("backend/{file}"), project.read(file));
        project.remove(file);
    }
    project.commit();
    project.write("backend/app.py", project.read("backend/app.py").replace("\"GOOD\"", "\"POOR\""));
    let gate = project.call("ci --base main --config backend/promptmanager.config.json");
    gate.exits(3).complains("lacks `data/index.json`");
}

#[test]
fn an_app_that_skips_hidden_folders_is_gated_from_a_temporary_copy() {
    let project = project_with(&cases_expecting_good(2), "return ARTICLES[0] if number else 'GOOD'");
    let loader = "from pathlib import Path\nimport os\n\
        HIDDEN = [part for part in Path.cwd().parts if part.startswith('.prompt')]\n\
        ARTICLES = [path.read_text() for path in Path('kb').iterdir() if not HIDDEN]\n\
        assert ARTICLES, 'No files found'\n";
    change(&project, "import os\n", loader);
    project.write("kb/fares.txt", "GOOD");
    project.commit();
    project.write("kb/fares.txt", "POOR");
    project.call(CI).exits(3).complains("No files found").complains("baseCopy");

    project.set("/baseCopy", json!("temp"));
    let temporary = tempfile::tempdir().unwrap();
    let gate = project.call_with("ci --base main --blame", |command| command.env("TMPDIR", temporary.path()));
    gate.exits(1).says("regressed  c1").says("kb/fares.txt:1");
    assert_eq!(std::fs::read_dir(temporary.path()).unwrap().count(), 0);
}
