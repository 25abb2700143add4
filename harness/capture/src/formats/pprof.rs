//! The pprof format. The numbers are those of the fields in its `profile.proto`. A sample has no time of its own.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::labels::Label;
use crate::limits::SERIES;
use crate::protobuf::table::{Budget, Key, Table};
use crate::protobuf::weight::{Period, Weight};
use crate::protobuf::wire::Message;
use crate::recognise::{Candidate, Certainty};
use crate::stack_counter::{StackCounter, push_frame};
use crate::{Address, Capture, Error, FileType, Format, FormatSpec, Frame, Stack, Trace, Unit, input};

pub const FILE: FileType = FileType::new(Format::Pprof, "pprof", "pprof");
pub(super) static SPEC: FormatSpec = FormatSpec::new(&[FILE], Certainty::Structure, recognise, read);

const PID_KEYS: [&str; 3] = ["pid", "process.pid", "process_id"];

/// Field 6 holds the strings, and the first of them is empty.
fn recognise(candidate: &Candidate) -> Result<Option<FileType>, Error> {
    let Some(profile) = candidate.message()? else { return Ok(None) };
    if matches!(profile.messages(6).next(), Some(Ok(Message([])))) {
        return Ok(Some(FILE));
    }
    // A file that lost its end has lost its strings, and still starts with a type of two small numbers.
    if matches!(profile.messages(1).next(), Some(Ok(Message([0x08, _, 0x10, _]))))
        && let Err(error @ Error::Truncated(_)) = read_pprof(profile.0)
    {
        return Err(error);
    }
    Ok(None)
}

fn read(path: &Path) -> Result<Trace, Error> {
    let (capture, column) = read_column(File::open(path)?, best_column)?;
    let mut trace = Trace::from(capture);
    trace.session.unit = column.unit;
    trace.session.is_wall_clock = column.is_wall_clock;
    Ok(trace)
}

/// Reads samples on a CPU, and refuses any other profile. The input may be gzipped.
pub fn read_pprof(input: impl Read) -> Result<Capture, Error> {
    Ok(read_column(input, cpu_column)?.0)
}

/// The stacks of a profile, by what their counts stand for.
#[derive(Debug)]
pub enum Weighed {
    Counts(Capture),
    Nanoseconds(Capture),
}

/// Reads a profile that a backend has merged. That loses the period, so time cannot be turned into samples here.
pub fn read_weighed_pprof(input: impl Read) -> Result<Weighed, Error> {
    let (capture, column) = read_column(input, count_or_time_column)?;
    Ok(if column.unit == Unit::Nanoseconds {
        Weighed::Nanoseconds(capture)
    } else {
        Weighed::Counts(capture)
    })
}

fn read_column(
    input: impl Read,
    choose: fn(Message, &Table) -> Result<Column, Error>,
) -> Result<(Capture, Column), Error> {
    let bytes = input::message(input)?;
    if bytes.is_empty() {
        return Err(Error::Empty);
    }
    let profile = Message(&bytes);
    let budget = Budget::default();
    let tables = Tables {
        mappings: Table::read("mapping", profile.messages(3), Key::Id, &budget)?,
        locations: Table::read("location", profile.messages(4), Key::Id, &budget)?,
        functions: Table::read("function", profile.messages(5), Key::Id, &budget)?,
        strings: Table::read("string", profile.messages(6), Key::Position, &budget)?,
    };
    if tables.strings.is_empty() {
        return Err(Error::Truncated("the profile has no string table".into()));
    }
    let column = choose(profile, &tables.strings)?;
    let mut counter = StackCounter::default();
    for sample in profile.messages(2) {
        let sample = sample?;
        let Some(value) = sample.integers(2).nth(column.index).transpose()? else {
            return Err(Error::Malformed("a sample has too few values".into()));
        };
        let mut stack = Stack::default();
        for id in sample.integers(1) {
            tables.push_frames(tables.locations.get(id?)?, &mut stack.frames)?;
        }
        for label in sample.messages(3) {
            tables.apply_label(label?, &mut stack)?;
        }
        stack.count = column.weight.samples(value)?;
        counter.add(stack)?;
    }
    Ok((counter.into_profile()?, column))
}

/// Which of a sample's values stands for its time on a CPU.
struct Column {
    index: usize,
    weight: Weight,
    unit: Unit,
    is_wall_clock: bool,
}

impl Column {
    fn of(index: usize, unit: Unit) -> Self {
        Self { index, weight: Weight::ONE, unit, is_wall_clock: false }
    }
}

