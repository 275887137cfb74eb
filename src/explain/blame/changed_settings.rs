//! What the config says differently of a suite with code, split into suspects.

use serde_json::{Map, Value};

use crate::config::{Config, SuiteConfig};
use crate::json;
use crate::project::Project;
use crate::review::SettingChange;

/// A suite with the config that it is in.
#[derive(Clone)]
pub(super) struct SuiteSettings {
    pub(super) config: Config,
    pub(super) suite: SuiteConfig,
}

/// Gives the first settings the values that the second have for some keys.
type CopyKeys = fn(&mut SuiteSettings, SuiteSettings);

/// The keys of a suite that bear on its answers. Those in one row only make sense together.
const OF_A_SUITE: [(&[&str], CopyKeys); 10] = [
    (&["app", "promptPath", "promptId"], |to, from| {
        let SuiteConfig { app, prompt_path, prompt_id, .. } = from.suite;
        (to.suite.app, to.suite.prompt_path, to.suite.prompt_id) = (app, prompt_path, prompt_id);
    }),
    (&["promptRole"], |to, from| to.suite.prompt_role = from.suite.prompt_role),
    (&["template", "interpolate"], |to, from| {
        (to.suite.template, to.suite.interpolate) = (from.suite.template, from.suite.interpolate);
    }),
    (&["modelByProvider"], |to, from| to.suite.model_by_provider = from.suite.model_by_provider),
    (&["params"], |to, from| to.suite.params = from.suite.params),
    (&["paramsByProvider"], |to, from| to.suite.params_by_provider = from.suite.params_by_provider),
    (&["structuredOutput"], |to, from| to.suite.structured_output = from.suite.structured_output),
    (&["flowPath"], |to, from| to.suite.flow_path = from.suite.flow_path),
    (&["toolsModule"], |to, from| to.suite.tools_module = from.suite.tools_module),
    (&["mcpServers"], |to, from| to.suite.mcp_servers = from.suite.mcp_servers),
];

const OF_THE_CONFIG: [(&[&str], CopyKeys); 2] = [
    (&["providers", "defaultProvider"], |to, from| {
        (to.config.providers, to.config.default_provider) = (from.config.providers, from.config.default_provider);
    }),
    (&["toolRunner"], |to, from| to.config.tool_runner = from.config.tool_runner),
];

/// The values of these may be keys, and are not shown.
const PRIVATE_KEYS: [&str; 2] = ["env", "headers"];

pub(super) struct ChangedSetting {
    pub(super) shown: SettingChange,
    copy_keys: CopyKeys,
}

impl ChangedSetting {
    pub(super) fn take_back(&self, settings: &mut SuiteSettings, of_base: &SuiteSettings) {
        (self.copy_keys)(settings, of_base.clone());
    }
}

impl SuiteSettings {
    pub(super) fn of(project: &Project, suite: &SuiteConfig) -> Self {
        Self { config: project.config.clone(), suite: suite.clone() }
    }
}

/// `suite_ids` are the suite's id on the base and today. A tools module that only has checks is no suspect.
pub(super) fn between(
    base: &Project,
    today: &Project,
    suite_ids: (&str, &str),
    has_only_checks_in_tools: bool,
) -> Vec<ChangedSetting> {
    let (old, new) = (written_in(base), written_in(today));
    let suite_in = |config: &Value, id: &str| {
        let mut suites = config["suites"].as_array().into_iter().flatten();
        suites.find(|suite| suite["id"] == id).cloned().unwrap_or_default()
    };
    let (old_suite, new_suite) = (suite_in(&old, suite_ids.0), suite_in(&new, suite_ids.1));
    let is_of_subject = |(keys, _): &&(&[&str], CopyKeys)| !(has_only_checks_in_tools && keys.contains(&"toolsModule"));
    let of_suite = OF_A_SUITE.iter().filter(is_of_subject).filter_map(|row| compare(row, &old_suite, &new_suite));
    of_suite.chain(OF_THE_CONFIG.iter().filter_map(|row| compare(row, &old, &new))).collect()
}

/// A config that computes a path gives another one in a copy, which is no change.
fn written_in(project: &Project) -> Value {
    let written = project.document.root.value().unwrap_or_default();
    let Some(relocation) = &project.relocation else { return written };
    let (copy, work_tree) = (relocation.copy.to_string_lossy(), relocation.work_tree.to_string_lossy());
    json::map_strings(&written, &|text| text.replace(&*copy, &work_tree))
}

fn compare((keys, copy_keys): &(&[&str], CopyKeys), old: &Value, new: &Value) -> Option<ChangedSetting> {
    let differing: Vec<&str> = keys.iter().copied().filter(|key| !json::equal(&old[key], &new[key])).collect();
    let shown_of = |side: &Value, other: &Value| {
        let given = differing.iter().filter(|key| !side[key].is_null());
        let values: Vec<String> = given.map(|key| json::to_text(&parts_unlike(&side[key], &other[key]))).collect();
        values.join(", ")
    };
    let names: Vec<String> = differing.iter().map(|key| format!("`{key}`")).collect();
    let shown = SettingChange { what: names.join(" and "), removed: shown_of(old, new), added: shown_of(new, old) };
    // Where only a private value differs, both sides look alike.
    let shown = if shown.removed == shown.added { SettingChange::without_values(shown.what) } else { shown };
    (!differing.is_empty()).then_some(ChangedSetting { shown, copy_keys: *copy_keys })
}

/// A value without the keys that the other has alike, and with only the names of what may be private.
fn parts_unlike(value: &Value, other: &Value) -> Value {
    let Value::Object(fields) = value else { return value.clone() };
    let mut unlike = Map::new();
    for (key, part) in fields.iter().filter(|(key, part)| !json::equal(part, &other[key])) {
        let shown = match parts_unlike(part, &other[key]) {
            Value::Object(entries) if PRIVATE_KEYS.contains(&key.as_str()) => entries.keys().cloned().collect(),
            shown => shown,
        };
        unlike.insert(key.clone(), shown);
    }
    unlike.into()
}
