//! The checks under the real nsys, healthy and with each failure staged.

use std::fs;

use crate::common::{BINARY, Run, compile, run, scratch};
use crate::toolbox::{DENY_PERF_EVENTS, Missing, in_private, real_nsys, slow};

const KILL_THE_AGENT: &str = r#"
#include <string.h>
#include <unistd.h>
__attribute__((constructor)) static void start(int count, char **arguments) {
    if (count > 1 && !strcmp(arguments[1], "--start-agent")) _exit(1);
}"#;

/// A copy of nsys, made of links, from which a file can be taken.
const COPY: &str = r#"cp -as "$(realpath "${NSYS%/*/*}")" host
    cp --remove-destination "$NSYS" host/target-linux-x64/nsys
    NSYS=$PWD/host/target-linux-x64/nsys"#;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    use crate::nsys;
    tests![
        nsys::healthy_and_the_environment_stays_out_of_its_report(),
        nsys::on_the_simulator_only_the_cpu_side_is_judged(),
        nsys::a_missing_relative_read_only_or_full_tmpdir(),
        nsys::read_only_shared_memory(),
        nsys::loopback_down(),
        nsys::a_read_only_tmp_beside_a_good_tmpdir(),
        nsys::its_agent_dies_at_start(),
        nsys::perf_events_denied_by_seccomp(),
        nsys::without_its_injection_library(),
        nsys::without_its_importer(),
        nsys::the_work_runs_outside_it(),
        nsys::our_sigterm_leaves_none_of_its_files(),
        nsys::its_daemon_does_not_survive_our_sigkill(),
    ]
}

/// Runs `before`, and then selftest behind `$WRAPPER`. Nothing but the script's own shell may be left afterwards.
fn staged(before: &str, arguments: &str) -> Result<Run, Missing> {
    script(&format!(
        r#"{before}
        $WRAPPER "$SELFTEST" {arguments} --json --profiler nsys --profiler-path "$NSYS" || status=$?
        {NOTHING_IS_LEFT}
        exit ${{status:-0}}"#
    ))
}

const NOTHING_IS_LEFT: &str = r#"set -- /proc/[0-9]*/cmdline; [ $# = 1 ] || { cat "$@" >&2; exit 99; }"#;

