//! The copy of the base: what it holds, how it is kept between gates, and `baseSetup`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::{Project, breaking, case, steady, wait_until};

/// `--record` keeps the base's first pass from being reused, so that its tools run each time.
const CI: &str = "ci --base main --record";
const PARKED: &str = ".promptmgr/trees/node_modules";

fn with_tool(body: &str) -> Project {
    let project = Project::new(&[case("a", json!({"call": ["flex"]})), steady("b")]);
    let project =
        project.with_tool("import fs from 'node:fs'; const isBase = process.cwd().includes('.promptmgr');", body);
    project.write(".gitignore", "node_modules\ndist\nrecordings\npromptmanager-reports\n");
    project
}

fn parked_copy(project: &Project) -> std::path::PathBuf {
    project.root.join(PARKED).join("0/tree").join(project.root.file_name().unwrap())
}

#[test]
fn without_tools_only_the_projects_files_are_read_from_git() {
    let mut attaching = breaking("a");
    attaching["attachments"] = json!(["scans/a.pdf"]);
    let project = Project::new(&[attaching]);
    project.write("scans/a.pdf", "%PDF-1.4");
    project.write("unrelated.txt", "a file whose content git has lost");
    project.commit();
    let blob = project.git("rev-parse HEAD:unrelated.txt");
    project.remove(&format!(".git/objects/{}/{}", &blob[..2], &blob[2..]));
    project.edit_prompt();
    project.call(CI).exits(1).says("regressed  a");
    assert!(!project.has(PARKED));
}

#[test]
fn a_kept_copy_is_reused_and_follows_the_base() {
    let project = with_tool("return { fare: fs.readdirSync('fares').join() };");
    project.write("fares/OLD", "");
    project.commit();
    project.call(&format!("{CI} --all")).exits(0);
    let written = || parked_copy(&project).join("tools/t.mjs").metadata().unwrap().modified().unwrap();
    let first = written();
    project.git("mv fares/OLD fares/FLEX");
    project.commit();
    project.git("mv fares/FLEX fares/BASIC");
    project.call(CI).exits(1).says("regressed  a");
    assert_eq!(written(), first);
    assert_eq!(project.everything_in(".promptmgr/checkouts"), "");
}

#[test]
fn what_a_tool_does_to_the_copy_is_undone() {
    for harm in [
        "const { atime, mtime } = fs.statSync('data/fare'); fs.writeFileSync('data/fare', 'XXXX'); fs.utimesSync('data/fare', atime, mtime);",
        "fs.writeFileSync('data/extra', '');",
        "fs.mkdirSync('data/empty', { recursive: true });",
        "fs.rmSync('data', { recursive: true });",
        "fs.rmSync('data', { recursive: true }); fs.symlinkSync(process.cwd().split('.promptmgr')[0] + 'data', 'data');",
    ] {
        let project = with_tool(&format!(
            "if (label === 'harm') {{ if (isBase) {{ {harm} }} return {{ fare: 'FLEX' }}; }}
             return {{ fare: fs.readdirSync('data').map((name) => name === 'fare' ? fs.readFileSync('data/fare') : name).join() }};"
        ));
        project.set_cases(&[
            case("a", json!({"call": ["flex"]})),
            case("harm", json!({"call": ["harm"]})),
            steady("b"),
        ]);
        project.write("data/fare", "FLEX");
        project.commit();
        project.write("data/fare", "BASIC");
        project.call(&format!("{CI} --case harm")).exits(0);
        project.call(&format!("{CI} --case a --case b")).exits(1).says("regressed  a");
        assert_eq!(project.read("data/fare"), "BASIC", "{harm}");
    }
}

#[test]
fn a_killed_gate_and_a_running_one_leave_others_their_own_copy() {
    let marks = Project::empty();
    let project = with_tool(&format!(
        "if (label === 'hang' && isBase) {{
           fs.writeFileSync('fare', 'HALF'); fs.writeFileSync('{}/hangs', ''); await new Promise((go) => setTimeout(go, 600000));
         }}
         return {{ fare: fs.readFileSync('fare', 'utf8') }};",
        marks.root.display()
    ));
    project.set_cases(&[case("a", json!({"call": ["flex"]})), case("hang", json!({"call": ["hang"]}))]);
    project.set("/toolRunner/timeoutMs", json!(600_000));
    project.write("fare", "FLEX");
    project.commit();
    project.write("fare", "BASIC");
    let mut hanging =
        project.command("ci --base main --case hang").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the base's tool hangs", || marks.has("hangs"));
    let beside = project.call(&format!("{CI} --case a"));
    hanging.kill().unwrap();
    hanging.wait().unwrap();
    beside.exits(1).says("regressed  a");

    let long_ago = SystemTime::now() - Duration::from_secs(8 * 24 * 3600);
    fs::File::open(project.root.join(PARKED).join("1")).unwrap().set_modified(long_ago).unwrap();
    project.call(&format!("{CI} --case a")).exits(1).says("regressed  a");
    assert_eq!(project.everything_in(".promptmgr/checkouts"), "");
    assert!(!project.has(&format!("{PARKED}/1")));
}

