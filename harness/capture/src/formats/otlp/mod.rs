//! An OTLP profiles export request. The numbers are those of the fields in its `profiles.proto`.

mod json;

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::labels::Label;
use crate::model::is_python_source;
use crate::protobuf::table::{Budget, Key, Table};
use crate::protobuf::weight::{Period, Weight};
use crate::protobuf::wire::{self, Message, Value};
use crate::recognise::{Candidate, Certainty};
use crate::stack_counter::{StackCounter, push_frame};
use crate::timeline::{self, Time};
use crate::{
    Address, Capture, Clock, Error, FileType, Format, FormatSpec, Frame, Stack, Timeline, Trace, input,
};

pub const FILE: FileType = FileType::new(Format::Otlp, "otlp", "OTLP");
pub const JSON: FileType = FileType::new(Format::Otlp, "otlp-json", "OTLP as JSON");
pub(super) static SPEC: FormatSpec = FormatSpec {
    is_named_by_backend: true,
    ..FormatSpec::new(&[FILE, JSON], Certainty::Structure, recognise, read)
};

const PID: &str = "process.pid";
/// A file whose addresses differ from its symbol table's is loaded above this, and no symbol table reaches it.
const RELOCATED: u64 = 1 << 32;

/// A request has no signature, so only reading it can tell.
fn recognise(candidate: &Candidate) -> Result<Option<FileType>, Error> {
    if candidate.has_json_key("resourceProfiles") || candidate.has_json_key("mappingTable") {
        return Ok(Some(JSON));
    }
    let Some(request) = candidate.message()? else { return Ok(None) };
    let has_both_fields = [1, 2].iter().all(|field| matches!(request.messages(*field).next(), Some(Ok(_))));
    if has_both_fields && matches!(read_otlp(request.0), Ok(_) | Err(Error::Empty)) {
        return Ok(Some(FILE));
    }
    Ok(None)
}

fn read(path: &Path) -> Result<Trace, Error> {
    // A request in protobuf starts with a line feed, so white space is not passed over here.
    let mut first = Vec::new();
    input::text(path)?.take(1).read_to_end(&mut first)?;
    if first == b"{" { json::read(path) } else { Ok(read_otlp(File::open(path)?)?.into()) }
}

/// Reads one request, gzipped or not, without the gRPC prefix.
pub fn read_otlp(input: impl Read) -> Result<Capture, Error> {
    decode(&input::message(input)?, |_| true)?.into_profile()
}

/// The frames of a pid that is not wanted are never built.
pub(crate) fn decode(request: &[u8], is_wanted: impl Fn(Option<u32>) -> bool) -> Result<StackCounter, Error> {
    let request = Message(request);
    let budget = Budget::default();
    let dictionary = Dictionary::read(request.message(2)?, &budget)?;
    let mut counter = StackCounter::default();
    for resource in request.messages(1) {
        let resource = resource?;
        each_profile(resource, refuse_old_layout)?;
        if dictionary.strings.is_empty() {
            return Err(Error::Truncated("the request has no dictionary".into()));
        }
        let template = dictionary.resource_stack(resource.message(1)?)?;
        each_profile(resource, |profile| {
            add_profile(profile, &template, &dictionary, &is_wanted, &mut counter)
        })?;
    }
    Ok(counter)
}

fn each_profile(resource: Message, mut each: impl FnMut(Message) -> Result<(), Error>) -> Result<(), Error> {
    for scope in resource.messages(2) {
        for profile in scope?.messages(2) {
            each(profile?)?;
        }
    }
    Ok(())
}

/// Field 3 is a time since version 1.8. Before, it was a list of locations or of mappings.
fn refuse_old_layout(profile: Message) -> Result<(), Error> {
    match profile.last(3)? {
        None | Some(Value::Fixed(_)) => Ok(()),
        Some(_) => Err(old_layout()),
    }
}

fn old_layout() -> Error {
    Error::Unsupported("its OTLP layout is older than 1.8, the first we read".into())
}

