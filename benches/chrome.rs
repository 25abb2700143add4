//! Measures `selftest inspect` on a generated trace of `torch.profiler`, beside Python's `json.load`, and prints a table.
//! Run it with `cargo bench --bench chrome`. `SELFTEST_TRACE_MB` sets another size. Python needs about five times as much
//! memory.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "a benchmark")]

mod shared;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use shared::common::{BINARY, isolated, scratch};
use shared::{TITLES, median, peak_mebibytes, row, size, table, timed};

const LOAD: &str = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)";

fn main() {
    let megabytes: u64 = size("SELFTEST_TRACE_MB", 1000);
    let folder = scratch();
    let trace = folder.path().join("trace.json");
    let tenth = time_inspect(&trace, megabytes / 10);
    let ours = time_inspect(&trace, megabytes);
    // The peak is of every child so far, so it is read before Python has run.
    let mebibytes = peak_mebibytes();
    let (loaded, theirs) = timed(Command::new("python3").args(["-c", LOAD]).arg(&trace));
    loaded.exits(0);

    table(&TITLES);
    let name =
        format!("`inspect` on a Chrome trace of {megabytes} MB, times as fast as Python's `json.load`");
    row(&[&name, "At least 3", &format!("{:.1} ({ours:.2} s against {theirs:.2} s)", theirs / ours)]);
    row(&["Its time, over that of a tenth of the size", "About 10", &format!("{:.1}", ours / tenth)]);
    row(&["Its peak memory", "Under 100 MiB", &format!("{mebibytes:.1} MiB")]);
}

fn time_inspect(trace: &Path, megabytes: u64) -> f64 {
    let kernels = generate(trace, megabytes * 1_000_000);
    let once = |_| {
        let (report, seconds) = timed(isolated(BINARY).args(["inspect", "--json"]).arg(trace));
        assert_eq!(report.exits(0).metric("kernels_recorded"), kernels as f64);
        seconds
    };
    median((0..3).map(once).collect::<Vec<_>>())
}

/// Each kernel has the five events that it has in a real trace. It gives the number of kernels.
fn generate(path: &Path, bytes: u64) -> u64 {
    let mut file = BufWriter::new(File::create(path).unwrap());
    file.write_all(br#"{"schemaVersion": 1, "deviceProperties": [], "traceEvents": ["#).unwrap();
    let mut written = 0;
    let mut id = 0_u64;
    while written < bytes {
        id += 1;
        let (time, kind) = (1_695_835_542_000_000 + id * 10, id % 200);
        let events = format!(
            r#"
  {{"ph": "X", "cat": "cpu_op", "name": "aten::op{kind}", "pid": 41, "tid": 41, "ts": {time}.125, "dur": 9.5,
    "args": {{"External id": {id}, "Record function id": 0, "Ev Idx": {id}}}}},
  {{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 41, "tid": 41, "ts": {time}.25, "dur": 5.5,
    "args": {{"External id": {id}, "cbid": 211, "correlation": {id}}}}},
  {{"ph": "s", "id": {id}, "pid": 41, "tid": 41, "ts": {time}.25, "cat": "ac2g", "name": "ac2g"}},
  {{"ph": "X", "cat": "kernel", "name": "void at::native::vectorized_elementwise_kernel<4, Functor{kind}<float>, at::detail::Array<char*, 3> >(int)",
    "pid": 0, "tid": 7, "ts": {time}.75, "dur": 3.25,
    "args": {{"External id": {id}, "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": {id},
      "registers per thread": 22, "shared memory": 0, "blocks per SM": 0.5, "grid": [64, 1, 1], "block": [128, 1, 1]}}}},
  {{"ph": "f", "id": {id}, "pid": 0, "tid": 7, "ts": {time}.75, "cat": "ac2g", "name": "ac2g", "bp": "e"}},"#
        );
        file.write_all(events.as_bytes()).unwrap();
        written += events.len() as u64;
    }
    file.write_all(br#"{"ph": "i", "name": "Record Window End"}]}"#).unwrap();
    file.flush().unwrap();
    id
}
