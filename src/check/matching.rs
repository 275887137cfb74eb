//! Partial matches: of one value in another, and of a list of calls in those that were made.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Order;
use crate::json;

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
