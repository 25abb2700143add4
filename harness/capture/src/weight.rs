//! Which values of a pprof or OTLP profile stand for time on a CPU, and how many samples they make.

use crate::Error;
use crate::table::Table;
use crate::wire::Message;

/// How much of a value is one sample.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight(u64);

impl Weight {
    /// `None` if the values measure something else, such as memory or time spent waiting.
    pub fn of(
        strings: &Table,
        value_type: Message,
        [period_kind, period_unit]: [u64; 2],
        period: u64,
    ) -> Result<Option<Self>, Error> {
        let (kind, unit) = (strings.text(value_type.integer(1)?)?, strings.text(value_type.integer(2)?)?);
        let (period_kind, period_unit) = (strings.text(period_kind)?, strings.text(period_unit)?);
        let waiting = period_kind.contains("wall") || period_kind.contains("off");
        Ok(match (&*kind, &*unit) {
            ("samples", "count") if !waiting => Some(Self(1)),
            ("cpu", _) if period_kind == kind && period_unit == unit && period > 0 => Some(Self(period)),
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
