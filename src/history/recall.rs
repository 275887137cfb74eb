//! What a gate asks of the history.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::record::hash_of;
use super::{History, SetupKey};
use crate::dataset::CaseKey;
use crate::report::Content;
use crate::stats::Rate;

/// How long a sample speaks for its setup. A provider may change a model without a word.
pub(crate) const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);
const STEADY_PASS_RATE: f64 = 0.8;
/// More than the two sides of one gate, which may have met the same bad hour.
const FAILURES_OF_A_WEAK_CASE: u32 = 3;

/// What is remembered of a case under one setup.
pub(crate) struct Recollection {
    pub(crate) rate: Rate,
    /// Whether it has failed several times under other setups, so that a failure under this one is no surprise.
    pub(crate) has_failed_elsewhere: bool,
}

impl History {
    /// How often these cases passed under this very setup within the last day. Errors are left out, since their
    /// cause may have passed. So are the samples of the command that `began_at`, which has those in its journals.
    pub(crate) fn recent_rates(
        &self,
        setup: SetupKey,
        cases: &HashMap<CaseKey, Content>,
        began_at: Timestamp,
    ) -> Vec<(CaseKey, Recollection)> {
        let mut rates: HashMap<CaseKey, Rate> = HashMap::new();
        let mut rates_elsewhere: HashMap<CaseKey, Rate> = HashMap::new();
        let is_recent = |time: Timestamp| Timestamp::now().duration_since(time).abs() < KEPT_FOR;
        for run in self.runs().filter(|run| run.began_at != began_at) {
            let speaks_for_the_setup = run.setup == setup && is_recent(run.began_at);
            let rates = if speaks_for_the_setup { &mut rates } else { &mut rates_elsewhere };
            for case in run.cases {
                if cases.get(&case.key).is_some_and(|content| hash_of(*content) == case.content) {
                    let rate = rates.entry(case.key).or_default();
                    *rate = *rate + Rate { passed: case.passes, of: case.passes.saturating_add(case.failures) };
                }
            }
        }
        let recollection = |(key, rate): (CaseKey, Rate)| {
            let elsewhere = rates_elsewhere.get(&key).copied().unwrap_or_default();
            // The failure of a case that nearly always passes may be bad luck, so that case is better asked again.
            let is_believed = rate.is_all() || elsewhere.share() < STEADY_PASS_RATE;
            let has_failed_elsewhere = elsewhere.failed() >= FAILURES_OF_A_WEAK_CASE;
            is_believed.then_some((key, Recollection { rate, has_failed_elsewhere }))
        };
        rates.into_iter().filter_map(recollection).collect()
    }

    /// The cases that have both passed and failed, under any setups. What broke once is the likeliest to break again.
    pub(crate) fn fragile_cases(&self) -> HashSet<CaseKey> {
        let mut failed = HashSet::new();
        for run in self.runs() {
            failed.extend(run.cases.iter().filter(|case| case.failures > 0 || case.errors > 0).map(|case| case.key));
        }
        let mut fragile = HashSet::new();
        for run in self.runs().take_while(|_| !failed.is_empty()) {
            let passed = run.cases.iter().filter(|case| case.passes > 0).map(|case| case.key);
            fragile.extend(passed.filter(|key| failed.contains(key)));
        }
        fragile
    }
}
