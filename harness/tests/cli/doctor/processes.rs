//! `doctor --pid`, on real processes with the stand-in driver.

use std::fs;
use std::path::Path;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use super::TOKEN;
use crate::common::doctor::{Stage, StagedProcess, VARIABLE, doctor};
use crate::common::{compile, isolated, run, vendor};

const SWITCH: &str = "ZYMTRACE_CUDAPROFILER__ENABLE_PC_SAMPLING";

fn injected(stage: &Stage, library: impl AsRef<Path>, words: &str) -> StagedProcess {
    StagedProcess::start(stage.patient(words).env(VARIABLE, library.as_ref()))
}

/// A process called nsys, and below it one that has these words.
fn under_nsys(stage: &Stage, words: &str) -> std::process::Command {
    let nsys = stage.path("nsys");
    let _ = fs::hard_link(&stage.program, &nsys);
    let library = vendor(stage.folder(), &[]);
    let its_own = stage.path("libToolsInjection64.so");
    fs::rename(library, &its_own).unwrap();
    stage.patient(&format!(
        "exec {} fork export {VARIABLE}={} exec {words}",
        nsys.display(),
        its_own.display()
    ))
}

#[test]
fn a_healthy_process_passes_before_and_after_it_touches_the_gpu() {
    let stage = Stage::new();
    let library = vendor(stage.folder(), &["SUBSCRIBES"]);
    injected(&stage, &library, "").examined("").exits(0).has("process.mapped", "skip check.not-reached");
    injected(&stage, "./libvendor.so", "").examined("").exits(0).has("process.library", "pass");
    let working = injected(&stage, &library, "cuda");
    assert!(
        working
            .examined("")
            .exits(0)
            .has("process.mapped", "pass")
            .observed("process.mapped")
            .contains("libcupti")
    );
    working.examined("--pc-sampling on").blames("pc-sampling.not-requested");
    fs::remove_file(library).unwrap();
    working.examined("").exits(0);
}

#[test]
fn the_variable_is_unset_only_if_no_implant_is_mapped() {
    let stage = Stage::new();
    StagedProcess::start(&mut stage.patient("cuda")).examined("").blames("injection.unset");
    StagedProcess::start(&mut stage.patient("cuda wipe"))
        .examined("")
        .exits(3)
        .has("process.variable", "inconclusive unknown");
    fs::rename(vendor(stage.folder(), &[]), stage.path("libzymtracecudaprofiler.so")).unwrap();
    StagedProcess::start(&mut stage.patient("cuda load ./libzymtracecudaprofiler.so"))
        .examined("--profiler zymtrace")
        .exits(0);
}

#[test]
fn a_library_that_cannot_load_is_read_and_never_run() {
    let stage = Stage::new();
    let good = stage.path("good.so");
    let mark = stage.path("ran");
    let source = format!(
        "int creat(); __attribute__((constructor)) void early() {{ creat({mark:?}, 0600); }} int InitializeInjection() {{ return 1; }}"
    );
    let bytes = fs::read(compile(&source, good.clone(), &["-shared", "-fPIC"])).unwrap();
    let written = |name, bytes: &[u8]| fs::write(stage.path(name), bytes).map(|()| stage.path(name)).unwrap();
    let dependency = compile("int f;", stage.path("libgone.so"), &["-shared", "-Wl,-soname,libgone.so"]);
    let linked = |name, more| {
        compile(
            &source,
            stage.path(name),
            &["-shared", "-fPIC", "-Wl,--no-as-needed", dependency.to_str().unwrap(), more],
        )
    };
    let unloadable = [
        (written("text.so", b"hello world"), "not an ELF file"),
        (written("cut.so", &bytes[..3000]), "cut off"),
        (written("riscv.so", &[&bytes[..18], &[243, 0], &bytes[20..]].concat()), "another CPU"),
        (stage.folder().into(), "not a regular file"),
        (stage.program.clone(), "not a shared library"),
        (vendor(stage.folder(), &["NO_ENTRY"]), "does not export"),
        (linked("needy.so", "-s"), "needs libgone.so"),
        (format!("{0}:{0}", good.display()).into(), "is a list"),
    ];
    for (library, problem) in unloadable {
        let observed = injected(&stage, library, "")
            .examined("")
            .blames("injection.not-loadable")
            .observed("process.library");
        assert!(observed.contains(problem), "{observed}");
    }
    injected(&stage, linked("beside.so", "-Wl,-rpath,$ORIGIN"), "").examined("").exits(0);
    injected(&stage, good, "").examined("").exits(0);
    assert!(!mark.exists());
}

