//! `--gpu all`, and the GPUs that `qualify` measures at the same time.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::common::qualify::qualify_as_user;
use crate::common::{BINARY, as_user, isolated, run, scratch, vendor};
use crate::stored::selftest;

const BRIEF: &str = "duration = '700ms'\nrates = ['2k']\nallow_simulated = true\n";

fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// A library that works, but runs this C where the workload's job is for GPU 2.
fn library_that_on_gpu_2(folder: &Path, fault: &str) -> PathBuf {
    let on_init = format!(
        r#"ON_INIT=static char job[4096]; int size = read(open("/proc/self/cmdline", O_RDONLY), job, sizeof job - 1);
        for (int at = 0; at < size; at++) if (!strncmp(job + at, "\"device\":2", 10)) {{ {fault}; }}"#
    );
    vendor(folder, &["SUBSCRIBES", &on_init.replace('\n', " ")])
}

fn on_all(folder: &Path, state: &str) -> std::process::Command {
    let mut command = as_user(folder, "gpu");
    command.args("--simulate --json --gpu all --duration 700ms --kernels-per-sec 2k".split(' '));
    command.env("SELFTEST_SIM", state);
    command
}

#[test]
fn every_allotted_gpu_gets_the_whole_load_and_its_own_figures() {
    let folder = scratch();
    let mut command = on_all(folder.path(), "gpus=4");
    let live =
        run(command.args(["--processes", "2", "--out", "out"]).env("CUDA_VISIBLE_DEVICES", "3,1")).exits(0);
    let gpus = &live.json()["gpus"];
    assert_eq!(gpus[0]["gpu"]["uuid"].as_str().unwrap()[..12], *"GPU-5e1f7e03");
    assert_eq!(each(gpus, "/metrics/kernels_recorded/value"), json!([1400, 1400]));
    assert_eq!(live.metric("kernels_recorded"), 2800.0);
    assert!(
        !live.lacks_metric("agent_memory_peak_bytes")
            && gpus[0]["metrics"]["agent_memory_peak_bytes"].is_null()
    );
    let screen = selftest(folder.path(), "replay out").exits(0).stdout;
    assert!(["\nGPU 0 ", "\nGPU 1 ", "\nNode "].iter().all(|row| screen.contains(row)), "{screen}");
}

#[test]
fn one_busy_gpu_keeps_the_run_off_them_all() {
    let folder = scratch();
    let busy = run(&mut on_all(folder.path(), "gpus=3,busy,only-gpu=2")).exits(3);
    assert!(busy.observed("host.ready").starts_with("GPU 2: the GPU is held by"));
    assert!(!busy.stderr.contains("warm-up"), "{}", busy.stderr);
}

#[test]
fn a_library_that_does_not_start_on_one_gpu_fails() {
    let folder = scratch();
    let library = library_that_on_gpu_2(folder.path(), "return 0");
    let failed = run(on_all(folder.path(), "gpus=3").arg("--inject").arg(library)).exits(1);
    failed.has("gpu.injected", "fail injection.init-failed");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_sweep_says_that_its_rates_are_those_of_each_gpu() {
    let mut command = isolated(BINARY);
    command.args("sweep --simulate --json --gpu all --rates 3k --duration 1s".split(' '));
    let sweep = run(command.env("SELFTEST_SIM", "gpus=2")).exits(0).json()["sweep"].clone();
    let recommended = &sweep["recommendation"];
    assert!(
        recommended["sentence"]
            .as_str()
            .unwrap()
            .contains("3,000 kernels a second on each of 2 GPUs (6,000 for the node)")
    );
    assert_eq!([&recommended["max_kernels_per_sec"], &recommended["max_node_kernels_per_sec"]], [3000, 6000]);
}

#[test]
fn qualify_measures_one_gpu_alone_and_leaves_a_busy_one_out_of_the_rest() {
    let folder = scratch();
    let mut command = qualify_as_user(folder.path(), BRIEF);
    let run =
        run(command.args(["--simulate", "--json"]).env("SELFTEST_SIM", "gpus=4,busy,only-gpu=2")).exits(3);
    let conditions = each(&run.json()["qualification"]["gpus"], "/condition");
    assert_eq!(conditions, json!(["working", "working", "busy", "working"]));
    assert!(run.stderr.contains("2 more GPUs together"), "{}", run.stderr);
    assert_eq!(run.json()["runs"].as_array().unwrap().len(), 2 + 4);
    assert!(!run.lacks_metric("agent_memory_peak_bytes"));
}

fn qualify_with_library(fault: &str) -> crate::common::Run {
    let folder = scratch();
    let library = library_that_on_gpu_2(folder.path(), fault);
    let policy = format!("{BRIEF}[[scenario]]\ncommand = 'gpu'\ninject = {library:?}");
    run(qualify_as_user(folder.path(), &policy).args(["--simulate", "--json"]).env("SELFTEST_SIM", "gpus=3"))
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_gpu_that_does_worse_among_the_others_is_judged_alone() {
    let failed = qualify_with_library("return 0").exits(1).has("gpu.injected", "fail injection.init-failed");
    assert!(failed.observed("gpu.injected").contains(", GPU 2: "), "{}", failed.stdout);
    assert_eq!(each(&failed.json()["runs"], "/verdict"), json!(["pass", "pass", "pass", "fail", "fail"]));
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_crash_among_the_others_stands_though_it_does_not_come_back() {
    let crashes_once = r#"if (open("crashed", O_CREAT | O_EXCL, 0666) >= 0) abort()"#;
    qualify_with_library(crashes_once).exits(1).has("workload.ran", "fail workload.crashed");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_library_that_fails_to_start_only_among_the_others_fails_the_node() {
    let fails_once = r#"if (open("failed", O_CREAT | O_EXCL, 0666) >= 0) return 0"#;
    qualify_with_library(fails_once).exits(1).has("gpu.injected", "fail injection.init-failed");
}
