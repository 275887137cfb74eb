//! A suite's score, ready to be measured.

use serde::Deserialize;
use serde_json::Value;

use super::operand::{Operand, is_empty_text};
use super::overlap::Overlap;
use super::rule::Reading;
use super::score_spec::ScoreSpec;
use super::{
    Answer, CaseValues, Check, CheckInput, CheckSpec, Finding, FindingKind, Leaf, Measured, Op, Place, Question, Truth,
    ValuePath, Wanted,
};
use crate::json;
use crate::text::choose_from;

const MAX_SCALE: u32 = 100;
/// Sums of squares stay finite below this.
const MAX_MAGNITUDE: f64 = 1e15;

#[derive(Debug)]
pub(crate) struct Score {
    pub(crate) name: String,
    pub(crate) range: [f64; 2],
    pub(crate) lower_is_better: bool,
    /// The least and the most that a sample may have and still pass.
    pub(super) bounds: (Option<f64>, Option<f64>),
    method: Method,
    /// All that is written of how it is measured, in a form that does not depend on the layout.
    pub(crate) written: String,
}

#[derive(Debug)]
enum Method {
    Number(Place),
    /// 1 where it holds, and 0 where it does not.
    Check(Check),
    Overlap {
        overlap: Overlap,
        place: Place,
        reference: Operand,
    },
    /// A judge's points, a similarity, or a function's number.
    Asked(Box<Leaf>, Wanted),
    /// Has no value for one sample. A judge compares two.
    Preference(Box<Leaf>),
}

/// What one score has to reach, in an experiment that needs each sample to pass or fail.
#[derive(Clone, Debug, serde::Serialize)]
pub(crate) struct ScoreBar {
    pub(crate) name: String,
    pub(crate) bar: f64,
}

impl Score {
    /// An error says why it makes no sense. `written` is the spec as its file has it.
    pub(super) fn new(name: &str, spec: &ScoreSpec, written: &Value) -> Result<Self, String> {
        let method = Method::new(name, spec)?;
        let range = spec.range.unwrap_or([0.0, 1.0]);
        let [least, most] = range;
        if least >= most || least.abs().max(most.abs()) > MAX_MAGNITUDE {
            return Err("`range` needs the least value and then a greater one, as in [1, 10]".to_owned());
        }
        let has_own_range = matches!(method, Method::Number(_) | Method::Asked(_, Wanted::Number | Wanted::Points(_)));
        if spec.range.is_some() && !has_own_range {
            return Err("`range` goes only with a number at a `path`, `custom`, or a judge's `scale`".to_owned());
        }
        if matches!(method, Method::Preference(_)) && (spec.lower_is_better || spec.min.or(spec.max).is_some()) {
            return Err("`prefer` gives a sample no number, so it has no `min`, `max` or `lowerIsBetter`".to_owned());
        }
        let mut written = written.clone();
        if let Some(keys) = written.as_object_mut() {
            keys.retain(|key, _| key != "min" && key != "max");
        }
        let mut score = Self {
            name: name.to_owned(),
            range,
            lower_is_better: spec.lower_is_better,
            bounds: (None, None),
            method,
            written: json::canonical(written),
        };
        score.bounds = (score.bound("min", spec.min)?, score.bound("max", spec.max)?);
        match score.bounds {
            (Some(min), Some(max)) if min > max => Err("`min` is above `max`".to_owned()),
            (Some(_), None) if score.lower_is_better => Err("where lower is better, the bound is `max`".to_owned()),
            _ => Ok(score),
        }
    }

    fn bound(&self, key: &str, given: Option<f64>) -> Result<Option<f64>, String> {
        let Some(given) = given else { return Ok(None) };
        let [least, most] = self.range;
        // Whoever writes `"min": 4` beside `"scale": 5` means four points.
        let is_in_points = given > most && self.scale().is_some_and(|scale| given <= f64::from(scale));
        let bound = if is_in_points { self.value_of_points(given) } else { given };
        if !(least..=most).contains(&bound) {
            return Err(format!("`{key}` is outside of the score's range, {least} to {most}"));
        }
        Ok(Some(bound))
    }

    /// The most points that its judge can give, if it has a scale.
    pub(crate) fn scale(&self) -> Option<u32> {
        if let Method::Asked(_, Wanted::Points(scale)) = self.method { Some(scale) } else { None }
    }

