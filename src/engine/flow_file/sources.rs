//! A flow's sources.

use std::sync::Arc;

use serde_json::Value;

use super::compiler::{Compiler, MAX_ATTEMPTS, ModelChoice};
use super::spec::{ItemsSpec, LlmSpec, Short, SourceSpec, ValidatorSpec};
use crate::engine::source::{Items, List, Literal, Random, cli};
use crate::engine::template::ValueTemplate;
use crate::engine::{Llm, Source, Validated};
use crate::model::{Role, Sampling};

impl Compiler<'_> {
    pub(super) fn literal(&mut self, key: &str, text: &str) -> Literal {
        Literal(Ok(self.under(key, |this| this.template(text))))
    }

    /// A source outside a `parallel` step.
    pub(super) fn lone_source(&mut self, spec: &SourceSpec, role: Role) -> Validated {
        if spec.repetitions.is_some() {
            self.under("repetitions", |this| this.refuse("only a `parallel` step repeats its sources", "use a `loop`"));
        }
        self.source(spec, role)
    }

    pub(super) fn source(&mut self, spec: &SourceSpec, role: Role) -> Validated {
        let kinds = [
            spec.llm.is_some(),
            spec.literal.is_some(),
            spec.list.is_some(),
            spec.random.is_some(),
            spec.cli.is_some(),
        ];
        if kinds.into_iter().filter(|is_given| *is_given).count() > 1 {
            self.refuse("this source is of two kinds", "keep one of `llm`, `literal`, `list`, `random` and `cli`");
        }
        if let Some(word @ ("llm" | "cli")) = spec.literal.as_deref() {
            self.refuse(format!("this would be the text `{word}`"), &format!("write `{{{word}: {{}}}}`"));
        }
        let (list, random) = (spec.list.as_ref().map(|list| &list.0), spec.random.as_ref().map(|random| &random.0));
        let cycle = spec.cycle.or(list.or(random).and_then(|items| items.cycle));
        let seed = spec.seed.or(random.or(list).and_then(|items| items.seed));
        for (key, kind, is_stray) in [
            ("cycle", "list", cycle.is_some() && list.is_none()),
            ("seed", "random", seed.is_some() && random.is_none()),
        ] {
            if is_stray {
                self.under(key, |this| this.miss(&format!("only a `{kind}` source has `{key}`"), "remove it"));
            }
        }
        let source: Arc<dyn Source> = match (&spec.literal, list, random) {
            (Some(text), ..) => Arc::new(self.literal("literal", text)),
            (_, Some(list), _) => Arc::new(List { items: self.items("list", list), cycles: cycle.unwrap_or(false) }),
            (.., Some(random)) => {
                Arc::new(Random { items: self.items("random", random), seed, salt: self.salt(&random.items) })
            }
            _ if spec.cli.is_some() || (spec.llm.is_none() && role == Role::User) => {
                if !self.surroundings.has_terminal && (spec.cli.is_some() || !self.surroundings.is_damaged) {
                    let hint = "use a `list`, or an `llm` as a simulated user; `promptmgr chat --flow` runs flows with a person";
                    self.under("cli", |this| {
                        this.refuse("this source needs a person at a terminal, and a suite has none", hint)
                    });
                }
                Arc::new(spec.cli.as_ref().map_or(cli(""), |Short(given)| cli(&given.prompt).default(&given.default)))
            }
            _ => Arc::new(self.under("llm", |this| this.llm(&spec.llm.clone().unwrap_or_default(), role))),
        };
        if spec.validate.is_none() && spec.max_attempts.is_some() {
            self.under("maxAttempts", |this| {
                this.miss("without `validate`, no try is ever rejected", "add one, or remove this")
            });
        }
        self.validated(Validated::new(source), spec.validate.as_deref(), spec.max_attempts, spec.raise_error)
    }

    pub(super) fn validated(
        &mut self,
        mut source: Validated,
        validator: Option<&Short<ValidatorSpec>>,
        max_attempts: Option<usize>,
        raises: Option<bool>,
    ) -> Validated {
        if let Some(Short(spec)) = validator {
            source = source.validate(self.under("validate", |this| this.validator(spec)));
        }
        source
            .max_attempts(self.bounded("maxAttempts", max_attempts, MAX_ATTEMPTS).unwrap_or(1))
            .raise_error(raises.unwrap_or(true))
    }

    /// Follows from the items and not from the step's place, so that editing other steps changes no draw.
    fn salt(&mut self, items: &Value) -> String {
        let items = items.to_string();
        self.lotteries.push(items.clone());
        format!("{items} {}", self.lotteries.iter().filter(|earlier| **earlier == items).count())
    }

    fn items(&mut self, key: &str, spec: &ItemsSpec) -> Items {
        self.under(key, |this| {
            let is_lone_value = |text: &str| text.starts_with("${") && text.find('}') == Some(text.len() - 1);
            if !matches!(&spec.items, Value::Array(items) if !items.is_empty())
                && !spec.items.as_str().is_some_and(is_lone_value)
            {
                this.refuse(format!("`{key}` has no items"), "give a list, or a `${…}` that holds one");
            }
            Items::new(ValueTemplate::new(&spec.items, &mut |text| this.template(text)))
        })
    }

    pub(super) fn llm(&mut self, spec: &LlmSpec, role: Role) -> Llm {
        self.asks_a_model |= role == Role::Assistant;
        self.asks_the_suites_model |= role == Role::Assistant && spec.model.is_none();
        let choice = ModelChoice { provider: spec.provider.clone(), model: spec.model.clone() };
        let slot = match self.models.iter().position(|known| known.item == choice) {
            _ if choice.provider.is_none() && choice.model.is_none() => 0,
            Some(index) => index + 1,
            None => {
                self.models.push(self.placed(choice));
                self.models.len()
            }
        };
        if role != Role::Assistant && spec.tools.as_ref().is_some_and(|tools| !tools.is_empty()) {
            self.under("tools", |this| this.refuse("only the assistant can use the suite's tools", "remove them"));
        }
        self.under("tools", |this| this.note_tools(spec.tools.as_deref()));
        let LlmSpec { temperature, max_tokens, top_p, top_k, tool_choice, max_tool_calls, .. } = *spec;
        Llm {
            slot,
            only: spec.tools.clone(),
            instructions: spec.instructions.as_ref().map(|text| self.literal("instructions", text)),
            tool_choice,
            max_tool_calls,
            params: spec.params.clone().into(),
            sampling: Sampling { temperature, max_tokens, top_p, top_k },
            ..Llm::default()
        }
    }

    pub(super) fn note_tools(&mut self, names: Option<&[String]>) {
        for (index, name) in names.unwrap_or_default().iter().enumerate() {
            let placed = self.under(index, |this| this.placed(name.clone()));
            self.tools.push(placed);
        }
    }
}
