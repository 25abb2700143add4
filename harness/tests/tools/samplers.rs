//! `selftest cpu` with its probes, on real samplers. Each has a case that must pass and one that must fail.

use std::os::unix::process::CommandExt;
use std::path::Path;

use nix::sys::resource::{Resource, setrlimit};

use crate::common::{
    BINARY, Background, Run, as_user, compile, cpu, describe, isolated, run, scratch, simulated,
};
use crate::toolbox::{Missing, privileges, profiler, slow};

fn passes(run: Run) -> Run {
    run.exits(0).has("cpu.attached", "pass").has("cpu.unwound", "pass")
}

fn described(command: &[&str], rest: &str, arguments: &str) -> Run {
    let folder = scratch();
    let description = describe(folder.path(), command, &format!("ready_within = \"6s\"\n{rest}"));
    run(cpu(arguments).arg("--profiler").arg(description))
}

pub fn the_reference_passes_every_shape() -> Result<(), Missing> {
    privileges()?;
    for shape in ["plain", "deep", "large-frames", "threads", "fork", "exec", "late-library", "signals"] {
        let run = passes(run(cpu("--shape").arg(shape))).has("cpu.delivered", "pass");
        assert!(
            run.metric("samples_delivered") >= 30.0 && run.metric("agent_bpf_run_time_ns") > 0.0,
            "{shape}"
        );
    }
    Ok(())
}

pub fn each_planted_fault_is_caught() -> Result<(), Missing> {
    slow()?;
    privileges()?;
    let failing = |arguments| run(&mut cpu(arguments)).exits(1);
    failing("--plant no-attach").has("cpu.attached", "fail agent.not-sampling");
    failing("--plant ignore-pid").has("cpu.attached", "pass").has("cpu.unwound", "fail agent.not-sampling");
    failing("--plant drop-output").has("cpu.unwound", "pass").has("cpu.delivered", "fail data.empty");
    for arguments in ["--plant truncate-stacks", "--frame-pointers off"] {
        let run = failing(arguments)
            .has("cpu.unwound", "fail data.truncated-stacks")
            .has("cpu.delivered", "fail data.truncated-stacks");
        assert_eq!(run.metric("stacks_correct_share"), 0.0);
    }
    Ok(())
}

pub fn gpu_shows_the_cpu_checks() -> Result<(), Missing> {
    privileges()?;
    let healthy = passes(run(&mut simulated(""))).has("cpu.delivered", "pass");
    assert!(healthy.observed("gpu.injected").contains("a BPF probe saw it"));
    run(&mut simulated("--plant ignore-pid"))
        .exits(1)
        .has("cpu.unwound", "fail agent.not-sampling")
        .has("cost.time", "pass");
    Ok(())
}

pub fn a_sampler_that_cannot_run_fails_no_node() -> Result<(), Missing> {
    privileges()?;
    let folder = scratch();
    let source = r#"#include <string.h>
        #include <unistd.h>
        __attribute__((constructor)) static void refuse(int count, char **arguments) {
          if (count > 1 && !strcmp(arguments[1], "reference-sampler")) _exit(4);
        }"#;
    let refusal = compile(source, folder.path().join("refuse.so"), &["-shared", "-fPIC"]);
    run(cpu("").env("LD_PRELOAD", &refusal)).exits(3).has("host.ready", "inconclusive unknown");
    run(simulated("").env("LD_PRELOAD", &refusal)).exits(0).has("cpu.attached", "skip unknown");
    Ok(())
}

pub fn inside_a_pid_namespace() -> Result<(), Missing> {
    privileges()?;
    let inside = |arguments: &str| {
        let mut command = isolated("unshare");
        command.args(["--pid", "--fork", "--mount-proc", BINARY, "cpu", "--json", "--duration", "1s"]);
        run(command.args(arguments.split(' ')))
    };
    assert_eq!(
        passes(inside("--shape fork")).has("cpu.delivered", "pass").json()["node"]["initial_pid_namespace"],
        false
    );
    inside("--plant ignore-pid").exits(1).has("cpu.unwound", "fail agent.not-sampling");
    Ok(())
}

pub fn perf_with_dwarf_and_frame_pointers() -> Result<(), Missing> {
    profiler("perf")?;
    for arguments in [
        "--frame-pointers on",
        "--frame-pointers off",
        "--shape exec --frame-pointers on",
        "--shape late-library",
    ] {
        passes(run(&mut cpu(&format!("--profiler perf {arguments}")))).has("cpu.delivered", "pass");
    }
    Ok(())
}

pub fn perf_without_privileges_is_judged_by_its_output() -> Result<(), Missing> {
    profiler("perf")?;
    let folder = scratch();
    let run = run(as_user(folder.path(), "cpu").args(["--json", "--duration", "1s", "--profiler", "perf"]));
    let paranoid = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    if paranoid.trim().parse::<i32>().unwrap() <= 2 {
        run.exits(0).has("cpu.unwound", "skip access.capabilities").has("cpu.delivered", "pass");
    } else {
        run.exits(1).has("cpu.attached", "fail access.perf-paranoid");
    }
    Ok(())
}

