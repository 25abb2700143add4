//! CUPTIs that are too old, PC sampling that stops, and CUPTI's own errors.

use std::fs;

use selftest::parts::Parts;

use crate::common::{BINARY, Run, compile, gpu, isolated, run, scratch, simulated, vendor};

/// The simulated node lets any user sample, and has no CUPTI but the stand-in, whatever this machine has.
fn on(conditions: &str, arguments: &str) -> Run {
    let folder = scratch();
    let cupti = Parts::unpack(folder.path(), true).unwrap().libraries.join("libcupti.so.12");
    run(simulated(arguments)
        .arg("--cupti")
        .arg(cupti)
        .env("SELFTEST_SIM", format!("counters-open,{conditions}")))
}

fn fix(run: &Run, id: &str) -> String {
    run.check(id)["fix"].as_str().unwrap().into()
}

#[test]
fn a_fetch_error_fails_however_many_samples_came_before_it() {
    let run = on("sampling-overflows", "--pc-sampling on")
        .exits(1)
        .has("gpu.pc-sampling", "fail pc-sampling.stopped");
    assert!(run.metric("pc_samples") > 0.0);
    assert!(run.observed("gpu.pc-sampling").ends_with("returned 8: the hardware's buffer is full"));
}

#[test]
fn samples_that_stop_with_no_error_fail() {
    let run =
        on("sampling-stops", "--pc-sampling on").exits(1).has("gpu.pc-sampling", "fail pc-sampling.stopped");
    assert!(run.observed("gpu.pc-sampling").ends_with("to 100% of the trial"));
}

#[test]
fn of_two_processes_only_one_can_sample_and_that_is_enough() {
    let run = on("", "--pc-sampling on --processes 2").exits(0).has("gpu.pc-sampling", "pass");
    let refused = serde_json::json!({"function": "cuptiPCSamplingEnable", "result": 26});
    assert!(run.json()["profiler"]["cupti_calls"].as_array().unwrap().contains(&refused));
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_cupti_too_old_to_sample_is_not_tried_and_still_traces() {
    let run = on("cupti=24", "--pc-sampling on").exits(3).has("host.ready", "inconclusive gpu.cupti-too-old");
    assert!(fix(&run, "host.ready").contains("nvidia-cuda-cupti-cu12>=12.8.90"));
    assert!(!run.stdout.contains("cuptiPCSampling"));
    // This CUPTI also crashes if it is refused a buffer, and here it is behind by more than the pool holds.
    on("cupti=24", "--kernels-per-sec 100k --plant background=20us").has("gpu.delivered", "pass");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_cupti_that_may_be_plain_12_8_is_a_suspect_only_when_sampling_fails() {
    on("cupti=26", "--pc-sampling on").exits(0);
    let run = on("cupti=26,sampling-stops", "--pc-sampling on").exits(3);
    assert_eq!(
        run.has("gpu.pc-sampling", "inconclusive gpu.cupti-too-old").check("gpu.pc-sampling")["basis"],
        "inferred"
    );
}

#[test]
fn a_cupti_that_does_not_know_the_gpu_is_no_failure() {
    on("cupti=24,sm=120", "").exits(3).has("host.ready", "inconclusive gpu.cupti-too-old");
    let volta = on("cupti=130000,sm=70", "").exits(3).has("host.ready", "inconclusive gpu.cupti-too-new");
    assert!(fix(&volta, "host.ready").contains("cu12"));

    let folder = scratch();
    let mut theirs = simulated("--inject");
    theirs.arg(vendor(folder.path(), &["SUBSCRIBES"])).env("SELFTEST_SIM", "cupti=24,sm=120");
    run(&mut theirs).exits(3).has("host.ready", "inconclusive gpu.cupti-too-old");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn the_next_cupti_is_tried_when_the_first_does_not_suit() {
    for (version, refusal, arguments) in [(28, 2, ""), (24, 0, "--pc-sampling on")] {
        let folder = scratch();
        let libraries = Parts::unpack(folder.path(), true).unwrap().libraries;
        let toolkit = folder.path().join("cuda");
        fs::create_dir_all(toolkit.join("lib64")).unwrap();
        fs::rename(libraries.join("libcupti.so.12"), toolkit.join("lib64/libcupti.so.12")).unwrap();
        let source = format!(
            "int cuptiGetVersion(int *version) {{ return *version = {version}, 0; }}
             int cuptiSubscribe() {{ return {refusal}; }}"
        );
        compile(&source, libraries.join("libcupti.so.12"), &["-shared", "-fPIC"]);

        let mut command = gpu(&format!("--json --duration 500ms {arguments}"));
        command
            .env("LD_LIBRARY_PATH", libraries)
            .env("CUDA_HOME", toolkit)
            .env("SELFTEST_SIM", "counters-open");
        let report = run(&mut command).exits(0).json();
        assert!(report["profiler"]["cupti"]["path"].as_str().unwrap().ends_with("cuda/lib64/libcupti.so.12"));
    }
}

#[test]
fn doctor_says_when_cupti_is_too_old_to_sample() {
    let doctor = |conditions: &str| {
        let mut command = isolated(BINARY);
        run(command
            .args(["doctor", "--simulate", "--json", "--pc-sampling", "on"])
            .env("SELFTEST_SIM", conditions))
    };
    doctor("").has("gpu.cupti", "pass");
    let old = doctor("cupti=24");
    // A toolkit on this machine may have a CUPTI that suits.
    if old.observed("gpu.cupti").contains("simulated") {
        old.has("gpu.cupti", "inconclusive gpu.cupti-too-old");
    }
}

#[test]
fn a_fatal_error_in_the_background_reaches_the_report() {
    let run = on("cupti-fatal", "").exits(1).has("gpu.intercepted", "fail injection.cupti-error");
    assert_eq!(run.observed("gpu.intercepted"), "CUPTI reported fatal error 999: a simulated fault");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn the_reference_library_makes_no_unsupported_call_and_the_simulator_would_notice() {
    on("strict-callbacks", "--pc-sampling on --shape graph --threads 2").exits(0);
    on("strict-callbacks", "--plant gpu-leak=32KiB").has("workload.ran", "pass");

    let folder = scratch();
    let mut careless = simulated("--inject");
    careless.arg(vendor(folder.path(), &["GPU_BYTES=8"])).env("SELFTEST_SIM", "strict-callbacks");
    let run = run(&mut careless).exits(1).has("workload.ran", "fail workload.crashed");
    assert!(run.observed("workload.ran").contains("a call to the driver inside a callback"));
}
