//! Costs, budgets, and the ways in which nothing is paid for twice.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{KEY, Project, Provider, breaking, case, statuses, steady, wait_until, wrong};

fn steadies(count: usize) -> Vec<Value> {
    (0..count).map(|index| steady(&index.to_string())).collect()
}

#[test]
fn a_cost_is_known_or_said_to_be_unknown() {
    let project = Project::new(&steadies(2));
    project.call("run --out out.json").exits(0).says("cost unknown");
    assert_eq!(project.json("out.json")["summary"]["costUsd"], Value::Null);
    project.call("run --max-cost 1").exits(2).complains("needs the price of `local/m`");

    project.add_provider("openai", "openai-chat", &project.provider);
    project.write(".env", format!("OPENAI_API_KEY={KEY}"));
    let listed = project.run("--provider openai --model gpt-6-luna");
    assert_eq!((&listed["cases"][0]["costUsd"], &listed["summary"]["costUsd"]), (&json!(0.00002), &json!(0.00004)));
    project.set("/providers/openai/prices", json!({"gpt-6-luna": {"input": 0, "output": 0}}));
    assert_eq!(project.run("--provider openai --model gpt-6-luna")["summary"]["costUsd"], 0.0);
}

#[test]
fn a_budget_stops_a_run_and_resume_ends_it() {
    let project = Project::new(&steadies(30));
    project.set_price("m", 0.1);
    project.call("run --resume").exits(2).complains("no run to resume");
    insta::assert_snapshot!(project.call("run --out out.json --max-cost 1 --concurrency 64").exits(3));
    assert_eq!((project.provider.calls(), &project.json("out.json")["partial"]), (10, &json!(true)));
    project.call("run --resume --max-calls 5").exits(3);
    project.run("--case 0");
    insta::assert_snapshot!(project.call("run --resume --dry-run").exits(0));
    project.call("run --resume --max-calls 15 --out out.json").exits(0).says("$1.50").says("15 calls reused");
    let report = project.json("out.json");
    assert_eq!(
        (project.provider.calls(), &report["summary"]["pass"], &report["summary"]["costUsd"]),
        (31, &json!(30), &json!(3.0))
    );
    project.edit_prompt();
    project.call("run --resume").exits(2).complains("the prompt changed");
}

#[test]
fn a_gate_out_of_money_is_inconclusive_and_can_be_resumed() {
    let project = Project::new(&[steadies(5), vec![breaking("b")]].concat());
    project.commit();
    project.edit_prompt();
    project.call("ci --dry-run").exits(0).says("start with 6 calls");
    project.call("ci --dry-run --base-pass full").exits(0).says("start with 12 calls");
    assert_eq!(project.provider.calls(), 0);
    project.call("ci --max-calls 3").exits(3).complains("`--max-calls 3` is spent");
    project.call("ci --resume --max-calls 12").exits(3).says("`--max-calls 12` is spent");
    project.call("ci --resume").exits(1).says("regressed");
    let in_parts = project.provider.calls();
    std::fs::remove_dir_all(project.root.join(".promptmgr")).unwrap();
    project.call("ci").exits(1);
    assert_eq!(project.provider.calls(), 2 * in_parts);
}

#[test]
fn resume_goes_on_after_a_kill_and_grades_an_edited_case_again() {
    let mut cases = [steadies(5), vec![case("slow", json!({"delayMs": 60_000}))]].concat();
    let project = Project::new(&cases);
    let mut child = project.command("run --concurrency 1").spawn().unwrap();
    wait_until("the last case is asked", || project.provider.calls() == 6);
    child.kill().and_then(|()| child.wait()).unwrap();
    (cases[0]["expected"], cases[5]) = (wrong(), steady("slow"));
    project.set_cases(&cases);
    assert_eq!(statuses(&project.run("--resume")), ["fail", "pass", "pass", "pass", "pass", "pass"]);
    assert_eq!(project.provider.calls(), 7);
}

#[test]
fn the_cache_keeps_latency_and_tells_servers_and_samples_apart() {
    let project = Project::new(&[case("a", json!({"delayMs": 200}))]);
    let racing = [0, 1].map(|_| project.command("run --cache --repeat 2").stdout(Stdio::null()).spawn().unwrap());
    racing.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    let so_far = project.provider.calls();
    project.set_checks(
        "assertions",
        json!({"checks": [{"path": "latencyMs", "op": "numericRange", "value": {"max": 199}}]}),
    );
    assert_eq!(statuses(&project.run("--cache --repeat 3")), ["fail"]);
    assert_eq!(project.provider.calls(), so_far + 1);

    for entry in std::fs::read_dir(project.root.join(".promptmgr/cache")).unwrap() {
        std::fs::write(entry.unwrap().path(), "{\"form").unwrap();
    }
    project.run("--cache");
    assert_eq!(project.provider.calls(), so_far + 2);
    let other = Provider::scripted();
    project.add_provider("local", "openai-chat", &other);
    project.run("--cache");
    assert_eq!(other.calls(), 1);
}

#[test]
fn watch_runs_again_on_save_and_outlasts_a_mistake() {
    let project = Project::new(&[steady("a")]);
    let log = std::fs::File::create(project.root.join("log")).unwrap();
    let mut child = project.command("run --watch").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let shows = |words: &str| wait_until(words, || project.read("log").contains(words));
    shows("1 of 1 passed");
    project.write("evals/cases.jsonl", "{");
    shows("not valid JSON");
    project.set_cases(&[steady("a"), steady("b")]);
    shows("2 of 2 passed");
    assert_eq!(project.provider.calls(), 2);
    project.edit_prompt();
    shows("v1.1.0");
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(!project.has("promptmanager-reports"));
}

#[test]
fn a_stopped_run_keeps_its_repeats_and_outlasts_runs_of_single_cases() {
    let project = Project::new(&steadies(4));
    project.call("run --repeat 2 --max-calls 5").exits(3);
    (0..11).for_each(|_| drop(project.run("--case 0")));
    assert_eq!(project.run("--resume")["summary"]["samples"]["pass"], 8);
    assert_eq!(project.provider.calls(), 8 + 11);
}
