//! Cost that is spent outside the launch call, and memory that is spent outside the workload.

use crate::common::{HUNGRY_AGENT, compile, describe, installed_in, run, scratch, simulated, vendor};

/// The planted time is a floor for the figure, so a slow machine cannot fail this. The benchmark `regimes` measures
/// how exact the figure is.
#[test]
fn a_background_thread_is_charged_and_is_no_launch_latency() {
    let run = run(&mut simulated("--plant background=200us --kernels-per-sec 1k"))
        .exits(1)
        .has("cost.time", "fail cost.over-budget");
    let background = run.metric("background_cpu_per_kernel_ns");
    assert!(background > 100e3, "{}", run.stdout);
    assert!(run.metric("launch_overhead_median_ns") < background / 2.0, "{}", run.stdout);
}

#[test]
fn an_agent_s_cpu_and_memory_are_charged_and_a_short_run_says_how_long_would_tell() {
    let folder = scratch();
    let agent = compile(HUNGRY_AGENT, folder.path().join("agent"), &[]);
    let rest = "ready_within = '100ms'\nsamples_per_sec = 1000\nmemory_cap = '200MB'";
    let mut command = installed_in(folder.path());
    command.args(["--simulate", "--json", "--duration", "1s", "--kernels-per-sec", "2k", "--profiler"]);
    command
        .arg(describe(folder.path(), &[agent.to_str().unwrap()], rest))
        .arg("--inject")
        .arg(vendor(folder.path(), &["GPU_BYTES=1000000"]));
    let run = run(&mut command)
        .exits(1)
        .has("cost.time", "fail cost.over-budget")
        .has("cost.memory", "warn memory.growing");
    assert!(run.observed("cost.memory").contains("would tell its cap"));
    assert!(run.metric("agent_cpu_per_kernel_ns") > 50e3 && run.metric("memory_bytes_per_kernel") > 2e3);
    assert!(run.metric("gpu_memory_added_bytes") >= 1e6);
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn the_queue_is_stable_below_its_capacity_and_grows_with_pc_sampling() {
    let planted = "--plant service=40us --kernels-per-sec 20k --max-overhead 1ms";
    let stable = run(&mut simulated(planted)).exits(0).has("cost.memory", "pass");
    assert!(stable.metric("agent_cpu_per_kernel_ns") > 5e3);
    let sampled =
        run(simulated(planted).args(["--pc-sampling", "on"]).env("SELFTEST_SIM", "counters-open")).exits(1);
    sampled.has("cost.memory", "fail memory.unbounded").has("gpu.delivered", "pass");
}

#[test]
fn with_no_cgroup_the_workload_is_stopped_at_the_limit_and_the_report_says_so() {
    let folder = scratch();
    let arguments = "--simulate --json --duration 5s --plant leak=8KiB --memory-limit 128Mi";
    let run = run(installed_in(folder.path()).args(arguments.split(' ')))
        .exits(1)
        .has("cost.memory", "fail memory.unbounded");
    // A user's own session may have been delegated a cgroup.
    let is_predicted = run.json()["notes"].to_string().contains("only predicted");
    assert_eq!(is_predicted, run.observed("cost.memory").contains("was stopped"));
    assert_eq!(is_predicted, run.json().get("oom_kill").is_none());
    assert!(run.metric("seconds_to_oom") > 1.0);
}
