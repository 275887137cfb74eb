//! What the compiler keeps track of while it walks a flow file: where it is, and the mistakes and names so far.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::check::ValuePath;
use crate::engine::scope::ROOTS;
use crate::engine::template::Template;
use crate::engine::validate;
use crate::text::choose_from;

/// The most that a number in a flow file may be. A suite also bounds each case as a whole.
pub(super) const MAX_ITERATIONS: usize = 1000;
pub(super) const MAX_ATTEMPTS: usize = 100;
pub(super) const MAX_REPETITIONS: usize = 32;

#[derive(Clone, PartialEq)]
pub(crate) struct ModelChoice {
    pub(crate) provider: Option<String>,
    pub(crate) model: Option<String>,
}

/// Something, and the keys that lead to it in the file.
pub(crate) struct Placed<T> {
    pub(crate) at: Vec<String>,
    pub(crate) item: T,
}

pub(crate) struct Mistake {
    pub(crate) message: String,
    pub(crate) hint: String,
}

/// What a flow is compiled for.
pub(crate) struct Surroundings<'a> {
    pub(crate) has_terminal: bool,
    /// Whether keys were cut out for their own mistakes, and so must not be missed as well.
    pub(crate) is_damaged: bool,
    pub(crate) read_schema: &'a mut dyn FnMut(&str) -> Result<Value, String>,
}

pub(super) struct Compiler<'a> {
    pub(super) surroundings: Surroundings<'a>,
    pub(super) at: Vec<String>,
    pub(super) mistakes: Vec<Placed<Mistake>>,
    pub(super) models: Vec<Placed<ModelChoice>>,
    pub(super) tools: Vec<Placed<String>>,
    pub(super) defined: BTreeSet<String>,
    /// The file's own `vars`, which may shadow `last` and the like.
    pub(super) own: BTreeSet<String>,
    pub(super) used: Vec<Placed<String>>,
    /// The items of each `random` source so far.
    pub(super) lotteries: Vec<String>,
    pub(super) asks_a_model: bool,
    pub(super) asks_the_suites_model: bool,
}

impl Compiler<'_> {
    /// Compiles what stands under one more key.
    pub(super) fn under<T>(&mut self, key: impl ToString, compile: impl FnOnce(&mut Self) -> T) -> T {
        self.at.push(key.to_string());
        let compiled = compile(self);
        self.at.pop();
        compiled
    }

    pub(super) fn placed<T>(&self, item: T) -> Placed<T> {
        Placed { at: self.at.clone(), item }
    }

    pub(super) fn refuse(&mut self, message: impl Into<String>, hint: &str) {
        self.mistakes.push(self.placed(Mistake { message: message.into(), hint: hint.to_owned() }));
    }

    pub(super) fn miss(&mut self, message: &str, hint: &str) {
        if !self.surroundings.is_damaged {
            self.refuse(message, hint);
        }
    }

    pub(super) fn template(&mut self, text: &str) -> Template {
        let template = Template::parse(text).unwrap_or_else(|(_, mistake)| {
            self.refuse(mistake, "correct the `${…}`");
            Template::verbatim(String::new())
        });
        for path in template.paths() {
            if path.first().is_some_and(|root| ROOTS.contains(&root) && !self.own.contains(root)) {
                self.check_parts(path);
            }
            self.used.extend(path.first().map(|name| self.placed(name.to_owned())));
        }
        template
    }

    /// Checks what follows one of the roots.
    pub(super) fn check_parts(&mut self, path: &ValuePath) {
        const OF_MESSAGE: [&str; 3] = ["content", "json", "role"];
        let text = path.to_string();
        let (part, known) = match text.split('.').collect::<Vec<_>>()[..] {
            ["vars", name, ..] => return self.used.push(self.placed(name.to_owned())),
            ["last", part, ..] | ["messages", _, part, ..] => (part, OF_MESSAGE),
            ["toolCalls", _, part, ..] => (part, ["name", "args", "result"]),
            _ => return,
        };
        if !known.contains(&part) {
            self.refuse(
                format!("there is no `{part}` in `{}`", path.first().unwrap_or_default()),
                &choose_from(part, known),
            );
        }
    }

    /// Compiles steps that start with no variables.
    pub(super) fn isolated<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.defined, ROOTS.into_iter().map(str::to_owned).collect());
        let used_before = self.used.len();
        let compiled = compile(self);
        let inner = std::mem::replace(&mut self.defined, outer);
        for Placed { at, item } in
            self.used.split_off(used_before).into_iter().filter(|name| !inner.contains(&name.item))
        {
            let message = format!("there is no variable `{item}` in an isolated subroutine");
            let item = Mistake { message, hint: "`set` it there, or drop `isolatedContext`".to_owned() };
            self.mistakes.extend((!self.surroundings.is_damaged).then_some(Placed { at, item }));
        }
        compiled
    }

    pub(super) fn bounded(&mut self, key: &str, number: Option<usize>, limit: usize) -> Option<usize> {
        if number.is_some_and(|number| !(1..=limit).contains(&number)) {
            self.under(key, |this| {
                this.refuse(format!("`{key}` is out of range"), &format!("give a number from 1 to {limit}"))
            });
        }
        number.map(|number| number.min(limit))
    }

    /// A schema that is given in place, or by the path of its file.
    pub(super) fn schema(&mut self, given: &Value) -> Value {
        let read = given.as_str().map_or(Ok(given.clone()), |path| (self.surroundings.read_schema)(path));
        read.and_then(|schema| validate::fitting(schema.clone()).map(|_| schema)).unwrap_or_else(|mistake| {
            self.under("schema", |this| {
                this.refuse(mistake, "give a JSON Schema, or the path of one from the flow's folder")
            });
            true.into()
        })
    }
}
