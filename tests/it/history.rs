//! A gate asks only what it must: the base about failures, the history before the base, and edited cases alone.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::judged::{Asked, bare_cases, outage, saying};
use crate::support::{Project, Reply};

const CI: &str = "ci --base main --out out.json";

fn expecting_ok(count: usize) -> Vec<Value> {
    let mut cases = bare_cases(count);
    cases.iter_mut().for_each(|case| case["expected"] = json!("ok"));
    cases
}

/// A committed project whose model fails the cases for which `fails` holds.
fn failing(count: usize, fails: impl Fn(&Asked) -> bool + Send + Sync + 'static) -> Project {
    let project =
        Project::answering(&expecting_ok(count), move |asked| saying(if fails(&asked) { "no" } else { "ok" }));
    project.commit();
    project
}

/// The inputs that the base and the candidate are asked by a command, in order.
fn asked_by(project: &Project, line: &str, code: i32) -> (Vec<String>, Vec<String>) {
    let earlier = project.provider.calls();
    project.call(line).exits(code);
    let (mut of_base, mut of_candidate) = (Vec::new(), Vec::new());
    for request in &project.provider.requests()[earlier..] {
        let text = |index: usize| request.body["messages"][index]["content"].as_str().unwrap().to_owned();
        if text(0).contains("EDIT") { of_candidate.push(text(1)) } else { of_base.push(text(1)) }
    }
    (of_base, of_candidate)
}

fn asked_of_the_base(project: &Project, flags: &str, code: i32) -> Vec<String> {
    asked_by(project, &format!("{CI} --concurrency 1 {flags}"), code).0
}

