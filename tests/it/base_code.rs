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
        project.call(CI).exits(1).says("regressed  a");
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
