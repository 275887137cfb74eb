//! The base runs its own code, however the project leads to it.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use crate::support::{Project, breaking, case, steady};

const CI: &str = "ci --base main";

fn calling() -> Project {
    let project = Project::new(&[case("a", json!({"call": ["flex"]})), steady("b")]);
    project.write(".gitignore", ".venv\n__pycache__\nnode_modules\n_generated.py\n");
    project
}

/// A Python tool that answers with this expression, in an environment of its own.
fn with_python(preamble: &str, fare: &str) -> Project {
    let project = calling();
    let handlers = format!("handlers = {{'lookup': lambda args, _: {{'fare': {fare}}}}}");
    project.write("tools/t.py", format!("{preamble}\ntools = [{{'name': 'lookup'}}]\n{handlers}\n"));
    project.set("/suites/0/toolsModule", json!("tools/t.py"));
    project.set("/toolRunner", json!({"python": ".venv/bin/python", "timeoutMs": 60_000}));
    let made = project.isolated(Command::new("python3")).args(["-m", "venv", "--without-pip", ".venv"]).status();
    assert!(made.unwrap().success());
    project
}

fn install(project: &Project, name: &str, content: &str) {
    let version = fs::read_dir(project.root.join(".venv/lib")).unwrap().next().unwrap().unwrap().path();
    fs::write(version.join("site-packages").join(name), content.replace("ROOT", project.root.to_str().unwrap()))
        .unwrap();
}

/// Finds a package by a table of paths, as setuptools' hook for editable installs does.
const FINDER: &str = "import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == 'shop':
            return importlib.util.spec_from_file_location(name, 'ROOT/src/shop/__init__.py')
sys.meta_path.append(Finder)
";

#[test]
fn an_editable_install_leads_to_the_bases_code() {
    for pth in ["ROOT/src", "import shop_finder"] {
        let project = with_python("from shop import fares, _generated", "fares.FARE");
        install(&project, "editable.pth", pth);
        install(&project, "shop_finder.py", FINDER);
        project.write("src/shop/__init__.py", "");
        project.write("src/shop/_generated.py", "");
        project.write("src/shop/fares.py", "FARE = 'FLEX'");
        project.commit();
        project.write("src/shop/fares.py", "FARE = 'BASIC'");
        project.call(CI).exits(1).says("regressed  a");
    }
}

#[test]
fn the_base_has_the_modules_that_it_had_and_no_others() {
    let preamble = "import os, sys\nsys.path.append(os.environ['LIBRARY'])\nimport fares
try:\n    from added import END\nexcept ImportError:\n    END = ''";
    let project = with_python(preamble, "fares.FARE + END");
    project.set("/toolRunner/envAllowlist", json!(["LIBRARY"]));
    project.write("library/fares.py", "FARE = 'FLEX'");
    project.commit();
    project.remove("library/fares.py");
    project.write("library/fares/__init__.py", "FARE = 'BASIC'");
    project.write("library/added.py", "END = '!'");
    project.call_with(CI, |command| command.env("LIBRARY", project.root.join("library"))).exits(1).says("regressed  a");
}

#[test]
fn a_tool_that_asks_git_gets_the_bases_answers() {
    let preamble = "import fs from 'node:fs'; import { execSync } from 'node:child_process';
        const git = (line) => String(execSync(`git ${line}`)).trim();";
    let body =
        "return { fare: fs.readFileSync(`${git('rev-parse --show-toplevel')}/${git('ls-files data')}`, 'utf8') };";
    for format in ["sha1", "sha256"] {
        let project = calling().with_tool(preamble, body);
        project.set("/toolRunner/timeoutMs", json!(60_000));
        project.write("data/fare", "FLEX");
        project.git(&format!("init -q -b main --object-format={format}"));
        project.commit();
        project.write("data/fare", "BASIC");
        for _ in 0..2 {
            project.call(CI).exits(1).says("regressed  a");
        }
    }
}

