//! Exit 2, before anything runs.

use crate::common::{gpu, installed_in, run, scratch};

#[test]
fn each_mistake_is_named() {
    let forms = "1 to 10,000,000 as 10000, 10k, 10_000 or 1e4, or max";
    let cases = [
        ("--kernels-per-sec 0", forms),
        ("--kernels-per-sec -5", forms),
        ("--kernels-per-sec lots", forms),
        ("--kernels-per-sec 1e30", forms),
        ("--duration 5", "with its unit"),
        ("--timeout 0s", "from 1s"),
        ("--memory-limit 512", "512Mi"),
        ("--plant fire", "cost=25us"),
        ("--plant hang --inject x.so", "cannot be used with"),
        ("--pc-sampling on --inject x.so", "no such switch"),
        ("--profiler unheard-of", "reference"),
        ("--profiler perf", "use selftest cpu"),
        ("--profiler perf --plant hang", "reference profiler only"),
        ("--agent-pid 1", "no CUDA injection library"),
        ("--agent-log /dev/null", "interception_line"),
        ("--cupti /nonexistent", "not a file"),
        ("--gpu first", "UUID"),
        ("--threads 0", "1..=64"),
        ("--batch 5", "--shape"),
        ("--kernels-per-sec 3 --threads 4", "--kernels-per-sec 4"),
        ("--kernel-length 1ms", "do not fit"),
        ("--out /dev/null/results", "cannot write to --out"),
    ];
    for (arguments, message) in cases {
        let run = run(&mut gpu(&format!("--simulate --json {arguments}"))).exits(2);
        assert!(run.stderr.contains(message), "{arguments}: {}", run.stderr);
        assert!(run.stdout.is_empty() && !run.stderr.contains("warm-up"));
    }
}

#[test]
fn an_out_folder_that_is_not_ours_to_write() {
    let folder = scratch();
    let run = run(installed_in(folder.path()).args(["--simulate", "--out", "/usr"])).exits(2);
    assert!(run.stderr.starts_with("error: cannot write to --out /usr: Permission denied"));
}
