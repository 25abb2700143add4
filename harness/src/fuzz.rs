//! Each parser, with what must hold for any input. `ci/fuzz` runs these, and the tests run them on damaged seeds.

#![allow(clippy::unwrap_used, reason = "a panic is how a target reports")]

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use selftest_capture::{self as capture, Capture, Error, Format};

use crate::policy::Policy;
use crate::profiler::candidates::CandidateProfilers;
use crate::profiler::description::{BUILT_IN, Description};
use crate::profiler::template::Template;
use crate::stored::{FullReport, Verdict, node_list, stream};
use crate::text::{decode, masked_with, printable};
use crate::trial::experiments;
use crate::units::{Bytes, Rate, parse_duration};

/// A parser to fuzz, with inputs to start from. `run` panics if a property does not hold.
pub struct Target {
    pub name: &'static str,
    pub seeds: fn() -> Vec<Vec<u8>>,
    pub run: fn(&[u8]),
}

const FOLDED: &str = "app-41/42;main;libc.so.6`read+0x1f_[k];[libm.so.6] 12\r\n# note\nmain;[unknown] 3.0\n";
const PERF: &str =
    "  41 \n\t114f call<void (int)> (/opt/app)\n\t27 start@@V (/lib/c)\n\n  -1  ff10 [unknown] ([unknown])\n";
const PERF_WITH_TIMES: &str =
    "my app 41 12.500000: \n\t114f main (/app)\n\n  app\n 42 13.000001:  27 f (/app)\n";
const TIMEMORY: &str = r#"{"timemory": {"sampling_wall_clock": {"ranks": [{"graph": [
    {"prefix": "|0>>> main", "depth": 0, "entry": {"laps": 9}}, {"prefix": "|0>>> |_a.kd", "depth": 1, "entry": {"laps": 8}}]}]}}}"#;
const CAUSAL: &str = r#"{"rocprofsys": {"causal": {"records": [{"experiments": [{"index": 1}],
    "samples": [{"count": 9, "info": {"func": "a"}}, {"count": 18446744073709551615, "info": {"func": "a"}}]}]}}}"#;
const CHROME: &str = include_str!("../capture/tests/fixtures/chrome.json");
const SPEEDSCOPE: &str = include_str!("../capture/tests/fixtures/speedscope.json");
const ROCPROFV3_CSV: &str = include_str!("../capture/tests/fixtures/rocprofv3.csv");
const ROCPROFV3_JSON: &str = include_str!("../capture/tests/fixtures/rocprofv3.json");
const PERF_WITH_EVENTS: &str = include_str!("../capture/tests/fixtures/two-events.txt");
const BPFTRACE: &str = include_str!("../capture/tests/fixtures/bpftrace.txt");
const OTLP_JSON: &str = include_str!("../capture/tests/fixtures/otlp.json");
const PERFETTO: &[u8] = include_bytes!("../capture/tests/fixtures/slices.pftrace");
const PERFETTO_OF_THREADS: &[u8] = include_bytes!("../capture/tests/fixtures/threads.pftrace");
const PPROF: &[u8] = include_bytes!("../capture/tests/fixtures/go.pb.gz");
const OTLP: &[u8] = include_bytes!("../capture/tests/fixtures/otel-agent.pb.gz");
const RECORD: &str = include_str!("../tests/recorded/gpu-lost.record");
const REPORT: &str = r#"{"schema":1,"verdict":"pass","simulated":false,"node":{"hostname":"a"},
  "started_at":"2026-01-31T07:30:00+05:30",
  "checks":[{"id":"a","status":"pass"}],"metrics":{"a":{"value":1}},"runs":[]
}
"#;