#[test]
fn links_and_absolute_paths_lead_to_the_bases_files() {
    let name = |project: &Project| project.root.file_name().unwrap().to_str().unwrap().to_owned();
    let ways: [&dyn Fn(&Project); 4] = [
        &|project| symlink(project.root.join("library"), project.root.join("node_modules/fares")).unwrap(),
        &|project| symlink("../library", project.root.join("node_modules/fares")).unwrap(),
        &|project| {
            symlink(project.root.join("library"), project.root.join("node_modules/fares")).unwrap();
            project.git("add -f node_modules/fares");
        },
        &|project| {
            symlink(format!("../../{}/library", name(project)), project.root.join("node_modules/fares")).unwrap();
            project.git("add -f node_modules/fares");
            project.set("/suites/0/toolsModule", json!(project.root.join("tools/t.mjs")));
        },
    ];
    for link in ways {
        let project = calling().with_tool("import { fare } from 'fares';", "return { fare };");
        project.write("library/index.js", "exports.fare = 'FLEX';");
        project.write("node_modules/.keep", "");
        project.commit();
        link(&project);
        project.commit();
        project.write("library/index.js", "exports.fare = 'BASIC';");
        for flags in ["", "--record"] {
            project.call(&format!("{CI} {flags}")).exits(1).says("regressed  a");
        }
    }
}

#[test]
fn a_prompt_behind_an_absolute_link_is_the_bases() {
    let project = Project::new(&[breaking("a")]);
    fs::rename(project.root.join("prompts"), project.root.join("texts")).unwrap();
    symlink(project.root.join("texts"), project.root.join("prompts")).unwrap();
    project.commit();
    project.edit_prompt();
    project.call(CI).exits(1).says("regressed  a");
}

#[test]
fn a_server_that_is_named_by_an_absolute_path_is_the_bases() {
    let project = calling();
    let server = include_str!("fixtures/mcp-server.mjs");
    project.write("server.mjs", server);
    project.set("/suites/0/mcpServers/fares", json!({"command": "node", "args": [project.root.join("server.mjs")]}));
    project.commit();
    project.write("server.mjs", server.replace("toUpperCase", "toLowerCase"));
    project.call(CI).exits(1).says("regressed  a");
}

#[test]
fn a_base_that_reads_a_changed_file_from_the_work_tree_is_inconclusive() {
    let javascript = "import fs from 'node:fs'; import { readFile } from 'node:fs/promises';
        import { execFileSync } from 'node:child_process'; import { createRequire } from 'node:module';";
    let readers = [
        ("mjs", "fs.readFileSync('ROOT/data/fare', 'utf8')", "data/fare"),
        ("mjs", "await readFile(new URL('file://ROOT/data/fare'), 'utf8')", "data/fare"),
        ("mjs", "String(execFileSync('cat', ['ROOT/data/fare']))", "data/fare"),
        ("mjs", "(await import('ROOT/data/fare.mjs')).default", "data/fare.mjs"),
        ("mjs", "createRequire(import.meta.url)('ROOT/data/fare.json')", "data/fare.json"),
        ("py", "pathlib.Path('ROOT/data/fare').read_text()", "data/fare"),
        ("py", "subprocess.check_output('cat ROOT/data/fare', shell=True, text=True)", "data/fare"),
        ("py", "runpy.run_path('ROOT/data/fare.py')['FARE']", "data/fare.py"),
    ];
    for (language, reader, file) in readers {
        let project = if language == "py" {
            with_python("import pathlib, runpy, subprocess", reader)
        } else {
            calling().with_tool(javascript, &format!("return {{ fare: {reader} }};"))
        };
        let module = format!("tools/t.{language}");
        project.write(&module, project.read(&module).replace("ROOT", project.root.to_str().unwrap()));
        project.set("/toolRunner/timeoutMs", json!(60_000));
        let set_fare = |fare: &str| {
            project.write("data/fare", fare);
            project.write("data/fare.mjs", format!("export default '{fare}';"));
            project.write("data/fare.json", format!("\"{fare}\""));
            project.write("data/fare.py", format!("FARE = '{fare}'"));
        };
        set_fare("FLEX");
        project.commit();
        project.call(&format!("{CI} --all --record")).exits(0);
        set_fare("BASIC");
        // The second gate would pass if the first had kept the base's pass.
        for _ in 0..2 {
            project.call(CI).exits(3).complains(&format!("its code read `{file}` from the work tree"));
        }
    }
}

#[test]
fn a_kept_pass_does_not_hide_that_the_base_reads_the_work_tree() {
    let project = calling();
    let body = format!("return {{ fare: fs.readFileSync('{}/fare', 'utf8') }};", project.root.display());
    let project = project.with_tool("import fs from 'node:fs';", &body);
    project.write("fare", "FLEX");
    project.commit();
    project.call(&format!("{CI} --all")).exits(0);
    project.write("fare", "BASIC");
    let gate = project.call(CI).complains("its code read `fare`");
    assert_ne!(gate.code, 0);
}

