//! A suite's or a case's check, ready to run.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::finding::MAX_FINDINGS;
use super::operand::{Operand, is_empty_text};
use super::output::PlainReply;
use super::rubrics::ready_rubric;
use super::template::TemplateValues;
use super::{
    Answer, Answers, CheckResult, CheckSpec, Comparison, Measured, Op, Place, Question, Template, Truth, ValuePath,
    Wanted,
};

const DEFAULT_THRESHOLD: f64 = 0.8;

/// What checks may know of a case.
pub(crate) trait CaseValues {
    fn input(&self) -> Value;
    fn expected(&self) -> Option<&Value>;
    fn checks(&self) -> &[Check];
}

impl<T: CaseValues + ?Sized> TemplateValues for T {
    /// The value at a path that starts at `input` or `expected`.
    fn value_for(&self, path: &ValuePath) -> Option<Value> {
        match path.split_first()? {
            ("input", rest) => rest.find(&self.input()).cloned(),
            ("expected", rest) => rest.find(self.expected()?).cloned(),
            _ => None,
        }
    }
}

/// The values of one sample that checks look at.
#[derive(Clone, Copy)]
pub(crate) struct CheckInput<'a> {
    pub(crate) case: &'a dyn CaseValues,
    pub(crate) output: &'a super::Output,
    /// Gives any other value that a path can start at.
    pub(crate) root: &'a dyn Fn(&str) -> Option<Value>,
    pub(crate) answers: &'a Answers,
}

/// A [`CheckInput`] whose output has been read once for all checks.
#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    pub(super) input: CheckInput<'a>,
    /// The output, without the white space around a text.
    pub(super) output: &'a Value,
    pub(super) plain_reply: Option<&'a PlainReply>,
}

impl CheckInput<'_> {
    pub(super) fn with_reading<T>(self, work: impl FnOnce(Reading) -> T) -> T {
        let plain_reply = self.output.as_plain_reply(|| (self.root)("text"));
        let output = plain_reply.as_ref().map_or(&self.output.value, |reply| reply.main_reading(self.case.expected()));
        work(Reading { input: self, output, plain_reply: plain_reply.as_ref() })
    }
}

#[derive(Debug)]
pub(crate) enum Check {
    One(Box<Leaf>),
    Group {
        name: Option<String>,
        is_any: bool,
        not: bool,
        parts: Vec<Check>,
    },
    /// Stands for a check that is not written yet, and says what is missing.
    Todo(String),
}

#[derive(Debug)]
pub(crate) struct Leaf {
    pub(super) place: Place,
    /// What a judge is to see besides.
    pub(super) context: Option<Place>,
    pub(crate) op: Op,
    operand: Operand,
    spec: CheckSpec,
    /// It stands under `fieldMatchers`, whose paths start inside the output.
    is_matcher: bool,
}

/// What came of a check, and the questions that it still waits for.
pub(super) struct Evaluation {
    pub(super) truth: Truth,
    pub(super) results: Vec<CheckResult>,
    pub(super) open: Vec<Question>,
}

impl Check {
    pub(crate) fn new(spec: &CheckSpec) -> Result<Self, String> {
        Self::compile(spec, None)
    }

    /// With a `field`, the check is one of its matchers.
    pub(super) fn compile(spec: &CheckSpec, field: Option<&str>) -> Result<Self, String> {
        if spec.op.is_none() && spec.all.is_none() && spec.any.is_none() && spec.todo.is_none() {
            return Err("this check has no `op`".to_owned());
        }
        spec.check_modifiers()?;
        if let Some(task) = &spec.todo {
            return Ok(Self::Todo(task.clone()));
        }
        if spec.name.as_ref().is_some_and(|name| name.trim().is_empty()) {
            return Err("this `name` is empty".to_owned());
        }
        if spec.all.iter().chain(&spec.any).flatten().any(|part| part.name.is_some()) {
            return Err("a check under `all` or `any` has no `name`; name the group".to_owned());
        }
        match (spec.op, &spec.all, &spec.any) {
            (Some(op), None, None) => Leaf::new(op, spec, field).map(|leaf| Self::One(leaf.into())),
            (None, Some(parts), None) | (None, None, Some(parts)) if !parts.is_empty() && spec.path.is_none() => {
                let parts = parts.iter().map(|part| Self::compile(part, field)).collect::<Result<_, _>>()?;
                Ok(Self::Group { name: spec.name.clone(), is_any: spec.any.is_some(), not: spec.not, parts })
            }
            _ => Err("a check has either an `op`, or only a list of checks under `all` or `any`".to_owned()),
        }
    }

