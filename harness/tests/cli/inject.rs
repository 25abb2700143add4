//! `--inject`, with libraries that are broken in each way that the forwarder can tell apart.

use std::fs;

use crate::common::{Run, gpu, run, scratch, simulated, vendor};

fn inject(definitions: &[&str], arguments: &str) -> Run {
    let folder = scratch();
    run(simulated(arguments).arg("--inject").arg(vendor(folder.path(), definitions)))
}

#[test]
fn a_subscriber_passes_and_is_forwarded_only_once() {
    let folder = scratch();
    let tell = r#"ON_INIT=dprintf(1, "forwarded=%d\n", getenv("SELFTEST_INJECTION") != 0)"#;
    vendor(folder.path(), &["SUBSCRIBES", tell, "ON_LAUNCH=if (launches == 1) print_stack()"]);
    let run = run(simulated("--inject libvendor.so --out .").current_dir(folder.path())).exits(0);
    let run = run
        .has("gpu.injected", "pass")
        .has("gpu.intercepted", "pass")
        .has("gpu.delivered", "skip check.not-applicable");
    assert!(run.json()["summary"].as_str().unwrap().contains("delivery not checked"));
    assert!(run.lacks_metric("kernels_recorded"));

    let log = fs::read_to_string(folder.path().join("trials.log")).unwrap();
    assert_eq!(log.matches("forwarded=1").count(), 1);
    assert!(log.matches("forwarded=0").count() >= 5);
    let frames: Vec<_> =
        log.split("(selftest_gpu_").skip(1).take(3).map(|rest| rest.split('+').next().unwrap()).collect();
    assert_eq!(frames, ["inner", "outer", "root"], "launches come from the known call chain");
}

#[test]
fn a_path_that_is_no_library() {
    let folder = scratch();
    fs::write(folder.path().join("text.so"), "not ELF").unwrap();
    let cases = [
        ("absent.so", "path-missing"),
        ("text.so", "not-loadable"),
        (".", "not-loadable"),
        ("a.so:b.so", "not-loadable"),
    ];
    for (path, cause) in cases {
        let run = run(simulated("--inject").arg(path).current_dir(folder.path())).exits(1);
        assert!(
            run.has("gpu.injected", &format!("fail injection.{cause}")).lacks_metric("launch_overhead_ns")
        );
    }
}

#[test]
fn a_library_that_does_not_initialise() {
    inject(&["NO_ENTRY"], "").exits(1).has("gpu.injected", "fail injection.not-loadable");
    inject(&["RETURNS=0"], "").exits(1).has("gpu.injected", "fail injection.init-failed");
    let run =
        inject(&["NEEDS=curl_easy_init"], "").exits(1).has("gpu.injected", "fail injection.not-loadable");
    assert!(run.observed("gpu.injected").contains("curl_easy_init"));
}

#[test]
fn a_library_that_initialises_and_does_nothing() {
    for definitions in [&[][..], &["LOADS"]] {
        inject(definitions, "")
            .exits(1)
            .has("gpu.injected", "pass")
            .has("gpu.intercepted", "fail injection.not-intercepting");
    }
}

#[test]
fn a_library_that_initialises_only_for_the_forwarder() {
    let run = inject(&["SUBSCRIBES", r#"ON_INIT=if (!getenv("SELFTEST_INJECTION")) return leave(), 0"#], "");
    run.exits(1).has("gpu.injected", "fail injection.ignored").has("cost.time", "skip check.not-reached");
}

#[test]
fn what_cannot_be_told_is_inconclusive() {
    inject(&["ACTIVITY"], "").exits(3).has("gpu.intercepted", "inconclusive injection.unverifiable");
    let static_cupti = r#"ON_INIT=getenv("CUPTI_ERROR_NOT_INITIALIZED")"#;
    inject(&[static_cupti], "").exits(3).has("gpu.intercepted", "inconclusive injection.unverifiable");
    inject(&["NEEDS=cuptiPmSamplingEnable"], "")
        .exits(3)
        .has("gpu.injected", "inconclusive simulator.unsupported");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_library_that_ends_or_holds_the_workload() {
    for fatal in ["ON_INIT=abort()", "ON_LAUNCH=_exit(0)", "ON_EXIT=abort()"] {
        inject(&["SUBSCRIBES", fatal], "").exits(1).has("workload.ran", "fail workload.crashed");
    }
    for stuck in ["ON_INIT=pause()", "ON_EXIT=pause()"] {
        inject(&["SUBSCRIBES", stuck], "--timeout 4s").exits(1).has("workload.ran", "fail workload.hung");
    }
}

#[test]
fn a_crash_that_happens_only_once_is_not_retried_away() {
    for once in
        [r#"ON_INIT=if (!unlink("armed")) abort()"#, r#"ON_LAUNCH=if (!unlink("armed")) __builtin_trap()"#]
    {
        let folder = scratch();
        fs::write(folder.path().join("armed"), "").unwrap();
        let library = vendor(folder.path(), &["SUBSCRIBES", once]);
        run(simulated("--inject").arg(library).current_dir(folder.path()))
            .exits(1)
            .has("workload.ran", "fail workload.crashed");
    }
}

#[test]
fn a_cost_that_starts_after_a_timing_round_would_have_ended() {
    let run = inject(&["SUBSCRIBES", "ON_LAUNCH=if (launches > 200) spin_us(300)"], "--kernels-per-sec 1k");
    run.exits(1).has("cost.time", "fail cost.over-budget");
}

#[test]
fn cpu_on_a_background_thread_counts() {
    let start = "ON_INIT=pthread_t thread; pthread_create(&thread, 0, burn, 0)";
    let run = inject(&["SUBSCRIBES", start], "--kernels-per-sec 500")
        .exits(1)
        .has("cost.time", "fail cost.over-budget");
    assert!(run.metric("background_cpu_per_kernel_ns") > 50e3);
}

#[test]
fn growth_warns_where_nothing_was_promised() {
    let run = inject(&["SUBSCRIBES", "ON_LAUNCH=memset(malloc(500), 1, 500)"], "");
    run.exits(0).has("cost.memory", "warn memory.growing");
}

#[test]
fn a_library_s_output_stays_text_and_keeps_no_secret() {
    let folder = scratch();
    let print = r#"ON_INIT=dprintf(1, "\033[2Jusing %s and api_key=hunter2\n", getenv("VENDOR_TOKEN"))"#;
    let mut command = gpu("--simulate --out . --inject");
    command.arg(vendor(folder.path(), &["RETURNS=0", print])).env("VENDOR_TOKEN", "0123456789abcdef");
    let run = run(command.current_dir(folder.path())).exits(1);

    let saved = ["report.json", "report.txt", "trials.log"]
        .map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
    for text in saved.iter().chain([&run.stdout]) {
        assert!(text.contains("api_key=***"), "{text}");
        assert!(
            !text.contains('\x1b') && !text.contains("hunter2") && !text.contains("0123456789abcdef"),
            "{text}"
        );
    }
}
