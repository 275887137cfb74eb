//! What `init` does about the files and the repository that are there already.

use crate::support::{Output, Project};

const WORKFLOW: &str = ".github/workflows/promptmanager.yml";

fn repository() -> Project {
    let project = Project::empty();
    project.git("init -q");
    project
}

fn init_in(project: &Project, folder: &str, flags: &str) -> Output {
    let folder = project.root.join(folder);
    std::fs::create_dir_all(&folder).unwrap();
    project.call_with(&format!("init {flags}"), |command| command.current_dir(folder)).exits(0)
}

fn workflows(project: &Project) -> Vec<String> {
    let entries = std::fs::read_dir(project.root.join(".github/workflows")).unwrap();
    entries.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap()).collect()
}

#[test]
fn git_ignores_the_keys_whatever_the_ignore_file_held() {
    let files: [&[u8]; 7] = [
        b"",
        b"node_modules",
        b"node_modules\r\n",
        b"# caf\xe9\n# .env\n.env.local\n.envrc\n",
        b".env/\n",
        b".env\n!.env\n",
        b" .env\n",
    ];
    for before in files {
        let project = repository();
        project.write(".gitignore", before);
        project.call("init").exits(0).says("updated  .gitignore");
        assert_eq!(project.git("check-ignore .env promptmanager-reports"), ".env\npromptmanager-reports");
        assert!(std::fs::read(project.root.join(".gitignore")).unwrap().starts_with(before));
        project.call("init --force").exits(0).says("kept     .gitignore");
    }
}

#[test]
fn only_the_missing_rules_are_added_in_a_form_that_git_reads() {
    let project = repository();
    project.write(".gitignore", "\u{feff}.env*\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    project.call("init").exits(0);
    assert_eq!(project.read(".gitignore"), ".env*\r\n/promptmanager-reports\r\n");
    assert_eq!(project.git("check-ignore .env"), ".env");
}

#[test]
fn a_subfolders_workflow_is_at_the_top_and_points_at_it() {
    let project = repository();
    init_in(&project, "apps/help: desk", "").says(WORKFLOW);
    assert!(!project.has("apps/help: desk/.github"));
    let workflow = project.read(WORKFLOW);
    let inputs =
        "action\n        with:\n          working-directory: \"apps/help: desk\"\n          name: promptmgr-apps_help";
    for words in [inputs, "\nname: promptmgr-apps_help", "group: promptmgr-apps_help"] {
        assert!(workflow.contains(words), "no `{words}` in:\n{workflow}");
    }
}

#[test]
fn each_project_of_a_repository_gets_one_workflow_and_replaces_no_other() {
    for folders in [["", "a", "b"], ["a", "b", ""]] {
        let project = repository();
        for folder in folders.iter().chain(&folders) {
            init_in(&project, folder, "--force");
        }
        let workflows = workflows(&project);
        let gating = |folder: &str| workflows.iter().filter(|text| text.contains(folder)).count();
        assert_eq!([gating("directory: \"a\""), gating("directory: \"b\""), workflows.len()], [1, 1, 3]);
    }
    let project = repository();
    project.write(WORKFLOW, "ours");
    init_in(&project, "a", "--force");
    assert_eq!((project.read(WORKFLOW).as_str(), workflows(&project).len()), ("ours", 2));
}
