//! Hashes of what a sample depends on besides the suite's own files: where its models are, and how its tools are run.
//!
//! Reports store these, so what goes into them is spelt out, and stays the same from one release to the next. Keys
//! are left out, since a key that is renewed changes no sample.

use std::collections::BTreeMap;

use reqwest::Url;
use serde_json::{Value, json};

use crate::config::SuiteConfig;
use crate::dataset::CaseKey;
use crate::files::TextFile;
use crate::json;
use crate::project::{Project, Target};
use crate::redact::holds_a_secret;

/// Missing where one of the models cannot be reached, and so gives no samples either.
pub(crate) fn endpoints_hash<'a>(project: &Project, targets: impl IntoIterator<Item = &'a Target>) -> Option<CaseKey> {
    let mut endpoints = Vec::new();
    for target in targets {
        let url = project.endpoint(target).ok()?.base_url;
        // A query or a header may choose a deployment.
        let query = without_secrets(url.query_pairs());
        let headers = without_secrets(&target.settings.headers);
        endpoints.push(json!([place_of(&url), query, headers]));
    }
    Some(CaseKey::of(&Value::from(endpoints).to_string()))
}

/// Missing where the suite has no tools, and no prompt in code.
pub(super) fn tool_settings_hash(project: &Project, suite: &SuiteConfig) -> Option<CaseKey> {
    if !suite.has_tools() && suite.prompt_module().is_none() {
        return None;
    }
    let runner = &project.config.tool_runner;
    let variables = runner.env_allowlist.iter().filter_map(|name| Some((name, project.environment.text(name)?)));
    let servers = suite.mcp_servers.values().map(|server| {
        let address = server.url.as_deref().and_then(|url| Url::parse(url).ok()).map(|url| place_of(&url));
        json!([server.command, address, server.network, without_secrets(&server.env), without_secrets(&server.headers)])
    });
    let settings = json!({
        "runtime": [runner.command, runner.args, runner.python, runner.network],
        "limits": [runner.timeout_ms, runner.max_tool_calls_per_case],
        "rules": format!("{:?} {:?}", runner.on_error, runner.isolation),
        "variables": without_secrets(variables),
        "servers": servers.collect::<Vec<_>>(),
    });
    Some(CaseKey::of(&settings.to_string()))
}

/// Missing where the suite has no app.
pub(super) fn app_hash(project: &Project, suite: &SuiteConfig) -> Option<CaseKey> {
    let app = suite.app.as_ref()?;
    let runner = &project.config.tool_runner;
    // One that cannot be read keeps the app from starting.
    let files = project.code_files(suite).into_iter().filter_map(|path| TextFile::read(&path).ok());
    let code: Vec<u64> = files.map(|file| json::digest(&file.text.replace("\r\n", "\n"))).collect();
    let url = app.url.as_deref().map(|url| Url::parse(url).map_or(url.to_owned(), |url| place_of(&url)));
    let settings = json!({
        "entry": [app.module, app.export, app.command, app.args, app.start, url, app.body, app.output_path],
        "runtime": [runner.command, runner.args, runner.python],
        "limits": [app.timeout_ms, app.max_calls, app.reuse],
        "variables": without_secrets(&app.env),
        "headers": without_secrets(&app.headers),
        "code": code,
    });
    Some(CaseKey::of(&settings.to_string()))
}

fn without_secrets(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> BTreeMap<String, String> {
    let mut open = BTreeMap::new();
    for (name, value) in pairs {
        let (name, value) = (name.as_ref(), value.as_ref());
        if !holds_a_secret(name, value) {
            open.insert(name.to_owned(), value.to_owned());
        } else if let Ok(url) = Url::parse(value)
            && url.has_host()
        {
            // An address may hold a password, but where it leads does matter.
            open.insert(name.to_owned(), place_of(&url));
        }
    }
    open
}

/// An address without its user, its password and its query.
fn place_of(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path().trim_end_matches('/'))
}
