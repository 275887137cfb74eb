//! Changes and faults that could let a regression pass for want of evidence.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Project, Provider, Reply, Request, breaking, case, chat_reply, standings, steady, wrong};

const WITH_WHOLE_BASE: &str = "ci --base main --base-pass full";
const CI: &str = "ci --base main";

fn tagged(mut case: Value) -> Value {
    case["tags"] = json!(["smoke"]);
    case
}

fn relink(project: &Project, link: &str, target: &str) {
    let link = project.root.join(link);
    let _ = std::fs::remove_file(&link);
    symlink(target, link).unwrap();
}

/// A suite whose tool answers with what is in `data/fare.txt`.
fn reading_a_file() -> Project {
    let cases = [case("a", json!({"call": ["x"]})), case("b", json!({"call": ["y"]}))];
    let project = Project::new(&cases)
        .with_tool("import fs from 'node:fs';", "return { fare: fs.readFileSync('data/' + 'fare.txt', 'utf8') };");
    project.write("data/fare.txt", "FLEX");
    project
}

#[test]
fn a_retargeted_link_affects_what_is_reached_through_it() {
    let project = Project::new(&[breaking("a")]);
    std::fs::rename(project.root.join("prompts"), project.root.join("live")).unwrap();
    project.write("next/p/v1.0.0.md", "EDIT");
    relink(&project, "current", "live");
    relink(&project, "prompts", "current");
    project.commit();
    relink(&project, "current", "next");
    project.call(CI).exits(1).says("regressed  a");
}

#[test]
fn a_glob_sees_through_links() {
    for is_folder_linked in [true, false] {
        let project = reading_a_file();
        project.set("/suites/0/dependsOn", json!(["data/*.txt"]));
        std::fs::rename(project.root.join("data"), project.root.join("old")).unwrap();
        project.write("new/fare.txt", "BASIC");
        if is_folder_linked {
            relink(&project, "data", "old");
            project.commit();
            relink(&project, "data", "new");
        } else {
            project.write("data/other.txt", "");
            relink(&project, "data/fare.txt", "../old/fare.txt");
            project.commit();
            project.write("old/fare.txt", "BASIC");
        }
        project.call(CI).exits(1).says("regressed");
    }
}

#[test]
fn a_case_that_lost_its_tag_is_still_gated() {
    let project = Project::new(&[tagged(steady("a")), tagged(breaking("b")), breaking("never-tagged")]);
    project.commit();
    project.call("baseline save --out base.json").exits(0);
    project.edit_prompt();
    project.set_cases(&[tagged(steady("a")), breaking("b"), breaking("never-tagged")]);
    for against in [CI, "ci --baseline base.json"] {
        let verdict = project.call(&format!("{against} --tag smoke --format json")).exits(1).json();
        assert_eq!(standings(&verdict), ["regressed b"]);
    }
    project.run("--tag smoke");
    project.call(&format!("{CI} --tag smoke --candidate out.json")).exits(2).complains("has lost its tag");
}

#[test]
fn a_suite_whose_cases_all_lost_their_tag_is_still_gated() {
    let project = Project::new(&[tagged(breaking("a"))]);
    project.add_suite("other", &[tagged(steady("a"))]);
    project.commit();
    project.edit_prompt();
    project.set_cases(&[breaking("a")]);
    project.call(&format!("{CI} --tag smoke")).exits(1).says("regressed  a");
}

#[test]
fn the_old_prompt_is_asked_about_an_edited_input_that_fails() {
    let project = Project::new(&[steady("kept"), steady("edited")]);
    project.commit();
    project.call("baseline save --out base.json").exits(0);
    project.edit_prompt();
    project.set_cases(&[steady("kept"), breaking("edited")]);
    for against in [CI, "ci --baseline base.json"] {
        let verdict = project.call(&format!("{against} --format json")).exits(1).json();
        assert_eq!(standings(&verdict), ["regressed edited", "removed edited"]);
        assert_eq!(verdict["regressions"][0]["baselineStatus"], "pass");
    }
    project.call(&format!("{CI} --record")).exits(1);
    project.call(&format!("{CI} --replay")).exits(1);

    project.set_cases(&[steady("kept"), case("edited", json!({"say": wrong()}))]);
    for against in [CI, "ci --baseline base.json"] {
        project.call(against).exits(0).says("1 removed, 1 edited and failing of 3");
        project.call(&format!("{against} --fail-on added-failure")).exits(1);
    }
}

