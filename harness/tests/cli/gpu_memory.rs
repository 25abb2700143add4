//! `cost.gpu-memory`, and CUPTI's pool of device buffers.

use crate::common::{Run, gpu, run, scratch, simulated, vendor};

const DEVICE_BYTES: f64 = (16_u64 << 30) as f64;

/// A library that runs this statement in each launch call.
fn with_library(statement: &str, arguments: &str) -> Run {
    let folder = scratch();
    let library = vendor(folder.path(), &["SUBSCRIBES", &format!("ON_LAUNCH={statement}")]);
    run(simulated(arguments).arg("--inject").arg(library))
}

#[test]
fn a_leak_fails_with_its_slope_and_the_time_until_the_device_is_full() {
    let run =
        with_library("allocate_on_gpu(32768)", "").exits(1).has("cost.gpu-memory", "fail memory.gpu-leak");
    assert!((run.metric("gpu_memory_bytes_per_kernel") / 32768.0 - 1.0).abs() < 0.02);
    let expected_seconds = DEVICE_BYTES / 32768.0 / run.metric("kernels_per_sec");
    assert!((run.metric("seconds_to_gpu_full") / expected_seconds - 1.0).abs() < 0.02);
    assert!(run.observed("cost.gpu-memory").contains("KiB a kernel; GPU full in 5"), "{}", run.stdout);
}

#[test]
fn a_leak_that_would_fill_the_device_before_it_is_measured_is_stopped_and_fails() {
    let run =
        with_library("allocate_on_gpu(64 << 20)", "").exits(1).has("cost.gpu-memory", "fail memory.gpu-leak");
    assert!(run.observed("cost.gpu-memory").contains("half of its free memory"));
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_leak_in_rare_steps_is_found_with_more_kernels() {
    let run = with_library("if (launches % 6000 == 0) allocate_on_gpu(2 << 20)", "").exits(1);
    let slope = run.has("cost.gpu-memory", "fail memory.gpu-leak").metric("gpu_memory_bytes_per_kernel");
    assert!((300.0..400.0).contains(&slope), "{slope}");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_leak_that_doubles_as_it_fills_fails() {
    let doubling = "static long room = 1; if (launches == room) { allocate_on_gpu(room << 10); room *= 2; }";
    with_library(doubling, "").exits(1).has("cost.gpu-memory", "fail memory.gpu-leak");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn memory_that_is_taken_once_in_the_middle_of_the_trial_is_no_leak() {
    let run = with_library("if (launches == 6000) allocate_on_gpu(300 << 20)", "").exits(0);
    assert!(run.has("cost.gpu-memory", "pass").observed("cost.gpu-memory").contains("levelled off"));
}

#[test]
fn growth_on_a_gpu_that_is_shared_is_not_laid_on_the_profiler() {
    let run = run(simulated("--plant gpu-leak=32KiB --allow-busy").env("SELFTEST_SIM", "busy")).exits(3);
    run.has("cost.gpu-memory", "inconclusive gpu.busy");
}

fn graphs(conditions: &str, arguments: &str) -> Run {
    let arguments =
        format!("--simulate --json --shape graph --kernels-per-sec 400k --duration 3s {arguments}");
    run(gpu(&arguments).env("SELFTEST_SIM", conditions))
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_pool_that_is_reused_stays_at_its_three_buffers() {
    let run = graphs("", "--cupti-buffers 8").exits(0).has("cost.gpu-memory", "pass");
    assert_eq!(run.metric("gpu_memory_added_bytes"), 3.0 * 3_200_000.0);
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_cupti_that_leaks_its_buffers_on_graphs_fails_before_its_pool_is_used_up() {
    let run = graphs("graph-leak", "").exits(1).has("gpu.delivered", "pass");
    run.has("cost.gpu-memory", "fail memory.gpu-leak");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_pool_that_is_used_up_is_named() {
    let run =
        graphs("graph-leak", "--cupti-buffers 8").exits(1).has("gpu.delivered", "fail data.bad-timestamps");
    // Eight buffers hold 800,000 entries, and each graph takes two more than its 32 kernels.
    assert!(
        run.observed("gpu.delivered").starts_with("CUPTI ran out of device buffers at record 752,9"),
        "{}",
        run.stdout
    );
    assert!(run.check("gpu.delivered")["fix"].as_str().unwrap().contains("13.3"));
}