    /// One point is the low end of the range, and the scale's top is the high end.
    fn value_of_points(&self, points: f64) -> f64 {
        let [least, most] = self.range;
        least + (points - 1.0) / (f64::from(self.scale().unwrap_or(2)) - 1.0) * (most - least)
    }

    pub(crate) fn points_of_value(&self, value: f64) -> f64 {
        let [least, most] = self.range;
        let points = 1.0 + (value - least) / (most - least) * (f64::from(self.scale().unwrap_or(2)) - 1.0);
        (points * 1e6).round() / 1e6
    }

    pub(crate) fn worst(&self) -> f64 {
        let [least, most] = self.range;
        if self.lower_is_better { most } else { least }
    }

    pub(crate) fn is_preference(&self) -> bool {
        matches!(self.method, Method::Preference(_))
    }

    /// Whether it has a `min` or a `max`.
    pub(crate) fn is_a_check_too(&self) -> bool {
        self.bounds != (None, None)
    }

    /// Its parts that are like a check's, which say what it needs to ask.
    pub(crate) fn leaves(&self) -> Vec<&Leaf> {
        match &self.method {
            Method::Check(check) => check.leaves().collect(),
            Method::Asked(leaf, _) | Method::Preference(leaf) => vec![leaf],
            Method::Number(_) | Method::Overlap { .. } => Vec::new(),
        }
    }

    /// The places in a sample that it reads.
    pub(crate) fn places(&self) -> Vec<&Place> {
        match &self.method {
            Method::Number(place) | Method::Overlap { place, .. } => vec![place],
            _ => self.leaves().into_iter().flat_map(Leaf::places).collect(),
        }
    }

    /// The places in `expected` that it reads.
    pub(crate) fn expected_paths(&self) -> Vec<ValuePath> {
        match &self.method {
            Method::Overlap { reference, .. } => reference.expected_paths(),
            _ => self.leaves().into_iter().flat_map(Leaf::expected_paths).collect(),
        }
    }

    /// Says why it could not be measured on this case.
    pub(super) fn unfit_for(&self, case: &dyn CaseValues) -> Option<String> {
        let cause = match &self.method {
            Method::Overlap { overlap, reference, .. } => match reference.text(case) {
                Ok(text) => format!("its reference {}", overlap.check_length(&text).err()?),
                Err(cause) => format!("it {cause}"),
            },
            _ => self.leaves().into_iter().find_map(|leaf| leaf.unfit_for(case))?,
        };
        Some(format!("in the score `{}`, {cause}", self.name))
    }

    /// Measures a sample as far as the answers at hand allow. An error is no fault of the sample.
    pub(crate) fn measure(&self, input: CheckInput) -> Result<Measured, String> {
        input.with_reading(|reading| match &self.method {
            Method::Number(place) => self.mean_at(place, reading, |value| Ok(self.as_number(place, value))),
            Method::Check(check) => self.as_zero_or_one(check, reading),
            Method::Overlap { overlap, place, reference } => {
                let reference = reference.text(input.case)?;
                self.mean_at(place, reading, |value| {
                    let text = json::to_text(value);
                    Ok(match overlap.check_length(&text) {
                        Ok(()) => Measured::of(overlap.of(&text, &reference)),
                        Err(excess) => self.fault(place, &excess, None),
                    })
                })
            }
            Method::Asked(leaf, wanted) => {
                self.mean_at(&leaf.place, reading, |value| self.as_answered(leaf, *wanted, value, reading))
            }
            Method::Preference(_) => Err("a preference takes two samples".to_owned()),
        })
    }

    /// For a preference: its rubric, with what the judge is to see of this sample. A sample may have nothing to show.
    pub(crate) fn entry_in_a_comparison(&self, input: CheckInput) -> Result<Option<Question>, String> {
        let Method::Preference(leaf) = &self.method else { return Ok(None) };
        input.with_reading(|reading| {
            let Some(value) = leaf.place.find(reading.output, input.root) else { return Ok(None) };
            leaf.question_about(&value, Wanted::Verdict, reading)
        })
    }

