//! Writes the example project, which is this repository's own.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

pub(crate) use super::written::Written;
use super::{ignore_file, workflow};
use crate::config::{self, Config, JSON_NAME, TYPESCRIPT_NAME};
use crate::error::Problem;
use crate::files::TextFile;

const SCHEMA_NAME: &str = "promptmgr.schema.json";

const FLOW_SCHEMA_NAME: &str = "promptmgr.flow.schema.json";

macro_rules! embed {
    ($path:literal) => {
        ($path, include_str!(concat!("../../", $path)))
    };
}

const CONFIG: (&str, &str) = embed!("promptmanager.config.ts");

const FILES: &[(&str, &str)] = &[
    embed!("promptmgr.d.ts"),
    embed!("prompts/customer-email-parser/v1.0.0.md"),
    embed!("prompts/customer-email-parser/v1.1.0.md"),
    embed!("prompts/customer-email-parser/v1.2.0.md"),
    embed!("evals/customer-email/dataset.jsonl"),
    embed!("evals/customer-email/schema.json"),
    embed!("evals/customer-email/assertions.json"),
    embed!("evals/customer-email/baseline.json"),
    embed!("evals/customer-email/recordings/customer-email-parser/local-v1.0.0.jsonl"),
    embed!("evals/customer-email/recordings/customer-email-parser/local-v1.1.0.jsonl"),
    embed!("evals/customer-email/recordings/customer-email-parser/local-v1.2.0.jsonl"),
    embed!("prompts/seat-desk/v1.0.0.md"),
    embed!("evals/seat-desk/flow.yaml"),
    embed!("evals/seat-desk/dataset.jsonl"),
    embed!("evals/seat-desk/schema.json"),
    embed!("evals/seat-desk/recordings/seat-desk/local-v1.0.0.jsonl"),
    embed!("prompts/claim-review/v1.0.0.md"),
    embed!("evals/claim-review/dataset.jsonl"),
    embed!("evals/claim-review/schema.json"),
    embed!("evals/claim-review/assertions.json"),
    embed!("evals/claim-review/recordings/claim-review/local-v1.0.0.jsonl"),
    embed!("tools/customer-email-tools.mjs"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum ConfigFormat {
    Ts,
    Json,
}

/// Writes the files that `folder` lacks, or with `force`, all of them.
pub(crate) fn init(folder: &Path, format: ConfigFormat, force: bool) -> Result<Vec<(Written, PathBuf)>, Problem> {
    let (mut configs, rival) = match format {
        ConfigFormat::Ts => (vec![(TYPESCRIPT_NAME, CONFIG.1.to_owned())], JSON_NAME),
        ConfigFormat::Json => (json_config()?, TYPESCRIPT_NAME),
    };
    let mut written = Vec::new();
    // A second config would hide the first, or be hidden by it.
    if folder.join(rival).exists() {
        if force {
            let problem = Problem::new("a project has one config, and this one is of the other format");
            return Err(problem
                .in_file(&folder.join(rival))
                .hint("delete it first, or choose its format with `--config-format`"));
        }
        configs.clear();
        written.push((Written::Kept, folder.join(rival)));
    }
    configs.push((FLOW_SCHEMA_NAME, format!("{:#}\n", crate::project::flow_json_schema())));
    let configs = configs.iter().map(|(name, text)| (*name, text.as_str()));
    for (name, text) in configs.chain(FILES.iter().copied()) {
        let path = folder.join(name);
        written.push((Written::create(&path, text.as_bytes(), force)?, path));
    }
    written.push(workflow::write(folder, workflow::Replies::Recorded, force)?);
    let ignore = folder.join(".gitignore");
    written.push((ignore_file::complete(&ignore)?, ignore));
    Ok(written)
}

/// The example's config as JSON, and the schema that it points to.
fn json_config() -> Result<Vec<(&'static str, String)>, Problem> {
    let outline = config::outline(TextFile::new(Path::new(CONFIG.0), CONFIG.1.to_owned()))?;
    let mut config = Map::from_iter([("$schema".to_owned(), format!("./{SCHEMA_NAME}").into())]);
    config.extend(outline.root.value().as_ref().and_then(Value::as_object).cloned().unwrap_or_default());
    let schema = schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Config>();
    Ok(vec![(JSON_NAME, format!("{:#}\n", Value::from(config))), (SCHEMA_NAME, format!("{:#}\n", schema.as_value()))])
}