/// `template` has the pid and the labels of the profile's resource.
fn add_profile(
    profile: Message,
    template: &Stack,
    dictionary: &Dictionary,
    is_wanted: impl Fn(Option<u32>) -> bool,
    counter: &mut StackCounter,
) -> Result<(), Error> {
    let period = Period::read(profile.message(5)?, profile.integer(6)?)?;
    let Some(weight) = Weight::of(&dictionary.strings, profile.message(1)?, period)? else { return Ok(()) };
    for sample in profile.messages(2) {
        let sample = Sample::read(sample?)?;
        if template.pid.is_some() && !is_wanted(template.pid) {
            continue;
        }
        let mut stack = template.clone();
        dictionary.apply_sample_attributes(&sample, &mut stack)?;
        if is_wanted(stack.pid) {
            stack.frames = dictionary.frames(sample.message.integer(1)?)?;
            stack.count = sample.count(weight)?;
            stack.times = sample.times(weight)?;
            counter.add(stack)?;
        }
    }
    Ok(())
}

struct Sample<'a> {
    message: Message<'a>,
    timestamps: usize,
    values_field: u64,
    attributes_field: u64,
}

impl<'a> Sample<'a> {
    /// Fields 2 to 4 are values, attributes and link up to version 1.9, but attributes, link and values after it.
    /// A request does not state its version; the wire types tell, since the link alone is not a packed list.
    fn read(message: Message<'a>) -> Result<Self, Error> {
        let mut timestamps = 0;
        for value in message.values(5) {
            timestamps += fixed_integers(value?)?.len();
        }
        let is_old = match (message.last(3)?, message.last(4)?) {
            (Some(Value::Varint(_)), _) | (_, Some(Value::Bytes(_))) => false,
            // A sample must have values or timestamps.
            (None, None) => timestamps == 0,
            _ => true,
        };
        Ok(if is_old {
            Self { message, timestamps, values_field: 2, attributes_field: 3 }
        } else {
            Self { message, timestamps, values_field: 4, attributes_field: 2 }
        })
    }

    /// Each timestamp has a value of its own, or else stands for one sample.
    fn has_value_for_each_timestamp(&self) -> bool {
        self.message.integers(self.values_field).count() == self.timestamps
    }

    fn count(&self, weight: Weight) -> Result<u64, Error> {
        let mut samples = 0_u64;
        for value in self.message.integers(self.values_field) {
            samples = samples.saturating_add(weight.samples(value?)?);
        }
        let values_count = self.timestamps == 0 || self.has_value_for_each_timestamp();
        Ok(if values_count { samples } else { self.timestamps as u64 })
    }

    fn times(&self, weight: Weight) -> Result<Option<Timeline>, Error> {
        let has_values = self.has_value_for_each_timestamp();
        let mut values = self.message.integers(self.values_field);
        let mut times = None;
        for timestamps in self.message.values(5) {
            for timestamp in fixed_integers(timestamps?)? {
                let count = match values.next() {
                    Some(value) if has_values => weight.samples(value?)?,
                    _ => 1,
                };
                // In OTLP a time of zero means that the time is not known.
                if let ns @ 1.. = u64::from_le_bytes(*timestamp) {
                    timeline::add(&mut times, Time { clock: Clock::Unix, ns }, count);
                }
            }
        }
        Ok(times)
    }
}

