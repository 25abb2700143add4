//! The reference profiler with nothing wrong.

use std::fs;

use crate::common::driver_starts::DriverStarts;
use crate::common::{Run, gpu, installed_in, run, scratch, simulated, vendor};

fn assert_complete(run: &Run, kernels: f64) {
    for metric in ["kernels_launched", "kernels_executed", "kernels_recorded"] {
        assert_eq!(run.metric(metric), kernels, "{metric}");
    }
}

#[test]
fn the_main_job_passes_from_a_lone_executable_without_root() {
    let folder = scratch();
    let arguments = ["--simulate", "--json", "--kernels-per-sec", "10000"];
    let mut run = run(installed_in(folder.path()).args(arguments)).exits(0);
    for id in [
        "host.ready",
        "workload.ran",
        "gpu.injected",
        "gpu.intercepted",
        "gpu.delivered",
        "cost.time",
        "cost.memory",
        "cost.gpu-memory",
    ] {
        run = run.has(id, "pass");
    }
    let run = run
        .has("cpu.unwound", "skip access.capabilities")
        .has("gpu.pc-sampling", "skip pc-sampling.not-requested");
    assert_complete(&run, 30_000.0);
    assert!(
        run.lacks_metric("pc_samples") && run.lacks_metric("seconds_to_oom") && !run.stdout.contains("null")
    );

    let report = run.json();
    assert_eq!(
        (&report["schema"], &report["verdict"], &report["simulated"]),
        (&1.into(), &"pass".into(), &true.into())
    );
    assert_eq!(report["node"]["hostname"], fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim());
    assert_eq!(report["gpu"]["memory_total_bytes"], 16_u64 << 30);
    assert!(report["profiler"]["cupti"]["path"].as_str().unwrap().ends_with("simulated/libcupti.so.12"));
    for name in
        ["launch_overhead_ns", "cpu_per_kernel_ns", "memory_bytes_per_kernel", "throughput_lost_share"]
    {
        let [low, value, high] =
            ["low", "value", "high"].map(|end| report["metrics"][name][end].as_f64().unwrap());
        assert!(low <= value && value <= high, "{name}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "the run left files behind");
}

#[test]
fn the_report_fits_a_screen_and_the_folder_holds_every_format() {
    let folder = scratch();
    let out = folder.path().join("new/results");
    let run = run(gpu("--simulate --duration 1s --out").arg(&out)).exits(0);
    assert!(run.stdout.starts_with("PASS (simulated)"));
    assert!(run.stdout.lines().all(|line| line.chars().count() <= 80), "{}", run.stdout);
    // Without root, what was not proven and why takes more lines, and no fact is cut to make room.
    let has_caveats =
        run.stdout.contains("\nNot proven ") || run.stdout.contains("\nNo cgroup could be made");
    assert!(run.stdout.lines().count() <= 24 || has_caveats, "{}", run.stdout);
    assert!(
        ["Launch call", "CPU", "Flat out", "Memory"]
            .iter()
            .all(|row| run.stdout.contains(&format!("\n{row} ")))
    );
    assert!(!format!("{}{}", run.stdout, run.stderr).contains(['\x1b', '\r']));
    assert!(run.stderr.contains("simulated: long trial\n"));

    assert_eq!(fs::read_to_string(out.join("report.txt")).unwrap(), run.stdout);
    let files: Vec<_> =
        fs::read_dir(&out).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(files.len() == 9 && files.iter().all(|text| text.to_lowercase().contains("simulated")));
}

#[test]
fn bursts_from_several_threads_are_all_recorded() {
    let run = run(&mut simulated("--kernels-per-sec 6k --shape burst --batch 20 --threads 3")).exits(0);
    assert_complete(&run, 6000.0);
    assert_eq!(run.metric("launch_callbacks"), 6000.0);
}

#[test]
fn graphs_from_several_processes_are_recorded_by_node() {
    let run = run(&mut simulated("--shape graph --batch 25 --processes 2")).exits(0);
    assert_complete(&run, 10_000.0);
    // 400 graph launches, and in each process the 25 launches that were captured.
    assert_eq!(run.metric("launch_callbacks"), 450.0);
}

#[test]
fn kernels_have_the_blocks_that_were_asked_for_and_come_through_both_calls() {
    let folder = scratch();
    // The parameters of cuLaunchKernel start with the function and the grid; those of the other, with a pointer to the grid.
    let tell = r#"ON_LAUNCH=if (launches < 7) dprintf(1, "call %d of %u\n", id, id == LAUNCH_KERNEL ? ((unsigned **)site)[2][2] : **((unsigned ***)site)[2])"#;
    let library = vendor(folder.path(), &["SUBSCRIBES", tell]);
    for (option, blocks) in [("", 128), ("--blocks 10000", 10_000)] {
        let run =
            run(simulated(option).arg("--inject").arg(&library).arg("--out").arg(folder.path())).exits(0);
        assert_eq!(run.json()["workload"]["blocks"], blocks);
        let calls = format!("call 307 of {blocks}\n").repeat(5) + &format!("call 652 of {blocks}\n");
        let log = fs::read_to_string(folder.path().join("trials.log")).unwrap();
        let unindented: String =
            log.lines().map(|line| line.trim_start_matches([' ', '|']).to_owned() + "\n").collect();
        assert!(unindented.contains(&calls), "{log}");
    }
}

#[test]
fn a_healthy_run_makes_few_contexts_and_holds_the_driver_open_throughout() {
    let folder = scratch();
    let mut command = simulated("");
    let starts = DriverStarts::watch(&mut command, folder.path());
    run(&mut command).exits(0);
    assert_eq!((starts.contexts(), starts.without_a_holder()), (11, 0));
}

#[test]
fn flat_out_loses_nothing() {
    let run = run(&mut simulated("--kernels-per-sec max")).exits(0);
    assert_complete(&run, run.metric("kernels_launched"));
    assert!(run.metric("kernels_launched") > 0.0 && run.lacks_metric("lateness_p99_ns"));
}

#[test]
fn pc_samples_fall_in_the_known_kernel() {
    let mut command = simulated("--kernels-per-sec 1k --pc-sampling on --kernel-length 50us");
    let run = run(command.env("SELFTEST_SIM", "counters-open")).exits(0).has("gpu.pc-sampling", "pass");
    assert_complete(&run, 1000.0);
    // The stand-in samples every 2,048 ns, and a kernel never runs for less than its length. Each sample has
    // three stall reasons, so to count every reason would give 73 a kernel.
    assert!((24e3..60e3).contains(&run.metric("pc_samples")), "{}", run.stdout);
    assert!(run.stdout.contains("cuptiPCSamplingDisable"));
}
