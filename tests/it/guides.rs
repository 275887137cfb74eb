//! Follows the guides, and the README's walk through an app, as a reader would.
//!
//! The code blocks of a page are its steps:
//!
//! - `sh`: each line is run by a shell. It has to exit 0, unless it ends in a comment such as `# exits 1`.
//! - `text`: what the last command printed. `…` stands for anything that is left out.
//! - `diff`: an edit of the last file that the text before it names in backticks.
//! - any other language: the whole content of that file.

use std::path::Path;
use std::process::Command;

use promptmgr::model::Api;

use crate::example::{copy_of_example, help_desk};
use crate::support::apis::saying;
use crate::support::{KEY, Project, Provider};

struct Reader {
    project: Project,
    last_output: String,
}

impl Reader {
    fn new(project: Project) -> Self {
        Self { project, last_output: String::new() }
    }

    /// A reader with a git repository, whose `.env` has this server stand in for OpenAI.
    fn asking(server: &Provider, project: Project) -> Self {
        project.write(".gitignore", ".env\n");
        project.write(".env", format!("OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL={}\n", server.url));
        project.commit();
        Self::new(project)
    }

    fn follow(&mut self, page: &str) {
        let parts: Vec<&str> = page.split("```").collect();
        assert!(parts.len() > 1, "the page has no steps");
        for step in parts.chunks_exact(2) {
            let (prose, (language, block)) = (step[0], step[1].split_once('\n').unwrap());
            let named_file = || prose.rsplit('`').nth(1).expect("the text before the block names no file");
            match language {
                "sh" => block.lines().for_each(|line| self.run(line)),
                "text" => self.assert_printed(block),
                "diff" => self.edit(named_file(), block),
                _ => self.project.write(named_file(), block),
            }
        }
    }

    fn run(&mut self, line: &str) {
        let binaries = Path::new(env!("CARGO_BIN_EXE_promptmgr")).parent().unwrap();
        let mut shell = self.project.isolated(Command::new("sh"));
        shell.args(["-c", line]).env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        shell.env("PROMPTMGR_DATA", self.project.root.join(".data"));
        shell.envs([("GIT_AUTHOR_NAME", "t"), ("GIT_AUTHOR_EMAIL", "t@example.com")]);
        shell.envs([("GIT_COMMITTER_NAME", "t"), ("GIT_COMMITTER_EMAIL", "t@example.com")]);
        let output = shell.output().unwrap();
        self.last_output = String::from_utf8(output.stdout).unwrap();

        let expected_code = line.split_once("# exits ").map_or(0, |(_, code)| code.parse().unwrap());
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(expected_code), "{line}\n{}{errors}", self.last_output);
    }

    /// The last output has each part of the excerpt, in that order.
    fn assert_printed(&self, excerpt: &str) {
        let mut rest = self.last_output.as_str();
        for part in excerpt.split('…').map(str::trim) {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("no\n{part}\nin\n{}", self.last_output)).1;
        }
    }

    fn edit(&self, path: &str, diff: &str) {
        let side_without = |sign: char| -> String {
            diff.lines().filter(|line| !line.starts_with(sign)).map(|line| format!("{}\n", &line[1..])).collect()
        };
        let (before, after, text) = (side_without('+'), side_without('-'), self.project.read(path));
        assert_eq!(text.matches(&before).count(), 1, "the diff does not fit one place in {path}:\n{diff}");
        self.project.write(path, text.replace(&before, &after));
    }
}

#[test]
fn the_readme_leads_from_an_app_to_a_red_gate_and_its_line() {
    // The wrong answer is the one that the real model gave.
    let server = Provider::new(|request, _| {
        let message = request.body["messages"][1]["content"].as_str().unwrap();
        let (article, question) = message.split_once('\n').unwrap();
        let is_misled = question.contains("dog") && !article.contains("dog");
        saying(Api::OpenAiChat, if is_misled { "The fee for your dog is $23." } else { article })
    });
    let project = copy_of_example("help-desk", &["", "articles"]);
    for file_of_the_suite in ["promptmanager.config.json", "cases.jsonl", "checks.json"] {
        project.remove(file_of_the_suite);
    }
    let section = include_str!("../../README.md").split("\n## ").find(|text| text.starts_with("Your own app")).unwrap();
    // `.ci/run` tests installing the wheel.
    let section = section.replace("pip install path/to/dist/promptmgr-*.whl\n", "");
    let (setup, gate) = section.split_once("Now change a prompt or any code").unwrap();

    let mut reader = Reader::asking(&server, project);
    reader.follow(setup);
    reader.run("git apply tidy-up.patch");
    reader.follow(gate);
}

#[test]
fn the_classifier_guide_holds() {
    Reader::new(Project::empty()).follow(include_str!("../../docs/guides/classifier.md"));
}

#[test]
fn the_retrieval_guide_holds() {
    let project = help_desk();
    project.commit();
    Reader::new(project).follow(include_str!("../../docs/guides/retrieval.md"));
}

#[test]
fn the_model_upgrade_guide_holds() {
    /// A word of a ticket, with the old model's answer and the new one's.
    const ANSWERS: [(&str, &str, &str); 5] = [
        ("twice", "billing", "billing"),
        ("crashes", "bug", "bug"),
        ("blank", "billing", "bug"),
        ("invoice", "bug", "billing"),
        ("stolen", "fraud", "billing"),
    ];
    let server = Provider::new(|request, _| {
        let body = request.body.to_string();
        let (_, old, new) = ANSWERS.into_iter().find(|(word, ..)| body.contains(word)).unwrap();
        saying(Api::OpenAiResponses, if request.body["model"] == "new-model" { new } else { old })
    });
    Reader::asking(&server, Project::empty()).follow(include_str!("../../docs/guides/model-upgrade.md"));
}
