//! An OTLP profiles export request. The numbers are those of the fields in its `profiles.proto`.

use std::io::Read;

use crate::table::{Budget, Key, Table};
use crate::tally::{self, Tally};
use crate::weight::Weight;
use crate::wire::{self, Message, Value};
use crate::{Address, Capture, Error, Frame, Stack, input};

const PID: &str = "process.pid";

/// One request, gzipped or not, without the gRPC prefix.
pub fn read_otlp(input: impl Read) -> Result<Capture, Error> {
    decode(&input::message(input)?, |_| true)?.not_empty()
}

/// The stacks of a pid that is not wanted are never built.
pub fn decode(request: &[u8], wanted: impl Fn(Option<u32>) -> bool) -> Result<Tally, Error> {
    let (request, budget) = (Message(request), Budget::default());
    let dictionary = Dictionary::read(request.message(2)?, &budget)?;
    let mut tally = Tally::default();
    for resource in request.messages(1) {
        let resource = resource?;
        if dictionary.strings.is_empty() {
            return Err(Error::Truncated("the request has no dictionary".into()));
        }
        let pid = dictionary.resource_pid(resource.message(1)?)?;
        for scope in resource.messages(2) {
            for profile in scope?.messages(2) {
                add_profile(profile?, pid, &dictionary, &wanted, &mut tally)?;
            }
        }
    }
    Ok(tally)
}

fn add_profile(
    profile: Message,
    resource_pid: Option<u32>,
    dictionary: &Dictionary,
    wanted: impl Fn(Option<u32>) -> bool,
    tally: &mut Tally,
) -> Result<(), Error> {
    let (period_type, period) = (profile.message(5)?, profile.integer(6)?);
    let period_type = [period_type.integer(1)?, period_type.integer(2)?];
    let Some(weight) = Weight::of(&dictionary.strings, profile.message(1)?, period_type, period)? else {
        return Ok(());
    };
    for sample in profile.messages(2) {
        let sample = Sample::read(sample?)?;
        let pid = if resource_pid.is_some() { resource_pid } else { dictionary.sample_pid(&sample)? };
        if wanted(pid) {
            let frames = dictionary.frames(sample.message.integer(1)?)?;
            tally.add(Stack { pid, count: sample.count(weight)?, frames })?;
        }
    }
    Ok(())
}

struct Sample<'a> {
    message: Message<'a>,
    timestamps: u64,
    values_field: u64,
    attributes_field: u64,
}

impl<'a> Sample<'a> {
    /// Fields 2 to 4 are values, attributes and link in version 1.9, but attributes, link and values after it.
    /// A request does not state its version; the wire types tell, since the link alone is not a packed list.
    fn read(message: Message<'a>) -> Result<Self, Error> {
        let mut timestamps = 0;
        for value in message.values(5) {
            match value? {
                Value::Bytes(bytes) | Value::Fixed(bytes) if bytes.len() % 8 == 0 => {
                    timestamps += bytes.len() as u64 / 8;
                }
                _ => return Err(wire::wrong_type(5)),
            }
        }
        let old = match (message.last(3)?, message.last(4)?) {
            (Some(Value::Varint(_)), _) | (_, Some(Value::Bytes(_))) => false,
            // A sample must have values or timestamps.
            (None, None) => timestamps == 0,
            _ => true,
        };
        let (values_field, attributes_field) = if old { (2, 3) } else { (4, 2) };
        Ok(Self { message, timestamps, values_field, attributes_field })
    }

    fn count(&self, weight: Weight) -> Result<u64, Error> {
        if self.timestamps > 0 {
            return Ok(self.timestamps);
        }
        let mut values = self.message.integers(self.values_field);
        values.try_fold(0_u64, |sum, value| Ok(sum.saturating_add(weight.samples(value?)?)))
    }
}

struct Dictionary<'a> {
    mappings: Table<'a>,
    locations: Table<'a>,
    functions: Table<'a>,
    strings: Table<'a>,
    attributes: Table<'a>,
    stacks: Table<'a>,
}

impl<'a> Dictionary<'a> {
    fn read(dictionary: Message<'a>, budget: &'a Budget) -> Result<Self, Error> {
        let table = |name, field| Table::read(name, dictionary.messages(field), Key::Position, budget);
        Ok(Self {
            mappings: table("mapping", 1)?,
            locations: table("location", 2)?,
            functions: table("function", 3)?,
            strings: table("string", 5)?,
            attributes: table("attribute", 6)?,
            stacks: table("stack", 7)?,
        })
    }

    fn frames(&self, stack: u64) -> Result<Vec<Frame>, Error> {
        let mut frames = Vec::new();
        for index in self.stacks.get(stack)?.integers(1) {
            let location = self.locations.get(index?)?;
            let file = self.mappings.get(location.integer(1)?)?.integer(4)?;
            let address = Some(location.integer(2)?).filter(|address| *address != 0).map(Address::Virtual);
            for line in location.messages_or_blank(3) {
                let name = self.strings.text(self.functions.get(line?.integer(1)?)?.integer(1)?)?;
                tally::push(&mut frames, Frame::new(&name, &self.strings.text(file)?, address))?;
            }
        }
        Ok(frames)
    }

    fn resource_pid(&self, resource: Message) -> Result<Option<u32>, Error> {
        for attribute in resource.messages(1) {
            let attribute = attribute?;
            if attribute.message(1)?.0 == PID.as_bytes() || self.strings.text(attribute.integer(3)?)? == PID {
                return self.pid(attribute.message(2)?).map(Some);
            }
        }
        Ok(None)
    }

    fn sample_pid(&self, sample: &Sample) -> Result<Option<u32>, Error> {
        for index in sample.message.integers(sample.attributes_field) {
            let index = index?;
            // A 1.9 sample with only values and timestamps looks like a later one with attributes.
            if !self.attributes.has(index) {
                break;
            }
            let attribute = self.attributes.get(index)?;
            if self.strings.text(attribute.integer(1)?)? == PID {
                return self.pid(attribute.message(2)?).map(Some);
            }
        }
        Ok(None)
    }

    /// From an integer, a string, or a reference to a string.
    fn pid(&self, value: Message) -> Result<u32, Error> {
        let pid = match (value.last(3)?, value.last(1)?) {
            (Some(Value::Varint(pid)), _) => u32::try_from(pid).ok(),
            (_, Some(Value::Bytes(text))) => String::from_utf8_lossy(text).parse().ok(),
            _ => self.strings.text(value.integer(8)?)?.parse().ok(),
        };
        pid.ok_or_else(|| Error::Malformed(format!("{PID} holds no pid")))
    }
}
