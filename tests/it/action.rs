//! The shell steps of `action.yml`, with stand-ins for `cargo` and `gh`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::support::{Project, breaking};

const ACTION: &str = env!("CARGO_MANIFEST_DIR");

/// Installs the binary under test wherever `--root` says.
const CARGO: &str = r#"echo "$@" >>"$RUNNER_TEMP/cargo.log"
while [ "$1" != --root ]; do shift; done
mkdir -p "$2/bin" && ln -s "$BINARY" "$2/bin/promptmgr""#;

/// Knows one comment, once that has been posted.
const GH: &str = r#"[ "$GH_TOKEN" = writes ] || exit 1
case "$*" in
  *--paginate*) [ ! -e "$RUNNER_TEMP/comment.md" ] || echo 42 ;;
  *) echo "$4 $5" >>"$RUNNER_TEMP/gh.log"; cp "${7#body=@}" "$RUNNER_TEMP/comment.md" ;;
esac"#;

struct Runner {
    project: Project,
    temp: Project,
}

impl Runner {
    fn new() -> Self {
        let (project, temp) = (Project::new(&[breaking("eu date")]), Project::empty());
        project.commit();
        project.edit_prompt();
        for (name, script) in [("bin/cargo", CARGO), ("bin/gh", GH)] {
            temp.write(name, format!("#!/bin/sh\n{script}\n"));
            std::fs::set_permissions(temp.root.join(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        Self { project, temp }
    }

    /// Publishes a release of the action's own sources, and then runs `afterwards` in its folder.
    fn with_release(self, afterwards: &str) -> Self {
        let folder = concat!("makers/promptmgr/releases/download/v", env!("CARGO_PKG_VERSION"));
        let binary = env!("CARGO_BIN_EXE_promptmgr");
        self.temp.write(&format!("{folder}/promptmgr"), format!("#!/bin/sh\nexec '{binary}' \"$@\"\n"));
        let publish = format!(
            "archive=promptmgr-x86_64-unknown-linux-gnu.tar.gz
            chmod +x promptmgr && tar -czf $archive promptmgr
            echo \"$(openssl dgst -sha256 -r <$archive | cut -d ' ' -f 1)  $archive\" >SHA256SUMS
            bash '{ACTION}/.github/action/sources.sh' >SOURCES
            {afterwards}"
        );
        let mut bash = Command::new("bash");
        assert!(bash.args(["-ec", &publish]).current_dir(self.temp.root.join(folder)).status().unwrap().success());
        self
    }

    /// Runs each `run:` of the action in order until one fails, and gives the last one's exit code and the log.
    fn job(&self, variables: &[(&str, &str)]) -> (i32, String) {
        let temp = &self.temp;
        ["output", "path", "summary.md"].into_iter().for_each(|name| temp.write(name, ""));
        let steps = include_str!("../../action.yml").lines().filter_map(|line| line.trim().strip_prefix("run: "));
        let (mut code, mut log) = (0, String::new());
        for step in steps {
            if code != 0 {
                break;
            }
            let outputs = temp.read("output");
            let output = |name: &str| outputs.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
            let path =
                format!("{}:{}/bin:{}", temp.read("path").trim(), temp.root.display(), std::env::var("PATH").unwrap());
            let files = [
                ("RUNNER_TEMP", ""),
                ("GITHUB_OUTPUT", "output"),
                ("GITHUB_PATH", "path"),
                ("GITHUB_STEP_SUMMARY", "summary.md"),
            ];
            let mut bash = self.project.isolated(Command::new("bash"));
            bash.args(["-eo", "pipefail", "-c", step]).envs(files.map(|(name, file)| (name, temp.root.join(file))));
            bash.envs([
                ("PATH", path.as_str()),
                ("BINARY", env!("CARGO_BIN_EXE_promptmgr")),
                ("GITHUB_ACTIONS", "true"),
                ("GITHUB_ACTION_PATH", ACTION),
                ("GITHUB_BASE_REF", "main"),
                ("GITHUB_REPOSITORY", "o/r"),
                ("PULL_REQUEST", "7"),
                ("GH_TOKEN", "writes"),
                ("GATE_NAME", "promptmgr"),
                ("GATE_ARGS", ""),
                ("HAS_NO_SECRETS", "false"),
                ("ARTIFACT_URL", ""),
                ("ACTION_REPOSITORY", "makers/promptmgr"),
                ("GITHUB_SERVER_URL", &format!("file://{}", temp.root.display())),
                ("RUNNER_OS", "Linux"),
                ("RUNNER_ARCH", "X64"),
                ("SOURCES", output("sources=")),
                ("KEPT", output("kept=")),
                ("RESULTS", output("results=")),
                ("EXIT_CODE", output("exit-code=")),
            ]);
            let done = bash.envs(variables.iter().copied()).output().unwrap();
            code = done.status.code().unwrap();
            log += &String::from_utf8_lossy(&[done.stdout, done.stderr].concat());
        }
        (code, log)
    }
}

#[test]
fn a_second_push_reuses_the_binary_the_history_and_the_comment() {
    let runner = Runner::new();
    let Runner { project, temp } = &runner;
    let (code, log) = runner.job(&[("GATE_ARGS", "--case 'eu date'\n--alpha 0.05")]);
    assert!(code == 1 && log.contains("::error file=evals/cases.jsonl"), "{log}");
    assert!(temp.read("summary.md").contains("`eu date`") && temp.read("output").contains("has-kept=true"));
    assert!(temp.read("comment.md").starts_with("<!-- promptmgr: promptmgr -->\n## promptmgr: FAIL"));

    std::fs::remove_dir_all(project.root.join(".promptmgr")).unwrap();
    project.write("prompts/p/v1.1.0.md", "Name the fare, please.\n");
    let (code, log) = runner.job(&[]);
    assert!(code == 0 && project.call("flaky").stdout.contains("2 remembered runs"), "{log}");
    assert_eq!(temp.read("gh.log"), "POST repos/o/r/issues/7/comments\nPATCH repos/o/r/issues/comments/42\n");
    assert_eq!((temp.read("cargo.log").lines().count(), temp.read("comment.md").contains("PASS")), (1, true));
}

#[test]
fn a_fork_is_told_why_nothing_was_tested() {
    let runner = Runner::new();
    runner.project.set("/providers/local/apiKeyEnv", json!("LOCAL_KEY"));
    let (code, log) = runner.job(&[("HAS_NO_SECRETS", "true"), ("GH_TOKEN", "reads")]);
    assert!(code == 2 && log.contains("::warning title=promptmgr left no comment"), "{log}");
    assert!(runner.temp.read("summary.md").contains("no secrets to a pull request from a fork"));
}

#[test]
fn arguments_are_never_run_and_a_refusal_reaches_the_comment() {
    let runner = Runner::new();
    assert_eq!(runner.job(&[("GATE_ARGS", r#"--base "$(touch ran)""#)]).0, 2);
    assert!(!runner.project.has("ran"));
    assert!(runner.temp.read("comment.md").contains("    error: there is no branch, tag or commit `$(touch ran)`"));
}

#[test]
fn a_release_is_taken_only_with_these_sources_and_its_checksum() {
    for (afterwards, code, is_built) in
        [("", 1, false), ("echo other >SOURCES", 1, true), ("echo x >>$archive", 2, false), (": >SHA256SUMS", 2, false)]
    {
        let runner = Runner::new().with_release(afterwards);
        let (actual_code, log) = runner.job(&[]);
        assert_eq!((actual_code, runner.temp.has("cargo.log")), (code, is_built), "{afterwards}: {log}");
        assert_eq!(log.contains("does not match its checksum"), code == 2, "{log}");
    }
}
