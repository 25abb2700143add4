//! Which values of a pprof or OTLP profile stand for time on a CPU, and how many samples they make.

use super::table::Table;
use super::wire::Message;
use crate::Error;

/// What lies between two samples. The kind and the unit are places in the table of strings.
#[derive(Clone, Copy)]
pub struct Period {
    kind: u64,
    unit: u64,
    length: u64,
}

impl Period {
    pub fn read(value_type: Message, length: u64) -> Result<Self, Error> {
        Ok(Self { kind: value_type.integer(1)?, unit: value_type.integer(2)?, length })
    }
}

/// How much of a value is one sample.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight(u64);

impl Weight {
    pub const ONE: Self = Self(1);

    /// Gives `None` if the values measure something else, such as memory or time spent waiting.
    pub fn of(strings: &Table, value_type: Message, period: Period) -> Result<Option<Self>, Error> {
        let kind = strings.text(value_type.integer(1)?)?;
        let unit = strings.text(value_type.integer(2)?)?;
        let period_kind = strings.text(period.kind)?;
        let period_unit = strings.text(period.unit)?;
        let is_waiting = period_kind.contains("wall") || period_kind.contains("off");
        Ok(match (&*kind, &*unit) {
            ("samples", "count") if !is_waiting => Some(Self::ONE),
            ("cpu", _) if period_kind == kind && period_unit == unit && period.length > 0 => {
                Some(Self(period.length))
            }
            _ => None,
        })
    }

    pub fn samples(self, value: u64) -> Result<u64, Error> {
        if i64::try_from(value).is_err() {
            return Err(Error::Malformed("a sample has a negative value".into()));
        }
        Ok((value + self.0 / 2) / self.0)
    }
}
