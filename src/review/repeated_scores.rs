//! Lets a diff compare each case's mean score, where both reports ran it several times.

use std::collections::{BTreeMap, HashMap};

use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::report::{Cases, Measures, Observed, PairedCase, Report};
use crate::stats::Moments;

/// Both sides get as many samples, since the test of a pair needs its halves to be alike where nothing has changed.
pub(super) fn average(cases: &mut [PairedCase], baseline: &Report, candidate: &Report) -> Result<(), Problem> {
    let repeat = baseline.head.repeat.min(candidate.head.repeat).unwrap_or(1) as usize;
    if repeat < 2 || candidate.head.summary.measures.scores.is_empty() {
        return Ok(());
    }
    let befores = cases.iter_mut().filter_map(|case| Some((case.key, case.baseline.as_mut()?)));
    put_means(befores.collect(), baseline, repeat)?;
    let nows = cases.iter_mut().filter_map(|case| Some((case.key, case.candidate.as_mut()?)));
    put_means(nows.collect(), candidate, repeat)
}

fn put_means(mut sides: HashMap<CaseKey, &mut Observed>, report: &Report, repeat: usize) -> Result<(), Problem> {
    report.visit(&|_| true, &mut |case| {
        let (Some(observed), Some(first)) = (sides.get_mut(&case.hashed_case_id), case.samples.first()) else { return };
        let mut scores: BTreeMap<&String, Moments> = BTreeMap::new();
        for (name, value) in case.samples.iter().take(repeat).flat_map(|sample| &sample.scores) {
            scores.entry(name).or_default().add(*value);
        }
        let means = scores.into_iter().filter_map(|(name, values)| Some((name.clone(), values.mean()?))).collect();
        observed.first.measures = Measures::of(&means, &first.unscored, &first.named_checks, first.label.as_ref());
    })
}
