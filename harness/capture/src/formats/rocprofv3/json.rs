//! rocprofv3's JSON. Records name their kernels and functions by number, so they are counted by that and named last.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::formats::rocpd::kernel_name;
use crate::json::Json;
use crate::limits::{ENTRIES, KEPT};
use crate::trace_builder::{Named, TraceBuilder};
use crate::{Error, Trace, input};

pub const TOP_KEY: &str = "rocprofiler-sdk-tool";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    pid: u32,
    command: Vec<String>,
    config: Config,
}

#[derive(Default, Deserialize)]
struct Config {
    kernel_trace: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Symbol {
    kernel_id: u64,
    kernel_name: String,
    formatted_kernel_name: String,
}

#[derive(Deserialize)]
struct Kind {
    operations: Vec<String>,
}

#[derive(Deserialize)]
struct Dispatch {
    start_timestamp: Option<u64>,
    end_timestamp: Option<u64>,
    dispatch_info: DispatchInfo,
}

#[derive(Deserialize)]
struct DispatchInfo {
    kernel_id: u64,
}

#[derive(Deserialize)]
struct Counters {
    dispatch_data: Dispatch,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Call {
    kind: usize,
    operation: usize,
}

#[derive(Default)]
struct Process {
    metadata: Metadata,
    symbols: BTreeMap<u64, String>,
    symbol_bytes: usize,
    kinds: Vec<Kind>,
    traced: BTreeMap<u64, u64>,
    /// A run that collects only counters has its kernels here alone.
    with_counters: BTreeMap<u64, u64>,
    bad_times: u64,
    calls: BTreeMap<Call, u64>,
    markers: u64,
}

pub fn read(path: &Path) -> Result<Trace, Error> {
    let mut json = Json::new(input::text(path)?);
    let mut builder = TraceBuilder::default();
    let mut is_rocprofv3 = false;
    json.fields(|json, key| {
        if key != TOP_KEY {
            return json.skip();
        }
        is_rocprofv3 = true;
        json.items(|json| {
            let mut process = Process::default();
            json.fields(|json, key| process.read_field(json, key))?;
            process.add_to(&mut builder)
        })
    })?;
    json.end()?;
    if !is_rocprofv3 {
        return Err(Error::Unsupported(
            "its results.json is not rocprofv3's. Give one file of the folder".into(),
        ));
    }
    Ok(builder.finish())
}

fn count<Key: Ord>(counts: &mut BTreeMap<Key, u64>, key: Key) -> Result<(), Error> {
    *counts.entry(key).or_default() += 1;
    ENTRIES.check_count(counts.len())
}

impl Process {
    fn read_field(&mut self, json: &mut Json, key: &str) -> Result<(), Error> {
        match key {
            "metadata" => json.value().map(|metadata| self.metadata = metadata),
            "kernel_symbols" => json.items(|json| self.add_symbol(json.value()?)),
            "strings" => json.fields(|json, key| match key {
                "buffer_records" => json.value().map(|kinds| self.kinds = kinds),
                _ => json.skip(),
            }),
            "buffer_records" | "callback_records" => json.fields(|json, key| self.read_records(json, key)),
            _ => json.skip(),
        }
    }

    fn add_symbol(&mut self, symbol: Symbol) -> Result<(), Error> {
        let name = if symbol.formatted_kernel_name.is_empty() {
            symbol.kernel_name
        } else {
            symbol.formatted_kernel_name
        };
        self.symbol_bytes += name.len() + size_of::<Symbol>();
        self.symbols.insert(symbol.kernel_id, name);
        KEPT.check_bytes(self.symbol_bytes)
    }

    fn read_records(&mut self, json: &mut Json, kind: &str) -> Result<(), Error> {
        match kind {
            "kernel_dispatch" => json.items(|json| {
                let dispatch: Dispatch = json.value()?;
                if dispatch.start_timestamp == Some(0) || dispatch.end_timestamp <= dispatch.start_timestamp {
                    self.bad_times += 1;
                }
                count(&mut self.traced, dispatch.dispatch_info.kernel_id)
            }),
            "counter_collection" => json.items(|json| {
                count(
                    &mut self.with_counters,
                    json.value::<Counters>()?.dispatch_data.dispatch_info.kernel_id,
                )
            }),
            "hip_api" | "hsa_api" => json.items(|json| count(&mut self.calls, json.value()?)),
            "marker_api" => json.items(|json| json.skip().map(|()| self.markers += 1)),
            _ => json.skip(),
        }
    }

    fn add_to(self, builder: &mut TraceBuilder) -> Result<(), Error> {
        let pid = self.metadata.pid;
        let kernels = if self.traced.is_empty() { self.with_counters } else { self.traced };
        builder.trace.session.omits_kernels =
            kernels.is_empty() && self.metadata.config.kernel_trace == Some(false);
        for (id, count) in kernels {
            let symbol = self.symbols.get(&id).map_or("[unnamed]", String::as_str);
            builder.count(pid, Named::Kernel, kernel_name(symbol).unwrap_or(symbol), count)?;
        }
        if self.markers > 0 {
            builder.count(pid, Named::Range, "[markers]", self.markers)?;
        }
        let process = builder.process(pid)?;
        for (call, count) in self.calls {
            let function = self.kinds.get(call.kind).and_then(|kind| kind.operations.get(call.operation));
            process.add_gpu_calls(function.map_or("", String::as_str), count);
        }
        process.bad_times += self.bad_times;
        // Only the program is kept, because its arguments may hold secrets.
        process.name = self.metadata.command.into_iter().next();
        Ok(())
    }
}
