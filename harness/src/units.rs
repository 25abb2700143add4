//! Quantities as people type them and read them.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use thiserror::Error;

/// Why a text is not the quantity that was asked for. Each message says what would do.
#[derive(Debug, PartialEq, Error)]
pub enum QuantityError {
    #[error("give a whole number from 1 to {} as 10000, 10k, 10_000 or 1e4, or max", count(Rate::LIMIT.into()))]
    Rate,
    #[error("give a whole number from {} to {}", count((*.0.start()).into()), count((*.0.end()).into()))]
    Count(RangeInclusive<u32>),
    #[error("the dot could be a decimal point or could part the thousands: write {0} if you mean that")]
    AmbiguousDot(String),
    #[error("give a percentage from 0.1% to 100%, with its sign, such as 10%")]
    Share,
    #[error("give a size such as 300B, 512Mi, 2Gi or 500MB")]
    Size,
    #[error("it needs a unit: {0}B for bytes, {0}Mi for mebibytes")]
    SizeWithoutUnit(f64),
    #[error("to Kubernetes, m is a thousandth: you may mean {0}Mi")]
    SizeInThousandths(f64),
    #[error(
        "give a time from {} to {} with its unit: ns, us, ms, s, m or h",
        humantime::format_duration(*.0.start()),
        humantime::format_duration(*.0.end())
    )]
    Time(RangeInclusive<Duration>),
}

/// Kernels a second.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Rate {
    PerSecond(u32),
    Max,
}

impl Rate {
    /// This is twenty times what a real driver launches.
    const LIMIT: u32 = 10_000_000;

    pub fn per_second(self) -> Option<f64> {
        match self {
            Self::PerSecond(rate) => Some(rate.into()),
            Self::Max => None,
        }
    }
}

impl FromStr for Rate {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        if text.trim().eq_ignore_ascii_case("max") {
            return Ok(Self::Max);
        }
        match parse_count(text, 1..=Self::LIMIT) {
            Ok(rate) => Ok(Self::PerSecond(rate)),
            Err(QuantityError::Count(_)) => Err(QuantityError::Rate),
            Err(error) => Err(error),
        }
    }
}

/// Reads any count that a user gives: `10000`, `10k`, `1e4`, or with its thousands parted, as in `10,000`.
pub fn parse_count(text: &str, allowed: RangeInclusive<u32>) -> Result<u32, QuantityError> {
    let text = text.trim();
    let digits = without_thousands_marks(text);
    if let Some(digits) = &digits
        && text.matches('.').count() == 1
    {
        return Err(QuantityError::AmbiguousDot(digits.clone()));
    }
    let number = match number_and_unit(digits.as_deref().unwrap_or(text)) {
        Some((number, "")) => number,
        Some((number, "k" | "K")) => number * 1e3,
        Some((number, "M")) => number * 1e6,
        _ => return Err(QuantityError::Count(allowed)),
    };
    let is_whole = (number - number.round()).abs() < 1e-6;
    if !is_whole || !(f64::from(*allowed.start())..=f64::from(*allowed.end())).contains(&number.round()) {
        return Err(QuantityError::Count(allowed));
    }
    Ok(number.round() as u32)
}

/// The digits of a number that is written in groups of three, as in `10,000`, `10 000` or `1.000.000`.
fn without_thousands_marks(text: &str) -> Option<String> {
    let mark = text.chars().find(|c| matches!(c, ',' | '.' | '\'' | ' ' | '\u{a0}' | '\u{202f}'))?;
    let (first, rest) = text.split_once(mark)?;
    let digits = text.replace(mark, "");
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.split(mark).all(|group| group.len() == 3)
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_grouped { Some(digits) } else { None }
}

/// Reads a percentage, and gives it as a share of one.
pub fn parse_share(text: &str) -> Result<f64, QuantityError> {
    match number_and_unit(text) {
        Some((percent, "%")) if (0.1..=100.0).contains(&percent) => Ok(percent / 100.0),
        _ => Err(QuantityError::Share),
    }
}

/// An amount of memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bytes(pub u64);