#[test]
fn a_changed_lockfile_is_named_and_excuses_no_failure() {
    let javascript = || calling().with_tool("import { fare } from 'fares';", "return { fare };");
    let python = || with_python("import fares", "fares.FARE");
    let rows: [(&dyn Fn() -> Project, &str, &str); 4] = [
        (&javascript, "pnpm-lock.yaml", "uv.lock"),
        (&javascript, "tools/package-lock.json", "web/package-lock.json"),
        (&python, "uv.lock", "yarn.lock"),
        (&python, "requirements/base.txt", "docs/requirements.txt"),
    ];
    for (project, lockfile, unrelated) in rows {
        let project = project();
        let install_fare = |fare: &str| {
            project.write("node_modules/fares/index.js", format!("exports.fare = '{fare}';"));
            if project.has(".venv") {
                install(&project, "fares.py", &format!("FARE = '{fare}'"));
            }
        };
        install_fare("FLEX");
        project.commit();
        project.write(lockfile, "2");
        project.call(&format!("{CI} --record")).exits(0).says(&format!("`{lockfile}` has changed"));
        install_fare("BASIC");
        project
            .call(CI)
            .exits(3)
            .complains(&format!("`{lockfile}` has changed"))
            .complains("1 case failed on both sides");
        project.call(&format!("{CI} --gate strict")).exits(3);

        let mut known = case("a", json!({"call": ["flex"]}));
        known["knownFailure"] = "it failed before".into();
        project.set_cases(&[known, steady("b")]);
        project.call(CI).exits(0);

        project.git("checkout -q evals");
        project.remove(lockfile);
        project.write(unrelated, "2");
        project.call(CI).exits(0);
    }
}