/// Samples on a CPU go before samples by the clock, and those before time, which keeps its unit.
fn best_column(profile: Message, strings: &Table) -> Result<Column, Error> {
    if let Ok(column) = cpu_column(profile, strings)
        && !rounds_samples_away(profile, &column)?
    {
        return Ok(column);
    }
    let mut kinds = vec![strings.text(profile.message(11)?.integer(1)?)?];
    let mut columns = Vec::new();
    for (index, value_type) in profile.messages(1).enumerate() {
        let value_type = value_type?;
        let kind = strings.text(value_type.integer(1)?)?;
        let is_of_time = ["cpu", "wall", "time"].iter().any(|word| kind.contains(word));
        match &*strings.text(value_type.integer(2)?)? {
            "count" if kind.ends_with("samples") || kind.ends_with("sample") => {
                columns.insert(0, Column::of(index, Unit::Samples));
            }
            "count" if kind.contains("cycles") => {
                columns.push(Column::of(index, Unit::Other("cycles".into())))
            }
            "nanoseconds" if is_of_time => columns.push(Column::of(index, Unit::Nanoseconds)),
            "microseconds" if is_of_time => columns.push(Column::of(index, Unit::Microseconds)),
            _ => {}
        }
        kinds.push(kind);
        SERIES.check_count(kinds.len())?;
    }
    let is_wall_clock = kinds.iter().any(|kind| kind.contains("wall") || kind.contains("off"));
    let Some(column) = columns.into_iter().next() else {
        let kind = kinds.last().cloned().unwrap_or_default();
        return Err(Error::Unsupported(format!(
            "it is a pprof profile of {kind:.40}, and not of samples or time"
        )));
    };
    Ok(Column { is_wall_clock, ..column })
}

/// Some writers give the interval of their uploads as the period, by which a real sample would count as none.
fn rounds_samples_away(profile: Message, column: &Column) -> Result<bool, Error> {
    for sample in profile.messages(2) {
        let value = sample?.integers(2).nth(column.index).transpose()?.unwrap_or(0);
        if value > 0 && column.weight.samples(value)? == 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

fn count_or_time_column(profile: Message, strings: &Table) -> Result<Column, Error> {
    if profile.messages(2).next().is_none() {
        return Err(Error::Empty);
    }
    let mut time = None;
    for (index, value_type) in profile.messages(1).enumerate() {
        match &*strings.text(value_type?.integer(2)?)? {
            "count" => return Ok(Column::of(index, Unit::Samples)),
            "nanoseconds" => time = time.or(Some(index)),
            _ => {}
        }
    }
    let index = time.ok_or_else(|| Error::Malformed("it has neither counts nor nanoseconds".into()))?;
    Ok(Column::of(index, Unit::Nanoseconds))
}

/// A plain count has the least weight, so it is preferred to one derived from the period.
fn cpu_column(profile: Message, strings: &Table) -> Result<Column, Error> {
    let period = Period::read(profile.message(11)?, profile.integer(12)?)?;
    let mut best: Option<Column> = None;
    for (index, value_type) in profile.messages(1).enumerate() {
        if let Some(weight) = Weight::of(strings, value_type?, period)?
            && best.as_ref().is_none_or(|best| weight < best.weight)
        {
            best = Some(Column { weight, ..Column::of(index, Unit::Samples) });
        }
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
        let address = file_offset(location.integer(3)?, mapping)?;
        let file = mapping.integer(5)?;
        for line in location.messages_or_blank(4) {
            let function = self.functions.get(line?.integer(1)?)?;
            let mut name = self.strings.text(function.integer(2)?)?;
            if name.is_empty() {
                name = self.strings.text(function.integer(3)?)?;
            }
            push_frame(frames, Frame::new(&name, &self.strings.text(file)?, address))?;
        }
        Ok(())
    }

    /// A label has a key, and a string or a number.
    fn apply_label(&self, label: Message, stack: &mut Stack) -> Result<(), Error> {
        let key = self.strings.text(label.integer(1)?)?;
        if let Some(kept) = Label::with_key(&key) {
            stack.labels.set(kept, &self.strings.text(label.integer(2)?)?);
        } else if stack.pid.is_none() && PID_KEYS.contains(&&*key) {
            stack.pid = match label.integer(2)? {
                0 => u32::try_from(label.integer(3)?).ok(),
                text => self.strings.text(text)?.parse().ok(),
            };
            if stack.pid.is_none() {
                return Err(Error::Malformed("a pid label holds no pid".into()));
            }
        }
        Ok(())
    }
}

fn file_offset(address: u64, mapping: Message) -> Result<Option<Address>, Error> {
    let mapped = mapping.integer(2)?..mapping.integer(3)?;
    let offset = mapping.integer(4)?;
    if address == 0 || !mapped.contains(&address) {
        return Ok(None);
    }
    Ok((address - mapped.start).checked_add(offset).map(Address::FileOffset))
}