impl FromStr for Bytes {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let (number, unit) = number_and_unit(text).ok_or(QuantityError::Size)?;
        let bytes = match unit {
            "" => return Err(QuantityError::SizeWithoutUnit(number)),
            "m" => return Err(QuantityError::SizeInThousandths(number)),
            _ => number * bytes_in(unit).ok_or(QuantityError::Size)?,
        };
        if !(1.0..1e18).contains(&bytes) {
            return Err(QuantityError::Size);
        }
        Ok(Self(bytes.round() as u64))
    }
}

fn bytes_in(unit: &str) -> Option<f64> {
    let lower = unit.to_ascii_lowercase();
    let bytes: u64 = match lower.strip_suffix('b').unwrap_or(&lower) {
        "" => 1,
        "k" => 1000,
        "m" => 1000_u64.pow(2),
        "g" => 1000_u64.pow(3),
        "t" => 1000_u64.pow(4),
        "ki" => 1 << 10,
        "mi" => 1 << 20,
        "gi" => 1 << 30,
        "ti" => 1 << 40,
        _ => return None,
    };
    Some(bytes as f64)
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&bytes(self.0 as f64))
    }
}

pub fn parse_duration(text: &str, allowed: RangeInclusive<Duration>) -> Result<Duration, QuantityError> {
    // Keyboards give either of two characters for micro.
    match humantime::parse_duration(&text.trim().replace(['µ', 'μ'], "u")) {
        Ok(duration) if allowed.contains(&duration) => Ok(duration),
        _ => Err(QuantityError::Time(allowed)),
    }
}

/// Splits `1.5 GB`, `10_000` or `1e4k`.
pub fn number_and_unit(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let digits = text.trim_end_matches(|last: char| last.is_ascii_alphabetic() || last == '%');
    let number: f64 = digits.trim_end().replace('_', "").parse().ok()?;
    if number.is_finite() { Some((number, text.get(digits.len()..)?)) } else { None }
}

/// Writes a number as `12,345`.
pub fn count(number: f64) -> String {
    let mut text = format!("{:.0}", number.abs());
    for position in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(position, ',');
    }
    if number <= -0.5 { format!("-{text}") } else { text }
}

/// Writes a time as `25.0 µs`.
pub fn nanoseconds(time: f64) -> String {
    scaled(time, &[(1.0, "ns"), (1e3, "µs"), (1e6, "ms"), (1e9, "s"), (60e9, "min"), (3600e9, "h")])
}

pub fn seconds(time: f64) -> String {
    nanoseconds(time * 1e9)
}

pub fn duration(time: Duration) -> String {
    nanoseconds(time.as_nanos() as f64)
}

/// Writes a size as `1.50 MiB`.
pub fn bytes(size: f64) -> String {
    scaled(size, &[(1.0, "B"), (1024.0, "KiB"), (1024_f64.powi(2), "MiB"), (1024_f64.powi(3), "GiB")])
}

