//! A review as JUnit XML: a test for each case, which fails where the case blocks.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::case::CaseText;
use super::suite::{self, SuiteText};
use crate::gate::{Review, Shift, Verdict};
use crate::render::Shield;
use crate::report::Standing;

const WHOLE_SUITE: &str = "(the suite as a whole)";

pub(crate) fn write(out: &mut dyn Write, review: &Review, shield: Shield) -> io::Result<()> {
    let mut report = Report::new("promptmgr");
    report.set_time(Duration::from_millis(review.spent().duration_ms));
    report.add_test_suites(review.verdicts.iter().map(|verdict| test_suite(verdict, shield)));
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

fn test_suite(verdict: &Verdict, shield: Shield) -> TestSuite {
    let text = SuiteText::new(verdict, shield);
    let mut suite = TestSuite::new(&text.id);
    suite.set_time(Duration::from_millis(verdict.spent.duration_ms));
    suite.add_properties(text.facts.iter().map(|(label, fact)| (*label, fact.as_str())));
    let mut in_dataset_order: Vec<_> = verdict.listed.iter().collect();
    in_dataset_order.sort_by_key(|listed| listed.row);
    for listed in in_dataset_order {
        let (case, row) = (CaseText::new(verdict, listed, shield), &verdict.rows[listed.row]);
        let mut status = match row.standing {
            _ if case.blocks => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Standing::Undecided => TestCaseStatus::non_success(NonSuccessKind::Error),
            // It does not block, and a tick would say that it passes.
            _ if row.candidate_rate().passed == 0 => TestCaseStatus::skipped(),
            _ => TestCaseStatus::success(),
        };
        let findings = case.plain_findings();
        let description = case.place.iter().chain([&findings]).map(String::as_str).collect::<Vec<_>>().join("\n");
        status.set_type(case.standing).set_description(description);
        let name = row.old_part().map_or_else(|| case.name.clone(), |part| format!("{} (old {part})", case.name));
        suite.add_test_case(test(&text.id, &name, status, &format!("{}: {}", case.standing, case.account)));
    }
    let blocking: Vec<&str> =
        text.alerts.iter().filter(|alert| alert.blocks).map(|alert| alert.text.as_str()).collect();
    let is_open = verdict.broad.is_some_and(|broad| broad.shift == Shift::Undecided) || verdict.shortfall.is_some();
    let trouble = match (&verdict.stopped, text.notes.first(), text.alerts.first()) {
        _ if !blocking.is_empty() => Some((NonSuccessKind::Failure, blocking.join("; "))),
        (Some(_), Some(note), _) => Some((NonSuccessKind::Error, note.text.clone())),
        (_, _, Some(alert)) if is_open => Some((NonSuccessKind::Error, alert.text.clone())),
        _ => None,
    };
    suite.add_test_cases(
        trouble.map(|(kind, message)| test(&text.id, WHOLE_SUITE, TestCaseStatus::non_success(kind), &message)),
    );
    suite
}
