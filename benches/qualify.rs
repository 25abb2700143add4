//! Times the default `selftest qualify` on simulated GPUs, and prints a table. Run it with
//! `cargo bench --bench qualify`, as root for the CPU scenario to be in the figures.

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

use common::{BINARY, isolated, run};

fn main() {
    println!("| Figure | Goal | Measured |\n|---|---|---|");
    for (gpus, name, goal) in [(1, "one simulated GPU", 30), (8, "eight simulated GPUs", 90)] {
        let mut command = isolated(BINARY);
        command.args(["qualify", "--simulate", "--json"]).env("SELFTEST_SIM", format!("gpus={gpus}"));
        let began = Instant::now();
        let run = run(&mut command).exits(3);
        let seconds = began.elapsed().as_secs_f64();
        // A run that stopped early would look fast.
        let run = run.has("qualify.gpus", "pass").has("cost.time", "pass");
        assert_eq!(run.json()["qualification"]["gpus_working"], gpus);
        let sampled = run.check("cpu.delivered")["status"] == "pass";
        let caveat = if sampled { "" } else { ", without the CPU scenario" };
        println!("| The default `qualify` on {name} | At most {goal} s | {seconds:.1} s{caveat} |");
    }
}
