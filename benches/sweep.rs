//! Measures `selftest sweep` against its goals, on the simulator, and prints rows for `docs/performance.md`.
//! Run it with `cargo bench --bench sweep`. It takes about five minutes.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stdout,
    reason = "a benchmark"
)]

#[path = "../harness/tests/common/mod.rs"]
mod common;

use std::time::Instant;

use common::{BINARY, Run, isolated, run};

/// The planted time to serve a record.
const SERVICE_MICROSECONDS: [f64; 4] = [5.0, 25.0, 150.0, 800.0];

fn main() {
    println!("| Figure | Goal | Measured |\n|---|---|---|");
    println!("| Default sweep, simulated | 90 s | {:.1} s |", sweep(&[]).1);
    for service in SERVICE_MICROSECONDS {
        // The budget is out of the way, so that the backlog is what sets the limit.
        let (run, seconds) = sweep(&["--plant", &format!("service={service}us"), "--max-overhead", "5ms"]);
        let (planted, found) = (1e6 / service, run.metric("max_kernels_per_sec"));
        let error = (found / planted - 1.0) * 100.0;
        println!("| Error in a planted capacity of {planted:.0}/s, simulated | 10% | {error:+.1}% |");
        println!("| Default sweep that narrows in on it | 90 s | {seconds:.1} s |");
    }
}

fn sweep(arguments: &[&str]) -> (Run, f64) {
    let start = Instant::now();
    let run = run(isolated(BINARY).args(["sweep", "--simulate", "--json"]).args(arguments)).exits(0);
    (run, start.elapsed().as_secs_f64())
}
