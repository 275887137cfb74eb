//! A throwaway project, and the binary run in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use serde_json::{Value, json};

use super::Provider;

pub const KEY: &str = "sk-test-0123456789abcdefghij";
const CONFIG: &str = "promptmanager.config.json";

/// A case for [`Provider::scripted`] that expects the default answer.
pub fn case(id: &str, script: Value) -> Value {
    case_expecting(id, script, json!({"fare": "FLEX"}))
}

pub fn case_expecting(id: &str, mut script: Value, expected: Value) -> Value {
    script["id"] = id.into();
    json!({"caseId": id, "input": script, "expected": expected})
}

pub fn wrong() -> Value {
    json!({"fare": "BASIC"})
}

pub fn steady(id: &str) -> Value {
    case(id, json!({}))
}

/// A case that passes until [`Project::edit_prompt`].
pub fn breaking(id: &str) -> Value {
    case(id, json!({"when": {"EDIT": {"say": wrong()}}}))
}

/// The listed cases of a verdict, as in `regressed eu-date`.
pub fn standings(verdict: &Value) -> Vec<String> {
    let words = |case: &Value| format!("{} {}", case["standing"].as_str().unwrap(), case["caseId"].as_str().unwrap());
    verdict["cases"].as_array().unwrap().iter().map(words).collect()
}

pub fn statuses(report: &Value) -> Vec<&str> {
    report["cases"].as_array().unwrap().iter().map(|case| case["status"].as_str().unwrap()).collect()
}

pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Project {
    pub root: PathBuf,
    pub provider: Provider,
    _folder: tempfile::TempDir,
}

impl Project {
    pub fn empty() -> Self {
        Self::empty_at(Provider::scripted())
    }