/// A model that breaks the case `b` under the edited prompt, and turns down those of the old prompt's requests for
/// it whose number, from 0, `is_rejected`.
fn rejecting_the_base(is_rejected: fn(usize) -> bool) -> Project {
    let provider = Provider::new(move |request, earlier| {
        let is_edited = |request: &Request| request.body.to_string().contains("EDIT");
        let is_of_b = request.body["messages"][1].to_string().contains("b-case");
        let turn = earlier.iter().filter(|other| other.body == request.body).count();
        if is_of_b && !is_edited(request) && is_rejected(turn) {
            return Reply::json(400, json!({"error": {"message": "the upstream hiccuped"}}));
        }
        let answer = if is_of_b && is_edited(request) { wrong() } else { json!({"fare": "FLEX"}) };
        chat_reply(json!({"content": answer.to_string()}), "stop")
    });
    let project = Project::at(provider, &[steady("a"), steady("b-case")]);
    project.commit();
    project
}

#[test]
fn errors_on_the_bases_side_neither_hide_a_break_nor_make_it_flaky() {
    let only_at_first: fn(usize) -> bool = |turn| turn == 0;
    for is_rejected in [only_at_first, |turn| turn % 2 == 0, |turn| turn % 3 != 0] {
        let project = rejecting_the_base(is_rejected);
        project.edit_prompt();
        project.call(CI).exits(1).says("regressed  b-case").says(" on main");
    }
    let project = rejecting_the_base(|turn| turn > 0);
    project.edit_prompt();
    project.call(CI).exits(3).says("undecided  b-case").says("15 errors on main");
}

#[test]
fn an_error_in_a_kept_pass_is_asked_again() {
    let project = rejecting_the_base(|turn| turn == 0);
    project.write("prompts/p/v1.1.0.md", "Name the fare, please.");
    project.call(WITH_WHOLE_BASE).exits(0).says("1 case ended in an error on `main`").says("the upstream hiccuped");
    project.edit_prompt();
    project.call(CI).exits(1).says("the base's first pass was reused").says("regressed  b-case");
}

#[test]
fn a_case_that_is_always_rejected_does_not_spoil_a_kept_pass() {
    let project = Project::new(&[case("too-long", json!({"status": 400})), steady("a"), breaking("b")]);
    project.commit();
    project.write("prompts/p/v1.1.0.md", "Name the fare, please.");
    project.call(CI).exits(0).says("1 failing on both sides");
    project.call(WITH_WHOLE_BASE).exits(0);
    project.call(CI).exits(0).says("the base's first pass was reused").says("1 failing on both sides");
    project.edit_prompt();
    project.call(CI).exits(1).says("regressed  b");
}

/// Neither a report nor a stopped run from before `change` may stand in for today's samples.
#[track_caller]
fn old_samples_are_refused(project: &Project, change: impl FnOnce(), words: &str) {
    project.call("baseline save --out base.json").exits(0);
    project.run("");
    project.call("ci --baseline base.json --candidate out.json").exits(0);
    project.call("run --max-calls 1 --out part.json").exits(3);
    change();
    let calls = project.provider.calls();
    project.call("run --resume").exits(2).complains("cannot be resumed").complains(words);
    project.call("ci --baseline base.json --candidate out.json").exits(2).complains(words);
    assert_eq!(project.provider.calls(), calls);
}