    /// That the output equals `expected` at this place.
    pub(super) fn equality(path: ValuePath) -> Self {
        let (operand, spec) = (Operand::Expected(path.clone()), CheckSpec::default());
        let place = Place::in_output(path);
        Self::One(Box::new(Leaf { place, context: None, op: Op::Equals, operand, spec, is_matcher: true }))
    }

    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::One(leaf) => leaf.spec.name.as_deref(),
            Self::Group { name, .. } => name.as_deref(),
            Self::Todo(_) => None,
        }
    }

    /// 1 where it holds and 0 where it does not, whatever other checks say. An error says why it could not be decided.
    pub(crate) fn measure(&self, input: CheckInput) -> Result<Measured, String> {
        let evaluation = input.with_reading(|reading| self.evaluate(reading))?;
        let reasons: Vec<String> = evaluation.results.into_iter().map(|result| result.message).collect();
        Ok(match evaluation.open.into_iter().next() {
            Some(question) => Measured::Asks(question.into()),
            None => Measured::Value { value: f64::from(evaluation.truth == Truth::True), reason: reasons.join("; ") },
        })
    }

    /// The output's top-level keys that it is about, unless it can hold of an output without fields.
    pub(super) fn needed_keys(&self) -> Vec<&str> {
        match self {
            Self::One(leaf) => leaf.field().and_then(ValuePath::first).into_iter().collect(),
            Self::Group { is_any: true, parts, .. } if parts.iter().any(|part| part.needed_keys().is_empty()) => {
                Vec::new()
            }
            Self::Group { parts, .. } => parts.iter().flat_map(Self::needed_keys).collect(),
            Self::Todo(_) => Vec::new(),
        }
    }

    pub(crate) fn leaves(&self) -> Box<dyn Iterator<Item = &Leaf> + '_> {
        match self {
            Self::One(leaf) => Box::new(std::iter::once(&**leaf)),
            Self::Group { parts, .. } => Box::new(parts.iter().flat_map(Self::leaves)),
            Self::Todo(_) => Box::new(std::iter::empty()),
        }
    }

    /// Each place in the output that has to equal a place in `expected`, with that place.
    pub(super) fn equalities(&self) -> Vec<(ValuePath, ValuePath)> {
        match self {
            Self::Group { is_any: false, not: false, parts, .. } => parts.iter().flat_map(Self::equalities).collect(),
            Self::One(leaf) if leaf.op == Op::Equals && !leaf.spec.not && !leaf.spec.ignore_case => {
                let field =
                    leaf.field().filter(|field| !field.has_wildcard() && leaf.spec.transform.is_none()).cloned();
                field.into_iter().zip(leaf.expected_paths()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Each place in `expected` that it reads, and whether an accepted answer belongs there.
    pub(super) fn operands(&self, reading: Reading, is_negated: bool) -> Vec<(ValuePath, bool)> {
        let leaf = match self {
            Self::One(leaf) => leaf,
            Self::Todo(_) => return Vec::new(),
            Self::Group { not, parts, .. } => {
                return parts.iter().flat_map(|part| part.operands(reading, is_negated != *not)).collect();
            }
        };
        let takes_answer = match leaf.op {
            _ if is_negated != leaf.spec.not || leaf.spec.transform.is_some() => false,
            Op::Equals | Op::Approx | Op::SameSet | Op::Similar => true,
            // A part that somebody chose is better than the whole, while it is there.
            Op::Contains | Op::Subset => !leaf.evaluate(reading).is_ok_and(|found| found.truth == Truth::True),
            _ => false,
        };
        leaf.expected_paths().into_iter().map(|path| (path, takes_answer)).collect()
    }

    /// An error says why it could not be decided.
    pub(super) fn evaluate(&self, reading: Reading) -> Result<Evaluation, String> {
        let (is_any, not, parts) = match self {
            Self::One(leaf) => {
                let given_up = |cause| format!("the check on `{}` was given up: {cause}", leaf.name(&leaf.place.path));
                return leaf.evaluate(reading).map_err(given_up);
            }
            Self::Group { is_any, not, parts, .. } => (*is_any, *not, parts),
            Self::Todo(task) => {
                let message = format!("cannot pass while this is to do: {task}");
                let result = CheckResult { op: "todo".to_owned(), message, ..CheckResult::default() };
                // Void, so that no `not` around it makes it hold.
                return Ok(Evaluation { truth: Truth::Void, results: vec![result], open: Vec::new() });
            }
        };
        let parts = parts.iter().map(|part| part.evaluate(reading)).collect::<Result<Vec<_>, _>>()?;
        let truths = parts.iter().map(|part| part.truth);
        let mut truth = if is_any { truths.max() } else { truths.min() }.unwrap_or(Truth::Void);
        // An answer could still make `all` false, which is what its opposite waits for.
        if truth == Truth::Void && not && parts.iter().any(|part| part.truth == Truth::Open) {
            truth = Truth::Open;
        }
        let truth = truth.turned_if(not);
        let (results, open): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.results, part.open)).unzip();
        let (mut results, passed) = (results.concat(), truth == Truth::True);
        if is_any || not {
            let message = match (is_any, not) {
                _ if passed => "holds",
                (true, false) => "meets none of the checks under `any`",
                _ if truth == Truth::Void => "cannot be tested by the checks under `not`",
                _ => "meets the checks under `not`",
            };
            results.retain(|_| !passed && truth != Truth::Open);
            let op = format!("{}{}", if not { "not " } else { "" }, if is_any { "any" } else { "all" });
            let whole = CheckResult { op, passed, message: message.to_owned(), ..CheckResult::default() };
            results.splice(0..0, (truth != Truth::Open).then_some(whole));
        }
        Ok(Evaluation { truth, results, open: if truth == Truth::Open { open.concat() } else { Vec::new() } })
    }
}

impl Leaf {
    pub(super) fn ignores_case(&self) -> bool {
        self.spec.ignore_case
    }

    fn new(op: Op, spec: &CheckSpec, field: Option<&str>) -> Result<Self, String> {
        let place = match (field, spec.path.as_deref(), op) {
            (Some(_), Some(_), _) => return Err("a matcher has no `path` but its key".to_owned()),
            (Some(field), None, _) => Place::in_output(ValuePath::parse_with_wildcards(field)?),
            (None, Some(path), _) => Place::parse(path)?,
            (None, None, Op::Judge | Op::Similar | Op::IsJson) => Place::parse("text")?,
            (None, None, Op::Calls) => Place::parse("toolCalls")?,
            (None, None, Op::Custom) => Place::parse("output")?,
            (None, None, _) => return Err(format!("`{}` needs a `path`, such as `output.total` or `text`", op.name())),
        };
        let root = place.root;
        if op == Op::Contains && matches!(root, "toolCalls" | "messages") && place.path.first().is_none() {
            let instead = if root == "messages" { "`text` or `messages[*].content`" } else { "the op `calls`" };
            return Err(format!("`contains` cannot look inside the items of `{root}`; use {instead}"));
        }
        let operand = match (op, &spec.value, &spec.expected_path) {
            (Op::Custom, Some(Value::String(name)), _) => Operand::Text(Template::verbatim(name.clone())),
            (Op::Custom, ..) => return Err("`custom` needs the name of a function as its `value`".to_owned()),
            (Op::Judge, ..) if let Some(rubric) = ready_rubric_of(spec) => Operand::of_text(rubric)?,
            (Op::Judge | Op::Similar, Some(Value::String(text)), _) if !text.trim().is_empty() => {
                Operand::of_text(text)?
            }
            (Op::Judge, Some(_), _) | (Op::Judge, None, None) => {
                return Err("`judge` needs a rubric as its `value`".to_owned());
            }
            (Op::Similar, Some(_), _) => return Err("`similar` needs a text as its `value`".to_owned()),
            (Op::IsJson, None, None) => Operand::Fixed(Comparison::new(op, None, spec)?),
            (_, value, _) if value.is_some() || op.is_about_presence() => {
                Operand::Fixed(Comparison::new(op, value.as_ref(), spec)?)
            }
            (_, _, Some(source)) => Operand::Expected(ValuePath::parse_expected(source)?),
            _ if let Some(path) = place.counterpart() => Operand::Expected(path.clone()),
            _ => return Err(format!("`{}` needs a `value` or an `expectedPath` here", op.name())),
        };
        let context = spec.context.as_deref().map(Place::parse).transpose()?;
        Ok(Self { place, context, op, operand, spec: spec.clone(), is_matcher: field.is_some() })
    }

    /// The places in a sample that it reads.
    pub(crate) fn places(&self) -> impl Iterator<Item = &Place> {
        std::iter::once(&self.place).chain(&self.context)
    }

    /// What it would ask about this value. There is no question where the sample lacks the judge's context.
    pub(super) fn question_about(
        &self,
        value: &Value,
        wanted: Wanted,
        reading: Reading,
    ) -> Result<Option<Question>, String> {
        let operand = self.operand.text(reading.input.case)?;
        let context = match self.context.as_ref().map(|place| place.find(reading.output, reading.input.root)) {
            Some(None) => return Ok(None),
            found => found.flatten(),
        };
        Ok(Some(Question { op: self.op, operand, value: value.clone(), context, wanted }))
    }

    /// The place in the output that it tests, if it is about the output.
    pub(crate) fn field(&self) -> Option<&ValuePath> {
        self.place.field()
    }

    /// The place in the trace that it tests, if it is about the trace.
    pub(crate) fn in_trace(&self) -> Option<&ValuePath> {
        (self.place.root == "trace").then_some(&self.place.path)
    }

    /// Its rubric with this case's values in it, if it asks a judge.
    pub(crate) fn rubric_for(&self, case: &dyn CaseValues) -> Option<String> {
        self.operand.text(case).ok().filter(|_| self.op == Op::Judge)
    }

    /// The function that it calls, as a custom check or as its `transform`.
    pub(crate) fn function(&self) -> Option<&str> {
        match self.op {
            Op::Custom => self.spec.value.as_ref()?.as_str(),
            _ => self.spec.transform.as_deref(),
        }
    }

    /// Its operand, where that is written in the check itself.
    pub(crate) fn written_operand(&self) -> Option<&Value> {
        self.spec.value.as_ref()
    }

    /// The tools that it names.
    pub(crate) fn tools(&self) -> impl Iterator<Item = &str> {
        let calls = self.spec.value.as_ref().filter(|_| self.op == Op::Calls).and_then(Value::as_array);
        calls.into_iter().flatten().filter_map(|call| call["name"].as_str())
    }

    /// The places in `expected` that it reads.
    pub(crate) fn expected_paths(&self) -> Vec<ValuePath> {
        self.operand.expected_paths()
    }

    /// Says why it could not run on this case.
    pub(crate) fn unfit_for(&self, case: &dyn CaseValues) -> Option<String> {
        let cause = match &self.operand {
            Operand::Fixed(_) => return None,
            _ if self.op.asks_outside() => self.operand.text(case).err()?,
            Operand::Expected(path) => {
                let operand = case.expected().and_then(|expected| path.find(expected));
                let cause =
                    Comparison::new(self.op, operand, &self.spec).err().filter(|_| !self.takes_nothing(operand))?;
                format!("reads `expected{}`: {cause}", path.as_suffix())
            }
            Operand::Text(_) => return None,
        };
        Some(format!("the check on `{}` {cause}", self.name(&self.place.path)))
    }

    /// To PromptManager, a field that `expected` lacks is one that the output should lack.
    fn takes_nothing(&self, operand: Option<&Value>) -> bool {
        self.is_matcher && self.op == Op::Equals && !self.spec.not && operand.is_none()
    }

    fn name(&self, path: &ValuePath) -> String {
        if self.is_matcher { path.to_string() } else { format!("{}{}", self.place.root, path.as_suffix()) }
    }

    fn evaluate(&self, reading: Reading) -> Result<Evaluation, String> {
        let input = reading.input;
        let root = self.place.start(reading.output, input.root);
        let operand = match &self.operand {
            _ if self.op.asks_outside() => Some(Cow::Owned(self.operand.text(input.case)?.into())),
            Operand::Expected(path) => input.case.expected().and_then(|whole| path.find(whole)).map(Cow::Borrowed),
            _ => self.spec.value.as_ref().map(Cow::Borrowed),
        };
        let result = |path: &ValuePath, passed: bool, actual: Option<&Value>, message: String| CheckResult {
            field: self.name(path),
            op: format!("{}{}", if self.spec.not { "not " } else { "" }, self.op.name()),
            passed,
            actual: actual.map(|value| if self.op == Op::Calls { without_results(value) } else { value.clone() }),
            expected: operand.as_deref().cloned(),
            message,
        };
        let for_this_case;
        let comparison = match &self.operand {
            Operand::Fixed(comparison) => Some(comparison),
            _ if self.op.asks_outside() || self.takes_nothing(operand.as_deref()) => None,
            _ => {
                for_this_case = Comparison::new(self.op, operand.as_deref(), &self.spec)?;
                Some(&for_this_case)
            }
        };
        let is_whole_output = self.field().is_some_and(|field| field.first().is_none());
        let plain_reply = reading.plain_reply.filter(|_| is_whole_output && self.spec.transform.is_none());
        let mut whole = Evaluation { truth: Truth::True, results: Vec::new(), open: Vec::new() };
        let found = self.place.path.find_all(root.as_deref());
        let is_alone = found.len() == 1;
        for (path, mut actual) in found {
            if let Some((function, value)) = self.spec.transform.clone().zip(actual.cloned()) {
                let question =
                    Question { op: Op::Custom, operand: function, value, context: None, wanted: Wanted::Value };
                let Some(Answer::Value(transformed)) = question.answer_in(input.answers) else {
                    whole.open.push(question);
                    whole.truth = whole.truth.min(Truth::Open);
                    continue;
                };
                // A function that lacks its `return` must not get past a ban.
                actual = Some(transformed).filter(|value| !value.is_null());
            }
            // As a number, the reply `1.10` would be shown as `1.1`, which may be the very text that it is not.
            if let Some(reply) = plain_reply.filter(|_| comparison.is_some())
                && operand.as_deref().is_some_and(Value::is_string)
            {
                actual = Some(&reply.text);
            }
            let (truth, message) = match comparison {
                _ if actual.is_none() && path.has_wildcard() => (Truth::Void, "has no items".to_owned()),
                Some(comparison) => self.compare(comparison, actual, plain_reply)?,
                None if self.op.asks_outside() => self.ask(actual, reading, &mut whole.open)?,
                // What is left is a matcher of a field that `expected` lacks.
                None if actual.is_none() => (Truth::True, "holds".to_owned()),
                None => (Truth::False, "is not the expected value".to_owned()),
            };
            whole.truth = whole.truth.min(truth);
            let is_told = truth < Truth::Open || (truth == Truth::True && (is_alone || self.op.asks_outside()));
            // Each result has a copy of the operand, so those of a long list would take a lot of memory.
            if is_told && (whole.results.len() < MAX_FINDINGS || self.op.asks_outside()) {
                whole.results.push(result(&path, truth == Truth::True, actual, message));
            }
        }
        if whole.truth == Truth::True && whole.results.is_empty() {
            whole.results.push(result(&self.place.path, true, None, "holds".to_owned()));
        }
        whole.open.retain(|_| whole.truth == Truth::Open);
        Ok(whole)
    }

    fn compare(
        &self,
        comparison: &Comparison,
        actual: Option<&Value>,
        plain_reply: Option<&PlainReply>,
    ) -> Result<(Truth, String), String> {
        // PromptManager matches a pattern against a missing field as against an empty one.
        let is_lenient = self.is_matcher && self.op == Op::Regex && !self.spec.not;
        let fit = match plain_reply {
            Some(reply) => comparison.fit_of_reply(reply)?,
            None => comparison.fit(actual.or(is_lenient.then_some(&Value::Null)))?,
        };
        let truth = comparison.truth(fit);
        Ok((truth, if truth == Truth::True { "holds".to_owned() } else { comparison.failure(actual, fit) }))
    }

    fn ask(
        &self,
        actual: Option<&Value>,
        reading: Reading,
        open: &mut Vec<Question>,
    ) -> Result<(Truth, String), String> {
        let Some(value) = actual else { return Ok((Truth::Void, "is missing".to_owned())) };
        if self.op == Op::Similar && is_empty_text(value) {
            return Ok((Truth::Void, "is empty".to_owned()));
        }
        let Some(question) = self.question_about(value, Wanted::Verdict, reading)? else {
            let context = self.spec.context.as_deref().unwrap_or_default();
            return Ok((Truth::Void, format!("cannot be judged, since `{context}` is missing")));
        };
        let (holds, message) = match question.answer_in(reading.input.answers) {
            None => {
                open.push(question);
                return Ok((Truth::Open, String::new()));
            }
            Some(Answer::Number { .. }) => return Err("it got a number, and not a verdict".to_owned()),
            Some(Answer::Value(_)) => return Err("it got a value, and not a verdict".to_owned()),
            Some(Answer::Similarity(score)) => {
                let least = self.spec.threshold.unwrap_or(DEFAULT_THRESHOLD);
                (*score + 1e-6 >= least, format!("has a similarity of {score:.3}, and the threshold is {least}"))
            }
            Some(Answer::Verdict { holds, reason }) => {
                let verb = if *holds { "meets" } else { "does not meet" };
                let custom_function = self.function().filter(|_| self.op == Op::Custom);
                let what = custom_function.map_or("the rubric".to_owned(), |name| format!("`{name}`"));
                let colon = if reason.is_empty() { "" } else { ": " };
                (*holds, format!("{verb} {what}{colon}{reason}"))
            }
        };
        Ok((Truth::from(holds).turned_if(self.spec.not), message))
    }
}

/// The rubric that a judge's `value` names, or without one, its `name`.
///
/// A check that has neither a `name` nor a `context` keeps a rubric of one word as it is, as its recordings have it.
fn ready_rubric_of(spec: &CheckSpec) -> Option<&'static str> {
    match &spec.value {
        Some(value) if spec.name.is_some() || spec.context.is_some() => ready_rubric(value.as_str()?),
        None if spec.expected_path.is_none() => ready_rubric(spec.name.as_deref()?),
        _ => None,
    }
}

fn without_results(calls: &Value) -> Value {
    let call = |call: &Value| json!({"name": call["name"], "args": call["args"]});
    calls.as_array().map_or_else(|| calls.clone(), |calls| calls.iter().map(call).collect())
}