fn script(script: &str) -> Result<Run, Missing> {
    let (nsys, folder) = (real_nsys()?, scratch());
    compile(DENY_PERF_EVENTS, folder.path().join("deny"), &[]);
    compile(KILL_THE_AGENT, folder.path().join("kill-the-agent.so"), &["-shared", "-fPIC"]);
    fs::create_dir(folder.path().join("tmp")).unwrap();
    let mut command =
        in_private(r#"exec unshare --pid --fork --kill-child --mount-proc bash -ec "$SCRIPT""#)?;
    command.current_dir(folder.path()).env("TMPDIR", folder.path().join("tmp"));
    Ok(run(command.env("NSYS", nsys).env("SELFTEST", BINARY).env("SCRIPT", script)))
}

/// Some kernels give nsys stacks only as root, and a healthy run cannot be had without.
fn with_stacks(run: Run) -> Result<Run, Missing> {
    if run.check("cpu.delivered")["cause"] == "access.capabilities" {
        return Err(Missing::Needed(format!("nsys needs root here: {}", run.observed("cpu.delivered"))));
    }
    Ok(run)
}

#[track_caller]
fn assert_broken(before: &str, summary: &str, first_to_break: &str) -> Result<(), Missing> {
    let run = staged(before, "cpu --duration 500ms")?.exits(1);
    assert_eq!(run.json()["summary"], summary, "{}", run.stdout);
    assert_eq!(run.json()["launcher"]["first_to_break"], first_to_break, "{}", run.stdout);
    Ok(())
}

fn healthy_and_the_environment_stays_out_of_its_report() -> Result<(), Missing> {
    let looks_into_the_report = r#"WRAPPER="env PLACE=secret$((6 * 7))"
        printf '#!/bin/sh\n[ "$1" != export ] || grep -aoE "secret4[2]|mark" report.nsys-rep | sort -u >%s\nexec %s "$@"' "$PWD/found" "$NSYS" >nsys
        chmod +x nsys; NSYS=$PWD/nsys
        trap 'cat found >&2' EXIT"#;
    let run = with_stacks(staged(looks_into_the_report, "cpu --duration 1s")?)?
        .exits(0)
        .has("cpu.delivered", "pass");
    assert!(run.stderr.contains("mark") && !run.stderr.contains("secret42"), "{}", run.stderr);
    assert!(run.metric("agent_memory_peak_bytes") > 30e6 && run.metric("agent_cpu_share") > 0.0);
    assert!(run.metric("export_seconds") > 0.0);
    assert_eq!(run.json()["launcher"]["version"], "2026.1.0");
    Ok(())
}

fn on_the_simulator_only_the_cpu_side_is_judged() -> Result<(), Missing> {
    let mut run = with_stacks(staged("", "gpu --simulate")?)?.exits(3).has("cpu.delivered", "pass");
    for check in ["gpu.injected", "gpu.intercepted", "gpu.delivered", "cost.time"] {
        run = run.has(check, "inconclusive simulator.unsupported");
    }
    Ok(())
}

fn a_missing_relative_read_only_or_full_tmpdir() -> Result<(), Missing> {
    let full = "mount -t tmpfs -o size=64k tmpfs tmp; cat /dev/zero >tmp/full 2>/dev/null || true";
    for before in ["rmdir tmp", "TMPDIR=tmp", "mount -t tmpfs -o ro tmpfs tmp", full] {
        assert_broken(before, "host.ready failed: launcher.tmpdir", "sleep")?;
    }
    Ok(())
}

fn read_only_shared_memory() -> Result<(), Missing> {
    assert_broken("mount -t tmpfs -o ro tmpfs /dev/shm", "host.ready failed: launcher.shm", "sleep")
}

fn loopback_down() -> Result<(), Missing> {
    slow()?;
    assert_broken("ip link set lo down", "host.ready failed: launcher.loopback", "sleep")
}

fn a_read_only_tmp_beside_a_good_tmpdir() -> Result<(), Missing> {
    let before = "mount -t tmpfs tmpfs /var/tmp; TMPDIR=/var/tmp; mount --bind /tmp /tmp; mount -o remount,bind,ro /tmp";
    let run = staged(before, "cpu --duration 500ms")?.exits(1).has("host.ready", "fail launcher.tmpdir");
    assert!(run.observed("host.ready").contains("in /tmp:"), "{}", run.stdout);
    Ok(())
}

fn its_agent_dies_at_start() -> Result<(), Missing> {
    assert_broken(
        "export LD_PRELOAD=$PWD/kill-the-agent.so",
        "workload.ran failed: launcher.failed-to-start",
        "sleep",
    )
}

fn perf_events_denied_by_seccomp() -> Result<(), Missing> {
    slow()?;
    assert_broken("WRAPPER=./deny", "host.ready failed: access.seccomp", "sampling")
}

fn without_its_injection_library() -> Result<(), Missing> {
    slow()?;
    let before = format!("{COPY}; rm host/*/libToolsInjection64.so");
    assert_broken(&before, "host.ready failed: launcher.incomplete-install", "OSRT")
}

fn without_its_importer() -> Result<(), Missing> {
    let before = format!("{COPY}; rm host/*/QdstrmImporter");
    assert_broken(&before, "host.ready failed: launcher.incomplete-install", "sleep")
}

/// As when nsys launches a client, and a server does the work.
fn the_work_runs_outside_it() -> Result<(), Missing> {
    slow()?;
    let before = r#"export NSYS_REAL=$NSYS
        echo '#!/bin/bash
        [ "$1" = profile ] && [ "$2" != --help ] || exec "$NSYS_REAL" "$@"
        "${@: -2}" & "$NSYS_REAL" "${@:1:$#-2}" sleep 0.3; wait' >nsys
        chmod +x nsys; NSYS=$PWD/nsys"#;
    assert_broken(before, "cpu.delivered failed: launcher.not-parent", "sampling")
}

fn its_daemon_does_not_survive_our_sigkill() -> Result<(), Missing> {
    script(&format!(
        r#""$SELFTEST" cpu --duration 60s --profiler nsys --profiler-path "$NSYS" 2>progress &
        until grep -qx 'the CPU workload under the profiler' progress; do kill -0 $!; sleep 0.1; done
        grep -qa start-agent /proc/[0-9]*/cmdline
        kill -KILL $!
        for _ in $(seq 100); do set -- /proc/[0-9]*; [ $# = 1 ] && break; sleep 0.1; done
        {NOTHING_IS_LEFT}"#
    ))?
    .exits(0);
    Ok(())
}

fn our_sigterm_leaves_none_of_its_files() -> Result<(), Missing> {
    let run = script(
        r#"mount -t tmpfs tmpfs /dev/shm
        "$SELFTEST" cpu --duration 60s --profiler nsys --profiler-path "$NSYS" 2>steps >/dev/null &
        until grep -q '^the CPU workload under' steps || ! kill -0 $!; do sleep 0.1; done
        kill -TERM $!
        wait $! || status=$?
        find tmp /dev/shm -type f -not -name 'NSys-SessionManager*' -not -name telemetry.lock
        exit ${status:-0}"#,
    )?;
    assert_eq!(run.exits(3).stdout, "");
    Ok(())
}
