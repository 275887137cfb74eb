//! Turns promptfoo's HTTP, `exec`, Python and JavaScript providers into apps.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::code::{Code, MODULE, Maker, allow_for_templates_in};
use super::folders::{FILE_SCHEME, Folders, is_code, split_function};
use super::item::Item;
use super::lazy_regex::LazyRegex;
use super::nunjucks::has_tags;
use super::prompts::Source;
use super::providers::Provider;
use super::remarks::Remarks;
use super::script::Script;
use super::variables::Variables;
use crate::error::Problem;
use crate::json;
use crate::model::parse_url;
use crate::text::clip;

/// promptfoo waits five minutes for a provider.
const TIMEOUT_MS: u64 = 300_000;

pub(super) struct App {
    /// The suite's `app`.
    pub(super) config: Value,
    /// Where its response has the output.
    pub(super) response_path: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct HttpConfig {
    url: Option<String>,
    method: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    query_params: BTreeMap<String, String>,
    body: Option<Value>,
    #[serde(alias = "responseParser")]
    transform_response: Option<String>,
    #[serde(rename = "maxRetries")]
    _max_retries: Option<u32>,
}

/// One prompt at one provider.
pub(super) struct AppSource<'a> {
    pub(super) provider: &'a Provider,
    pub(super) prompt: &'a Source,
    /// The prompt as the generated code takes it.
    pub(super) prompt_argument: &'a Value,
    pub(super) cases: &'a [&'a Variables],
    pub(super) folders: &'a Folders,
}

pub(super) fn is_an_app(id: &str) -> bool {
    id == "echo" || id.starts_with("exec:") || is_http(id) || is_code(Path::new(split_function(id).0))
}

fn is_http(id: &str) -> bool {
    matches!(id.split(':').next(), Some("http" | "https"))
}

/// The `app` that is a function in the generated module.
pub(super) fn in_generated_code(function: &str, folders: &Folders) -> Value {
    let module = folders.path_in_config(&folders.generated.join(MODULE));
    json!({"module": module, "export": function, "outputPath": "output", "timeoutMs": TIMEOUT_MS})
}

