//! Totals alone, as one JSON object: `{"kernels": 600, "samples": 57}`. A query prints them, so no file is taken for them.

use std::path::Path;

use serde_json::Value;

use crate::limits::LINE;
use crate::recognise::Certainty;
use crate::{Error, Event, FormatSpec, Totals, Trace, input};

pub(super) static SPEC: FormatSpec = FormatSpec {
    events: &[Event::Kernels],
    ..FormatSpec::new(&[], Certainty::Resemblance, |_| Ok(None), read)
};

/// A float holds every whole number up to this.
const MOST: f64 = 9e15;

fn read(path: &Path) -> Result<Trace, Error> {
    Ok(Trace { totals: Some(read_counts(&input::file(path, &LINE)?)?), ..Trace::default() })
}

pub fn read_counts(bytes: &[u8]) -> Result<Totals, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let object: Value = serde_json::from_slice(bytes).map_err(|error| Error::Malformed(error.to_string()))?;
    let totals = Totals { samples: total(&object, "samples")?, kernels: total(&object, "kernels")? };
    if totals == Totals::default() {
        return Err(Error::Malformed("expected one JSON object with kernels, samples or both".into()));
    }
    Ok(totals)
}

/// Databases write a 64-bit number as a string, and a sum over no rows as null.
fn total(object: &Value, key: &str) -> Result<Option<u64>, Error> {
    let number = match object.get(key) {
        None => return Ok(None),
        Some(Value::Null) => Some(0.0),
        Some(Value::String(digits)) => digits.trim().parse().ok(),
        Some(other) => other.as_f64(),
    };
    match number {
        Some(number) if (0.0..=MOST).contains(&number) && number.fract() == 0.0 => Ok(Some(number as u64)),
        _ => Err(Error::Malformed(format!("{key} is not a whole number of zero or more"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_are_read_as_databases_print_them() {
        let totals = read_counts("\u{feff}{\"kernels\": \"600\", \"samples\": null}\r\n".as_bytes());
        assert_eq!(totals.unwrap(), Totals { samples: Some(0), kernels: Some(600) });
        assert_eq!(
            read_counts(br#"{"samples": 5.7e1}"#).unwrap(),
            Totals { samples: Some(57), kernels: None }
        );
    }

    #[test]
    fn anything_else_is_no_total_of_zero() {
        for text in ["", "600", "{}", r#"{"error": 1}"#, r#"{"kernels": -1}"#, r#"{"kernels": 0.5}"#] {
            assert!(matches!(read_counts(text.as_bytes()), Err(Error::Malformed(_))), "{text}");
        }
    }
}
