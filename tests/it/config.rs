//! Finding the config, TypeScript configs, and keys.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{KEY, Project, case, statuses};

fn in_typescript(source: &str) -> Project {
    let project = Project::new(&[case("a", json!({}))]);
    let config = project.json("promptmanager.config.json");
    project.remove("promptmanager.config.json");
    project.write("promptmanager.config.ts", source.replace("CONFIG", &config.to_string()));
    project
}

#[test]
fn a_literal_config_needs_no_node() {
    let project = in_typescript(
        "import { Config } from 'not-installed';\nconst config: Config = CONFIG;\nexport default config;",
    );
    project.call_with("run --fail-under 100", |command| command.env("PATH", "")).exits(0);
    project.call_with("add-suite t", |command| command.env("PATH", "")).exits(0);
}

#[test]
fn a_computed_config_may_import_and_print() {
    let project = in_typescript(
        r#"import { PromptManagerConfig } from "not-installed";
        import path from "node:path";
        import { withModel, type Suite } from "./lib/models";
        import names from "./lib/names.json";
        const base = CONFIG as PromptManagerConfig;
        console.log("loading", path.basename(__dirname));
        base.suites = base.suites.map((suite: Suite): Suite => withModel(suite, process.env.MODEL! + names[0]));
        export default base satisfies object;"#,
    );
    project.write("lib/names.json", "\u{feff}[\"-mini\"]");
    project.write("lib/models.ts", "export interface Suite {}\nexport const withModel = <T>(suite: T, local?: string) => ({ ...suite, modelByProvider: { local } });");
    project.write(".env", "MODEL=from-file\n");
    assert_eq!(project.call("run --format json").exits(0).json()["model"], "from-file-mini");
    assert_snapshot!(project.call_with("run", |command| command.env("PATH", "")));
}

#[test]
fn a_mistake_in_typescript_has_its_line() {
    let rows = [
        ("const a = 1;\nexport default { a b };", "config.ts:2: this is not valid TypeScript"),
        (
            "type A = 1;\n\nexport default missing.value;",
            "config.ts:3: the config cannot be evaluated: missing is not defined",
        ),
        ("enum A { B }\nexport default { a: A.B };", "config.ts:1: a config cannot use enums"),
        ("export const other = 1;", "no default export"),
        ("process.exit(0);", "ended without a value"),
        (
            "export default {\n  ...CONFIG,\n  reporting: { outdir: String(1) },\n};",
            "config.ts:3: `outdir` is not a known key",
        ),
    ];
    for (source, words) in rows {
        in_typescript(source).call("doctor").exits(2).complains(words);
    }
}

#[test]
fn the_config_is_found_from_below_or_by_its_path() {
    let project = Project::new(&[case("a", json!({}))]);
    project.call_with("run", |command| command.current_dir(project.root.join("prompts/p"))).exits(0);
    assert!(project.has("promptmanager-reports"));
    let elsewhere = Project::empty();
    assert_snapshot!(elsewhere.call("run"));
    assert_eq!(
        statuses(&elsewhere.run(&format!("--config {}/promptmanager.config.json", project.root.display()))),
        ["pass"]
    );
}

#[test]
fn keys_come_from_the_environment_before_dot_env() {
    let project = Project::new(&[case("a", json!({}))]);
    project.set("/providers/google", json!({"api": "openai-chat"}));
    let run = |variables: &[(&str, &str)]| {
        let variables = [variables, &[("GOOGLE_GEMINI_BASE_URL", project.provider.url.as_str())]].concat();
        project.call_with("run --provider google --model g", |command| command.envs(variables))
    };
    assert_snapshot!(run(&[("GEMINI_API_KEY", "")]));
    project.write(".env", format!("GEMINI_API_KEY=from-file\nBROKEN={KEY} 'x\n"));
    let output = run(&[("GOOGLE_API_KEY", "second")]).exits(0).complains(".env:2");
    assert!(!output.stderr.contains("0123456789"));
    run(&[("GEMINI_API_KEY", "from-process")]).exits(0);
    let requests = project.provider.requests();
    let keys: Vec<_> = requests.iter().map(|request| &request.headers["authorization"]).collect();
    assert_eq!(keys, ["Bearer from-file", "Bearer from-process"]);
    assert_eq!(requests[0].path, "/v1/v1beta/chat/completions");
}

#[test]
fn the_types_for_editors_have_every_key() {
    fn keys(schema: &serde_json::Value) -> Vec<String> {
        let own = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned());
        own.chain(schema["definitions"].as_object().into_iter().flat_map(|named| named.values().flat_map(keys)))
            .collect()
    }
    let project = Project::empty();
    project.call("init --config-format json").exits(0);
    let (types, keys) = (project.read("promptmgr.d.ts"), keys(&project.json("promptmgr.schema.json")));
    let manual = include_str!("../../docs/config.md");
    assert!(keys.len() > 30);
    for key in keys.iter().filter(|key| *key != "$schema") {
        assert!(
            types.contains(&format!(" {key}?:")) || types.contains(&format!(" {key}:")),
            "promptmgr.d.ts lacks {key}"
        );
        assert!(manual.contains(&format!("{key}`")), "docs/config.md lacks {key}");
    }
}

#[test]
fn nothing_swaps_the_model_under_test_unseen() {
    for (pointer, params) in
        [("/suites/0/params", json!({"model": "x"})), ("/providers/local/params", json!({"stream": true}))]
    {
        let project = Project::new(&[case("a", json!({}))]);
        project.set(pointer, params);
        project.call("run").exits(2).complains("`params` cannot set");
        project.set(pointer, json!({"model": null, "stream": false}));
        project.call("run").exits(0);
    }
    let project = Project::new(&[case("a", json!({}))]);
    project.write("flow.yaml", "steps:\n  - system: ${prompt}\n  - user: ${input}\n  - assistant: {llm: {model: x}}\n");
    project.set("/suites/0/flowPath", json!("flow.yaml"));
    project.call("run").exits(0).complains("the model that reports name is never asked");
}