fn history_files(project: &Project) -> Vec<PathBuf> {
    let entries = fs::read_dir(project.root.join(".promptmgr/history/s")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Rewrites each run of the history, with a checksum that fits.
fn edit_history(project: &Project, edit: impl Fn(&mut Value)) {
    use sha2::Digest;
    for path in history_files(project) {
        let mut run: Value = serde_json::from_str(fs::read_to_string(&path).unwrap().lines().nth(1).unwrap()).unwrap();
        edit(&mut run);
        let checksum: String =
            sha2::Sha256::digest(run.to_string())[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        fs::write(path, format!("{checksum}\n{run}\n")).unwrap();
    }
}

#[test]
fn the_base_is_asked_about_failures_and_one_case_that_passes() {
    let project = failing(20, |asked| asked.number == 7 || (asked.number == 9 && !asked.is_new));
    project.edit_prompt();
    assert_eq!(asked_of_the_base(&project, "", 0), ["q7", "q0"]);
    assert_snapshot!(project.call(CI).exits(0));
    assert_eq!(asked_of_the_base(&project, "--base-pass full", 0).len(), 20);
    project.call(CI).exits(0).says("1 improved").says("90% -> 95%");
}

#[test]
fn json_and_a_change_of_model_get_the_whole_base_unless_told_otherwise() {
    let project = failing(20, |asked| asked.number == 7);
    project.edit_prompt();
    let partial = project.call(&format!("{CI} --format json --base-pass needed")).exits(0).json();
    assert_eq!((&partial["passRate"], &partial["broad"]["tested"]["pairs"]), (&Value::Null, &json!(0)));
    assert_eq!(project.call(&format!("{CI} --format json")).exits(0).json()["passRate"]["pairs"], 20);

    let project = failing(20, |_| false);
    project.set("/suites/0/modelByProvider/local", json!("newer"));
    assert_eq!(asked_of_the_base(&project, "--base-pass needed", 0).len(), 21);
    assert_eq!(asked_of_the_base(&project, "", 0).len(), 40);
}

#[test]
fn a_base_that_cannot_pass_excuses_nothing_and_need_not_where_all_pass() {
    let project = failing(10, |asked| !asked.is_new || asked.number < 3);
    project.edit_prompt();
    // The second time, its failures are remembered.
    for _ in 0..2 {
        project.call(CI).exits(3).complains("no case passes on it");
    }
    let project = failing(10, |asked| !asked.is_new);
    project.edit_prompt();
    assert_eq!(asked_of_the_base(&project, "", 0), ["q0"]);
}

#[test]
fn a_base_that_is_down_excuses_nothing() {
    let model =
        |asked: Asked| if asked.is_new { saying(if asked.number == 3 { "no" } else { "ok" }) } else { outage() };
    let project = Project::answering(&expecting_ok(10), model);
    project.set("/providers/local/maxRetries", json!(0));
    project.edited().call(CI).exits(3).complains("HTTP 503");
}

#[test]
fn a_thin_fall_is_seen_although_no_one_case_breaks() {
    let calls = AtomicUsize::new(0);
    let project = failing(100, move |asked| asked.is_new && calls.fetch_add(1, Ordering::Relaxed) % 17 == 3);
    project.edit_prompt();
    let output = project.call(&format!("{CI} --concurrency 1")).exits(1);
    output.says("the suite fell as a whole").says("100% -> 94%");
}

#[test]
fn a_large_rise_in_tokens_is_told_from_a_few_cases() {
    let wordy = |asked: Asked| {
        let usage = json!({"prompt_tokens": if asked.is_new { 2000 } else { 100 }, "completion_tokens": 0});
        let choice = json!({"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"});
        Reply::json(200, json!({"choices": [choice], "usage": usage}))
    };
    let project = Project::answering(&expecting_ok(100), wordy).edited();
    project.call(CI).exits(0).says("at 20.0 times the tokens");
    assert_eq!(project.provider.calls(), 115);
}

#[test]
fn a_merged_candidate_is_the_next_base_and_hides_no_break() {
    let project = failing(20, |asked| (7..13).contains(&asked.number) || (asked.number == 4 && asked.is_new));
    project.write("prompts/p/v1.0.1.md", "Name the fare, please.\n");
    project.call(CI).exits(0);
    project.commit();
    project.edit_prompt();
    let asked = asked_of_the_base(&project, "", 1);
    // One of the six old failures is checked all the same.
    assert_eq!(asked, ["q7", "q4", "q4", "q4", "q4", "q4"]);
    assert!(!project.everything_in(".promptmgr/history").contains("q7"));
}

#[test]
fn only_a_recent_sample_of_this_very_base_excuses_a_failure() {
    let remembered = || {
        // The first is checked in any case.
        let project = failing(10, |asked| (6..8).contains(&asked.number));
        project.call("run").exits(0);
        project
    };
    let is_asked = |project: Project, flags: &str| {
        project.edit_prompt();
        asked_of_the_base(&project, flags, 0).contains(&"q7".to_owned())
    };
    assert!(!is_asked(remembered(), ""));
    assert!(is_asked(remembered(), "--record --base-pass needed"));

    let of_another_base = remembered();
    of_another_base.set("/suites/0/params", json!({"temperature": 0.5}));
    of_another_base.commit();
    assert!(is_asked(of_another_base, ""));

    let of_another_expectation = remembered();
    let mut cases = expecting_ok(10);
    cases[7]["expected"] = json!("fine");
    of_another_expectation.set_cases(&cases);
    of_another_expectation.commit();
    assert!(is_asked(of_another_expectation, ""));

    type Edit = fn(&mut Value);
    let edits: [(Edit, bool); 4] = [
        (|_| (), false),
        (|run| run["beganAt"] = json!("2020-01-01T00:00:00Z"), true),
        (|run| run["format"] = json!(2), true),
        // The failure becomes an error.
        (|run| run["cases"][7].as_array_mut().unwrap().swap(3, 4), true),
    ];
    for (edit, has_to_be_asked) in edits {
        let project = remembered();
        edit_history(&project, edit);
        assert_eq!(is_asked(project, ""), has_to_be_asked);
    }
}

#[test]
fn a_bad_hour_in_the_history_hides_no_break() {
    for (good_runs, broken) in [(0, 3..13), (0, 0..30), (5, 20..21)] {
        let is_bad_hour = Arc::new(AtomicBool::new(false));
        let is_bad = Arc::clone(&is_bad_hour);
        let project = failing(30, move |asked| {
            let always_fails = good_runs > 0 && asked.number < 5;
            is_bad.load(Ordering::Relaxed) || always_fails || (asked.is_new && broken.contains(&asked.number))
        });
        if good_runs > 0 {
            project.call(&format!("run --repeat {good_runs}")).exits(0);
            project.write("prompts/p/v1.0.1.md", "Name the fare, please.\n");
            project.commit();
        }
        is_bad_hour.store(true, Ordering::Relaxed);
        project.call("run").exits(0);
        is_bad_hour.store(false, Ordering::Relaxed);
        project.edit_prompt();
        project.call(CI).exits(1);
    }
}

#[test]
fn a_budget_that_ends_before_the_base_leaves_only_failures_open() {
    let project = failing(30, |_| false);
    project.edit_prompt();
    project.call(&format!("{CI} --max-calls 30")).exits(0);
    let project = failing(30, |asked| asked.is_new && asked.number == 0);
    project.edit_prompt();
    project.call(&format!("{CI} --max-calls 31 --concurrency 1")).exits(3).says("1 undecided of 30").says("96.6%   (");
}

#[test]
fn a_damaged_history_hides_no_break() {
    let damages: [fn(String) -> Vec<u8>; 3] = [
        |text| text.replacen("1,0,0,0]", "0,1,0,0]", 1).into(),
        |text| text[..text.len() / 2].into(),
        |_| vec![0xff; 100],
    ];
    for damage in damages {
        let project = failing(10, |asked| asked.number == 0 && asked.is_new);
        project.call("run").exits(0);
        for path in history_files(&project) {
            fs::write(&path, damage(fs::read_to_string(&path).unwrap())).unwrap();
        }
        project.edit_prompt();
        project.call(CI).exits(1).says("main 6/6, now 0/6");
    }
    let project = failing(10, |asked| asked.number == 0 && asked.is_new);
    project.write(".promptmgr/history", "no folder");
    project.edit_prompt();
    project.call(CI).exits(1).complains("warning");
}

#[test]
fn the_history_is_bounded() {
    let project = failing(1, |_| false);
    for number in 0..120 {
        project.write(&format!(".promptmgr/history/s/{number:015}-old.json"), "");
    }
    project.call("run").exits(0);
    assert_eq!(history_files(&project).len(), 100);
    project.call("flaky").exits(0).says("1 remembered run");
}

#[test]
fn what_broke_before_runs_first_and_fail_fast_stops_there() {
    let project = failing(200, |asked| asked.number == 190 && asked.is_new);
    project.add_suite("t", &expecting_ok(3));
    project.commit();
    project.edit_prompt();
    let line = "ci --base main --concurrency 1 --fail-fast --all";
    assert!(asked_by(&project, line, 1).1.len() > 200);
    let (_, of_candidate) = asked_by(&project, line, 1);
    assert!(of_candidate[0] == "q190" && of_candidate.len() < 30, "{of_candidate:?}");
    project.call(&format!("{line} --no-fail-on-regression --fail-under 95")).exits(0);
    project.call(line).exits(1).says("`--fail-fast` left 184 cases untested").says("1 suite not run");
}

#[test]
fn fail_fast_passes_only_after_every_case() {
    let project = failing(100, |asked| asked.number == 50);
    let mut cases = expecting_ok(100);
    cases.remove(99);
    project.set_cases(&cases);
    project.edit_prompt();
    let (of_base, of_candidate) = asked_by(&project, &format!("{CI} --fail-fast"), 0);
    assert_eq!((of_base.len(), of_candidate.len()), (2, 100));
    assert_eq!(project.json("out.json")["cases"].as_array().unwrap().len(), 99);
}

#[test]
fn where_only_cases_changed_only_those_run() {
    let project = failing(50, |asked| asked.number == 51);
    let inputs = |flags: &str, code| asked_of_the_base(&project, flags, code);
    project.set_cases(&expecting_ok(52));
    assert_eq!(inputs("", 0), ["q50", "q51"]);
    assert_eq!(project.json("out.json")["filtered"], true);
    assert_snapshot!(project.call(CI).exits(0));
    project.call(&format!("{CI} --fail-on added-failure")).exits(1);
    for flags in ["--all", "--fail-under 50", "--format json"] {
        assert!(inputs(flags, 0).len() >= 52, "{flags}");
    }

    let mut cases = expecting_ok(50);
    cases.reverse();
    project.set_cases(&cases);
    project.call(CI).exits(0).says("1 suite unaffected");
    project.set_cases(&cases[1..]);
    assert_eq!(inputs("--fail-on removed", 1), ["q49"]);
    cases[0]["expected"] = json!("fine");
    project.set_cases(&cases);
    project.call(CI).exits(1).says("regressed  c49");
    project.set_cases(&[expecting_ok(50), bare_cases(51)[50..].to_vec()].concat());
    project.call(CI).exits(0).says("1 unreviewed");
}

#[test]
fn a_new_case_beside_any_other_change_runs_them_all() {
    let changes: [fn(&Project); 3] = [
        |project| project.edit_prompt(),
        |project| project.set("/suites/0/params", json!({"temperature": 0.5})),
        |project| project.write("data/fares.txt", "BASIC"),
    ];
    for change in changes {
        let project = failing(20, |_| false).with_fare_tool();
        project.commit();
        project.set_cases(&expecting_ok(21));
        change(&project);
        project.call(CI).exits(0);
        assert_eq!(project.json("out.json")["cases"].as_array().unwrap().len(), 21);
    }
}

#[test]
fn a_recording_replays_in_every_format_and_with_either_base_pass() {
    let project = failing(10, |asked| asked.number == 7 || (asked.number == 4 && asked.is_new));
    project.edit_prompt();
    project.call(&format!("{CI} --record")).exits(1);
    let calls = project.provider.calls();
    for flags in ["", "--format json", "--base-pass needed"] {
        project.call(&format!("{CI} --replay {flags}")).exits(1);
    }
    assert!(project.provider.calls() == calls && !project.has(".promptmgr/history"));
}

#[test]
fn flaky_lists_what_varies_or_never_passes_but_not_what_a_change_broke() {
    let calls = AtomicUsize::new(0);
    let project = failing(50, move |asked| match asked.number {
        2 => calls.fetch_add(1, Ordering::Relaxed).is_multiple_of(3),
        number => number == 5 || (number == 8 && asked.is_new),
    });
    project.call("flaky").exits(0).says("no live run is remembered");
    project.edit_prompt();
    project.call(&format!("{CI} --concurrency 1")).exits(1);
    assert_snapshot!(project.call("flaky").exits(0));
    let listed = project.call("flaky --format json").exits(0).json();
    assert_eq!((&listed["cases"][0]["caseId"], &listed["cases"][1]["trouble"]), (&json!("c2"), &json!("never-passes")));
}
