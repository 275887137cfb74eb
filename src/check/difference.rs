//! Where two values differ, field by field.

use serde_json::Value;

use crate::json;

/// A place at which two values part. `None` means that a side has nothing there.
pub(crate) struct Difference<'a> {
    pub(crate) path: String,
    pub(crate) expected: Option<&'a Value>,
    pub(crate) actual: Option<&'a Value>,
}

/// The innermost differences between two values that lie at `path`.
pub(crate) fn differences<'a>(
    path: &str,
    expected: Option<&'a Value>,
    actual: Option<&'a Value>,
) -> Vec<Difference<'a>> {
    let below = |step: &str| if path.is_empty() { step.to_owned() } else { format!("{path}.{step}") };
    match (expected, actual) {
        (Some(Value::Object(wanted)), Some(Value::Object(got))) => {
            let keys = wanted.keys().chain(got.keys().filter(|key| !wanted.contains_key(*key)));
            keys.flat_map(|key| differences(&below(key), wanted.get(key), got.get(key))).collect()
        }
        // Lists of different lengths are shown whole: one inserted item would shift all the others.
        (Some(Value::Array(wanted)), Some(Value::Array(got))) if wanted.len() == got.len() => {
            let pairs = wanted.iter().zip(got).enumerate();
            pairs
                .flat_map(|(index, (wanted, got))| differences(&below(&index.to_string()), Some(wanted), Some(got)))
                .collect()
        }
        (Some(wanted), Some(got)) if json::equal(wanted, got) => Vec::new(),
        _ => vec![Difference { path: path.to_owned(), expected, actual }],
    }
}
