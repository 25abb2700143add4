//! Times the default `selftest qualify` on simulated GPUs, counts what the crowding of eight does to its verdict, and
//! prints a table. Run it with `cargo bench --bench qualify`, as root for the CPU scenario to be in the figures.
//! `SELFTEST_QUALIFY_RUNS` sets how often the eight are qualified.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "a benchmark")]

mod shared;

use serde_json::Value;
use shared::common::{BINARY, isolated};
use shared::{TITLES, row, size, spread, table, timed};

/// How one qualification came out.
struct Outcome {
    seconds: f64,
    /// Only `qualify.simulated` kept it from a pass. A run that stopped early would look fast, and is not healthy.
    is_healthy: bool,
    has_cpu_scenario: bool,
    gpus_measured_alone: usize,
}

fn main() {
    table(&TITLES);
    time_row("one simulated GPU", "At most 30 s", &[qualify(1)]);

    let runs: usize = size("SELFTEST_QUALIFY_RUNS", 20);
    let crowded: Vec<_> = (0..runs).map(|_| qualify(8)).collect();
    time_row("eight simulated GPUs", "At most 25 s", &crowded);
    let wrong = crowded.iter().filter(|outcome| !outcome.is_healthy).count();
    row(&["Of those runs, the ones that failed or were inconclusive", "0", &format!("{wrong} of {runs}")]);
    // The first GPU is always measured alone.
    let again: usize = crowded.iter().map(|outcome| outcome.gpus_measured_alone.saturating_sub(1)).sum();
    row(&["GPUs that had to be measured again alone", "", &format!("{again} of {}", runs * 7)]);
}

fn time_row(on: &str, goal: &str, outcomes: &[Outcome]) {
    let seconds = outcomes.iter().filter(|outcome| outcome.is_healthy).map(|outcome| outcome.seconds);
    let [least, median, most] = spread(seconds);
    let mut measured = format!("{median:.1} s");
    if outcomes.len() > 1 {
        measured += &format!(" ({least:.1} to {most:.1})");
    }
    if !outcomes.iter().all(|outcome| outcome.has_cpu_scenario) {
        measured += ", without the CPU scenario";
    }
    row(&[&format!("The default `qualify` on {on}"), goal, &measured]);
}

fn qualify(gpus: u32) -> Outcome {
    let mut command = isolated(BINARY);
    command.args(["qualify", "--simulate", "--json"]).env("SELFTEST_SIM", format!("gpus={gpus}"));
    let (run, seconds) = timed(&mut command);
    let report = run.json();
    let was_alone = |run: &&Value| run["command"] == "gpu" && run["gpu"]["measured_with"].is_null();
    Outcome {
        seconds,
        is_healthy: report["summary"] == "qualify.simulated is unproven: run.simulated"
            && report["qualification"]["gpus_working"] == gpus,
        has_cpu_scenario: run.check("cpu.delivered")["status"] == "pass",
        gpus_measured_alone: report["runs"].as_array().unwrap().iter().filter(was_alone).count(),
    }
}
