//! Vendors' agents and libraries, with the probes.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::common::{
    BINARY, Background, compile, cpu, describe, isolated, repository, run, scratch, simulated, vendor,
};
use crate::toolbox::{Cgroup, Missing, privileges};

pub fn uprobes_prove_what_the_forwarder_cannot() -> Result<(), Missing> {
    crate::toolbox::slow()?;
    privileges()?;
    let folder = scratch();
    let activity_only = vendor(folder.path(), &["ACTIVITY", "READS"]);
    assert!(
        run(simulated("--inject").arg(activity_only))
            .exits(0)
            .observed("gpu.intercepted")
            .contains("kernels' records")
    );

    let library = vendor(folder.path(), &["SUBSCRIBES", "ON_LAUNCH=sample_pcs(site, launches)"]);
    let sampling_by = |switch: &str| {
        let description = folder.path().join("library.toml");
        let start = "name = \"x\"\nkind = \"agent\"\nunwinds = \"dwarf\"";
        let variables =
            format!("[workload_env]\nCUDA_INJECTION64_PATH = {library:?}\n[pc_sampling_env]\n{switch}");
        fs::write(&description, format!("{start}\n{variables}")).unwrap();
        run(simulated("--pc-sampling on --profiler").arg(description))
    };
    sampling_by("VENDOR_PC_SAMPLING = '1'").exits(0).has("gpu.pc-sampling", "pass");
    for (fault, observed) in
        [("sampling-stops", "no samples in the last third"), ("sampling-overflows", "fetches fail")]
    {
        let run = sampling_by(&format!("VENDOR_PC_SAMPLING = '1'\nSELFTEST_SIM = '{fault}'")).exits(1);
        assert!(
            run.has("gpu.pc-sampling", "fail pc-sampling.stopped")
                .observed("gpu.pc-sampling")
                .contains(observed)
        );
    }
    for nothing_fetched in ["WRONG_SWITCH = '1'", "VENDOR_PC_SAMPLING = '0'"] {
        sampling_by(nothing_fetched).exits(3).has("gpu.pc-sampling", "inconclusive injection.unverifiable");
    }
    Ok(())
}

/// The agent is a stand-in that samples nothing, and the implant writes the agent's line for it.
pub fn zymtrace_is_found_by_name_and_held_to_its_log() -> Result<(), Missing> {
    privileges()?;
    let folder = scratch();
    let (program, log) = (folder.path().join("zymtrace-profiler"), folder.path().join("agent.log"));
    fs::copy("/bin/sleep", &program).unwrap();
    let _agent = Background(Command::new(&program).arg("600").spawn().unwrap());
    let built_in = fs::read_to_string(repository("harness/src/profiler/builtin/zymtrace.toml")).unwrap();
    let description = folder.path().join("impatient.toml");
    fs::write(&description, built_in.replace("\"30s\"", "\"100ms\"\nflush_within = \"100ms\"")).unwrap();

    let logging = |pid: &str| {
        fs::write(&log, "").unwrap();
        let write = format!(
            r#"ON_INIT=if (getenv("ZYMTRACE_CUDAPROFILER__QUIET")) fprintf(fopen({log:?}, "a"), "msg=\"Intercepted zymtrace implant at /proc/%d/root/x.so\"\n", {pid})"#
        );
        let mut command = simulated("--samples-per-sec 190 --inject");
        run(command
            .arg(vendor(folder.path(), &["SUBSCRIBES", &write]))
            .arg("--agent-log")
            .arg(&log)
            .arg("--profiler")
            .arg(&description))
    };
    let ours = logging("getpid()")
        .exits(1)
        .has("gpu.intercepted", "pass")
        .has("cpu.attached", "fail agent.not-sampling");
    assert_eq!(ours.has("gpu.delivered", "skip check.not-applicable").metric("launches_promised"), 200.0);
    logging("1").has("gpu.intercepted", "fail agent.gpu-disabled");
    run(&mut simulated("--profiler zymtrace")).exits(1).has("gpu.injected", "fail injection.path-missing");
    Ok(())
}

pub fn an_oom_killed_agent_is_named() -> Result<(), Missing> {
    privileges()?;
    let cgroup = Cgroup::limited_to("32M")?;
    let folder = scratch();
    let source = "#include <sys/mman.h>\n#include <unistd.h>\nint main(void) { usleep(300000); mlockall(MCL_FUTURE); mmap(0, 1 << 28, 3, MAP_PRIVATE | MAP_ANON, -1, 0); }";
    let hog = compile(source, folder.path().join("hog"), &[]);
    let script = format!("echo $$ >{:?} && exec {hog:?}", cgroup.0.join("cgroup.procs"));
    let description = describe(folder.path(), &["sh", "-c", &script], "");
    run(cpu("--profiler").arg(description)).exits(1).has("cpu.attached", "fail agent.oom-killed");
    Ok(())
}

/// It profiles a whole system, so it runs only in a guest.
pub fn the_real_opentelemetry_agent_in_a_guest() -> Result<(), Missing> {
    let agent = std::env::var_os("SELFTEST_OTEL_AGENT")
        .ok_or(Missing::Optional("SELFTEST_OTEL_AGENT is not set".into()))?;
    let in_guest = Path::new("/usr/local/bin").join(Path::new(&agent).file_name().unwrap());
    let mut command = isolated(repository("ci/vm"));
    command.args(["--file", BINARY, "--file"]).arg(agent);
    command.args(["--", "selftest", "cpu", "--json", "--profiler", "otel", "--profiler-path"]).arg(in_guest);
    let run = run(&mut command).exits(0).has("cpu.attached", "pass").has("cpu.delivered", "pass");
    assert_eq!(run.json()["agent"]["pid_map_has_workload"], true);
    Ok(())
}