    /// Why a sample with this value does not pass.
    pub(crate) fn shortfall(&self, value: f64, reason: &str) -> Option<Finding> {
        // The margin keeps a value that is exactly the bound from failing on a rounding error.
        let (words, bound) = match self.bounds {
            (Some(min), _) if value < min - 1e-9 => ("at least", min),
            (_, Some(max)) if value > max + 1e-9 => ("at most", max),
            _ => return None,
        };
        let as_shown = |number| if self.scale().is_some() { self.points_of_value(number) } else { number };
        let [value, bound] = [value, bound].map(|number| (as_shown(number) * 1e4).round() / 1e4);
        let unit = if self.scale().is_some() { " points" } else { "" };
        let colon = if reason.is_empty() { "" } else { ": " };
        let message = format!("is {value}, and has to be {words} {bound}{unit}{colon}{reason}");
        Some(Finding { op: Some("score".to_owned()), ..Finding::new(FindingKind::Check, message).at(&self.name) })
    }

    /// The mean over what lies at a place, which is several values where its path has `[*]`.
    fn mean_at(
        &self,
        place: &Place,
        reading: Reading,
        measure: impl Fn(&Value) -> Result<Measured, String>,
    ) -> Result<Measured, String> {
        let Some(found) = place.find(reading.output, reading.input.root) else {
            let cause = reading.input.output.not_json.as_ref().filter(|_| place.field().is_some());
            let words = cause.map_or("is missing".to_owned(), |cause| format!("is missing ({})", cause.message));
            return Ok(self.fault(place, &words, None));
        };
        let items = if place.path.has_wildcard() { json::one_or_more(&found) } else { std::slice::from_ref(&found) };
        let mut sum = 0.0;
        let mut reasons = Vec::new();
        for item in items {
            match measure(item)? {
                Measured::Value { value, reason } => {
                    sum += value;
                    reasons.push(reason);
                }
                other => return Ok(other),
            }
        }
        Ok(Measured::Value { value: sum / items.len().max(1) as f64, reason: reasons.join(" ").trim().to_owned() })
    }

    fn is_in_range(&self, number: f64) -> bool {
        let [least, most] = self.range;
        (least..=most).contains(&number)
    }

    fn as_number(&self, place: &Place, value: &Value) -> Measured {
        let [least, most] = self.range;
        match value.as_f64() {
            Some(number) if self.is_in_range(number) => Measured::of(number),
            Some(_) => self.fault(place, &format!("is outside of {least} to {most}"), Some(value)),
            None => self.fault(place, &format!("is {}, and not a number", json::kind(value)), Some(value)),
        }
    }

    fn as_zero_or_one(&self, check: &Check, reading: Reading) -> Result<Measured, String> {
        let mut evaluation = check.evaluate(reading)?;
        let failed = evaluation.results.iter().find(|result| !result.passed);
        let reason = failed.map(|result| format!("`{}` {}", result.field, result.message)).unwrap_or_default();
        Ok(match (evaluation.truth, check) {
            (Truth::Open, _) if !evaluation.open.is_empty() => Measured::Asks(evaluation.open.remove(0).into()),
            (Truth::True, _) => Measured::of(1.0),
            (Truth::False, _) => Measured::Value { value: 0.0, reason },
            (_, Check::One(leaf)) if failed.is_some_and(|result| result.actual.is_none()) => {
                self.fault(&leaf.place, "is missing", None)
            }
            _ => Measured::Value { value: self.worst(), reason },
        })
    }

    fn as_answered(&self, leaf: &Leaf, wanted: Wanted, value: &Value, reading: Reading) -> Result<Measured, String> {
        if leaf.op == Op::Similar && is_empty_text(value) {
            return Ok(self.fault(&leaf.place, "is empty", None));
        }
        let Some(question) = leaf.question_about(value, wanted, reading)? else {
            return Ok(self.fault(leaf.context.as_ref().unwrap_or(&leaf.place), "is missing", None));
        };
        let (value, reason) = match question.answer_in(reading.input.answers).cloned() {
            None => return Ok(Measured::Asks(question.into())),
            Some(Answer::Similarity(cosine)) => (cosine.clamp(0.0, 1.0), String::new()),
            Some(Answer::Number { number, reason }) if self.scale().is_some() => (self.value_of_points(number), reason),
            Some(Answer::Number { number, reason }) => (number, reason),
            Some(Answer::Value(_)) => return Err("it got a value, and not a number".to_owned()),
            Some(Answer::Verdict { holds, reason }) => (self.range[usize::from(holds)], reason),
        };
        let [least, most] = self.range;
        if self.scale().is_none() && !self.is_in_range(value) {
            return Err(format!("`{}` returned {value}, which is outside of {least} to {most}", question.operand));
        }
        Ok(Measured::Value { value: value.clamp(least, most), reason })
    }

