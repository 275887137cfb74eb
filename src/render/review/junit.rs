//! A review as JUnit XML: a test for each case, which fails where the case blocks.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::case::CaseText;
use super::suite::{self, Alert, SuiteText};
use crate::render::Shield;
use crate::report::Standing;
use crate::review::{Effect, Review, SuiteReview};

const WHOLE_SUITE: &str = "(the suite as a whole)";

pub(crate) fn write(out: &mut dyn Write, review: &Review, shield: Shield) -> io::Result<()> {
    let mut report = Report::new("promptmgr");
    report.set_time(Duration::from_millis(review.spent().duration_ms));
    report.add_test_suites(review.suites.iter().map(|suite| test_suite(suite, shield)));
    let left_out = suite::left_out(review, shield).into_iter().map(|alert| {
        let status =
            if alert.blocks { TestCaseStatus::non_success(NonSuccessKind::Failure) } else { TestCaseStatus::skipped() };
        test("promptmgr", &alert.text, status, &alert.text)
    });
    let mut others = TestSuite::new("(suites that did not run)");
    others.add_test_cases(left_out);
    report.add_test_suites((others.tests > 0).then_some(others));
    report.serialize(out).map_err(io::Error::other)
}

fn test(suite_id: &str, name: &str, mut status: TestCaseStatus, message: &str) -> TestCase {
    status.set_message(message);
    let mut test = TestCase::new(name, status);
    test.set_classname(suite_id);
    test
}

fn test_suite(suite: &SuiteReview, shield: Shield) -> TestSuite {
    let text = SuiteText::new(suite, shield);
    let mut tests = TestSuite::new(&text.id);
    tests.set_time(Duration::from_millis(suite.spent().duration_ms));
    tests.add_properties(text.facts.iter().map(|(label, fact)| (*label, fact.as_str())));
    for score in &text.scores {
        let whole = score.figures.first().map(|figure| format!("{} {}", figure.rates, figure.spread));
        tests.add_properties(whole.map(|figure| (format!("score {}", score.name), figure)));
    }
    tests.add_properties(text.labels.iter().map(|labels| ("macro F1", labels.macro_f1.as_str())));
    let mut in_dataset_order: Vec<_> = suite.listed().iter().collect();
    in_dataset_order.sort_by_key(|listed| listed.position);
    for listed in in_dataset_order {
        let (case, paired) = (CaseText::new(suite, listed, shield), suite.case(listed));
        let mut status = match paired.standing {
            _ if case.blocks => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Standing::Undecided => TestCaseStatus::non_success(NonSuccessKind::Error),
            // It does not block, and a tick would say that it passes.
            _ if paired.candidate_rate().passed == 0 => TestCaseStatus::skipped(),
            _ => TestCaseStatus::success(),
        };
        let findings = case.plain_findings();
        let description = case.place.iter().chain([&findings]).map(String::as_str).collect::<Vec<_>>().join("\n");
        status.set_type(case.standing).set_description(description);
        let name = paired.old_part().map_or_else(|| case.name.clone(), |part| format!("{} (old {part})", case.name));
        tests.add_test_case(test(&text.id, &name, status, &format!("{}: {}", case.standing, case.account)));
    }
    if let Some((kind, message)) = trouble_of_the_whole(suite, &text, shield) {
        tests.add_test_case(test(&text.id, WHOLE_SUITE, TestCaseStatus::non_success(kind), &message));
    }
    tests
}

/// What fails the suite or leaves it open, and belongs to none of its cases.
fn trouble_of_the_whole(suite: &SuiteReview, text: &SuiteText, shield: Shield) -> Option<(NonSuccessKind, String)> {
    let blocking: Vec<&str> =
        text.alerts.iter().filter(|alert| alert.blocks).map(|alert| alert.text.as_str()).collect();
    if !blocking.is_empty() {
        return Some((NonSuccessKind::Failure, blocking.join("; ")));
    }
    if let (Some(_), Some(note)) = (suite.stopped(), text.notes.first()) {
        return Some((NonSuccessKind::Error, note.text.clone()));
    }
    let (event, effect) = suite.verdict().events().iter().find(|(_, effect)| *effect == Effect::LeavesOpen)?;
    Some((NonSuccessKind::Error, Alert::of(*event, *effect, suite.results(), shield).text))
}
