//! `--beside` and `cost.after-stop`, on the simulator.

use std::fs;
use std::path::Path;

use crate::common::{Run, as_user, describe, installed_in, run, scratch, script_agent, vendor};

const QUICK: &str = "--simulate --json --duration 300ms --kernels-per-sec 1k --max-overhead 1ms";

fn gpu_in(folder: &Path, arguments: &str) -> Run {
    run(installed_in(folder)
        .args(QUICK.split(' '))
        .args(arguments.split_whitespace())
        .env("SELFTEST_SIM", "counters-open"))
}

/// Who started first in each meeting, and whether each of the two worked.
fn outcomes(run: &Run) -> Vec<String> {
    let in_words = |meeting: &serde_json::Value| {
        let works = [0, 1].map(|side| meeting["sides"][side]["works"].to_string());
        format!("{} {}", meeting["started_first"].as_str().unwrap(), works.join(" "))
    };
    run.json()["meetings"].as_array().unwrap().iter().map(in_words).collect()
}

#[test]
fn whoever_subscribes_to_cupti_second_loses() {
    let run = gpu_in(scratch().path(), "--beside framework")
        .exits(1)
        .has("beside.works", "fail injection.subscriber-conflict");
    assert_eq!(outcomes(&run), ["reference true false", "framework false true"]);
    assert!(run.json()["meetings"][0]["sides"][0]["launch_alone_ns"].as_f64() > Some(0.0));
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_framework_takes_the_records_of_a_library_that_never_subscribed() {
    let folder = scratch();
    let on_record = r#"ON_RECORD=dprintf(99, "%s 1\n", ((char **)record)[13])"#;
    let on_init = r#"ON_INIT=dup2(open("spool", O_WRONLY | O_APPEND | O_CREAT, 0666), 99); atexit(flush)"#;
    let library = vendor(folder.path(), &["ACTIVITY", "READS", on_init, on_record]);
    let output = "flush_within = '100ms'\n[output]\nquery = ['cat', 'spool']\nformat = 'folded'";
    let text =
        format!("name = 'x'\nkind = 'agent'\nunwinds = 'dwarf'\n{output}\n[gpu]\nlibraries = [{library:?}]");
    fs::write(folder.path().join("x.toml"), text).unwrap();
    let run = gpu_in(folder.path(), "--profiler x.toml --beside framework")
        .exits(1)
        .has("beside.works", "fail beside.conflict");
    assert_eq!(outcomes(&run), ["x false true", "framework false true"]);
}

#[test]
fn whoever_sets_the_injection_variable_first_loses() {
    let folder = scratch();
    let library = vendor(folder.path(), &["SUBSCRIBES"]);
    let text =
        format!("name = 'second'\nkind = 'agent'\nunwinds = 'dwarf'\n[gpu]\nlibraries = [{library:?}]");
    fs::write(folder.path().join("second.toml"), text).unwrap();
    let run = gpu_in(folder.path(), "--beside second.toml")
        .exits(1)
        .has("beside.works", "fail injection.overridden");
    assert_eq!(outcomes(&run), ["reference false true", "second true false"]);
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn whoever_asks_for_the_counters_second_loses() {
    // It holds the simulated GPU's counters from a process of its own, as DCGM holds a real one's.
    const HOLDER: &str = r#"
import ctypes, sys, time
variables = dict(it.split("=", 1) for it in open(f"/proc/{sys.argv[1]}/environ").read().split("\0") if it)
folder = variables["LD_LIBRARY_PATH"].split(":")[0]
driver, cupti = (ctypes.CDLL(f"{folder}/{name}") for name in ("libcuda.so.1", "libcupti.so.12"))
context = ctypes.c_void_p()
driver.cuInit(0), driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), driver.cuCtxSetCurrent(context)
if result := cupti.cuptiPCSamplingEnable((ctypes.c_size_t * 3)(24, 0, context.value)):
    sys.exit(f"no counters: {result}")
time.sleep(600)"#;
    let folder = scratch();
    describe(folder.path(), &["/usr/bin/python3", "-c", HOLDER, "${pid}"], "ready_within = '1s'");
    let run = gpu_in(folder.path(), "--pc-sampling on --beside agent.toml").exits(1);
    assert_eq!(outcomes(&run), ["reference true false", "agent false null"]);
    let observed = run.observed("beside.works");
    assert!(
        observed.contains("no counters: 26") && observed.contains("cuptiPCSamplingEnable returned 26"),
        "{observed}"
    );
}

/// Two agents that are scripts, of which the second runs `first_of_all` as it starts.
fn two_samplers(first_of_all: &str) -> Run {
    let folder = scratch();
    let rest =
        "ready_within = '100ms'\nsamples_per_sec = 190\n[output]\npath = '${out}/stacks'\nformat = 'folded'";
    let write = |name: &str, first_of_all: &str| {
        let mut words = script_agent("chain 114 57 19 >$out/stacks").to_vec();
        words[2] = format!("out=$3; {first_of_all}\n{}", words[2]);
        words.push("${out}".into());
        let text = fs::read_to_string(describe(
            folder.path(),
            &words.iter().map(String::as_str).collect::<Vec<_>>(),
            rest,
        ));
        fs::write(folder.path().join(name), text.unwrap().replacen("agent", name, 1)).unwrap();
    };
    write("one", "touch taken-$1");
    write("two", first_of_all);
    run(as_user(folder.path(), "cpu").args("--json --duration 1s --profiler ./one --beside ./two".split(' ')))
}

#[test]
fn two_samplers_that_leave_each_other_alone_both_work() {
    assert_eq!(
        outcomes(&two_samplers(":").exits(0).has("beside.works", "pass")),
        ["one true true", "two true true"]
    );
}

#[test]
fn a_sampler_that_gives_up_only_when_it_starts_second_is_named() {
    let run =
        two_samplers("[ ! -e taken-$1 ] || exit 1").exits(1).has("beside.works", "fail beside.conflict");
    assert_eq!(outcomes(&run), ["one true false", "two true true"]);
}

#[test]
fn a_second_profiler_that_does_not_work_even_alone_blames_nobody() {
    two_samplers("exit 1").exits(3).has("beside.works", "inconclusive agent.not-running");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_cost_that_stays_after_the_agent_has_stopped_warns() {
    for (on_stop, outcome) in [("rm on", "pass"), (":", "warn cost.stays")] {
        let folder = scratch();
        let library = vendor(
            folder.path(),
            &["SUBSCRIBES", r#"ON_INIT=unlink("on")"#, r#"ON_LAUNCH=if (!access("on", F_OK)) spin_us(100)"#],
        );
        let script =
            format!("sleep 0.05; touch on; trap '{on_stop}; exit' INT; while :; do sleep 0.02; done");
        let rest = format!("ready_within = '200ms'\n[gpu]\nlibraries = [{library:?}]");
        describe(folder.path(), &["sh", "-c", &script], &rest);
        let run = gpu_in(folder.path(), "--profiler agent.toml").has("cost.after-stop", outcome);
        assert!(run.metric("launch_while_running_ns") > run.metric("launch_before_start_ns") + 50e3);
    }
}
