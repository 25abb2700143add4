//! Measures `selftest verdict`, and `selftest fleet` over generated qualifications of nodes with eight GPUs, and prints
//! a table. Run it with `cargo bench --bench fleet`. It needs 1.3 GB in /tmp. `SELFTEST_FLEET_NODES` sets another size.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stdout,
    reason = "a benchmark"
)]

#[path = "../harness/tests/common/mod.rs"]
mod common;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use common::{BINARY, isolated, run, scratch, simulated};
use nix::sys::resource::{UsageWho, getrusage};
use serde_json::{Value, json};

const RUNS: usize = 5;
const GPUS: usize = 8;
/// One node in this many fails.
const FAILING: usize = 50;
const HOST: &str = "a-host-to-rename";

fn main() {
    let nodes: usize = std::env::var("SELFTEST_FLEET_NODES").map_or(10_000, |nodes| nodes.parse().unwrap());
    let folder = scratch();
    let own = qualification();
    let stored = folder.path().join("report.json");
    fs::write(&stored, format!("{own:#}\n")).unwrap();
    let kilobytes = stored.metadata().unwrap().len() / 1000;

    println!("| Figure | Goal | Measured |\n|---|---|---|");
    let seconds = timed(&["verdict"], &stored, 0);
    println!(
        "| `verdict` on a report of {kilobytes} KB | 50 ms | {:.1} ms (median of {RUNS}) |",
        seconds * 1e3
    );

    let reports = folder.path().join("reports");
    fs::create_dir(&reports).unwrap();
    let [fewer, all] = [nodes / 10, nodes].map(|nodes| {
        for (name, text) in fleet(&own, nodes, |report| format!("{report:#}\n")) {
            fs::write(reports.join(name + ".json"), text).unwrap();
        }
        timed(&["fleet", "--json"], &reports, 1)
    });
    println!("| `fleet` over {} such reports in a folder | | {fewer:.2} s (median of {RUNS}) |", nodes / 10);
    println!(
        "| Over {nodes} | 2 s for 10,000, growing linearly | {all:.2} s, {:.1} times as long |",
        all / fewer
    );
    fs::remove_dir_all(reports).unwrap();

    let log = folder.path().join("log");
    let mut file = File::create(&log).unwrap();
    for (name, line) in fleet(&own, nodes, |report| format!("{report}\n")) {
        file.write_all(format!("[pod/{name}/qualify] {line}").as_bytes()).unwrap();
    }
    println!(
        "| Over {nodes} as JSON lines in one log | 2 s for 10,000 | {:.2} s |",
        timed(&["fleet", "--json"], &log, 1)
    );
    let mebibytes = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() as f64 / 1024.0;
    println!("| The peak memory of any of these | 200 MiB | {mebibytes:.1} MiB |");
}

/// One simulated run stands for each GPU's. Only its size and its shape matter here.
fn qualification() -> Value {
    let mut report = run(&mut simulated("")).json();
    report["runs"] = vec![report.clone(); GPUS].into();
    report["checks"].as_array_mut().unwrap().retain(|check| check["status"] == "pass");
    (report["command"], report["verdict"]) = ("qualify".into(), "pass".into());
    report["qualification"] = json!({"policy": {"allow_simulated": true}});
    report
}

fn fleet(own: &Value, nodes: usize, render: fn(&Value) -> String) -> impl Iterator<Item = (String, String)> {
    let mut report = own.clone();
    report["node"]["hostname"] = HOST.into();
    let passed = render(&report);
    report["verdict"] = "fail".into();
    report["checks"][0] = json!({"id": "gpu.injected", "status": "fail", "cause": "injection.path-missing"});
    let failed = render(&report);
    (0..nodes).map(move |node| {
        let name = format!("gpu-{node:05}");
        let text = if node % FAILING == 0 { &failed } else { &passed }.replace(HOST, &name);
        (name, text)
    })
}

fn timed(arguments: &[&str], input: &Path, code: i32) -> f64 {
    let once = |_| {
        let began = Instant::now();
        let run = run(isolated(BINARY).args(arguments).arg(input)).exits(code);
        let seconds = began.elapsed().as_secs_f64();
        assert!(code == 0 || run.stdout.contains("\"unreadable\": 0,"));
        seconds
    };
    let mut times: Vec<_> = (0..RUNS).map(once).collect();
    times.sort_by(f64::total_cmp);
    times[RUNS / 2]
}
