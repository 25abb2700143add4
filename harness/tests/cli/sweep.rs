//! `selftest sweep`. Narrowing, fitting and recommending have their tests beside the judge.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::common::{BINARY, Run, isolated, run, scratch, turn};
use crate::html::page;

fn sweep(arguments: &str) -> Command {
    let mut command = isolated(BINARY);
    command.args(["sweep", "--simulate"]).args(arguments.split_whitespace());
    command
}

/// The plant is a ceiling for the rate, so a slow machine cannot fail this. The benchmark `sweep` measures how near to
/// the ceiling the result is.
#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_sweep_narrows_down_to_a_rate_below_a_planted_capacity() {
    let folder = scratch();
    // The capacity is 5,000 a second, and two steps of narrowing close the gap.
    let arguments = "--rates 5.6k,4.65k --plant service=200us --max-overhead 5ms --json --out";
    let run = run(sweep(arguments).arg(folder.path())).exits(0).has("sweep.holds", "pass");
    let found = run.metric("max_kernels_per_sec");
    assert!(found < 5600.0, "{}", run.stdout);

    let sweep = &run.json()["sweep"];
    let points = sweep["points"].as_array().unwrap();
    assert!(points.len() > 2, "{}", run.stdout);
    assert_eq!(points.last().unwrap()["check"]["cause"], "memory.unbounded");
    let sentence = sweep["recommendation"]["sentence"].as_str().unwrap();
    assert!(sentence.starts_with("Complete up to "), "{sentence}");
    assert!(sentence.ends_with("PC sampling off (simulated, planted service=200us)."), "{sentence}");

    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(read("report.txt").lines().last(), Some(sentence));
    assert!(read("sweep.svg").contains("Where the profiler holds (simulated, planted)"));
    let page = page(folder.path());
    assert!(page.contains(sentence) && page.contains("resources:") && page.matches("<svg").count() == 3);
}

#[test]
fn each_point_is_saved_at_once_and_an_interrupt_keeps_them() {
    let (folder, _turn) = (scratch(), turn());
    let mut command = sweep("--rates 2k --duration 1s --pc-sampling both --shape graph,burst --json --out");
    let child = command.arg(folder.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let with_a_point = || {
        let report: Value =
            serde_json::from_slice(&fs::read(folder.path().join("report.json")).ok()?).unwrap();
        report["sweep"]["points"].get(0).is_some().then_some(report)
    };
    let deadline = Instant::now() + Duration::from_secs(120);
    while with_a_point().is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    let saved = with_a_point();
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let run = Run::from(child.wait_with_output().unwrap()).exits(3);
    let (saved, last) = (saved.unwrap(), run.has("sweep.finished", "inconclusive run.interrupted").json());
    assert_eq!(saved["verdict"], "inconclusive");
    assert_eq!(saved["sweep"]["points"][0], last["sweep"]["points"][0]);
    assert_eq!(last["sweep"]["series"][3]["name"], "burst launches, PC sampling on");
}

#[test]
fn a_sweep_that_cannot_hold_or_cannot_measure_ends_early() {
    let broken = run(&mut sweep("--json --inject /nonexistent/library.so")).exits(1);
    let broken = broken.has("sweep.holds", "fail injection.path-missing");
    assert!(broken.lacks_metric("max_kernels_per_sec"));
    assert_eq!(broken.json()["sweep"]["points"].as_array().unwrap().len(), 1);

    run(&mut sweep("--json --gpu 7")).exits(3).has("sweep.holds", "skip check.not-reached");
    run(&mut sweep("--json --timeout 1s")).exits(3).has("sweep.finished", "inconclusive run.timed-out");
}

#[test]
fn bad_lists_are_refused_with_the_reason() {
    let running = format!("--inject x.so --agent-pid {} --samples-per-sec 19,99", std::process::id());
    for (arguments, reason) in [
        ("--rates 1k,,10k", "is empty"),
        ("--rates 1k,fast", "for 'fast', give a whole number"),
        ("--rates 10,000", "not 10,000"),
        ("--rates 1k,1000", "'1000' is in the list twice"),
        ("--rates 2,1k --threads 4", "this needs --rates 4"),
        ("--shape steady,wavy", "for 'wavy', give steady, burst or graph"),
        ("--batch 8", "--batch needs"),
        ("--samples-per-sec 19,0", "from 1 to 5,000"),
        ("--inject x.so --samples-per-sec 19", "has no agent"),
        ("--inject x.so --pc-sampling both", "has no such switch"),
        ("--plant no-attach", "selftest cpu"),
        (&running, "cannot change its rate"),
    ] {
        let run = Run::from(sweep(arguments).output().unwrap()).exits(2);
        assert!(run.stderr.contains(reason), "{arguments}: {}", run.stderr);
    }
}