    fn empty_at(provider: Provider) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { root: folder.path().canonicalize().unwrap(), provider, _folder: folder }
    }

    /// One suite, `s`, with the prompt `p`, whose output must equal `expected`.
    pub fn new(cases: &[Value]) -> Self {
        Self::at(Provider::scripted(), cases)
    }

    pub fn at(provider: Provider, cases: &[Value]) -> Self {
        let project = Self::empty_at(provider);
        let suite =
            json!({"id": "s", "promptId": "p", "datasetPath": "evals/cases.jsonl", "modelByProvider": {"local": "m"}});
        let local = json!({"api": "openai-chat", "baseUrl": project.provider.url, "maxRetries": 0});
        project.write(CONFIG, format!("{:#}\n", json!({"providers": {"local": local}, "suites": [suite]})));
        project.write("prompts/p/v1.0.0.md", "Name the fare.\nReply with JSON.\n");
        project.set_cases(cases);
        project
    }

    /// Gives the suite a tool `lookup`, whose handler has this body, after `preamble`.
    pub fn with_tool(self, preamble: &str, body: &str) -> Self {
        let schema = json!({"type": "object", "properties": {"label": {"type": "string"}}, "required": ["label"], "additionalProperties": false});
        let tools = json!([{"name": "lookup", "description": "Finds a fare.", "inputSchema": schema}]);
        let handlers = format!("{{ async lookup({{ label }}, context) {{ {body} }} }}");
        self.write(
            "tools/t.mjs",
            format!("{preamble}\nexport const tools = {tools};\nexport const handlers = {handlers};\n"),
        );
        self.set("/suites/0/toolsModule", json!("tools/t.mjs"));
        self
    }

    pub fn with_fare_tool(self) -> Self {
        self.with_tool("", "return { fare: label.toUpperCase() };")
    }

    /// Sets the config's value at a JSON pointer.
    pub fn set(&self, pointer: &str, value: Value) {
        let mut config = self.json(CONFIG);
        let place = pointer.split('/').skip(1).fold(&mut config, |at, step| match step.parse::<usize>() {
            Ok(index) => {
                let items = at.as_array_mut().unwrap();
                items.resize(items.len().max(index + 1), Value::Null);
                &mut items[index]
            }
            Err(_) => &mut at[step],
        });
        *place = value;
        self.write(CONFIG, format!("{config:#}\n"));
    }

    /// Adds a suite with a dataset and a prompt of its own.
    pub fn add_suite(&self, id: &str, cases: &[Value]) {
        let index = self.json(CONFIG)["suites"].as_array().unwrap().len();
        let dataset = format!("evals/{id}.jsonl");
        self.write(&dataset, cases.iter().map(|case| format!("{case}\n")).collect::<String>());
        self.write(&format!("prompts/{id}/v1.0.0.md"), "Name the fare.\n");
        self.set(
            &format!("/suites/{index}"),
            json!({"id": id, "promptId": id, "datasetPath": dataset, "modelByProvider": {"local": "m"}}),
        );
    }

    pub fn edit_prompt(&self) {
        self.write("prompts/p/v1.1.0.md", "Name the fare.\nEDIT: prefer the cheapest.\nReply with JSON.\n");
    }

    pub fn set_cases(&self, cases: &[Value]) {
        self.write("evals/cases.jsonl", cases.iter().map(|case| format!("{case}\n")).collect::<String>());
    }

    /// Writes `schema` or `assertions`, and names the file in the suite.
    pub fn set_checks(&self, kind: &str, content: impl ToString) {
        self.write(&format!("evals/{kind}.json"), content.to_string());
        self.set(&format!("/suites/0/{kind}Path"), json!(format!("evals/{kind}.json")));
    }

    /// Makes another file the suite's dataset.
    pub fn set_dataset(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write(name, content);
        self.set("/suites/0/datasetPath", json!(name));
    }

    /// Adds a provider that another local server stands behind.
    pub fn add_provider(&self, id: &str, api: &str, provider: &Provider) {
        self.set(&format!("/providers/{id}"), json!({"api": api, "baseUrl": provider.url, "maxRetries": 0}));
    }

    /// Makes each call to a model cost this many dollars.
    pub fn set_price(&self, model: &str, dollars: f64) {
        self.set(
            &format!("/providers/local/prices/{model}"),
            json!({"input": dollars * 5000.0, "output": dollars * 25000.0}),
        );
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|cause| panic!("{path}: {cause}"))
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.root.join(path)).unwrap();
    }

    /// The text of every file below a folder.
    pub fn everything_in(&self, folder: impl AsRef<Path>) -> String {
        let text = |path: PathBuf| match path.is_dir() {
            true => self.everything_in(path),
            false => String::from_utf8_lossy(&fs::read(path).unwrap()).into(),
        };
        fs::read_dir(self.root.join(folder)).unwrap().map(|entry| text(entry.unwrap().path())).collect()
    }

    pub fn git(&self, line: &str) -> String {
        let mut git = self.isolated(Command::new("git"));
        let output =
            git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "git {line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Commits everything, on `main` if there is no repository yet, and gives the commit.
    pub fn commit(&self) -> String {
        ["init -q -b main", "add -A", "commit -q --allow-empty -m change", "rev-parse HEAD"].map(|line| self.git(line))
            [3]
        .clone()
    }

    pub fn isolated(&self, mut command: Command) -> Command {
        command.current_dir(&self.root).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).stdin(Stdio::null());
        command
    }

    /// The binary with these arguments, which are split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.isolated(Command::new(env!("CARGO_BIN_EXE_promptmgr")));
        command.args(line.split_whitespace()).env("PROMPTMGR_DATA", self.root.join(".data"));
        command
    }

    pub fn call(&self, line: &str) -> Output {
        self.call_with(line, |command| command)
    }

    pub fn call_with(&self, line: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Output {
        let output = adjust(&mut self.command(line)).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().replace(self.root.to_str().unwrap(), "[ROOT]");
        Output { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs the suites, and gives the report, which is also in `out.json`.
    #[track_caller]
    pub fn run(&self, flags: &str) -> Value {
        self.call(&format!("run --out out.json {flags}")).exits(0);
        self.json("out.json")
    }
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    /// Standard output, which is for results, has these words.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stdout.contains(words), "no `{words}` on stdout in:\n{self}");
        self
    }

    /// Standard error, which is for errors, warnings and progress, has these words.
    #[track_caller]
    pub fn complains(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no `{words}` on stderr in:\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}:\n{self}"))
    }
}

/// For snapshots: whatever differs from run to run is replaced.
impl std::fmt::Display for Output {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        static VARYING: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
            [
                (r"\d{4}-\d\d-\d\dT[\d:.-]+Z", "[TIME]"),
                (r"\b\d+ ms\b|\b\d+\.\d s\b", "[DURATION]"),
                (r"(\[DURATION\]) \([+-]\d+%\)", "$1"),
                (r"127\.0\.0\.1:\d+", "[ADDRESS]"),
                (r"\(os error \d+\)", "([ERRNO])"),
            ]
            .map(|(pattern, name)| (Regex::new(pattern).unwrap(), name))
        });
        let text = format!("exit {}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr);
        out.write_str(&VARYING.iter().fold(text, |text, (pattern, name)| pattern.replace_all(&text, *name).into()))
    }
}