#[test]
fn old_samples_do_not_stand_in_for_changed_files() {
    for glob in ["data/**", "data", "**/*.txt", "data/fare.txt", "**"] {
        let project = reading_a_file();
        project.set("/suites/0/dependsOn", json!([glob]));
        old_samples_are_refused(&project, || project.write("data/fare.txt", "BASIC"), "`dependsOn`");
    }
    let project = reading_a_file();
    project.commit();
    old_samples_are_refused(&project, || project.write("data/fare.txt", "BASIC"), "`data/fare.txt`, which its code");
}

#[test]
fn old_samples_do_not_stand_in_for_another_address_or_other_variables() {
    let elsewhere = Provider::scripted();
    let project = Project::new(&[steady("a"), steady("b")]);
    old_samples_are_refused(&project, || project.set("/providers/local/baseUrl", json!(elsewhere.url)), "address");
    old_samples_are_refused(&project, || project.set("/providers/local/headers", json!({"x-route": "b"})), "headers");

    let project = reading_a_file();
    project.set("/toolRunner/envAllowlist", json!(["REGION"]));
    project.write(".env", "REGION=north\n");
    old_samples_are_refused(&project, || project.write(".env", "REGION=south\n"), "`toolRunner`");
}

#[test]
fn a_run_is_resumed_after_what_changes_no_sample() {
    let project = reading_a_file();
    project.set("/providers/local/headers", json!({"x-api-key": "the-old-key"}));
    project.commit();
    project.write("data/fare.txt", "BASIC");
    project.call("run --max-calls 1").exits(3);
    project.set("/providers/local/headers", json!({"x-api-key": "the-new-key"}));
    project.set("/providers/local/maxRetries", json!(1));
    project.write("README.md", "Notes.");
    project.commit();
    project.write("run.log", "left by a shell");
    project.call("run --resume").exits(0).says("reused");
}

#[test]
fn a_diff_does_not_call_a_case_removed_that_was_not_run() {
    let project = Project::new(&[steady("a"), steady("b")]);
    project.call("run --out all.json").exits(0);
    project.call("run --case a --out one.json").exits(0);
    let diff = "diff --baseline all.json --candidate one.json";
    project.call(diff).exits(0).says("1 not run of 2");
    let verdict = project.call(&format!("{diff} --format json")).json();
    assert_eq!((standings(&verdict), &verdict["removed"]), (vec!["not-run b".to_owned()], &json!([])));
}

#[test]
fn many_suites_hold_a_few_workers_at_a_time() {
    let project = Project::new(&[case("a", json!({"call": ["flex"]}))]);
    // Each worker leaves its process's id, and each call notes how many of those processes are alive.
    let preamble = "import fs from 'node:fs'; const here = process.env.NOTES; fs.appendFileSync(here + '/ids', process.pid + ' ');";
    let body = "const ids = new Set(fs.readFileSync(here + '/ids', 'utf8').trim().split(' '));
        const alive = [...ids].filter((id) => { try { return process.kill(Number(id), 0); } catch { return false; } });
        fs.appendFileSync(here + '/alive', alive.length + ' '); return { fare: 'FLEX' };";
    let project = project.with_tool(preamble, body);
    project.set("/toolRunner/envAllowlist", json!(["NOTES"]));
    for number in 1..9 {
        project.add_suite(&format!("t{number}"), &[case("a", json!({"call": ["flex"]}))]);
        project.write(&format!("tools/t{number}.mjs"), project.read("tools/t.mjs"));
        project.set(&format!("/suites/{number}/toolsModule"), json!(format!("tools/t{number}.mjs")));
    }
    project.commit();
    let notes = tempfile::tempdir().unwrap();
    project.call_with(&format!("{CI} --all"), |command| command.env("NOTES", notes.path())).exits(0);
    let alive = std::fs::read_to_string(notes.path().join("alive")).unwrap();
    let counts: Vec<usize> = alive.split_whitespace().map(|count| count.parse().unwrap()).collect();
    assert_eq!(counts.len(), 18);
    assert!(counts.iter().all(|count| (1..=6).contains(count)), "{counts:?}");
}