impl AppSource<'_> {
    pub(super) fn app(&self, code: &mut Code, remarks: &mut Remarks) -> Result<App, Problem> {
        let Self { provider, folders, .. } = self;
        let config: Map<String, Value> =
            provider.config.iter().map(|(key, item)| (key.clone(), item.value())).collect();
        let mut call = if is_http(&provider.id) {
            let http: HttpConfig = Item::of(config.into(), &provider.place).typed("the HTTP provider's `config`")?;
            if let Some(app) = self.as_plain_url(&http) {
                return Ok(app);
            }
            let problem = provider.place.problem("this server is called from code, so `ci --base` cannot test it");
            remarks.note(problem.hint("gate it against a saved baseline, or write the suite's `app` with a `url`"));
            self.http_call(http, code)?
        } else {
            let mut call = self.program_call(code)?;
            call["config"] = config.into();
            allow_for_templates_in(code, &call["config"]);
            call
        };
        call["config"] = call.get("config").cloned().unwrap_or(json!({}));
        code.allow_for_prompt(self.prompt);
        let function = code.add(Maker::App, "app", &[call, self.prompt_argument.clone()], &provider.place);
        let mut config = in_generated_code(&function, folders);
        if is_http(&provider.id) {
            config["deployed"] = true.into();
        }
        Ok(App { config, response_path: vec!["output".to_owned()] })
    }

    fn program_call(&self, code: &mut Code) -> Result<Value, Problem> {
        static WORD: LazyRegex = LazyRegex::new(r#""([^"]*)"|'([^']*)'|([^\s"']+)"#);
        let Provider { id, place, .. } = self.provider;
        if id == "echo" {
            return Ok(json!({"kind": "echo"}));
        }
        if let Some(command) = id.strip_prefix("exec:") {
            let found = WORD.get().into_iter().flat_map(|word| word.captures_iter(command));
            let words: Vec<&str> =
                found.filter_map(|word| Some(word.iter().skip(1).flatten().next()?.as_str())).collect();
            if words.is_empty() {
                return Err(place.problem("`exec:` names no command"));
            }
            return Ok(json!({"kind": "exec", "words": words}));
        }
        let script = Script::in_file(id.strip_prefix("python:").unwrap_or(id), place, self.folders)?;
        static READS_THE_TEST: LazyRegex =
            LazyRegex::new(r"\btest\W{1,12}(get\W{1,3})?(metadata|description|assert|options)\b");
        if READS_THE_TEST.is_in(script.text()) {
            let problem = place.problem("this provider reads more of a test than its `vars`, and is given only those");
            return Err(problem.hint("move what it reads into `vars`, and import again"));
        }
        code.packages.extend(script.is_typescript().then_some("tsx"));
        let mut call = json!(script);
        call["kind"] = "script".into();
        Ok(call)
    }

    fn url<'a>(&'a self, http: &'a HttpConfig) -> &'a str {
        http.url.as_deref().unwrap_or(&self.provider.id)
    }

    fn http_call(&self, http: HttpConfig, code: &mut Code) -> Result<Value, Problem> {
        let (url, place) = (self.url(&http), &self.provider.place);
        if !has_tags(url) && parse_url(url).is_none() {
            return Err(place.problem(format!("`{}` is not an HTTP address", clip(url, 80))));
        }
        let method = http.method.as_deref().unwrap_or("GET").to_uppercase();
        let mut call =
            json!({"kind": "http", "url": url, "method": method, "headers": http.headers, "query": http.query_params});
        if let Some(body) = &http.body {
            call["body"] = body.clone();
        }
        allow_for_templates_in(code, &call);
        if let Some(transform) = &http.transform_response {
            call["transform"] =
                json!(Script::of(&Item::of(transform.trim().trim_end_matches(';').into(), place), self.folders)?);
        }
        Ok(call)
    }

    /// An app with a `url` tells an outage from a failure, and refuses to hold one deployment against itself.
    fn as_plain_url(&self, http: &HttpConfig) -> Option<App> {
        static PATH: LazyRegex = LazyRegex::new(r"^json((?:\.[A-Za-z_]\w*|\[\d+\])+)$");
        let Source::Inline(prompt) = self.prompt else { return None };
        let path = PATH.captures(http.transform_response.as_deref()?.trim())?.get(1)?.as_str();
        let steps: Vec<String> =
            path.split(['.', '[', ']']).filter(|step| !step.is_empty()).map(str::to_owned).collect();
        let is_post = http.method.as_deref().is_some_and(|method| method.eq_ignore_ascii_case("post"));
        let is_json =
            |(name, value): (&String, &String)| !name.eq_ignore_ascii_case("content-type") || value.contains("json");
        let body = http.body.as_ref().filter(|body| body.is_object())?;
        if !is_post || !http.query_params.is_empty() || !http.headers.iter().all(is_json) || path.ends_with(".length") {
            return None;
        }
        let prompt = with_placeholders(prompt, |name| self.placeholder_of(name))?;
        let in_body = |name: &str| if name == "prompt" { Some(prompt.clone()) } else { self.placeholder_of(name) };
        let filled = |text: &str| {
            with_placeholders(text, in_body).filter(|text| !may_be_json(text) && !text.starts_with(FILE_SCHEME))
        };
        if json::strings_in(body).into_iter().any(|text| filled(text).is_none()) {
            return None;
        }
        let body = json::map_strings(body, &|text| filled(text).unwrap_or_default());
        let of_environment = |name: &str| name.starts_with("env.").then(|| format!("${{{name}}}"));
        let url = with_placeholders(self.url(http), of_environment).filter(|url| parse_url(url).is_some())?;
        let headers = http.headers.iter().map(|(name, value)| Some((name, with_placeholders(value, of_environment)?)));
        let headers: BTreeMap<_, _> = headers.collect::<Option<_>>()?;
        let config = json!({"url": url, "headers": headers, "body": body, "outputPath": steps.join("."), "timeoutMs": TIMEOUT_MS});
        Some(App { config, response_path: steps })
    }

    /// Only for a variable that is a plain text in every case, since promptfoo converts any other in its own way.
    fn placeholder_of(&self, name: &str) -> Option<String> {
        let is_plain_text = |case: &&Variables| {
            !case.has_templates && case.values.get(name).and_then(Value::as_str).is_some_and(|text| !may_be_json(text))
        };
        self.cases.iter().all(is_plain_text).then(|| format!("${{input.{name}}}"))
    }
}

fn may_be_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

/// A template with each `{{ name }}` replaced. `None` where one has no replacement, or where it has other tags.
fn with_placeholders(template: &str, replacement: impl Fn(&str) -> Option<String>) -> Option<String> {
    let literal =
        |text: &str| (!has_tags(text) && !text.contains("${") && !text.ends_with('$')).then(|| text.to_owned());
    let (mut result, mut rest) = (String::new(), template);
    while let Some((before, tagged)) = rest.split_once("{{") {
        let (name, after) = tagged.split_once("}}")?;
        if !name.trim().trim_start_matches("env.").chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return None;
        }
        result += &(literal(before)? + &replacement(name.trim())?);
        rest = after;
    }
    Some(result + &literal(rest)?)
}