/// Writes three figures in the largest unit that fits, and no fraction of the smallest.
fn scaled(value: f64, units: &[(f64, &str)]) -> String {
    let unit = units.iter().rfind(|(size, _)| value.abs() >= *size).or(units.first());
    let (size, name) = unit.copied().unwrap_or((1.0, ""));
    match value / size {
        number if size == 1.0 || number.abs() >= 100.0 => format!("{} {name}", count(number)),
        number if number.abs() >= 10.0 => format!("{number:.1} {name}"),
        number => format!("{number:.2} {name}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::property::config;

    #[test]
    fn rates_in_every_documented_form() {
        for text in
            ["10000", "10k", "10K", "10_000", "10,000", "10 000", "10'000", "1e4", "1E4", " 10 k ", "0.01M"]
        {
            assert_eq!(text.parse(), Ok(Rate::PerSecond(10_000)), "{text}");
        }
        assert_eq!("1.1k".parse(), Ok(Rate::PerSecond(1100)));
        assert_eq!("MAX".parse(), Ok(Rate::Max));
    }

    #[test]
    fn only_a_single_dot_before_three_digits_is_ambiguous() {
        let parse = |text| parse_count(text, 1..=u32::MAX);
        assert_eq!(parse("10.000"), Err(QuantityError::AmbiguousDot("10000".into())));
        assert_eq!("1.500".parse::<Rate>(), Err(QuantityError::AmbiguousDot("1500".into())));
        assert_eq!(["1.000.000", "1.500k", "10.0", "1k"].map(parse), [1_000_000, 1500, 10, 1000].map(Ok));
    }

    #[test]
    fn a_bad_rate_is_told_the_forms_and_the_limit() {
        for text in [
            "0", "-5", "", "k", "fast", "nan", "inf", "1e99", "1e999", "10,00", "1,5k", "2.5", "11M", "1m",
            "１０",
        ] {
            let error = text.parse::<Rate>().unwrap_err().to_string();
            assert!(error.contains("10_000") && error.contains("10,000,000"), "{text}: {error}");
        }
    }

    #[test]
    fn sizes_are_binary_only_with_an_i() {
        let sizes = [
            ("300B", 300),
            ("512Mi", 512 << 20),
            ("64KiB", 65_536),
            ("2gi", 2 << 30),
            ("1.5 GB", 1_500_000_000),
        ];
        for (text, size) in sizes {
            assert_eq!(text.parse(), Ok(Bytes(size)), "{text}");
        }
    }

    #[test]
    fn an_ambiguous_size_is_told_its_likely_meaning() {
        assert!("512".parse::<Bytes>().unwrap_err().to_string().contains("512Mi"));
        assert!("2m".parse::<Bytes>().unwrap_err().to_string().contains("2Mi"));
        for text in ["0B", "-1Gi", "1e30B", "Gi", "5i", "5XB"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }

    #[test]
    fn times_need_a_unit_and_must_be_in_range() {
        let parse = |text| parse_duration(text, Duration::from_nanos(1)..=Duration::from_secs(7200));
        for text in ["25us", "25µs", "25μs", "0.025ms", "25 us"] {
            assert_eq!(parse(text), Ok(Duration::from_micros(25)), "{text}");
        }
        for text in ["25", "0s", "3h", "-1s", "soon", "99999999999999999999999s"] {
            assert!(parse(text).unwrap_err().to_string().contains("1ns to 2h"), "{text}");
        }
    }

    #[test]
    fn figures_read_as_people_write_them() {
        assert_eq!(
            [0.0, 999.0, 1000.0, -1_234_567.0, -0.2].map(count),
            ["0", "999", "1,000", "-1,234,567", "0"]
        );
        assert_eq!([-12.4, 25_040.0, 1_500_000.0].map(nanoseconds), ["-12 ns", "25.0 µs", "1.50 ms"]);
        assert_eq!([0.3, 300.0, 1_572_864.0].map(bytes), ["0 B", "300 B", "1.50 MiB"]);
    }

    proptest! {
        #![proptest_config(config(256))]

        #[test]
        fn a_rate_is_the_same_in_every_form(rate in prop_oneof![0..20_u32, 0..12_000_000_u32]) {
            let (number, expected) =
                (f64::from(rate), (1..=10_000_000).contains(&rate).then_some(Rate::PerSecond(rate)));
            let scaled = [format!("{}k", number / 1e3), format!("{} M", number / 1e6), format!("{number:e}")];
            for text in [rate.to_string(), count(number).replace(',', "_")].iter().chain(&scaled) {
                prop_assert_eq!(text.parse().ok(), expected, "{}", text);
            }
        }

        #[test]
        fn a_size_is_exact_in_every_unit(
            number in 1..8000_u64, power in 1..=4_u32, binary: bool, end in select(&["", "B"][..]),
        ) {
            let (letter, (i, base)) =
                (["K", "M", "G", "T"][power as usize - 1], if binary { ("i", 1024_u64) } else { ("", 1000) });
            prop_assert_eq!(format!("{number}{letter}{i}{end}").parse(), Ok(Bytes(number * base.pow(power))));
        }

        #[test]
        fn what_is_shown_reads_back_to_three_figures(shift in 14..64_u32, bits: u64) {
            let value = (bits >> shift).max(1);
            let size = Bytes(value).to_string().replace(',', "").parse::<Bytes>().unwrap().0;
            let time = duration(Duration::from_nanos(value)).replace(',', "");
            let time = parse_duration(&time, Duration::ZERO..=Duration::MAX).unwrap().as_nanos() as u64;
            prop_assert!(
                size.abs_diff(value).max(time.abs_diff(value)) <= value / 199,
                "{size} B, {time} ns"
            );
        }
    }
}