#[test]
fn a_library_that_is_missing_late_or_unloaded() {
    let stage = Stage::new();
    let early = injected(&stage, stage.path("libvendor.so"), "cuda");
    early.examined("").blames("injection.path-missing");
    std::thread::sleep(Duration::from_millis(100));
    let library = vendor(stage.folder(), &["RETURNS=0"]);
    early.examined("").blames("agent.started-late");
    let unloaded = injected(&stage, library, "cuda").examined("").blames("injection.init-failed");
    assert_eq!(unloaded.check("process.mapped")["basis"], "inferred");
}

#[test]
fn what_a_launcher_cannot_follow() {
    let stage = Stage::new();
    let program = stage.program.display();
    StagedProcess::start(&mut under_nsys(&stage, &format!("{program} cuda")))
        .examined("--profiler nsys")
        .exits(0);
    StagedProcess::start(&mut stage.patient("cuda"))
        .examined("--profiler nsys")
        .blames("launcher.not-parent");
    StagedProcess::start(&mut under_nsys(&stage, &format!("{program} fork cuda")))
        .examined("")
        .blames("launcher.fork");

    let displaced = StagedProcess::start(
        under_nsys(&stage, &format!("{program} cuda")).env(VARIABLE, "/opt/libvendor.so"),
    );
    displaced.examined("").blames("injection.overridden");
    displaced.examined("--profiler nsys").exits(0);

    let source = "int dprintf(int, const char *, ...), getpid(), pause(); int main() { dprintf(1, \"%d\\n\", getpid()); pause(); }";
    let fixed = compile(source, stage.path("static"), &["-static"]);
    StagedProcess::start(&mut under_nsys(&stage, fixed.to_str().unwrap()))
        .examined("")
        .has("process.linking", "fail launcher.static-binary");
}

#[test]
fn clue_the_gpu_work_is_in_another_process() {
    let stage = Stage::new();
    let server = injected(&stage, vendor(stage.folder(), &[]), "fork cuda");
    let parent = run(&mut doctor(&format!("--pid {}", server.started.0.id())))
        .exits(3)
        .has("process.gpu", "inconclusive gpu.other-process");
    assert!(parent.check("process.gpu")["fix"].as_str().unwrap().ends_with(&format!("--pid {}", server.pid)));

    let client = StagedProcess::start(&mut under_nsys(&stage, stage.program.to_str().unwrap()));
    let unrelated =
        client.examined("--profiler nsys").has("process.launcher", "pass").has("process.gpu", "pass");
    assert!(!unrelated.json()["checks"].to_string().contains(&format!("pid {}", server.pid)));
}

#[test]
fn the_libraries_that_were_really_mapped_are_judged() {
    let stage = Stage::new();
    fs::create_dir(stage.path("stubs")).unwrap();
    for name in ["stubs/libcuda.so", "libcuda.so.550.54", "libcupti.so.13"] {
        compile("int x;", stage.path(name), &["-shared"]);
    }
    let with = |words| StagedProcess::start(&mut stage.patient(words)).examined("");
    with("load ./stubs/libcuda.so").has("process.driver", "fail gpu.stub-library");
    with("load ./libcuda.so.550.54 load ./stubs/libcuda.so").has("process.driver", "fail gpu.stub-library");
    with("load ./libcuda.so.550.54 load ./libcupti.so.13").has("process.driver", "fail gpu.cupti-too-new");
}

