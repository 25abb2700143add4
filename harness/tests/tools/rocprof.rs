//! `cpu` and `gpu` under a stand-in for rocprof-sys, which is in `../rocprof-sys/`.

use std::process::Command;

use tempfile::TempDir;

use crate::common::{BINARY, Run, isolated, repository, run, scratch};
use crate::toolbox::{Missing, slow};

const CPU: &str = "cpu --duration 800ms --profiler rocprof-sys";
const GPU: &str = "gpu --simulate --duration 500ms --samples-per-sec 190 --profiler rocprof-sys";

pub fn tests() -> Vec<libtest_mimic::Trial> {
    use crate::rocprof;
    tests![
        rocprof::each_mode_and_generation_passes(),
        rocprof::the_first_generation_is_set_up_through_roctracer(),
        rocprof::a_loss_is_read_from_the_trace_and_a_users_typo_is_named(),
        rocprof::every_graph_node_is_recorded(),
        rocprof::each_fault_gets_its_cause_and_its_feature(),
    ]
}

/// The folder in which the stand-in is installed.
struct StandIn(TempDir);

impl StandIn {
    /// Only a missing toolchain skips a test. With one, a stand-in that does not build is a failure.
    fn install() -> Result<Self, Missing> {
        if !succeeds(isolated("cc").arg("--version")) {
            return Err(Missing::Needed("the stand-in needs a C compiler".into()));
        }
        if !succeeds(isolated("python3").args(["-c", "import sys; sys.exit(sys.version_info < (3, 10))"])) {
            return Err(Missing::Needed("the stand-in needs Python 3.10".into()));
        }
        let folder = scratch();
        run(isolated(repository("harness/tests/rocprof-sys/install")).arg(folder.path())).exits(0);
        Ok(Self(folder))
    }

    fn command(&self, arguments: &str, version: &str, fault: &str) -> Command {
        let mut command = isolated(BINARY);
        command.args(arguments.split(' ')).args(["--json", "--profiler-path"]).arg(self.0.path().join("bin"));
        command.env("STAND_IN_VERSION", version).env("STAND_IN_FAULT", fault);
        command
    }
}

fn succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

fn each_mode_and_generation_passes() -> Result<(), Missing> {
    let stand_in = StandIn::install()?;
    for (mode, version) in [
        ("", "1.0.0"),
        ("-instrument", "1.1.0"),
        ("-sample", "1.4.0"),
        ("-sample", "1.7.0"),
        ("-instrument", "1.9.0"),
    ] {
        let run = run(&mut stand_in.command(&format!("{CPU}{mode}"), version, "")).exits(0);
        assert_eq!(
            run.has("host.ready", "pass").has("cpu.delivered", "pass").json()["launcher"]["version"],
            version
        );
    }
    Ok(())
}

fn the_first_generation_is_set_up_through_roctracer() -> Result<(), Missing> {
    slow()?;
    let run = run(&mut StandIn::install()?.command(GPU, "0.1.1", ""));
    assert!(!run.stdout.contains("launcher.bad-config"), "{}", run.stdout);
    run.exits(0).has("gpu.delivered", "pass");
    Ok(())
}

fn a_loss_is_read_from_the_trace_and_a_users_typo_is_named() -> Result<(), Missing> {
    let stand_in = StandIn::install()?;
    let mut command = stand_in.command(CPU, "1.7.0", "perfetto-overflow");
    let run =
        run(command.env("ROCPROFSYS_SAMPLNG_FREQ", "5")).exits(1).has("cpu.delivered", "fail data.lost");
    assert!(run.observed("cpu.delivered").contains("chunks that did not fit into its buffer"));
    assert!(run.observed("host.ready").contains("your setting ROCPROFSYS_SAMPLNG_FREQ"));
    assert!(run.stdout.contains("again, with its verbose log"));
    Ok(())
}

fn every_graph_node_is_recorded() -> Result<(), Missing> {
    slow()?;
    let run = run(&mut StandIn::install()?.command(&format!("{GPU} --shape graph"), "1.9.0", "")).exits(0);
    assert_eq!(run.metric("kernels_recorded"), run.metric("kernels_executed"));
    assert!(run.has("gpu.delivered", "pass").json()["gpu"]["hip_version"].is_string());
    Ok(())
}

fn each_fault_gets_its_cause_and_its_feature() -> Result<(), Missing> {
    slow()?;
    let cases = [
        (CPU, "", "no-start", "workload.ran failed: launcher.failed-to-start", "sleep"),
        (CPU, "", "error-in-log", "cpu.delivered failed: launcher.logged-error", "the workload"),
        (CPU, "", "no-output@run", "cpu.delivered failed: data.no-report", "sampling"),
        (CPU, "", "no-thread-sampling", "cpu.delivered failed: launcher.process-sampling-only", "sampling"),
        (CPU, "", "no-thread-sampling,bad-config", "cpu.delivered failed: launcher.bad-config", "sampling"),
        (CPU, "", "perfetto-overflow", "cpu.delivered failed: data.lost", "Perfetto"),
        (CPU, " --shape signals", "", "cpu.delivered failed: workload.signal-conflict", "sampling"),
        (CPU, " --shape fork", "crash-after-fork", "workload.ran failed: launcher.fork", "the workload"),
        (
            CPU,
            "-instrument",
            "instrument-fails",
            "workload.ran failed: launcher.instrumentation",
            "binary rewrite",
        ),
        (
            CPU,
            "-instrument",
            "instrument-skips",
            "cpu.delivered failed: launcher.instrumentation",
            "binary rewrite",
        ),
        (GPU, "", "crash-with-amd-smi", "workload.ran failed: workload.crashed", "AMD SMI"),
        (GPU, "", "lose-kernels", "gpu.delivered failed: data.lost", "kernel tracing"),
    ];
    let stand_in = &StandIn::install()?;
    let _turn = crate::common::turn();
    // None of these verdicts depends on timing, so they need not take turns with each other.
    std::thread::scope(|scope| {
        for share in 0..3 {
            scope.spawn(move || {
                for (command, more, fault, summary, feature) in cases.into_iter().skip(share).step_by(3) {
                    let output = stand_in.command(&format!("{command}{more}"), "1.7.0", fault).output();
                    let run = Run::from(output.unwrap()).exits(1);
                    assert_eq!(run.json()["summary"], summary, "{}", run.stdout);
                    assert_eq!(run.json()["launcher"]["first_to_break"], feature, "{}", run.stdout);
                    let another_mode_works = fault.ends_with("@run") || more == "-instrument";
                    assert_eq!(run.stdout.contains("rocprof-sys-sample works"), another_mode_works);
                }
            });
        }
    });
    Ok(())
}