#[test]
fn the_base_has_its_own_committed_dot_env_and_todays_keys() {
    for before in ["MODEL=m\nLOCAL_KEY=revoked\n", "LOCAL_KEY=revoked\n", "MODEL=m\n"] {
        let project = Project::new(&[breaking("a")]);
        project.set("/providers/local/apiKeyEnv", json!("LOCAL_KEY"));
        let config = project.read("promptmanager.config.json").replace(r#""m""#, r#"process.env.MODEL ?? "m""#);
        project.remove("promptmanager.config.json");
        project.write("promptmanager.config.ts", format!("export default {config}"));
        project.write(".env", before);
        project.commit();
        project.write(".env", "MODEL=EDIT\nLOCAL_KEY=current\n");
        project.call(CI).exits(1).says("regressed  a");
        assert!(project.provider.requests().iter().all(|request| request.headers["authorization"] == "Bearer current"));
    }
}

#[test]
fn a_stray_file_does_not_make_a_pushed_commit_its_own_base() {
    let project = Project::new(&[breaking("a")]);
    let before = project.commit();
    project.edit_prompt();
    let after = project.commit();
    project.write("prompts/p/.DS_Store", "");
    project.call_with("ci", |command| command.env("CI", "true")).exits(1).says("HEAD~1");

    project.write("evals/cases.jsonl", project.read("evals/cases.jsonl") + "\n");
    project.write("event.json", json!({"before": before, "after": after}).to_string());
    let event = project.root.join("event.json");
    project.call_with("ci", |command| command.env("GITHUB_EVENT_PATH", event)).exits(1).says("regressed  a");
}

/// A project whose tool imports the installed package `fares`.
fn importing(language: &str) -> Project {
    if language == "py" {
        return with_python("import fares", "fares.FARE");
    }
    calling().with_tool("import { fare } from 'fares';", "return { fare };")
}

fn install_broken_fares(project: &Project) {
    project.write("node_modules/fares/index.js", "exports.fare = 'BASIC';");
    if project.has(".venv") {
        install(project, "fares.py", "FARE = 'BASIC'");
    }
}

fn install_from_folder(project: &Project, folder: &str, is_editable: bool) {
    let version = fs::read_dir(project.root.join(".venv/lib")).unwrap().next().unwrap().unwrap().path();
    fs::create_dir(version.join("site-packages/fares-1.dist-info")).unwrap();
    let origin = json!({"url": format!("file://ROOT/{folder}"), "dir_info": {"editable": is_editable}});
    install(project, "fares-1.dist-info/direct_url.json", &origin.to_string());
}

#[test]
fn a_setup_answers_only_for_the_packages_that_it_installs() {
    let environment =
        "python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo 'FARE = 0' >fares.py";
    let rows = [
        ("js", "yarn.lock", "mkdir dist; touch dist/built", 3),
        ("py", "uv.lock", "mkdir -p node_modules/other", 3),
        ("py", "uv.lock", environment, 0),
    ];
    for (language, lockfile, setup, code) in rows {
        let project = importing(language);
        project.set("/baseSetup", json!(["sh", "-c", setup]));
        project.commit();
        project.write(lockfile, "2");
        install_broken_fares(&project);
        let gate = project.call(CI).exits(code);
        if code == 3 {
            gate.complains(&format!("`{lockfile}` has changed"));
        }
    }
}

#[test]
fn an_installed_copy_of_changed_code_excuses_no_failure() {
    for (language, source) in [("py", "src/fares.py"), ("js", "libs/fares/index.js")] {
        let project = importing(language);
        project.write("package.json", json!({"dependencies": {"fares": "file:libs/fares"}}).to_string());
        project.write(source, "before");
        project.commit();
        install_broken_fares(&project);
        if language == "py" {
            install_from_folder(&project, "", false);
        }
        project.write("notes.txt", "This is not installed.");
        project.call(CI).exits(0);
        project.write(source, "after");
        project.call(CI).exits(3).complains(&format!("`{source}` has changed"));
    }
}

#[test]
fn dependencies_that_change_without_a_lockfile_excuse_no_failure() {
    let rows = [
        ("py", "pyproject.toml", "[project]\ndependencies = ['fares==2']", 3),
        ("py", "pyproject.toml", "[tool.ruff]\nline-length = 100", 0),
        ("py", "backend/uv.lock", "2", 3),
        ("js", "package.json", r#"{"dependencies": {"fares": "2"}}"#, 3),
        ("js", "package.json", r#"{"scripts": {"test": "true"}}"#, 0),
        ("js", "patches/fares+1.0.0.patch", "a patch", 3),
    ];
    for (language, file, content, code) in rows {
        let project = importing(language);
        project.commit();
        install_broken_fares(&project);
        if language == "py" {
            install_from_folder(&project, "backend", true);
        }
        project.write(file, content);
        let gate = project.call(CI).exits(code);
        if code == 3 {
            gate.complains(&format!("`{file}` has changed"));
        }
    }
}

#[test]
fn a_changed_dot_env_does_not_reach_the_base() {
    for (file, is_exported) in [(".env", false), (".env", true), ("env/dev", false)] {
        let project = calling().with_tool("", "return { fare: process.env.SORT_KEY };");
        project.set("/toolRunner/envAllowlist", json!(["SORT_KEY"]));
        project.write(file, "SORT_KEY=FLEX\n");
        if file != ".env" {
            project.write(".gitignore", ".env\n");
            symlink(file, project.root.join(".env")).unwrap();
        }
        project.commit();
        project.write(file, "SORT_KEY=BASIC\n");
        let exported = is_exported.then_some(("SORT_KEY", "BASIC"));
        project.call_with(CI, |command| command.envs(exported)).exits(1).says("regressed  a");
    }
}

#[test]
fn an_environment_that_git_does_not_ignore_is_borrowed() {
    let project = with_python("import sys", "open(sys.prefix + '/fare').read()");
    project.write(".venv/fare", "FLEX");
    project.commit();
    project.write(".gitignore", "");
    project.write(".venv/.gitignore", "");
    project.call(CI).exits(0);
}

#[test]
fn a_new_setup_script_serves_the_base_and_a_new_list_of_packages_does_not() {
    let project = calling().with_fare_tool();
    project.commit();
    project.write("scripts/setup.sh", "test ! -e requirements.txt");
    project.write("requirements.txt", "fares==2");
    project.set("/baseSetup", json!(["sh", "scripts/setup.sh", "requirements.txt"]));
    project.call(CI).exits(0);
    project.write("scripts/setup.sh", "false");
    project.call(CI).exits(3).complains("`baseSetup` failed");
}

#[test]
fn a_submodule_that_is_set_to_be_ignored_is_still_compared() {
    let shared = Project::new(&[breaking("a")]);
    shared.commit();
    let project = Project::new(&[breaking("a")]);
    fs::remove_dir_all(project.root.join("prompts")).unwrap();
    project.commit();
    project.git(&format!("-c protocol.file.allow=always submodule add -q {} shared", shared.root.display()));
    symlink("shared/prompts", project.root.join("prompts")).unwrap();
    project.git("config -f .gitmodules submodule.shared.ignore all");
    project.commit();
    project.write("shared/prompts/p/v1.0.0.md", "EDIT");
    project.call(CI).exits(1).says("regressed  a");
}