/// A project whose tool imports a package, which `install.sh` makes from the lockfile. It counts its runs in `marks`.
fn with_setup(marks: &Project, more: &str) -> Project {
    let project = with_tool("return { fare: (await import('fares')).fare };");
    project.write(
        "install.sh",
        format!(
            "echo >>{}/runs; mkdir -p node_modules/fares\n\
             echo \"exports.fare = '$(cat yarn.lock)';\" >node_modules/fares/index.js\n{more}",
            marks.root.display()
        ),
    );
    project.write("package.json", "{}");
    project.write("yarn.lock", "FLEX");
    project.write("node_modules/fares/index.js", "exports.fare = 'BASIC';");
    project
}

fn upgrade(project: &Project) {
    project.write("yarn.lock", "BASIC");
    project.set("/baseSetup", json!(["sh", "install.sh"]));
}

#[test]
fn the_base_installs_its_own_packages_once_for_each_lockfile() {
    let marks = Project::empty();
    let project = with_setup(&marks, "");
    let runs_after_gate_on = |path: &str, text: &str| {
        project.write("yarn.lock", "FLEX");
        project.write(path, text);
        project.commit();
        upgrade(&project);
        project.call(CI).exits(1).says("regressed  a");
        assert_eq!(project.read("node_modules/fares/index.js"), "exports.fare = 'BASIC';");
        marks.read("runs").len()
    };
    assert_eq!(runs_after_gate_on("notes.txt", "one"), 1);
    assert_eq!(runs_after_gate_on("notes.txt", "two"), 1);
    assert_eq!(runs_after_gate_on("yarn.lock", "FLEX\n"), 2);
    fs::write(parked_copy(&project).join("node_modules/fares/index.js"), "exports.fare = 'POISON';").unwrap();
    assert_eq!(runs_after_gate_on("yarn.lock", "FLEX\n"), 3);
}

#[test]
fn what_was_built_or_installed_from_the_bases_code_holds_for_that_code_alone() {
    let build = "mkdir dist; cp src/index.js dist/built.js; echo 'exports.fare = require(\"../../dist/built.js\").fare' >node_modules/fares/index.js";
    for more in [build, "cp src/index.js node_modules/fares"] {
        let marks = Project::empty();
        let project = with_setup(&marks, more);
        upgrade(&project);
        project.write("src/index.js", "exports.fare = 'OLD';");
        project.commit();
        project.call(&format!("{CI} --all")).exits(0);
        project.write("src/index.js", "exports.fare = 'FLEX';");
        project.commit();
        for _ in 0..2 {
            project.call(&format!("{CI} --all")).exits(1).says("regressed  a");
        }
        assert_eq!(marks.read("runs").len(), 2);
    }
}

#[test]
fn the_setup_writes_through_no_link_and_into_no_active_environment() {
    let marks = Project::empty();
    let project = with_setup(&marks, "mkdir -p .venv; touch .venv/new \"${VIRTUAL_ENV:-.}/new\"; pip; true");
    fs::rename(project.root.join("node_modules"), marks.root.join("node_modules")).unwrap();
    symlink(marks.root.join("node_modules"), project.root.join("node_modules")).unwrap();
    project.write(".gitignore", ".venv\nrecordings\n");
    project.write(".venv/pyvenv.cfg", "");
    project.write(".venv/bin/pip", format!("#!/bin/sh\ntouch {}/.venv/new", project.root.display()));
    fs::set_permissions(project.root.join(".venv/bin/pip"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    project.commit();
    upgrade(&project);
    let environment = project.root.join(".venv");
    let path = format!("{}/bin:{}", environment.display(), std::env::var("PATH").unwrap());
    for _ in 0..2 {
        project.call_with(CI, |command| command.env("VIRTUAL_ENV", &environment).env("PATH", &path)).exits(1);
    }
    assert_eq!(marks.read("node_modules/fares/index.js"), "exports.fare = 'BASIC';");
    assert_eq!((project.has(".venv/new"), marks.read("runs").len()), (false, 1));
}

#[test]
fn a_setup_that_fails_is_shown_and_tried_again() {
    let marks = Project::empty();
    let project = with_setup(&marks, "echo \"no registry for $NPM_TOKEN\"; test -z \"$NPM_TOKEN\"");
    project.commit();
    upgrade(&project);
    let failed = project.call_with(CI, |command| command.env("NPM_TOKEN", "hunter2hunter2")).exits(3);
    failed.complains("`baseSetup` failed").complains("no registry for [KEY]");
    project.call(CI).exits(1);
    project.set("/baseSetup", json!(["no-such-installer"]));
    project.call(CI).exits(3).complains("cannot start `no-such-installer`");
    project.set("/baseSetup", json!([]));
    project.call(CI).exits(2).complains("`baseSetup` names no program");
}