#[test]
fn a_token_in_a_process_is_in_no_output() {
    let stage = Stage::new();
    let mut command = stage.patient(&format!("--auth-token {TOKEN}"));
    let patient = StagedProcess::start(
        command.env("HF_TOKEN", TOKEN).env(SWITCH, TOKEN).env(VARIABLE, format!("/{TOKEN}/lib.so")),
    );
    let pid = patient.pid.to_string();
    let out = stage.path("out");
    run(isolated(crate::common::BINARY)
        .args(["doctor", "--pid", &pid, "--agent-pid", &pid, "--out"])
        .arg(&out))
    .exits(1);
    for file in ["report.json", "report.txt", "trials.log"] {
        assert!(!fs::read_to_string(out.join(file)).unwrap().contains(TOKEN), "{file}");
    }
    patient
        .examined_as_agent("")
        .has("agent.settings", "warn pc-sampling.not-requested")
        .has("agent.attached", "fail agent.not-sampling");
}

#[test]
fn a_process_that_has_ended_is_said_to_have() {
    let stage = Stage::new();
    let mut patient = StagedProcess::start(&mut stage.patient(""));
    patient.started.0.kill().unwrap();
    // It is not reaped, so its pid stays.
    while !fs::read_to_string(format!("/proc/{}/stat", patient.pid)).unwrap().contains(") Z") {
        std::thread::yield_now();
    }
    assert!(patient.examined("").exits(2).stderr.contains("it has ended"));
    patient.examined_as_agent("").blames("agent.not-running");
}

#[test]
fn an_agent_that_a_signal_stopped_does_not_run() {
    let stage = Stage::new();
    let patient = StagedProcess::start(&mut stage.patient(""));
    patient.examined_as_agent("").has("agent.running", "pass");
    let pid = Pid::from_raw(patient.pid.cast_signed());
    kill(pid, Signal::SIGSTOP).unwrap();
    waitpid(pid, Some(WaitPidFlag::WUNTRACED)).unwrap();
    patient.examined_as_agent("").has("agent.running", "fail agent.not-running");
}

#[test]
fn a_preloaded_library_that_may_hold_cupti_is_named() {
    let stage = Stage::new();
    let other = stage.path("libother.so");
    fs::rename(vendor(stage.folder(), &["SUBSCRIBES"]), &other).unwrap();
    let library = vendor(stage.folder(), &["SUBSCRIBES"]);
    let process = StagedProcess::start(stage.patient("cuda").env(VARIABLE, library).env("LD_PRELOAD", other));
    let run = process.examined("").exits(0).has("process.mapped", "warn injection.subscriber-conflict");
    assert!(run.observed("process.mapped").contains("libother.so"));
}

#[test]
fn an_agent_s_own_flags_are_looked_at() {
    for (flags, expected) in [
        ("-samples-per-second 19 --enable-gpu-metrics --nvml-auto-scan", "pass"),
        ("--samples-per-second=99", "warn agent.wrong-rate"),
        ("--nvml-path=/nonexistent/libnvidia-ml.so", "warn gpu.nvml-missing"),
        ("--enable-gpu-metrics", "warn gpu.nvml-missing"),
    ] {
        let mut agent = std::process::Command::new("sh");
        agent.args(["-c", "read -r _", "agent"]).args(flags.split(' ')).stdin(std::process::Stdio::piped());
        let mut agent = agent.spawn().unwrap();
        let mut doctor = crate::common::isolated(crate::common::BINARY);
        let run =
            crate::common::run(doctor.args(["doctor", "--json", "--agent-pid", &agent.id().to_string()]));
        agent.wait().unwrap();
        run.has("agent.flags", expected);
    }
}
