//! A flow file, read and checked against the suite that it is to run in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Project, Prompt, Target};
use crate::config::SuiteConfig;
use crate::config::document::{Document, Node};
use crate::engine::flow_file::{FlowFile, FlowSpec, Mistake, Placed, Surroundings};
use crate::error::{Diagnostics, Problem};
use crate::files::TextFile;
use crate::text::choose_from;
use crate::tool::ToolSet;

pub(crate) struct SuiteFlow {
    pub(crate) file: FlowFile,
    pub(crate) stored: StoredFlow,
    document: Document,
}

/// All that a flow was made from, so that a gate can run it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredFlow {
    source: Value,
    /// The schemas that it names, by their paths.
    schemas: BTreeMap<String, Value>,
}

impl SuiteFlow {
    pub(crate) fn read(path: &Path, has_terminal: bool, found: &mut Diagnostics) -> Option<Self> {
        let document = found.take(TextFile::read(path).and_then(Document::parse_yaml))?;
        if let Some(warning) = document.text_cut_by_comment([&document.root]) {
            found.warn(warning);
        }
        let read_schema = |name: &str| {
            let schema = Document::read_json(&path.with_file_name(name)).map_err(|problem| problem.headline())?;
            Ok(schema.root.value().unwrap_or_default())
        };
        Self::compile(document, has_terminal, read_schema, found)
    }

    pub(crate) fn restore(stored: &StoredFlow) -> Result<Self, Problem> {
        let file = TextFile::new(Path::new("its flow"), String::new());
        let document = Document { file, root: Node::of(stored.source.clone(), None) };
        let read_schema = |name: &str| stored.schemas.get(name).cloned().ok_or_else(|| format!("`{name}` is missing"));
        let mut found = Diagnostics::default();
        let flow = Self::compile(document, false, read_schema, &mut found);
        flow.ok_or_else(|| Problem::new(found.errors.first().map(Problem::headline).unwrap_or_default()))
    }

    fn compile(
        mut document: Document,
        has_terminal: bool,
        read: impl Fn(&str) -> Result<Value, String>,
        found: &mut Diagnostics,
    ) -> Option<Self> {
        let (mut own, mut schemas) = (Diagnostics::default(), BTreeMap::new());
        let file = document.typed::<FlowSpec>(&mut own).map(|spec| {
            let read_schema =
                &mut |name: &str| read(name).inspect(|schema| drop(schemas.insert(name.to_owned(), schema.clone())));
            let (file, mistakes) =
                spec.compile(Surroundings { has_terminal, is_damaged: !own.errors.is_empty(), read_schema });
            for Placed { at, item: Mistake { message, hint } } in mistakes {
                own.error(document.problem(&at, message).hint(hint));
            }
            file
        });
        own.errors.sort_by_key(|problem| problem.line);
        let file = found.take(own.finish(file))?;
        let stored = StoredFlow { source: document.root.value().unwrap_or_default(), schemas };
        Some(Self { file, stored, document })
    }

    /// Its own file, and those of the schemas that it names.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let path = &self.document.file.path;
        self.stored.schemas.keys().map(|name| path.with_file_name(name)).chain([path.clone()])
    }

    /// Notes what would keep a suite with this flow from testing its prompt.
    pub(super) fn check_prompt(&self, prompt: &Prompt, found: &mut Diagnostics) {
        let at_steps = |message: &str| self.document.problem(&["steps"], message);
        if !self.file.asks_a_model {
            found.error(
                at_steps("no model answers in this flow, so it tests nothing").hint("add `- assistant: {llm: {}}`"),
            );
        } else if !self.file.uses_prompt {
            found.warn(at_steps("this flow never uses the suite's prompt").hint("add `- system: \"${prompt}\"`"));
        }
        if self.file.asks_a_model && !self.file.asks_the_suites_model {
            let problem = at_steps("every answer names its own model, so the model that reports name is never asked");
            found.warn(
                problem.hint("leave `model` out of the step under test, so that `--model` and `compare` reach it"),
            );
        }
        self.check_expansion(prompt, found);
    }

    pub(crate) fn check_expansion(&self, prompt: &Prompt, found: &mut Diagnostics) {
        if prompt.is_expanded_by_flows()
            && let Some((offset, Mistake { message, hint })) = self.file.check_prompt(&prompt.text)
        {
            found.error(prompt.problem_at(offset, message).hint(hint));
        }
    }

    pub(crate) fn check_tools(&self, tools: Option<&ToolSet>, found: &mut Diagnostics) {
        let known = || tools.into_iter().flat_map(|tools| tools.catalog.specs().iter()).map(|spec| spec.name.as_str());
        for Placed { at, item } in self.file.tools.iter().filter(|named| known().all(|name| name != named.item)) {
            found.error(
                self.document.problem(at, format!("the suite has no tool `{item}`")).hint(choose_from(item, known())),
            );
        }
    }

    /// The models that it names besides `own`, which is the suite's.
    pub(crate) fn targets(&self, project: &Project, suite: &SuiteConfig, own: &Target) -> Result<Vec<Target>, Problem> {
        let target = |Placed { at, item }: &Placed<crate::engine::flow_file::ModelChoice>| {
            let provider = item.provider.as_deref().unwrap_or(&own.provider);
            let model = item.model.as_deref().or((provider == own.provider).then_some(own.identity.model.as_str()));
            let found = project.target(suite, Some(provider), model);
            found.map_err(|problem| Problem { hint: problem.hint, ..self.document.problem(at, problem.message) })
        };
        self.file.models.iter().map(target).collect()
    }
}

/// The JSON Schema of flow files, for editors.
pub(crate) fn flow_json_schema() -> Value {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<FlowSpec>().to_value()
}
