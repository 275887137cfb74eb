//! Numbers as spreadsheets write them, with either decimal mark.

use serde_json::Value;

use crate::json;

#[derive(Debug, PartialEq)]
pub(super) enum Unreadable {
    NoNumber,
    /// As in `1,234`.
    Ambiguous,
}

/// Reads a number whose decimal mark is `mark`, and whose thousands may be set apart.
fn with_mark(text: &str, mark: char) -> Option<Value> {
    let text = text.trim().replace('\u{2212}', "-");
    let (sign, text) = text.strip_prefix('-').map_or(("", text.strip_prefix('+').unwrap_or(&text)), |rest| ("-", rest));
    let (digits, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let (whole, fraction) = digits.split_once(mark).map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<&str> = whole.split(['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']).collect();
    let is_grouped = |first: &str, rest: &[&str]| {
        (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.iter().all(|group| group.len() == 3)
    };
    let whole = groups.concat();
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_sound = groups.split_first().is_some_and(|(first, rest)| rest.is_empty() || is_grouped(first, rest))
        && is_digits(&whole)
        && fraction.map_or(!whole.is_empty(), |fraction| !fraction.is_empty() && is_digits(fraction));
    let whole = Some(whole.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0");
    let fraction = fraction.map(|digits| format!(".{digits}")).unwrap_or_default();
    is_sound.then(|| json::parse(&format!("{sign}{whole}{fraction}{exponent}")).ok()).flatten()
}

/// The decimal mark that a number shows, where it can be read with only one.
pub(super) fn mark_of(text: &str) -> Option<char> {
    match (with_mark(text, '.'), with_mark(text, ',')) {
        (Some(_), None) => Some('.'),
        (None, Some(_)) => Some(','),
        _ => None,
    }
}

/// `mark` settles a number that can be read in two ways.
pub(super) fn parse(text: &str, mark: Option<char>) -> Result<Value, Unreadable> {
    match (with_mark(text, '.'), with_mark(text, ',')) {
        (Some(point), Some(comma)) if point != comma => {
            mark.map(|mark| if mark == '.' { point } else { comma }).ok_or(Unreadable::Ambiguous)
        }
        (point, comma) => point.or(comma).ok_or(Unreadable::NoNumber),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    #[test]
    fn numbers_are_read_as_they_are_written_in_many_places() {
        let rows = [
            ("12,5", json!(12.5)),
            ("1.234,50", json!(1234.5)),
            ("1,234.50", json!(1234.5)),
            ("1\u{202f}234,5", json!(1234.5)),
            ("1'234'567", json!(1_234_567)),
            ("0,125", json!(0.125)),
            ("\u{2212}3", json!(-3)),
            (" +007 ", json!(7)),
            (".5", json!(0.5)),
            ("1,5E+03", json!(1500.0)),
        ];
        rows.into_iter().for_each(|(text, number)| assert_eq!(parse(text, None), Ok(number), "{text}"));
        assert_eq!(parse("1,234", None), Err(Unreadable::Ambiguous));
        assert_eq!([',', '.'].map(|mark| parse("1,234", Some(mark))), [Ok(json!(1.234)), Ok(json!(1234))]);
        for text in ["", "-", "12 €", "5%", "1,2,3", "1.2.2027", "NaN", "1e", "99999999999999999999999"] {
            assert_eq!(parse(text, Some('.')), Err(Unreadable::NoNumber), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_number_reads_back_with_either_mark(thousandths: i32, noise in "\\PC*") {
            let number = f64::from(thousandths) / 1000.0;
            for mark in ['.', ','] {
                let text = number.to_string().replace('.', &mark.to_string());
                prop_assert_eq!(parse(&text, Some(mark)).unwrap().as_f64(), Some(number));
            }
            prop_assert!(parse(&noise, None).map_or(true, |value| value.is_number()));
        }
    }
}