#[rustfmt::skip]
pub const TARGETS: &[Target] = &[
    Target { name: "folded", seeds: || texts(&[FOLDED]), run: |bytes| stacks(capture::read_folded(bytes)) },
    Target { name: "perf", seeds: || texts(&[PERF, PERF_WITH_TIMES]), run: |bytes| stacks(capture::read_perf_script(bytes)) },
    Target { name: "pprof", seeds: || vec![gunzip(PPROF)], run: |bytes| stacks(capture::read_pprof(bytes)) },
    Target { name: "otlp", seeds: || vec![gunzip(OTLP)], run: |bytes| stacks(capture::read_otlp(bytes)) },
    Target { name: "counts", seeds: || texts(&[r#"{"kernels": "600", "samples": 5.7e1}"#]), run: counts },
    Target { name: "recognise", seeds: || vec![FOLDED.into(), TIMEMORY.into(), PPROF.into(), OTLP.into()], run: file },
    Target { name: "chrome", seeds: || texts(&[CHROME]), run: |bytes| trace(Format::Chrome, bytes) },
    Target { name: "speedscope", seeds: || texts(&[SPEEDSCOPE]), run: |bytes| trace(Format::Speedscope, bytes) },
    Target { name: "rocprofv3", seeds: || texts(&[ROCPROFV3_CSV, ROCPROFV3_JSON]), run: |bytes| trace(Format::Rocprofv3, bytes) },
    Target { name: "perfetto", seeds: || vec![PERFETTO.into(), PERFETTO_OF_THREADS.into()], run: |bytes| trace(Format::Perfetto, bytes) },
    Target { name: "perf-script", seeds: || texts(&[PERF_WITH_TIMES, PERF_WITH_EVENTS]), run: |bytes| trace(Format::PerfScript, bytes) },
    Target { name: "bpftrace", seeds: || texts(&[BPFTRACE]), run: |bytes| trace(Format::Bpftrace, bytes) },
    Target { name: "otlp-json", seeds: || texts(&[OTLP_JSON]), run: |bytes| trace(Format::Otlp, bytes) },
    Target { name: "timemory", seeds: || texts(&[TIMEMORY]), run: |bytes| trace(Format::Timemory, bytes) },
    Target { name: "causal", seeds: || texts(&[CAUSAL]), run: causal },
    Target { name: "quantities", seeds: || texts(&["1.5e3 k", "10_000", "512MiB", "1h 2.5µs 3ns"]), run: quantities },
    Target { name: "log", seeds: || texts(&[include_str!("../tests/fixtures/doctor/agent.log")]), run: log },
    Target { name: "masking", seeds: || texts(&[r#"token=a {\"api_key\": \"b c\"} --secret 'd' x://e:f@g Bearer h"#]), run: masking },
    Target { name: "policy", seeds: || texts(&[include_str!("../../ci/policy.toml")]), run: policy },
    Target { name: "description", seeds: || texts(&BUILT_IN.map(|(_, text)| text)), run: description },
    Target { name: "pods", seeds: || texts(&[include_str!("../tests/fixtures/doctor/pods.yaml"), r#"{"items": [{"spec": {"containers": [{}]}}]}"#]), run: pods },
    Target { name: "nodes", seeds: || texts(&["# rack\r\n\"gpu-1.east\",\nnode/10.0.0.1\n"]), run: nodes },
    Target { name: "reports", seeds: || texts(&[REPORT, &REPORT.replace('\n', "\n[pod/a/b] 2026-01-31T02:00:00Z ")]), run: reports },
    Target { name: "record", seeds: || vec![without_checksum(RECORD)], run: record },
];

fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

/// A change to a compressed seed would get no further than its checksum.
fn gunzip(packed: &[u8]) -> Vec<u8> {
    capture::gunzip(packed).unwrap()
}

fn stacks(read: Result<Capture, Error>) {
    let Ok(Capture { stacks }) = read else { return };
    assert!(!stacks.is_empty() && stacks.iter().all(|stack| stack.count > 0));
    assert!(stacks.is_sorted_by(|a, b| a.identity() < b.identity()), "equal stacks are merged");
    assert!(stacks.iter().map(|stack| u128::from(stack.count)).sum::<u128>() <= 10_u128.pow(15));
}

fn counts(bytes: &[u8]) {
    let Ok(totals) = capture::read_counts(bytes) else { return };
    assert!(totals.samples.or(totals.kernels).is_some(), "an object with neither is no answer");
}

fn trace(format: Format, bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    let Ok(trace) = (format.spec().read)(file.path()) else { return };
    stacks(Ok(trace.capture).and_then(|it| if it.stacks.is_empty() { Err(Error::Empty) } else { Ok(it) }));
    assert!(
        trace.processes.values().flat_map(|process| process.kernels.values()).sum::<u64>()
            <= bytes.len() as u64
    );
}

fn file(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    match capture::recognise(file.path()) {
        Ok(Some(found)) if found.name == "otlp" => {
            assert!(matches!(capture::read_otlp(bytes), Ok(_) | Err(Error::Empty)))
        }
        Ok(Some(found)) if found.format == Format::Timemory => {
            let trace = capture::read_timemory(file.path()).unwrap_or_default();
            assert!(trace.capture.stacks.iter().all(|stack| stack.count > 0 && !stack.frames.is_empty()));
        }
        _ => {}
    }
}

fn causal(bytes: &[u8]) {
    let Ok(read) = experiments::parse(bytes) else { return };
    assert!(read.count + read.samples.len() as u64 <= bytes.len() as u64);
}

fn quantities(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let allowed = Duration::from_nanos(1)..=Duration::from_secs(7200);
    assert!(matches!(text.parse(), Ok(Rate::Max | Rate::PerSecond(1..=10_000_000)) | Err(_)));
    assert!(matches!(text.parse(), Ok(Bytes(1..=1_000_000_000_000_000_000)) | Err(_)));
    assert!(parse_duration(&text, allowed.clone()).iter().all(|time| allowed.contains(time)));
}

fn log(bytes: &[u8]) {
    let Ok(log) = crate::judge::doctor::log::read(bytes) else { return };
    assert!(log.matches.iter().map(|seen| seen.lines).sum::<u64>() <= log.lines);
    assert!(log.matches.iter().all(|seen| seen.first_line + seen.lines - 1 <= seen.last_line));
    assert!(log.matches.iter().all(|seen| seen.last_line <= log.lines));
}

fn masking(bytes: &[u8]) {
    const SECRET: &str = "planted-4f9a7c";
    let text = String::from_utf8_lossy(bytes).replace(SECRET, "?");
    let masked = masked_with(&format!("{text}\ntoken={SECRET}"), std::iter::empty());
    assert!(!masked.contains(SECRET), "nothing on an earlier line uncovers a secret");
    assert!(!printable(&masked).contains(char::is_control));
}

fn policy(bytes: &[u8]) {
    let Ok(text) = decode(bytes) else { return };
    match Policy::parse(&text, Path::new("/nonexistent")) {
        Ok(policy) => assert!(!policy.profilers.is_empty() && !policy.rates.is_empty()),
        Err(why) => assert!(why.to_string().starts_with("line ")),
    }
}

fn description(bytes: &[u8]) {
    let Ok(text) = decode(bytes) else { return };
    match Description::parse(&text) {
        Ok(description) => {
            for argument in description.command.unwrap_or_default() {
                assert_eq!(Template::try_from(argument.to_string()).ok(), Some(argument));
            }
        }
        Err(why) => assert!(why.to_string().starts_with("line ")),
    }
}

fn pods(bytes: &[u8]) {
    static CANDIDATES: LazyLock<CandidateProfilers> = LazyLock::new(|| CandidateProfilers::new(None));
    if let Err(error) = crate::host::examine::pods::read(bytes, &CANDIDATES) {
        assert!(!error.to_string().contains("planted"), "an error never quotes the file");
    }
}

fn nodes(bytes: &[u8]) {
    let Ok(text) = decode(bytes) else { return };
    let Ok(names) = node_list::parse(&text) else { return };
    assert!(names.iter().all(|name| !name.is_empty() && !name.contains(char::is_whitespace)));
    assert!(names.iter().all(|name| node_list::same_host(name, &format!("{name}."))));
}

fn reports(bytes: &[u8]) {
    let mut found = 0;
    stream::read(bytes, stream::Expect::Reports, &mut Vec::new(), &mut |_, report: Result<FullReport, _>| {
        found += 1;
        assert!(report.iter().all(|report| report.verdict != Verdict::Pass || report.failed().count() == 0));
    });
    assert!(found > 0, "an input gives a report, or the reason why not");
}

/// A change to a record would get no further than its checksum either.
fn without_checksum(record: &str) -> Vec<u8> {
    let mut saved: serde_json::Map<_, _> = serde_json::from_str(record).unwrap();
    saved.insert("checksum".into(), serde_json::Value::Null);
    serde_json::to_vec(&saved).unwrap()
}

pub(crate) fn record(bytes: &[u8]) {
    let Ok(record) = crate::record::saved::parse(&String::from_utf8_lossy(bytes)) else { return };
    let Ok(report) = crate::judge::command::report(&record) else { return };
    assert!(crate::report::json::render(&report).is_ok());
    assert!(!crate::report::terminal::render(&report, 80).is_empty());
    assert!(!crate::report::html::render(&report).is_empty());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::property::{config, damaged};

    #[test]
    fn each_target_holds_on_its_seeds_and_on_damaged_ones() {
        for target in TARGETS {
            let seeds = (target.seeds)();
            for seed in &seeds {
                (target.run)(seed);
            }
            // The log's target builds its automaton for each case.
            let cases = if target.name == "log" { 4 } else { 64 };
            proptest!(config(cases), |(bytes in proptest::sample::select(seeds).prop_flat_map(damaged))| (target.run)(&bytes));
        }
    }
}