/// The timestamps in one occurrence of field 5, which may be packed.
fn fixed_integers(value: Value<'_>) -> Result<&[[u8; 8]], Error> {
    if let Value::Bytes(bytes) | Value::Fixed(bytes) = value
        && let (integers, []) = bytes.as_chunks()
    {
        return Ok(integers);
    }
    Err(wire::wrong_type(5))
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
        Ok(Self {
            mappings: Table::read("mapping", dictionary.messages(1), Key::Position, budget)?,
            locations: Table::read("location", dictionary.messages(2), Key::Position, budget)?,
            functions: Table::read("function", dictionary.messages(3), Key::Position, budget)?,
            strings: Table::read("string", dictionary.messages(5), Key::Position, budget)?,
            attributes: Table::read("attribute", dictionary.messages(6), Key::Position, budget)?,
            stacks: Table::read("stack", dictionary.messages(7), Key::Position, budget)?,
        })
    }

    fn frames(&self, stack: u64) -> Result<Vec<Frame>, Error> {
        let mut frames = Vec::new();
        for index in self.stacks.get(stack)?.integers(1) {
            let location = self.locations.get(index?)?;
            let mapping = self.mappings.get(location.integer(1)?)?;
            let file = mapping.integer(4)?;
            let address = address(location.integer(2)?, mapping)?;
            for line in location.messages_or_blank(3) {
                let function = self.functions.get(line?.integer(1)?)?;
                let mut name = self.strings.text(function.integer(1)?)?;
                if name.is_empty() {
                    name = self.strings.text(function.integer(2)?)?;
                }
                let source = self.strings.text(function.integer(3)?)?;
                let file = if is_python_source(&source) { source } else { self.strings.text(file)? };
                push_frame(&mut frames, Frame::new(&name, &file, address))?;
            }
        }
        Ok(frames)
    }

    /// An empty stack with the pid and the labels that all the samples of a resource share.
    fn resource_stack(&self, resource: Message<'a>) -> Result<Stack, Error> {
        let mut stack = Stack::default();
        for attribute in resource.messages(1) {
            let attribute = attribute?;
            let key = match attribute.message(1)? {
                Message([]) => self.strings.text(attribute.integer(3)?)?,
                Message(key) => String::from_utf8_lossy(key),
            };
            self.apply_attribute(&key, attribute, &mut stack)?;
        }
        Ok(stack)
    }

    fn apply_sample_attributes(&self, sample: &Sample, stack: &mut Stack) -> Result<(), Error> {
        for index in sample.message.integers(sample.attributes_field) {
            let index = index?;
            // A 1.9 sample with only values and timestamps looks like a later one with attributes.
            if !self.attributes.has(index) {
                break;
            }
            let attribute = self.attributes.get(index)?;
            self.apply_attribute(&self.strings.text(attribute.integer(1)?)?, attribute, stack)?;
        }
        Ok(())
    }

    fn apply_attribute(&self, key: &str, attribute: Message<'a>, stack: &mut Stack) -> Result<(), Error> {
        if let Some(label) = Label::with_key(key) {
            stack.labels.set(label, &self.text(attribute.message(2)?)?);
        } else if key == PID && stack.pid.is_none() {
            stack.pid = Some(self.pid(attribute.message(2)?)?);
        }
        Ok(())
    }

    /// The value is an integer or a text.
    fn pid(&self, value: Message<'a>) -> Result<u32, Error> {
        let pid = match value.last(3)? {
            Some(Value::Varint(pid)) => u32::try_from(pid).ok(),
            _ => self.text(value)?.parse().ok(),
        };
        pid.ok_or_else(|| Error::Malformed(format!("{PID} holds no pid")))
    }

    /// The value is a string, or a reference to one.
    fn text(&self, value: Message<'a>) -> Result<Cow<'a, str>, Error> {
        match value.last(1)? {
            Some(Value::Bytes(text)) => Ok(String::from_utf8_lossy(text)),
            _ => self.strings.text(value.integer(8)?),
        }
    }
}

/// The protocol describes addresses in the process. The OpenTelemetry eBPF profiler sends those of the ELF file.
fn address(address: u64, mapping: Message) -> Result<Option<Address>, Error> {
    let start = mapping.integer(1)?;
    let end = mapping.integer(2)?;
    let offset = mapping.integer(3)?;
    if start >= RELOCATED && (start..=end).contains(&address) {
        return Ok((address - start).checked_add(offset).map(Address::FileOffset));
    }
    Ok(if address == 0 { None } else { Some(Address::Virtual(address)) })
}
