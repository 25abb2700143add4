//! What a real GPU does that could change a verdict, and that the simulator does only when asked.

use crate::common::{BINARY, Run, gpu, run, scratch, simulated, vendor};

fn on(conditions: &str, arguments: &str) -> Run {
    run(gpu(&format!("--simulate --json {arguments}")).env("SELFTEST_SIM", conditions))
}

/// The planted fault ends the run after its first two trials, which are too short to judge a rate by.
#[test]
fn a_slow_start_is_no_hang() {
    let run = on("slow-start", "--duration 500ms --plant no-subscribe").has("gpu.injected", "pass");
    assert_eq!(run.json()["summary"], "gpu.intercepted failed: injection.not-intercepting");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_slow_start_is_no_missed_rate() {
    on("slow-start", "--duration 1s").has("workload.ran", "pass");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn memory_that_cupti_takes_once_is_no_leak() {
    let run = on("heavy-cupti", "--duration 1s --kernels-per-sec 2k").has("cost.memory", "pass");
    assert!(run.metric("memory_peak_bytes") - run.metric("memory_baseline_bytes") > 200e6);
}

#[test]
fn records_that_come_only_in_full_buffers_are_all_counted_and_no_backlog() {
    on("late-flush", "--duration 1s --plant service=20us").exits(0).has("gpu.delivered", "pass");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn work_on_a_buffer_that_fills_only_after_the_trial_does_not_pass() {
    let folder = scratch();
    let definitions = [
        "SUBSCRIBES",
        "ACTIVITY",
        "READS",
        "BUFFER_BYTES=1048576",
        "ON_RECORD=if (launches > 900 && launches < 1100) spin_us(200)",
        "ON_EXIT=flush()",
    ];
    let run =
        run(simulated("--kernels-per-sec 1k --inject").arg(vendor(folder.path(), &definitions))).exits(3);
    assert!(run.has("cost.time", "inconclusive cost.deferred").metric("exit_cpu_per_kernel_ns") > 50e3);
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn the_reference_library_leaves_no_work_until_exit_when_flushes_bring_nothing() {
    let run = on("late-flush", "--duration 1s --kernels-per-sec 1k --plant background=200us").exits(1);
    run.has("cost.time", "fail cost.over-budget");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn buffers_that_are_filled_for_the_first_time_are_no_leak_and_hide_none() {
    let healthy = on("host-buffers", "--duration 1s").exits(0).has("cost.memory", "pass");
    assert!(healthy.metric("memory_bytes_per_kernel") > 16.0);
    assert!(healthy.observed("cost.memory").contains("flat after 400,000 kernels"));
    on("host-buffers", "--duration 1s --plant leak=64B").exits(1).has("cost.memory", "fail memory.unbounded");
}

#[test]
fn pages_of_a_file_that_are_read_for_the_first_time_are_no_leak() {
    let folder = scratch();
    let map = r#"ON_LAUNCH=static volatile char *file; if (!file) file = mmap(0, 1 << 23, 1, 2, open(getenv("MAPPED"), 0), 0); file[launches * 512 % (1 << 23)]"#;
    let library = vendor(folder.path(), &["SUBSCRIBES", map]);
    let run =
        run(simulated("--inject").arg(library).env("MAPPED", BINARY)).exits(0).has("cost.memory", "pass");
    assert!(run.observed("cost.memory").starts_with("flat over"));
    assert!(run.metric("memory_peak_bytes") - run.metric("memory_baseline_bytes") > 4e6);
}

#[test]
fn a_volta_gpu_takes_the_kernels() {
    on("sm=70", "--duration 500ms").exits(0);
}

/// Every launch is on time, since all of them fit in the queue.
#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_device_that_falls_behind_its_queue_misses_the_rate() {
    let run = on("slow-tracing", "--duration 200ms --kernels-per-sec 4k").exits(1);
    assert!(run.has("workload.ran", "fail workload.rate-missed").metric("kernels_per_sec") < 2040.0);
}
