//! A flow's paths, conditions and validators.

use std::sync::Arc;

use super::compiler::Compiler;
use super::spec::{KeywordMode, ValidatorSpec};
use crate::check::{CheckSpec, Comparison, Op, Truth, ValuePath};
use crate::engine::control::Computed;
use crate::engine::scope::{ROOTS, Scope};
use crate::engine::template::ValueTemplate;
use crate::engine::{Cause, Validator, validate};
use crate::text::choose_from;

impl Compiler<'_> {
    fn path(&mut self, text: &str) -> ValuePath {
        let path = ValuePath::parse_with_wildcards(text).unwrap_or_else(|mistake| {
            self.refuse(mistake, "correct the path");
            ValuePath::default()
        });
        match path.split_first() {
            Some((root, _)) if ROOTS.contains(&root) => self.check_parts(&path),
            Some((root, _)) if self.defined.contains(root) => {
                self.refuse(format!("a path cannot start at `{root}`"), &format!("write `vars.{text}`"));
            }
            Some((root, _)) => self.refuse(format!("a path cannot start at `{root}`"), &choose_from(root, ROOTS)),
            None if text.is_empty() => self.refuse("the path is empty", &choose_from("", ROOTS)),
            _ => {}
        }
        path
    }

    /// A path that has to lead to one value.
    pub(super) fn single_path(&mut self, text: &str) -> ValuePath {
        if text.contains("[*]") {
            self.refuse("this path has to lead to one value", "give an index in place of `[*]`");
        }
        self.path(text)
    }

    pub(super) fn condition(&mut self, spec: &CheckSpec) -> Computed<bool> {
        let truth = self.truth(spec);
        Arc::new(move |scope| Ok(truth(scope)? == Truth::True))
    }

    fn truth(&mut self, spec: &CheckSpec) -> Computed<Truth> {
        if let Err(mistake) = spec.check_modifiers() {
            self.miss(&mistake, "correct the condition");
        } else if spec.expected_path.is_some() {
            self.refuse("a flow cannot read `expected`", "give a `value`, which may use `${input…}`");
        } else if spec.name.is_some() {
            self.refuse("a flow's condition has no `name`", "remove it");
        } else if spec.transform.is_some() {
            self.refuse("a flow's condition has no `transform`", "remove it");
        }
        let (key, parts) = match (spec.path.as_ref().zip(spec.op), &spec.all, &spec.any) {
            (Some((path, op)), None, None) => return self.comparison(path, op, spec),
            (None, Some(parts), None) if spec.path.is_none() && !parts.is_empty() => ("all", parts),
            (None, None, Some(parts)) if spec.path.is_none() && !parts.is_empty() => ("any", parts),
            _ => {
                self.miss("this is no whole condition", "give `path` and `op`, or a list under `all` or `any`");
                return Arc::new(|_| Ok(Truth::Void));
            }
        };
        let compile = |this: &mut Self| {
            parts.iter().enumerate().map(|(index, part)| this.under(index, |this| this.truth(part))).collect()
        };
        let (parts, is_any, not): (Vec<_>, _, _) = (self.under(key, compile), key == "any", spec.not);
        Arc::new(move |scope| {
            let mut so_far = Truth::from(!is_any);
            for part in &parts {
                so_far = if is_any { so_far.max(part(scope)?) } else { so_far.min(part(scope)?) };
                // A later part may use a variable that an earlier one asks about.
                if so_far == is_any.into() || (so_far == Truth::Void && !is_any && !not) {
                    break;
                }
            }
            Ok(so_far.turned_if(not))
        })
    }

    fn comparison(&mut self, path: &str, op: Op, spec: &CheckSpec) -> Computed<Truth> {
        let (path, spec) = (self.under("path", |this| this.path(path)), spec.clone());
        let holds = move |comparison: &Comparison, scope: Scope| {
            let (root, rest) = scope.root(&path);
            comparison.holds_at(&rest, root.as_deref()).map_err(Cause::Limit)
        };
        if let Some(value) = spec.value.as_ref().filter(|value| !op.asks_outside() && value.to_string().contains("${"))
        {
            let operand = self.under("value", |this| ValueTemplate::new(value, &mut |text| this.template(text)));
            return Arc::new(move |scope| {
                holds(&Comparison::new(op, Some(&operand.value(scope)?), &spec).map_err(Cause::Type)?, scope)
            });
        }
        match Comparison::new(op, spec.value.as_ref(), &spec) {
            Ok(comparison) => Arc::new(move |scope| holds(&comparison, scope)),
            Err(mistake) => {
                let key = if op.asks_outside() { "op" } else { "value" };
                self.under(key, |this| this.refuse(mistake, &format!("correct the `{key}`")));
                Arc::new(|_| Ok(Truth::Void))
            }
        }
    }

    pub(super) fn validator(&mut self, spec: &ValidatorSpec) -> Validator {
        let (mut parts, known) = (Vec::new(), self.mistakes.len());
        if let Some(length) = &spec.length {
            let range = length.min.unwrap_or(0)..=length.max.unwrap_or(usize::MAX);
            if range.is_empty() || (length.min, length.max) == (None, None) {
                self.under("length", |this| {
                    this.miss("no text, or every text, has this length", "give a `min` below the `max`")
                });
            }
            parts.push(validate::length(range));
        }
        if let Some(regex) = spec.regex.as_ref().map(|regex| &regex.0) {
            let built = validate::matching(&regex.pattern, !regex.no_match);
            parts.extend(
                built.map_err(|mistake| self.under("regex", |this| this.refuse(mistake, "correct the pattern"))),
            );
        }
        if let Some(keyword) = spec.keyword.as_ref().map(|keyword| &keyword.0) {
            if keyword.words.is_empty() {
                self.under("keyword", |this| this.miss("`keyword` has no words", "list some"));
            }
            let mut words = validate::keyword(&keyword.words);
            words = if keyword.mode == KeywordMode::Exclude { words.exclude() } else { words };
            parts.push(if keyword.case_sensitive { words.case_sensitive() } else { words }.into());
        }
        if let Some(json) = &spec.json {
            parts.push(validate::json_schema(
                self.under("json", |this| this.schema(json.schema.as_ref().unwrap_or(&true.into()))),
            ));
        }
        parts.extend(spec.custom.as_ref().map(|custom| self.under("custom", |this| this.check(custom))));
        if spec.path.is_some() || spec.op.is_some() {
            let (path, value) = (spec.path.clone().or(Some("last.content".to_owned())), spec.value.clone());
            parts.push(self.check(&CheckSpec {
                path,
                op: spec.op,
                value,
                not: spec.not,
                ignore_case: spec.ignore_case,
                ..CheckSpec::default()
            }));
        }
        for (key, group) in [("all", &spec.all), ("any", &spec.any)] {
            let Some(group) = group.as_ref().filter(|group| !group.is_empty()) else { continue };
            let compile = |this: &mut Self| {
                group.iter().enumerate().map(|(index, part)| this.under(index, |this| this.validator(part))).collect()
            };
            let group: Vec<_> = self.under(key, compile);
            parts.push(if key == "all" { validate::all(group) } else { validate::any(group) });
        }
        if parts.is_empty() && self.mistakes.len() == known {
            self.miss(
                "this validator checks nothing",
                "give `length`, `regex`, `keyword`, `json`, `custom`, `all` or `any`",
            );
        }
        let validator = validate::all(parts);
        match spec.instruction.as_ref().map(|text| self.under("instruction", |this| this.template(text))) {
            Some(words) => {
                Validator::new(move |text, scope| validator.judge(text, scope)?.map(|_| words.text(scope)).transpose())
            }
            None => validator,
        }
    }

    /// A condition as a validator.
    fn check(&mut self, spec: &CheckSpec) -> Validator {
        let holds = self.condition(spec);
        let instruction = match (&spec.path, spec.op) {
            (Some(path), Some(op)) => {
                let value = spec.value.as_ref().map(|value| format!(" {value}")).unwrap_or_default();
                format!(
                    "Reply so that this holds: `{path}` {}{}{value}.",
                    if spec.not { "not " } else { "" },
                    op.name()
                )
            }
            _ => "That reply is not acceptable. Try again.".to_owned(),
        };
        Validator::new(move |_, scope| Ok((!holds(scope)?).then(|| instruction.clone())))
    }
}
