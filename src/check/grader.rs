//! Applies all of a suite's checks, and a case's own, to one sample.

use std::sync::Arc;

use serde_json::Value;

use super::label::as_label;
use super::output::PlainReply;
use super::rule::Reading;
use super::schema::Breach;
use super::{
    AssertionResult, Assertions, CaseValues, Check, CheckInput, Classifier, Finding, FindingKind, Leaf, Op, Place,
    Question, Schema, Score, ValuePath,
};

/// The verdict on one sample. It passes when there is no finding and no question.
#[derive(Debug, Default)]
pub(crate) struct Grade {
    pub(crate) schema_valid: bool,
    pub(crate) assertions: AssertionResult,
    pub(crate) findings: Vec<Finding>,
    /// What has to be answered before it is graded again.
    pub(crate) question: Option<Question>,
}

/// All that a suite asks of an output.
#[derive(Debug)]
pub(crate) struct Grader {
    pub(crate) schema: Option<Arc<Schema>>,
    keys: Option<Assertions>,
    checks: Arc<[Check]>,
    pub(crate) scoring: Scoring,
    /// The scores that it has only on loan, which are measured but fail no sample.
    borrowed_scores: Vec<String>,
    /// Those of the scores in its own file.
    pub(crate) own_score_names: Vec<String>,
}

/// What a suite measures of an output, besides whether it passes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scoring {
    pub(crate) scores: Arc<[Score]>,
    pub(crate) classifier: Option<Arc<Classifier>>,
}

impl Grader {
    /// Without assertions, the output must equal `expected`.
    pub(crate) fn new(schema: Option<Schema>, assertions: Option<(Assertions, Vec<Check>)>, scoring: Scoring) -> Self {
        let (keys, checks) = assertions.unzip();
        let checks = checks.unwrap_or_else(|| vec![Check::equality(ValuePath::default())]);
        let own_score_names = scoring.scores.iter().map(|score| score.name.clone()).collect();
        Self {
            schema: schema.map(Arc::new),
            keys,
            checks: checks.into(),
            scoring,
            borrowed_scores: Vec::new(),
            own_score_names,
        }
    }

    /// Its own checks with the other's scores, so that two sides are measured alike.
    ///
    /// A score that it lacks fails none of its samples. A regression in them would otherwise look like an old failure.
    pub(crate) fn scoring_like(&self, other: &Self) -> Self {
        let is_own = |theirs: &&Score| {
            let is_same = |own: &Score| own.written == theirs.written && own.bounds == theirs.bounds;
            self.score(&theirs.name).is_some_and(is_same)
        };
        let borrowed = other.scoring.scores.iter().filter(|score| !is_own(score));
        Self {
            schema: self.schema.clone(),
            keys: self.keys.clone(),
            checks: Arc::clone(&self.checks),
            scoring: other.scoring.clone(),
            borrowed_scores: borrowed.map(|score| score.name.clone()).collect(),
            own_score_names: self.own_score_names.clone(),
        }
    }

    pub(crate) fn score(&self, name: &str) -> Option<&Score> {
        self.scoring.scores.iter().find(|score| score.name == name)
    }

    /// Whether a score that it has on loan takes the place of one of its own.
    pub(crate) fn had_another_form_of(&self, score: &str) -> bool {
        [&self.borrowed_scores, &self.own_score_names].iter().all(|names| names.iter().any(|name| name == score))
    }

    /// Whether a sample can fail for this score.
    pub(crate) fn enforces(&self, score: &Score) -> bool {
        !self.borrowed_scores.contains(&score.name)
    }

    /// The suite's own checks that have a name.
    pub(crate) fn named_checks(&self) -> impl Iterator<Item = (&str, &Check)> {
        self.checks.iter().filter_map(|check| Some((check.name()?, check)))
    }

