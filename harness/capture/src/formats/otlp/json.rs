//! OTLP as JSON: one request, or one on each line as a collector's file exporter writes them.

use std::path::Path;

use serde_json::Value;

use super::{PID, old_layout};
use crate::json::{Json, integer};
use crate::labels::Label;
use crate::limits::EXPANDED;
use crate::model::is_python_source;
use crate::stack_counter::{StackCounter, push_frame};
use crate::timeline::{self, Time};
use crate::{Clock, Error, Frame, Stack, Trace, input};

pub fn read(path: &Path) -> Result<Trace, Error> {
    let mut json = Json::new(input::text(path)?);
    let mut counter = StackCounter::default();
    let mut other_kind = None;
    while json.peek()?.is_some() {
        let request: Value = json.value()?;
        let mut dictionary = Dictionary { tables: field(&request, "dictionary"), built_bytes: 0 };
        for resource in list(&request, "resourceProfiles") {
            for profile in list(resource, "scopeProfiles").iter().flat_map(|scope| list(scope, "profiles")) {
                if dictionary.tables.get("stackTable").is_none() {
                    return Err(old_layout());
                }
                match dictionary.sample_size(profile) {
                    Some(size) => dictionary.add_profile(resource, profile, size, &mut counter)?,
                    None => {
                        other_kind =
                            Some(dictionary.text(field(profile, "sampleType"), "typeStrindex").to_owned())
                    }
                }
            }
        }
    }
    match other_kind {
        Some(kind) if counter.samples() == 0 => Err(Error::Unsupported(format!(
            "it is an OTLP profile of {kind:.40}, and not of samples on a CPU"
        ))),
        _ => Ok(counter.into_profile()?.into()),
    }
}

/// JSON leaves out a field that has its default.
fn field<'a>(object: &'a Value, key: &str) -> &'a Value {
    object.get(key).unwrap_or(&Value::Null)
}

fn list<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    field(object, key).as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Version 1.9 gave its lists plural names.
fn renamed_list<'a>(object: &'a Value, plural: &str) -> &'a [Value] {
    list(object, if object.get(plural).is_some() { plural } else { plural.trim_end_matches('s') })
}

struct Dictionary<'a> {
    tables: &'a Value,
    built_bytes: usize,
}

impl<'a> Dictionary<'a> {
    fn entry(&self, table: &str, index: &Value) -> &'a Value {
        list(self.tables, table).get(integer(index).unwrap_or(0) as usize).unwrap_or(&Value::Null)
    }

    fn text(&self, object: &Value, key: &str) -> &'a str {
        self.entry("stringTable", field(object, key)).as_str().unwrap_or_default()
    }

    /// How much of a value is one sample. It is `None` for a profile of anything but time on a CPU.
    fn sample_size(&self, profile: &Value) -> Option<u64> {
        let kind = self.text(field(profile, "sampleType"), "typeStrindex");
        let period_kind = self.text(field(profile, "periodType"), "typeStrindex");
        match kind {
            "samples" if !period_kind.contains("wall") && !period_kind.contains("off") => Some(1),
            "cpu" if period_kind == kind => integer(field(profile, "period")).filter(|period| *period > 0),
            _ => None,
        }
    }

    fn add_profile(
        &mut self,
        resource: &Value,
        profile: &Value,
        size: u64,
        counter: &mut StackCounter,
    ) -> Result<(), Error> {
        let mut template = Stack::default();
        for attribute in list(field(resource, "resource"), "attributes") {
            self.apply(attribute, &mut template);
        }
        for sample in renamed_list(profile, "samples") {
            let mut stack = template.clone();
            for index in list(sample, "attributeIndices") {
                self.apply(self.entry("attributeTable", index), &mut stack);
            }
            stack.frames = self.frames(self.entry("stackTable", field(sample, "stackIndex")))?;
            let times = list(sample, "timestampsUnixNano");
            let values = list(sample, "values");
            stack.count = if times.is_empty() || times.len() == values.len() {
                let samples =
                    values.iter().filter_map(integer).map(|value| value.saturating_add(size / 2) / size);
                samples.fold(0, u64::saturating_add)
            } else {
                times.len() as u64
            };
            for ns in times.iter().filter_map(integer).filter(|ns| *ns > 0) {
                timeline::add(&mut stack.times, Time { clock: Clock::Unix, ns }, 1);
            }
            counter.add(stack)?;
        }
        Ok(())
    }

    fn apply(&self, attribute: &Value, stack: &mut Stack) {
        let key = field(attribute, "key").as_str().unwrap_or(self.text(attribute, "keyStrindex"));
        let value = field(attribute, "value");
        let text = field(value, "stringValue").as_str().unwrap_or(self.text(value, "stringValueStrindex"));
        if let Some(label) = Label::with_key(key) {
            stack.labels.set(label, text);
        } else if key == PID {
            let pid = integer(field(value, "intValue")).and_then(|pid| u32::try_from(pid).ok());
            stack.pid = pid.or(text.parse().ok());
        }
    }

    fn frames(&mut self, stack: &Value) -> Result<Vec<Frame>, Error> {
        let mut frames = Vec::new();
        for index in list(stack, "locationIndices") {
            let location = self.entry("locationTable", index);
            let file =
                self.text(self.entry("mappingTable", field(location, "mappingIndex")), "filenameStrindex");
            let lines = match renamed_list(location, "lines") {
                [] => &[Value::Null],
                lines => lines,
            };
            for line in lines {
                let function = self.entry("functionTable", field(line, "functionIndex"));
                let source = self.text(function, "filenameStrindex");
                let file = if is_python_source(source) { source } else { file };
                let frame = Frame::new(self.text(function, "nameStrindex"), file, None);
                self.built_bytes += frame.bytes();
                EXPANDED.check_bytes(self.built_bytes)?;
                push_frame(&mut frames, frame)?;
            }
        }
        Ok(frames)
    }
}
