//! Finds values among others: equal ones, partial matches, and a list of calls in those that were made.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Order;
use crate::json;

/// The most pairs of items that one `subset` compares. Only lists whose items have no rare value come near it.
const MAX_COMPARISONS: usize = 2_000_000;

/// Values in which one is found in constant time, by the equality of [`json::equal`].
#[derive(Debug)]
pub(super) struct ValueSet {
    distinct: Vec<Value>,
    positions_by_hash: HashMap<u64, Vec<usize>>,
}

impl ValueSet {
    pub(super) fn new(values: &[Value]) -> Self {
        let mut set = Self { distinct: Vec::new(), positions_by_hash: HashMap::new() };
        for value in values {
            if !set.has(value) {
                set.positions_by_hash.entry(hash_of(value)).or_default().push(set.distinct.len());
                set.distinct.push(value.clone());
            }
        }
        set
    }

    fn position(&self, value: &Value) -> Option<usize> {
        let positions = self.positions_by_hash.get(&hash_of(value))?;
        positions.iter().copied().find(|at| json::equal(&self.distinct[*at], value))
    }

    pub(super) fn has(&self, value: &Value) -> bool {
        self.position(value).is_some()
    }

    pub(super) fn values(&self) -> &[Value] {
        &self.distinct
    }

    /// Whether a list has just these values, in any order and however often.
    pub(super) fn is_same_as(&self, items: &[Value]) -> bool {
        let mut is_seen = vec![false; self.distinct.len()];
        for item in items {
            let Some(at) = self.position(item) else { return false };
            is_seen[at] = true;
        }
        !is_seen.contains(&false)
    }
}

fn hash(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

/// A hash for each thing that is so of a value: what lies at each place in it. A subset's facts are among the whole's.
fn facts(value: &Value, place: u64, note: &mut impl FnMut(u64)) {
    let own = match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                facts(field, hash((place, key)), note);
            }
            hash((place, "object"))
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                facts(item, hash((place, index)), note);
            }
            hash((place, "list", items.len()))
        }
        // `1` and `1.0` are equal, so they must hash alike.
        Value::Number(number) => match (number.as_i128(), number.as_f64().unwrap_or_default()) {
            (Some(integer), _) => hash((place, integer)),
            (None, float) if float.fract() == 0.0 && float.abs() < 1e30 => hash((place, float as i128)),
            (None, float) => hash((place, float.to_bits())),
        },
        other => hash((place, other)),
    };
    note(own);
}

fn hash_of(value: &Value) -> u64 {
    let mut sum = 0_u64;
    facts(value, 0, &mut |fact| sum = sum.wrapping_add(fact));
    sum
}

/// Whether each part is a subset of some item. An error says that this would take too long to find out.
pub(super) fn has_all(items: &[Value], parts: &[Value]) -> Result<bool, String> {
    let mut items_by_fact: HashMap<u64, Vec<&Value>> = HashMap::new();
    for item in items {
        facts(item, 0, &mut |fact| items_by_fact.entry(fact).or_default().push(item));
    }
    let mut comparisons = 0;
    for part in parts {
        // An item has to share every fact with the part, so those that share its rarest are enough to look at.
        let mut sharing = Vec::new();
        facts(part, 0, &mut |fact| sharing.push(items_by_fact.get(&fact).map_or(&[][..], Vec::as_slice)));
        let candidates = sharing.into_iter().min_by_key(|items| items.len()).unwrap_or_default();
        let Some(misses) = candidates.iter().position(|item| is_subset(part, item)) else { return Ok(false) };
        comparisons += misses;
        if comparisons > MAX_COMPARISONS {
            return Err(format!(
                "`subset` compares more than the limit of {MAX_COMPARISONS} pairs of items; name a key that tells them apart"
            ));
        }
    }
    Ok(true)
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WantedCall {
    name: String,
    args: Option<Map<String, Value>>,
}

/// Whether `whole` is `part` but for further keys, at any depth.
pub(super) fn is_subset(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(wanted), Value::Object(_)) => has_fields(wanted, whole),
        (Value::Array(wanted), Value::Array(items)) => {
            wanted.len() == items.len() && wanted.iter().zip(items).all(|(part, item)| is_subset(part, item))
        }
        _ => json::equal(part, whole),
    }
}

fn has_fields(wanted: &Map<String, Value>, whole: &Value) -> bool {
    wanted.iter().all(|(key, part)| whole.get(key).is_some_and(|value| is_subset(part, value)))
}

impl WantedCall {
    fn fits(&self, made: &Value) -> bool {
        made["name"] == self.name.as_str() && self.args.iter().all(|args| has_fields(args, &made["args"]))
    }
}

/// Whether each wanted call has one of its own among those that were made.
pub(super) fn follows(wanted: &[WantedCall], made: &[Value], order: Order) -> bool {
    let mut rest = made.iter();
    match order {
        Order::Exact if wanted.len() != made.len() => false,
        Order::Exact | Order::Subsequence => wanted.iter().all(|call| rest.any(|made| call.fits(made))),
        Order::Any => {
            let mut holders = vec![None; made.len()];
            (0..wanted.len()).all(|index| assign(index, wanted, made, &mut holders, &mut vec![false; made.len()]))
        }
    }
}

/// Finds a call for one expectation. A loose one that took the call of a strict one is moved to another.
fn assign(
    index: usize,
    wanted: &[WantedCall],
    made: &[Value],
    holders: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    for at in (0..made.len()).filter(|at| wanted[index].fits(&made[*at])) {
        if !std::mem::replace(&mut tried[at], true)
            && holders[at].is_none_or(|holder| assign(holder, wanted, made, holders, tried))
        {
            holders[at] = Some(index);
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    fn values() -> impl Strategy<Value = Vec<Value>> {
        let scalars =
            json!([0, -0.0, 1, 1.0, 1.5, "1", null, true, 9_007_199_254_740_993_u64, 9_007_199_254_740_992.0]);
        let value = prop::sample::select(scalars.as_array().unwrap().clone()).prop_recursive(2, 4, 2, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..2).prop_map(Value::from),
                prop::collection::vec(("[ab]", inner), 0..3).prop_map(Value::from_iter),
            ]
        });
        prop::collection::vec(value, 0..4)
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 2000, ..crate::seeded() })]

        #[test]
        fn the_indexes_agree_with_comparing_every_pair(left in values(), mut right in values(), shared in 0..4_usize) {
            right.extend(left.iter().rev().take(shared).cloned());
            let is_among = |one: &[Value], other: &[Value], fits: fn(&Value, &Value) -> bool| {
                one.iter().all(|value| other.iter().any(|item| fits(value, item)))
            };
            let is_same = is_among(&left, &right, json::equal) && is_among(&right, &left, json::equal);
            prop_assert_eq!(ValueSet::new(&left).is_same_as(&right), is_same);
            prop_assert_eq!(has_all(&right, &left), Ok(is_among(&left, &right, is_subset)));
        }
    }

    #[test]
    fn long_lists_are_compared_or_given_up() {
        let parts: Vec<Value> = (0..20_000).map(|id| json!({"kind": "row", "id": id})).collect();
        let items: Vec<Value> = (0..20_000).rev().map(|id| json!({"id": id, "kind": "row", "more": 1})).collect();
        assert_eq!(has_all(&items, &parts), Ok(true));

        let items = [vec![json!([0, 1]); 1500], vec![json!([1, 0]); 1500], vec![json!([1, 1])]].concat();
        assert!(has_all(&items, &vec![json!([1, 1]); 1500]).unwrap_err().contains("limit"));
    }
}