pub fn perf_that_cannot_reach_the_root() -> Result<(), Missing> {
    slow()?;
    profiler("perf")?;
    let command =
        ["perf", "record", "-N", "-e", "cpu-clock", "-F", "99", "-g", "-p", "${pid}", "-o", "${out}/data"];
    let runs = [
        described(&command, "[output]\npath = \"${out}/data\"\nformat = \"perf\"", "--frame-pointers off"),
        // Its stack copy is 8 KiB, and the kernel walks at most 127 frames.
        run(&mut cpu("--profiler perf --shape large-frames")),
        run(&mut cpu("--profiler perf --shape deep --frame-pointers on")),
    ];
    for run in runs {
        run.exits(1)
            .has("cpu.unwound", "fail data.truncated-stacks")
            .has("cpu.delivered", "fail data.truncated-stacks");
    }
    Ok(())
}

pub fn bpftrace() -> Result<(), Missing> {
    profiler("bpftrace")?;
    let counting = |key: &str, arguments| {
        described(
            &["bpftrace", "-e", &format!("profile:hz:99 /pid == ${{pid}}/ {{ @[{key}] = count(); }}")],
            "",
            arguments,
        )
    };
    let run = passes(counting("ustack", ""));
    assert!(run.json()["summary"].to_string().contains("delivery not checked"));
    assert!(!run.json()["agent"]["holds"]["programs"].as_array().unwrap().is_empty());
    counting("ustack", "--frame-pointers off").exits(1).has("cpu.unwound", "fail data.truncated-stacks");
    counting("cpu", "").exits(1).has("cpu.attached", "pass").has("cpu.unwound", "fail agent.not-sampling");
    Ok(())
}

pub fn libbpf_alone_and_beside_another() -> Result<(), Missing> {
    privileges()?;
    let sampler = Path::new(BINARY).with_file_name("examples/libbpf_sampler");
    let sampler = sampler.to_str().filter(|_| sampler.exists());
    let sampler = sampler
        .ok_or(Missing::Needed("the libbpf sampler is not built: it needs ci/test and libelf".into()))?;
    passes(described(&[sampler, "${pid}", "unwind"], "", ""));

    // The sampler that unwinds is a daemon, and still the agent's.
    let script = r#"(setsid "$0" "$1" unwind &); exec sleep 600"#;
    passes(described(&["sh", "-c", script, sampler, "${pid}"], "", ""));

    // Here it is not: the agent only tells it the pid.
    let folder = scratch();
    let pipe = folder.path().join("pid");
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let (pipe, script) = (pipe.to_str().unwrap(), r#"read pid <"$1"; exec "$0" "$pid" unwind"#);
    let _other = Background(isolated("sh").args(["-c", script, sampler, pipe]).spawn().unwrap());
    let run = described(
        &["sh", "-c", r#"echo "$1" >"$2"; sleep 0.5; exec "$0" "$1" idle"#, sampler, "${pid}", pipe],
        "",
        &format!("--out {}", folder.path().display()),
    );
    assert_eq!(
        run.exits(1).has("cpu.unwound", "fail agent.not-sampling").metric("samples_reached_root"),
        0.0
    );
    let log = std::fs::read_to_string(folder.path().join("trials.log")).unwrap();
    assert!(log.lines().any(|line| line.contains("Ticks {") && !line.contains("reached_root: 0,")), "{log}");
    Ok(())
}

pub fn perf_under_a_tmpdir_that_is_not_ascii() -> Result<(), Missing> {
    profiler("perf")?;
    privileges()?;
    let folder = scratch();
    let tmpdir = folder.path().join("données");
    std::fs::create_dir(&tmpdir).unwrap();
    run(cpu("--profiler perf").env("TMPDIR", tmpdir)).exits(0).has("cpu.delivered", "pass");
    Ok(())
}

pub fn perf_with_no_locked_memory() -> Result<(), Missing> {
    profiler("perf")?;
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    if !(0..=2).contains(&level.trim().parse().unwrap()) {
        return Err(Missing::Optional(
            "at this paranoid level the limit on locked memory plays no part".into(),
        ));
    }
    let folder = scratch();
    let command = ["perf", "record", "-m", "65536", "-e", "cpu-clock", "-p", "${pid}", "-o", "${out}/data"];
    let description = describe(folder.path(), &command, "needs = ['perf-events']");
    let without_locked_memory = |subcommand| {
        let mut command = as_user(folder.path(), subcommand);
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(|| Ok(setrlimit(Resource::RLIMIT_MEMLOCK, 0, 0)?)) };
        run(command.args(["--json", "--profiler"]).arg(&description))
    };
    without_locked_memory("cpu").exits(1).has("cpu.attached", "fail access.memlock");
    assert!(without_locked_memory("doctor").exits(0).stdout.contains("access.memlock"));
    Ok(())
}
