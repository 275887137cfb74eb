//! How the keys of a suite's `app` have to agree, with each other and with the suite's.

use super::app::{AppConfig, AppForm};
use super::settings::SuiteConfig;
use crate::check::{Template, ValuePath};
use crate::json;
use crate::model::store::IgnoredText;
use crate::model::{parse_header, parse_url};
use crate::trace::Stage;

const PORT: &str = "${port}";

/// A mistake at a key of the suite, or at one inside its `app`.
pub(super) struct Mistake {
    pub(super) keys: Vec<&'static str>,
    pub(super) message: String,
    pub(super) hint: &'static str,
}

#[derive(Default)]
struct Mistakes(Vec<Mistake>);

pub(super) fn mistakes_in(app: &AppConfig, suite: &SuiteConfig) -> Vec<Mistake> {
    let mut found = Mistakes::default();
    found.check_suite(suite);
    found.check_values(app);
    match app.form() {
        Some(form) => {
            found.check_keys_fit(app, form);
            found.check_form(app, form);
        }
        None if app.start.is_some() && app.url.is_none() => {
            found.at("start", "`start` has no `url` to post to", "add one, as in `http://127.0.0.1:${port}/chat`");
        }
        None => found.0.push(Mistake {
            keys: vec!["app"],
            message: "an app needs just one of `module`, `command` and `url`".to_owned(),
            hint: "`module` is a file with a function, `command` reads stdin, and `url` is posted to",
        }),
    }
    found.0
}

impl Mistakes {
    fn at(&mut self, key: &'static str, message: impl Into<String>, hint: &'static str) {
        self.0.push(Mistake { keys: vec!["app", key], message: message.into(), hint });
    }

    /// A key that shapes requests would seem to be tested, while an app writes its own.
    fn check_suite(&mut self, suite: &SuiteConfig) {
        let keys = [
            ("flowPath", suite.flow_path.is_some()),
            ("promptRole", suite.prompt_role.is_some()),
            ("template", suite.template.is_some()),
            ("interpolate", suite.interpolate),
            ("structuredOutput", suite.structured_output),
            ("stopAtToolCall", suite.stop_at_tool_call),
            ("params", !suite.params.is_empty()),
            ("paramsByProvider", !suite.params_by_provider.is_empty()),
            ("mcpServers", !suite.mcp_servers.is_empty()),
            ("trace", suite.trace.is_some_and(|stage| stage != Stage::Passive)),
        ];
        for (key, _) in keys.into_iter().filter(|(_, is_set)| *is_set) {
            let message = format!("this `{key}` has no effect on an app, which writes its own requests");
            self.0.push(Mistake { keys: vec![key], message, hint: "remove it" });
        }
    }

    fn check_values(&mut self, app: &AppConfig) {
        if let Err(message) = IgnoredText::new(&app.ignore) {
            self.at("ignore", message, r"write one as in `\d{4}-\d\d-\d\d`, without lookarounds");
        }
        if let Some(Err(message)) = app.output_path.as_deref().map(ValuePath::parse) {
            self.at("outputPath", message, "write it as in `choices[0].text`");
        }
        for text in app.body.iter().flat_map(json::strings_in) {
            if let Err((_, message)) = Template::of_case(text, &["input"]) {
                self.at("body", message, "write it as in `${input}` or `${input.question}`");
            }
        }
        if app.body.as_ref().is_some_and(|body| !body.to_string().contains("${")) {
            self.at("body", "`body` does not use the input, so every case would ask the same", "put `${input}` in it");
        }
        for (name, _) in app.headers.iter().filter(|(name, value)| parse_header(name, value).is_none()) {
            let hint = "a name has no spaces, and a value has no line breaks";
            self.at("headers", format!("the header `{name}` cannot be sent"), hint);
        }
        if app.env.iter().any(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
            self.at("env", "a variable in `env` cannot be set", r#"write it as in `{"MODE": "test"}`"#);
        }
    }

    fn check_keys_fit(&mut self, app: &AppConfig, form: AppForm) {
        let has_url = app.url.is_some();
        let keys = [
            ("export", app.export.is_some(), matches!(form, AppForm::Function { .. }), "`module`"),
            ("args", !app.args.is_empty(), matches!(form, AppForm::Command { .. }), "`command`"),
            ("body", app.body.is_some(), has_url, "`url`"),
            ("headers", !app.headers.is_empty(), has_url, "`url`"),
            ("ready", app.ready.is_some(), app.start.is_some(), "`start`"),
            ("baselineUrl", app.baseline_url.is_some(), app.is_deployment(), "a `url` that has no `start`"),
            ("deployed", app.deployed, !has_url, "`module` or `command`"),
            ("env", !app.env.is_empty(), !app.is_deployment(), "an app that promptmgr starts"),
        ];
        for (key, _, _, partner) in keys.into_iter().filter(|(_, is_set, fits, _)| *is_set && !fits) {
            self.at(key, format!("`{key}` goes only with {partner}"), "remove it");
        }
    }

    fn check_form(&mut self, app: &AppConfig, form: AppForm) {
        match form {
            AppForm::Function { .. } if app.export.as_deref() == Some("") => {
                self.at("export", "`export` is empty", "name the function");
            }
            AppForm::Command { command: "" } => self.at("command", "`command` is empty", "name the program"),
            AppForm::Function { .. } | AppForm::Command { .. } => {}
            AppForm::Server { start, url } => {
                if start.first().is_none_or(String::is_empty) {
                    self.at("start", "`start` names no program", r#"write it as in `["node", "server.js"]`"#);
                }
                // The port has to be the address's own, and not just appear somewhere in it.
                let port_of = |port: &str| parse_url(&url.replace(PORT, port))?.port();
                if (port_of("1"), port_of("2")) != (Some(1), Some(2)) {
                    let message = "`url` does not use `${port}`, so it could reach a server that is already running";
                    self.at("url", message, "write it as in `http://127.0.0.1:${port}/chat`");
                }
            }
            AppForm::Deployment { url } => {
                if url.contains(PORT) {
                    self.at("url", "`${port}` is the port of `start`, and there is none", "add `start`");
                }
                if app.baseline_url.as_deref() == Some(url) {
                    let message = "`baselineUrl` is the same as `url`, so both sides would be the same code";
                    self.at("baselineUrl", message, "name a deployment of the base, or add `start`");
                }
            }
        }
    }
}
