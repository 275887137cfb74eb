//! Joins the shards of one run into its whole report, as a stream.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::read::scan;
use super::{Head, MeasureTotals, Report, ShardRecord};
use crate::dataset::Shard;
use crate::error::{Diagnostics, Problem, Result, shown};
use crate::files::{self, Extent};

/// The most missing shards that are named.
const MAX_NAMED: usize = 20;

/// Writes the whole report to `out`, unless a shard is missing, repeated or from another run.
pub(crate) fn merge(shards: &[Report], out: &Path) -> Result<Head> {
    let head = joined_head(shards)?;
    let unwritable = |cause: io::Error| Problem::io("write", out, &cause);
    // Cases wait on disk until their order is known.
    let spool = tempfile::tempfile().map_err(unwritable)?;
    let (mut places, mut offset) = (Vec::new(), 0);
    for shard in shards {
        let mut spooled = Ok(());
        scan(&shard.path, &mut Map::new(), |case: Value| match files::append_line(&spool, &case) {
            Ok(length) => {
                places.push((case["line"].as_u64(), Extent { offset, length }));
                offset += length as u64;
            }
            Err(cause) => spooled = Err(cause),
        })?;
        spooled.map_err(unwritable)?;
    }
    places.sort_by_key(|(line, _)| *line);
    let cases = places.iter().map(|(_, extent)| Ok(serde_json::from_slice::<Box<RawValue>>(&extent.read(&spool)?)?));
    files::write_with(out, |out| super::write(out, &head, cases))?;
    Ok(head)
}

fn joined_head(shards: &[Report]) -> Result<Head> {
    let mut found = Diagnostics::default();
    let first = check(shards, &mut found);
    let mut head = found.finish(first)?.head.clone();
    let heads = || shards.iter().map(|shard| &shard.head);
    head.shard = None;
    head.started_at = heads().map(|head| &head.started_at).min().cloned().unwrap_or_default();
    head.ended_at = heads().map(|head| &head.ended_at).max().cloned().unwrap_or_default();
    head.model_versions =
        heads().flat_map(|head| head.model_versions.clone()).collect::<BTreeSet<_>>().into_iter().collect();
    head.summary = super::Summary::of_nothing();
    head.summary.count_cases(&shards.iter().flat_map(|shard| shard.briefs.iter().cloned()).collect::<Vec<_>>());
    let mut measures = MeasureTotals::default();
    for part in heads().map(|head| &head.summary) {
        measures.add_shard(&part.measures);
        let whole = &mut head.summary;
        // The shards ran side by side.
        whole.duration_ms = whole.duration_ms.max(part.duration_ms);
        whole.charge(part.taken().model, part.grading, part.paid());
        whole.warned = whole.warned.saturating_add(part.warned);
        whole.samples += part.samples;
        whole.first_pass += part.first_pass;
    }
    head.summary.measures = measures.summary(&head.measures, head.repeat.unwrap_or(1));
    Ok(head)
}

/// Notes all that is wrong with the set, and gives the shard that the others are held against.
fn check<'a>(shards: &'a [Report], found: &mut Diagnostics) -> Option<&'a Report> {
    let mut parts = Vec::new();
    for report in shards {
        let whole =
            || Problem::new("this report is no shard").in_file(&report.path).hint("make shards with `run --shard`");
        parts.extend(found.take(report.head.shard.ok_or_else(whole)).map(|record| (record, report)));
    }
    parts.sort_by_key(|(record, _)| record.part);
    // The odd one out is the one to name, also where it comes first.
    let agreeing_shards = |(_, one): &&(ShardRecord, &Report)| {
        parts.iter().filter(|(_, other)| difference(&one.head, &other.head).is_none()).count()
    };
    let (ShardRecord { part: usual, .. }, typical) = *parts.iter().rev().max_by_key(agreeing_shards)?;
    let mut seen = BTreeMap::new();
    for (ShardRecord { part, .. }, report) in &parts {
        let mut refuse = |what: String, hint: &str| {
            found.error(Problem::new(format!("shard {part} {what}")).in_file(&report.path).hint(hint));
        };
        if let Some(earlier) = seen.insert(*part, &report.path) {
            refuse(format!("is also in `{}`", shown(earlier).display()), "name each shard once");
        } else if let Some(what) = difference(&typical.head, &report.head) {
            refuse(
                format!("differs from shard {usual} in {what}"),
                "run all shards from one commit, with the same flags",
            );
        } else if report.head.partial {
            refuse("is partial: its run was stopped".to_owned(), &format!("run `--shard {part}` again"));
        }
    }
    let all = (1..=usual.count).map(|index| Shard { index, ..usual });
    for missing in all.filter(|part| !seen.contains_key(part)).take(MAX_NAMED) {
        let problem = Problem::new(format!("shard {missing} of `{}` is missing", typical.suite_id()));
        found.error(problem.hint(format!("name its report too, or make it with `run --shard {missing}`")));
    }
    Some(typical)
}

/// The first thing that shows two shards to be of different runs. Shards have to agree in every respect.
fn difference(one: &Head, other: &Head) -> Option<&'static str> {
    let shard_count = |head: &Head| head.shard.map(|record| record.part.count);
    let cases_hash = |head: &Head| head.shard.map(|record| record.cases_hash);
    if let Some(aspect) = one.setup().differences(&other.setup()).first() {
        Some(aspect.noun())
    } else if shard_count(one) != shard_count(other) {
        Some("the number of shards")
    } else if cases_hash(one) != cases_hash(other) {
        Some("the cases")
    } else if one.repeat != other.repeat {
        Some("`--repeat`")
    } else {
        None
    }
}