#[test]
fn cases_that_move_between_suites_are_still_gated() {
    let merged = Project::new(&[steady("a")]);
    let one_suite = merged.json("promptmanager.config.json")["suites"].clone();
    merged.add_suite("other", &[breaking("b")]);
    merged.commit();
    merged.set("/suites", one_suite);
    merged.set_cases(&[steady("a"), breaking("b"), breaking("really-new")]);
    merged.edit_prompt();
    let verdict = merged.call(&format!("{CI} --format json")).exits(1).json();
    assert_eq!(standings(&verdict), ["regressed b", "added really-new"]);

    let split = Project::new(&[steady("a"), breaking("stays"), breaking("b")]);
    split.commit();
    split.set_cases(&[steady("a"), breaking("stays")]);
    split.add_suite("other", &[breaking("b")]);
    split.call(CI).exits(0);
    split.write("prompts/other/v1.0.0.md", "EDIT");
    let verdict = split.call(&format!("{CI} --suite other --format json")).exits(1).json();
    assert_eq!(standings(&verdict), ["regressed b"]);
}

#[test]
fn a_renamed_suite_is_not_a_removed_one() {
    let project = Project::new(&[steady("a")]);
    project.commit();
    project.set("/suites/0/id", json!("renamed"));
    project.call(&format!("{CI} --fail-on removed")).exits(0);
}

#[test]
fn a_provider_that_turns_everything_down_midway_clears_no_suspect() {
    let provider = Provider::new(|request, earlier| {
        if earlier.len() >= 4 {
            return Reply::json(400, json!({"error": {"message": "the deployment is switched off"}}));
        }
        let asked = request.body.to_string();
        let answer = if asked.contains("EDIT") && asked.contains("b-case") { wrong() } else { json!({"fare": "FLEX"}) };
        chat_reply(json!({"content": answer.to_string()}), "stop")
    });
    let project = Project::at(provider, &[steady("a"), steady("b-case")]);
    project.commit();
    project.edit_prompt();
    project.call(CI).exits(3).says("undecided  b-case");
}

#[test]
fn an_old_failure_of_the_base_is_asked_again_where_code_ran() {
    for (first_gate, is_kept) in [(WITH_WHOLE_BASE, true), (CI, false)] {
        let cases = [steady("a"), case("b", json!({"call": ["y"]}))];
        let service = tempfile::NamedTempFile::new().unwrap();
        let body = format!("return {{ fare: fs.readFileSync({:?}, 'utf8') }};", service.path());
        let project = Project::new(&cases).with_tool("import fs from 'node:fs';", &body);
        project.commit();
        std::fs::write(service.path(), "BASIC").unwrap();
        project.call(&format!("{first_gate} --all")).exits(0);
        std::fs::write(service.path(), "FLEX").unwrap();
        let project = project.with_tool("", "return { fare: 'BASIC' };");
        project.call(CI).exits(1).says(if is_kept { "pass was reused" } else { "0/1 remembered" }).says("regressed  b");
    }
}

#[test]
fn a_setting_whose_name_sounds_secret_is_part_of_the_setup() {
    let project = reading_a_file();
    project.set("/toolRunner/envAllowlist", json!(["MAX_TOKENS", "SHOP_TOKEN"]));
    project.write(".env", "MAX_TOKENS=10\nSHOP_TOKEN=first-4f9a1c\n");
    project.call("baseline save --out base.json").exits(0);
    project.run("");
    project.write(".env", "MAX_TOKENS=10\nSHOP_TOKEN=renewed-77b2\n");
    project.call("ci --baseline base.json --candidate out.json").exits(0);
    project.write(".env", "MAX_TOKENS=20\nSHOP_TOKEN=renewed-77b2\n");
    project.call("ci --baseline base.json --candidate out.json").exits(2).complains("tool");
}

#[test]
fn a_selection_of_only_new_cases_does_not_call_the_suite_new() {
    let project = Project::new(&[steady("a")]);
    project.commit();
    project.set_cases(&[steady("a"), tagged(steady("b"))]);
    project.call(&format!("{CI} --tag smoke")).exits(0).says("the base has none of the selected cases");
}
