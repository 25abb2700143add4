//! The pprof format. The numbers are those of the fields in its `profile.proto`.

use std::io::Read;

use crate::table::{Budget, Key, Table};
use crate::tally::{self, Tally};
use crate::weight::Weight;
use crate::wire::Message;
use crate::{Address, Capture, Error, Frame, Stack, input};

/// Gzipped or not.
pub fn read_pprof(input: impl Read) -> Result<Capture, Error> {
    let (bytes, budget) = (input::message(input)?, Budget::default());
    if bytes.is_empty() {
        return Err(Error::Empty);
    }
    let profile = Message(&bytes);
    let tables = Tables {
        mappings: Table::read("mapping", profile.messages(3), Key::Id, &budget)?,
        locations: Table::read("location", profile.messages(4), Key::Id, &budget)?,
        functions: Table::read("function", profile.messages(5), Key::Id, &budget)?,
        strings: Table::read("string", profile.messages(6), Key::Position, &budget)?,
    };
    if tables.strings.is_empty() {
        return Err(Error::Truncated("the profile has no string table".into()));
    }
    let (weight, column) = cpu_column(profile, &tables.strings)?;
    let mut tally = Tally::default();
    for sample in profile.messages(2) {
        let sample = sample?;
        let value = sample.integers(2).nth(column);
        let value = value.ok_or_else(|| Error::Malformed("a sample has too few values".into()))??;
        let mut frames = Vec::new();
        for id in sample.integers(1) {
            tables.push_frames(tables.locations.get(id?)?, &mut frames)?;
        }
        tally.add(Stack { pid: tables.pid(sample)?, count: weight.samples(value)?, frames })?;
    }
    tally.not_empty()
}

/// A plain count has the least weight, so it is preferred to one derived from the period.
fn cpu_column(profile: Message, strings: &Table) -> Result<(Weight, usize), Error> {
    let (period_type, period) = (profile.message(11)?, profile.integer(12)?);
    let period_type = [period_type.integer(1)?, period_type.integer(2)?];
    let mut best = None;
    for (column, value_type) in profile.messages(1).enumerate() {
        let found = Weight::of(strings, value_type?, period_type, period)?.map(|weight| (weight, column));
        best = best.into_iter().chain(found).min();
    }
    best.ok_or_else(|| {
        Error::Malformed("not a CPU profile: no sample counts, nor CPU time with a period".into())
    })
}

struct Tables<'a> {
    mappings: Table<'a>,
    locations: Table<'a>,
    functions: Table<'a>,
    strings: Table<'a>,
}

impl Tables<'_> {
    /// A location has a line for each inlined function, innermost first.
    fn push_frames(&self, location: Message, frames: &mut Vec<Frame>) -> Result<(), Error> {
        let mapping = self.mappings.get(location.integer(2)?)?;
        let (start, end, offset) = (mapping.integer(2)?, mapping.integer(3)?, mapping.integer(4)?);
        let address = Some(location.integer(3)?)
            .filter(|address| *address != 0 && (start..end).contains(address))
            .and_then(|address| (address - start).checked_add(offset))
            .map(Address::FileOffset);
        let file = mapping.integer(5)?;
        for line in location.messages_or_blank(4) {
            let function = self.functions.get(line?.integer(1)?)?;
            let mut name = self.strings.text(function.integer(2)?)?;
            if name.is_empty() {
                name = self.strings.text(function.integer(3)?)?;
            }
            tally::push(frames, Frame::new(&name, &self.strings.text(file)?, address))?;
        }
        Ok(())
    }

    fn pid(&self, sample: Message) -> Result<Option<u32>, Error> {
        for label in sample.messages(3) {
            let label = label?;
            if matches!(&*self.strings.text(label.integer(1)?)?, "pid" | "process.pid" | "process_id") {
                let pid = match label.integer(2)? {
                    0 => u32::try_from(label.integer(3)?).ok(),
                    text => self.strings.text(text)?.parse().ok(),
                };
                return pid.map(Some).ok_or_else(|| Error::Malformed("a pid label holds no pid".into()));
            }
        }
        Ok(None)
    }
}