    fn fault(&self, place: &Place, words: &str, actual: Option<&Value>) -> Measured {
        let message = format!("{words}, so `{}` has its worst score", self.name);
        let finding = Finding::new(FindingKind::Check, message).at(place.to_string());
        Measured::Fault(Box::new(Finding { op: Some("score".to_owned()), actual: actual.cloned(), ..finding }))
    }
}

impl Method {
    fn new(name: &str, spec: &ScoreSpec) -> Result<Self, String> {
        let op_name = spec.op.as_deref();
        if spec.scale.is_some() && op_name != Some("judge") {
            return Err("`scale` goes only with `judge`".to_owned());
        }
        if let Some((_, overlap)) = Overlap::NAMED.into_iter().find(|(known, _)| Some(*known) == op_name) {
            return Self::of_overlap(overlap, &spec.as_check(name, None));
        }
        let is_preference = op_name == Some("prefer");
        let op = if is_preference { Some(Op::Judge) } else { op_name.map(op_named).transpose()? };
        let check = spec.as_check(name, op);
        let wanted = match (op, spec.scale) {
            (None, _) if check.all.is_none() && check.any.is_none() => return Self::of_number(&check),
            (_, Some(scale)) if !(2..=MAX_SCALE).contains(&scale) => {
                return Err(format!("`scale` is a whole number from 2 to {MAX_SCALE}"));
            }
            (_, Some(scale)) => Wanted::Points(scale),
            (Some(Op::Custom), _) => Wanted::Number,
            (Some(Op::Similar), _) if check.threshold.is_none() => Wanted::Verdict,
            _ if is_preference => Wanted::Verdict,
            _ => return Check::new(&check).map(Self::Check),
        };
        if check.not {
            return Err("`not` cannot turn a number round; use `lowerIsBetter`".to_owned());
        }
        let in_own_words = |cause: String| if is_preference { cause.replace("`judge`", "`prefer`") } else { cause };
        match Check::new(&check).map_err(in_own_words)? {
            Check::One(leaf) if is_preference => Ok(Self::Preference(leaf)),
            Check::One(leaf) => Ok(Self::Asked(leaf, wanted)),
            group => Ok(Self::Check(group)),
        }
    }

    fn of_number(spec: &CheckSpec) -> Result<Self, String> {
        let path = spec.path.as_deref().ok_or("a score needs an `op`, or the `path` of a number")?;
        spec.check_modifiers()?;
        if spec.not {
            return Err("`not` cannot turn a number round; use `lowerIsBetter`".to_owned());
        }
        Place::parse(path).map(Self::Number)
    }

    fn of_overlap(overlap: Overlap, spec: &CheckSpec) -> Result<Self, String> {
        CheckSpec { value: None, expected_path: None, ignore_case: false, ..spec.clone() }.check_modifiers()?;
        if spec.not || spec.ignore_case || spec.all.is_some() || spec.any.is_some() {
            return Err("`not`, `ignoreCase`, `all` and `any` mean nothing to this op".to_owned());
        }
        let place = Place::parse(spec.path.as_deref().unwrap_or("text"))?;
        let reference = match (&spec.value, &spec.expected_path, place.counterpart()) {
            (Some(Value::String(text)), ..) if !text.trim().is_empty() => Operand::of_text(text)?,
            (Some(_), ..) => return Err("this op needs a text as its `value`".to_owned()),
            (None, Some(path), _) => Operand::Expected(ValuePath::parse_expected(path)?),
            (None, None, Some(path)) => Operand::Expected(path.clone()),
            (None, None, None) => return Err("this op needs a `value` or an `expectedPath` here".to_owned()),
        };
        Ok(Self::Overlap { overlap, place, reference })
    }
}

fn op_named(name: &str) -> Result<Op, String> {
    Op::deserialize(Value::from(name)).map_err(|_| {
        let own = Overlap::NAMED.into_iter().map(|(name, _)| name).chain(["prefer"]);
        format!("there is no op `{name}`: {}", choose_from(name, own.chain(Op::ALL.map(Op::name))))
    })
}