    /// The same with a case's own.
    pub(crate) fn named_checks_on<'a>(&'a self, case: &'a dyn CaseValues) -> Vec<(&'a str, &'a Check)> {
        self.checks_on(case).filter_map(|check| Some((check.name()?, check))).collect()
    }

    /// The places in a sample that its checks, scores and label read.
    pub(crate) fn places_on<'a>(&'a self, case: &'a dyn CaseValues) -> impl Iterator<Item = &'a Place> {
        let of_scores = self.scoring.scores.iter().flat_map(Score::places);
        let of_label = self.scoring.classifier.iter().map(|classifier| &classifier.place);
        self.leaves_on(case).flat_map(Leaf::places).chain(of_scores).chain(of_label)
    }

    /// The places in `expected` that its scores read.
    pub(crate) fn expected_paths_of_scores(&self) -> impl Iterator<Item = ValuePath> {
        self.scoring.scores.iter().flat_map(Score::expected_paths)
    }

    /// The checks that run on a case. Where its own read a part of `expected`, only the rest has to be equal.
    fn checks_on<'a>(&'a self, case: &'a dyn CaseValues) -> impl Iterator<Item = &'a Check> + Clone {
        let own = case.checks();
        let is_replaced = self.keys.is_none() && (case.expected().is_none() || reads_expected(own));
        // Where `expected` is only a label, the rest of the output is free.
        let expects_a_label = self.keys.is_none() && case.expected().and_then(as_label).is_some();
        let classifier = self.scoring.classifier.as_ref().filter(|_| expects_a_label);
        let of_label = classifier.filter(|classifier| classifier.place.path.first().is_some());
        let of_suite = of_label.map_or(&*self.checks, |classifier| std::slice::from_ref(&classifier.check));
        of_suite.iter().filter(move |_| !is_replaced).chain(own)
    }

    pub(crate) fn leaves_on<'a>(&'a self, case: &'a dyn CaseValues) -> impl Iterator<Item = &'a Leaf> {
        self.checks_on(case).flat_map(Check::leaves)
    }

    /// The suite's own.
    pub(crate) fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.checks.iter().flat_map(Check::leaves)
    }

    /// Whether nobody has said yet what to expect of a case. Checks of its own say it, and so do the suite's
    /// scores, unless something reads `expected`.
    pub(crate) fn is_unreviewed(&self, case: &dyn CaseValues) -> bool {
        let is_told_nothing = case.checks().is_empty() && self.scoring.scores.is_empty();
        let needs_expected = || {
            reads_expected(self.checks_on(case))
                || self.scoring.classifier.is_some()
                || self.expected_paths_of_scores().next().is_some()
        };
        case.expected().is_none() && (is_told_nothing || needs_expected())
    }

    /// Whether any reply at all would pass a case that has no checks of its own.
    pub(crate) fn checks_nothing(&self) -> bool {
        self.checks.is_empty()
            && self.schema.as_deref().is_none_or(Schema::accepts_everything)
            && self.keys.as_ref().is_none_or(|keys| keys.required_keys.is_empty())
    }

    /// The case's `expected` once this output is accepted. What is there for other uses, such as a pattern or
    /// a rubric, stays.
    pub(crate) fn accepting(&self, input: CheckInput) -> Value {
        input.with_reading(|reading| self.accepting_reading(reading))
    }

    fn accepting_reading(&self, reading: Reading) -> Value {
        let case = reading.input.case;
        let is_a_label = case.expected().and_then(as_label).is_some();
        let classifier = self.scoring.classifier.as_ref().filter(|_| is_a_label);
        let label = classifier.and_then(|classifier| classifier.place.find(reading.output, reading.input.root));
        let output = label.unwrap_or_else(|| reading.output.clone());
        let trace = (reading.input.root)("trace");
        let traced: Vec<_> =
            self.leaves_on(case).filter_map(|leaf| Some((leaf.in_trace()?, leaf.expected_paths().pop()?))).collect();
        // The wording of a model's reasoning is never what is expected.
        let mut expected = match self.expects_only_of_trace(case) {
            true => case.expected().cloned().unwrap_or_default(),
            false => self.with_kept_keys(case, output),
        };
        for (in_trace, in_expected) in traced {
            if let Some(value) = trace.as_ref().and_then(|trace| in_trace.find(trace)) {
                in_expected.set(&mut expected, value.clone());
            }
        }
        let operands = self.checks_on(case).flat_map(|check| check.operands(reading, false));
        let (answers, written): (Vec<_>, Vec<_>) = operands.partition(|(_, takes_answer)| *takes_answer);
        for (path, _) in written.iter().filter(|(path, _)| answers.iter().all(|(other, _)| !path.overlaps(other))) {
            if let Some(old) = case.expected().and_then(|old| path.find(old)) {
                path.set(&mut expected, old.clone());
            }
        }
        expected
    }

    /// Whether `expected` describes the trace, and not the output.
    pub(crate) fn expects_only_of_trace(&self, case: &dyn CaseValues) -> bool {
        let mut readers = self.leaves_on(case).filter(|leaf| !leaf.expected_paths().is_empty()).peekable();
        readers.peek().is_some() && readers.all(|leaf| leaf.in_trace().is_some())
    }

    fn with_kept_keys(&self, case: &dyn CaseValues, mut output: Value) -> Value {
        let is_about = |key: &str, leaf: &Leaf| {
            leaf.expected_paths().iter().any(|path| path.first().is_none_or(|first| first == key))
        };
        let is_kept = |key: &str| {
            let readers: Vec<&Leaf> = self.leaves_on(case).filter(|leaf| is_about(key, leaf)).collect();
            let compares = |leaf: &&Leaf| {
                leaf.op != Op::Judge && leaf.field().is_some_and(|field| field.first().is_none_or(|first| first == key))
            };
            if readers.is_empty() { self.keys.is_some() } else { !readers.iter().any(compares) }
        };
        if let (Some(Value::Object(old)), Value::Object(new)) = (case.expected(), &mut output) {
            for (key, value) in old.iter().filter(|(key, _)| is_kept(key)) {
                new.entry(key).or_insert_with(|| value.clone());
            }
        }
        output
    }

    /// Why checks could not run on this case.
    pub(crate) fn unfit_for<'a>(&'a self, case: &'a dyn CaseValues) -> impl Iterator<Item = String> {
        let is_graded = !self.is_unreviewed(case);
        let of_checks = self.leaves_on(case).filter_map(move |leaf| leaf.unfit_for(case));
        let of_scores = self.scoring.scores.iter().filter_map(move |score| score.unfit_for(case));
        let of_label = self.scoring.classifier.iter().filter_map(move |classifier| classifier.unfit_for(case));
        of_checks.chain(of_scores).chain(of_label).filter(move |_| is_graded)
    }

    /// Grades a sample as far as the answers at hand allow. An error says why a check could not be decided.
    pub(crate) fn grade(&self, input: CheckInput) -> Result<Grade, String> {
        input.with_reading(|reading| self.grade_reading(reading))
    }

    fn grade_reading(&self, reading: Reading) -> Result<Grade, String> {
        let CheckInput { case, output, .. } = reading.input;
        let mut assertions = AssertionResult::default();
        let mut open = Vec::new();
        for check in self.checks_on(case).chain(&self.checks_of_unread_parts(case)) {
            let evaluation = check.evaluate(reading)?;
            assertions.checks.extend(evaluation.results);
            open.extend(evaluation.open);
        }
        let fields = || self.places_on(case).filter_map(|place| place.field()?.first());
        if let Some(keys) = &self.keys {
            let present = output.value.as_object().into_iter().flat_map(|fields| fields.keys());
            let is_unexpected = |key: &&String| !keys.allows(key) && fields().all(|field| field != *key);
            assertions.unexpected_keys = present.filter(is_unexpected).cloned().collect();
            assertions.missing_keys =
                keys.required_keys.iter().filter(|key| output.value.get(key).is_none()).cloned().collect();
        }
        let mut findings = assertions.findings();
        assertions.passed = findings.is_empty() && open.is_empty();

        let breaches = self.breaches(reading.output, reading.plain_reply);
        let schema_valid = breaches.is_empty();
        findings.extend(breaches.into_iter().map(|breach| breach_finding(breach, reading.output)));

        // Fields that `expected` lacks too would otherwise let any prose pass. One under `any` may well be missing.
        let mut needed = self.checks_on(case).flat_map(Check::needed_keys);
        let needs_fields = needed.clone().next().is_some();
        if let Some(cause) = &output.not_json
            && (needs_fields || (!findings.is_empty() && self.wants_json(case)))
        {
            findings = vec![cause.clone()];
        }
        // So would a number or a list, which has no field to be wrong in.
        let is_key = |step: &str| step != "*" && step.parse::<usize>().is_err();
        if findings.is_empty() && !output.value.is_object() && needed.any(is_key) {
            let message = format!("is {}, and the checks need an object", crate::json::kind(&output.value));
            findings.push(Finding { actual: Some(output.value.clone()), ..Finding::new(FindingKind::Check, message) });
        }
        // No answer could save a sample that has failed already.
        let question = open.into_iter().min_by_key(|question| question.op).filter(|_| findings.is_empty());
        let findings = findings.into_iter().map(Finding::naming_look_alikes).collect();
        Ok(Grade { schema_valid, assertions, findings, question })
    }

    /// Without assertions, the parts of `expected` that a case's own checks do not read have to be equal.
    fn checks_of_unread_parts(&self, case: &dyn CaseValues) -> Vec<Check> {
        let Some(expected) = case.expected().filter(|_| self.keys.is_none() && reads_expected(case.checks())) else {
            return Vec::new();
        };
        let read: Vec<_> = self.leaves_on(case).flat_map(Leaf::expected_paths).collect();
        unread(expected, ValuePath::default(), &read).into_iter().map(Check::equality).collect()
    }

    /// How an output does not fit the schema. The reply `42` fits as a number, or as the text that a schema asks for.
    fn breaches(&self, output: &Value, plain_reply: Option<&PlainReply>) -> Vec<Breach> {
        let Some(schema) = &self.schema else { return Vec::new() };
        if let Some(PlainReply { text, scalar: Some(scalar) }) = plain_reply
            && (schema.fits(scalar) || (!scalar.is_null() && schema.asks_for_text() && schema.fits(text)))
        {
            return Vec::new();
        }
        schema.breaches(output)
    }

    /// Why a sample's output does not fit the schema, in one sentence.
    pub(crate) fn schema_complaint(&self, input: CheckInput) -> Option<String> {
        input.with_reading(|reading| Breach::sentence(&self.breaches(reading.output, reading.plain_reply)))
    }

    /// The values in `expected` that the output has to equal, and that the schema forbids it to have.
    pub(crate) fn impossible_expectations(&self, case: &dyn CaseValues) -> Vec<Finding> {
        let Some(expected) = case.expected().filter(|_| self.schema.is_some()) else { return Vec::new() };
        let mut output = expected.clone();
        let mut fixed = Vec::new();
        for check in self.checks_on(case).chain(&self.checks_of_unread_parts(case)) {
            for (in_output, in_expected) in check.equalities() {
                if let Some(value) = in_expected.find(expected) {
                    in_output.set(&mut output, value.clone());
                    fixed.push(in_output.as_suffix() + ".");
                }
            }
        }
        let plain_reply = output.as_str().map(PlainReply::of_text);
        let output = plain_reply.as_ref().map_or(&output, |reply| &reply.text);
        // Elsewhere, a reply is free to differ from `expected`, and to have what that lacks.
        let is_fixed = |breach: &Breach| fixed.iter().any(|place| format!(".{}.", breach.path).starts_with(place));
        let breaches = self.breaches(output, plain_reply.as_ref());
        breaches.into_iter().filter(is_fixed).map(|breach| breach_finding(breach, output)).collect()
    }

    /// Whether a reply in plain text is a mistake in itself, and not just the wrong text.
    fn wants_json(&self, case: &dyn CaseValues) -> bool {
        let is_typed =
            |schema: &Schema| schema.source.get("type").is_some_and(|name| name.is_string() && name != "string");
        let equals_json = || !reads_expected(case.checks()) && !case.expected().is_none_or(Value::is_string);
        self.schema.as_deref().is_some_and(is_typed)
            || self.keys.as_ref().map_or_else(equals_json, |keys| !keys.required_keys.is_empty())
    }
}

fn breach_finding(Breach { path, message }: Breach, output: &Value) -> Finding {
    let actual = ValuePath::parse(&path).ok().and_then(|path| path.find(output).cloned());
    Finding { actual: actual.filter(|value| !value.is_object()), ..Finding::new(FindingKind::Schema, message).at(path) }
}

fn reads_expected<'a>(checks: impl IntoIterator<Item = &'a Check>) -> bool {
    checks.into_iter().flat_map(Check::leaves).any(|leaf| !leaf.expected_paths().is_empty())
}

/// The largest parts of `expected` of which none of these paths reads anything.
fn unread(expected: &Value, at: ValuePath, read: &[ValuePath]) -> Vec<ValuePath> {
    let below: Vec<_> = read.iter().filter_map(|path| path.steps().strip_prefix(at.steps())).collect();
    let parts: Vec<(String, &Value)> = match expected {
        _ if below.is_empty() => return vec![at],
        _ if below.iter().any(|rest| rest.is_empty()) => Vec::new(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    parts.into_iter().flat_map(|(step, value)| unread(value, at.with(step), read)).collect()
}
