//! The Chrome trace that `torch.profiler` writes, through Kineto. It has the same categories on NVIDIA and on AMD.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::rocpd::kernel_name;
use crate::json::{Json, integer};
use crate::limits::PROCESSES;
use crate::recognise::{Candidate, Certainty};
use crate::trace_builder::{NO_PID, Named, TraceBuilder};
use crate::{Error, Event, FileType, Format, FormatSpec, Trace, input};

pub const FILE: FileType = FileType::new(Format::Chrome, "chrome", "torch.profiler");
pub(super) static SPEC: FormatSpec = FormatSpec {
    profiler: Some("torch.profiler"),
    events: &[Event::Kernels, Event::GpuCalls, Event::Ranges, Event::FunctionCalls],
    placeholder_pid: Some(NO_PID),
    ..FormatSpec::new(&[FILE], Certainty::Structure, recognise, read)
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct TraceEvent {
    ph: String,
    cat: Option<String>,
    name: Option<String>,
    /// These may be numbers or strings.
    pid: Value,
    ts: Value,
    dur: Value,
}

fn recognise(candidate: &Candidate) -> Result<Option<FileType>, Error> {
    let is_list = candidate.text().is_some_and(|text| text.starts_with('[') && text.contains("\"ph\""));
    let is_object = candidate.has_json_key("traceEvents") || candidate.has_json_key("deviceProperties");
    Ok(if is_list || is_object { Some(FILE) } else { None })
}

fn read(path: &Path) -> Result<Trace, Error> {
    let mut json = Json::new(input::text(path)?);
    if json.peek()? != Some(b'{') {
        return Err(of_another_tool());
    }
    let mut reader = Reader::default();
    json.fields(|json, key| {
        reader.is_kineto |= key == "deviceProperties";
        if key == "traceEvents" { json.items(|json| reader.event(json)) } else { json.skip() }
    })?;
    json.end()?;
    reader.finish()
}

/// Other tools mark their kernels in other ways, so to read their traces would be to say that they have none.
fn of_another_tool() -> Error {
    Error::Unsupported("it is a Chrome trace that torch.profiler did not write. Open it in Perfetto".into())
}

#[derive(Default)]
struct Reader {
    builder: TraceBuilder,
    names: BTreeMap<u32, String>,
    is_kineto: bool,
}

impl Reader {
    fn event(&mut self, json: &mut Json) -> Result<(), Error> {
        let event: TraceEvent = json.value()?;
        let pid = integer(&event.pid).and_then(|pid| u32::try_from(pid).ok()).unwrap_or(NO_PID);
        let name = event.name.as_deref().unwrap_or_default();
        if event.ph == "M" && name == "process_name" {
            if let Some(whole) = json.value_again::<Value>()
                && let Some(name) = whole.pointer("/args/name").and_then(Value::as_str)
            {
                self.names.insert(pid, name.chars().take(256).collect());
            }
            return PROCESSES.check_count(self.names.len());
        }
        if event.ph != "X" {
            return Ok(());
        }
        // The names in capitals are those of PyTorch before 1.13.
        match event.cat.as_deref().unwrap_or_default() {
            "kernel" | "Kernel" | "cuda_profiler_range" => self.kernel(name, &event)?,
            "cuda_runtime" | "cuda_driver" | "Runtime" => self.builder.process(pid)?.add_gpu_calls(name, 1),
            "user_annotation" => self.builder.count(pid, Named::Range, name, 1)?,
            "cpu_op" | "python_function" | "Operator" => {
                self.builder.count(pid, Named::FunctionCall, name, 1)?
            }
            _ => return Ok(()),
        }
        self.is_kineto = true;
        Ok(())
    }

    /// Its `pid` is the number of its device. Older traces count whole microseconds, so a length of zero is sound.
    fn kernel(&mut self, name: &str, event: &TraceEvent) -> Result<(), Error> {
        if event.ts.as_f64() == Some(0.0) || event.dur.as_f64().is_some_and(|length| length < 0.0) {
            self.builder.process(NO_PID)?.bad_times += 1;
        }
        self.builder.count(NO_PID, Named::Kernel, kernel_name(name).unwrap_or(name), 1)
    }

    /// A trace is of one process, to which the kernels belong. In traces that were joined, they stay apart.
    fn finish(mut self) -> Result<Trace, Error> {
        if !self.is_kineto {
            return Err(of_another_tool());
        }
        let processes = &mut self.builder.trace.processes;
        let callers: Vec<u32> =
            processes.iter().filter(|(_, it)| it.gpu_calls > 0).map(|(pid, _)| *pid).collect();
        if let [host] = callers.as_slice()
            && let Some(on_device) = processes.remove(&NO_PID)
        {
            processes.entry(*host).or_default().merge(on_device);
        }
        for (pid, process) in processes.iter_mut().filter(|(pid, _)| **pid != NO_PID) {
            process.name = self.names.remove(pid);
        }
        if processes.contains_key(&NO_PID) && callers.len() > 1 {
            // Which process launched a kernel is not known, so none is held to its launches.
            processes
                .values_mut()
                .for_each(|process| (process.kernel_launches, process.graph_launches) = (0, 0));
        }
        Ok(self.builder.finish())
    }
}
