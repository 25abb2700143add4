//! `selftest cpu` without privileges, where the output decides, on agents that are shell scripts.

use std::fs;
use std::process::Command;

use crate::common::{Background, Run, as_user, cpu, describe, run, scratch};

const WITH_OUTPUT: &str = "ready_within = \"100ms\"\nflush_within = \"2s\"\n[output]\npath = \"${out}/stacks\"\nformat = \"folded\"";

/// Runs an agent that runs `on_stop` at SIGINT. There `$s` starts the known functions' names, and `chain` writes
/// the three leaves' stacks with these counts, after a first frame.
fn agent(on_stop: &str, rest: &str) -> Run {
    let script = format!(
        r#"pid=$1 out=$2/stacks s=selftest_$(cut -c8- /proc/$1/comm)_
        stack() {{ echo "$1;$s""root;$s""outer;$s""inner;$s$2 $3"; }}
        chain() {{ stack $1 major $2; stack $1 middle $3; stack $1 minor $4; }}
        stop() {{ {on_stop}; exit; }}
        trap stop INT
        while :; do sleep 0.05; done"#
    );
    let folder = scratch();
    let description = describe(folder.path(), &["sh", "-c", &script, "sh", "${pid}", "${out}"], rest);
    run(as_user(folder.path(), "cpu").args(["--json", "--duration", "500ms", "--profiler"]).arg(description))
}

#[test]
fn true_output_passes_without_probes() {
    let run = agent("chain main 120 60 20 >$out", WITH_OUTPUT).exits(0).has("cpu.delivered", "pass");
    let run =
        run.has("cpu.attached", "skip access.capabilities").has("cpu.unwound", "skip access.capabilities");
    assert_eq!((run.metric("samples_delivered"), run.metric("stacks_correct_share")), (200.0, 1.0));
    assert!(run.lacks_metric("samples_on_target"));
}

#[test]
fn output_that_is_not_this_run_s_truth_never_passes() {
    let cases = [
        (":", "data.no-report"),
        ("mkfifo $out", "data.no-report"),
        (": >$out", "data.empty"),
        ("chain main 120 60 20 | head -c -2 >$out", "data.no-report"),
        ("s=selftest_lastweek_; chain main 120 60 20 >$out", "data.empty"),
        ("chain other-1/1 120 60 20 >$out", "data.empty"),
        ("chain main 120 60 20 | cut -d';' -f4- >$out", "data.truncated-stacks"),
        ("echo \"w-$pid/$pid;0x1234;0x5678 200\" >$out", "data.unresolved"),
        ("chain main 20 60 120 >$out", "data.wrong-shares"),
    ];
    for (on_stop, cause) in cases {
        agent(on_stop, WITH_OUTPUT).exits(1).has("cpu.delivered", &format!("fail {cause}"));
    }
    let promising = format!("samples_per_sec = 5000\n{WITH_OUTPUT}");
    agent("chain main 60 30 10 >$out", &promising).exits(1).has("cpu.delivered", "fail data.lost");
    agent("chain main 6 3 1 >$out", WITH_OUTPUT)
        .exits(3)
        .has("cpu.delivered", "inconclusive check.too-short");
}

#[test]
fn with_neither_probes_nor_output_nothing_is_proven() {
    agent(":", "ready_within = \"100ms\"").exits(3).has("cpu.delivered", "skip check.not-applicable");
    let folder = scratch();
    run(as_user(folder.path(), "cpu").arg("--json"))
        .exits(3)
        .has("host.ready", "inconclusive access.capabilities");
}

#[test]
fn a_planted_sampler_fault_that_cannot_be_looked_for_does_not_pass() {
    let folder = scratch();
    run(as_user(folder.path(), "gpu").args(["--simulate", "--duration", "1s", "--plant", "no-attach"]))
        .exits(3);
}

#[test]
fn an_agent_that_ignores_sigint_is_killed() {
    let run =
        agent("trap '' INT; sleep 600", WITH_OUTPUT).exits(1).has("cpu.delivered", "fail data.no-report");
    assert!(run.observed("cpu.delivered").contains("still running"));
}

#[test]
fn an_agent_that_exits_early_gives_its_last_lines() {
    let folder = scratch();
    let script = "echo starting; echo token=hunter2 refused >&2; exit 7";
    let run = run(cpu("--profiler").arg(describe(folder.path(), &["sh", "-c", script], ""))).exits(1);
    let observed = run.has("cpu.attached", "fail agent.not-running").observed("cpu.attached");
    assert!(observed.ends_with("exit status 7; its last lines: starting | token=*** refused"), "{observed}");
}

#[test]
fn an_agent_that_harms_the_workload() {
    let folder = scratch();
    for (signal, cause) in [("ABRT", "workload.crashed"), ("STOP", "workload.hung")] {
        let script = format!("kill -{signal} $0; sleep 600");
        let description =
            describe(folder.path(), &["sh", "-c", &script, "${pid}"], "ready_within = \"100ms\"");
        run(cpu("--timeout 6s --profiler").arg(description))
            .exits(1)
            .has("workload.ran", &format!("fail {cause}"));
    }
}

#[test]
fn an_agent_that_is_not_there() {
    let run_absent = run(&mut cpu("--profiler perf --profiler-path /nonexistent")).exits(3);
    assert!(
        run_absent.has("host.ready", "inconclusive launcher.not-found").check("host.ready")["fix"]
            .to_string()
            .contains("--profiler-path")
    );
    run(&mut cpu("--agent-pid 4194305")).exits(1).has("cpu.attached", "fail agent.not-running");
}

#[test]
fn running_agents_are_found_by_name_and_left_running() {
    let folder = scratch();
    let name = format!("agent-{}", std::process::id());
    let (program, description) = (folder.path().join(&name), folder.path().join("running.toml"));
    run(Command::new("cp").arg("/bin/sleep").arg(&program)).exits(0);
    let text = format!(
        "name = \"x\"\nkind = \"agent\"\nunwinds = \"dwarf\"\nprocess_name = \"{name}\"\nready_within = \"100ms\""
    );
    fs::write(&description, text).unwrap();
    let start = || Background(Command::new(&program).arg("600").spawn().unwrap());
    let test = || run(cpu("--profiler").arg(&description));

    test().exits(1).has("cpu.attached", "fail agent.not-running");
    let mut first = start();
    let report = test().json();
    assert_eq!(
        (&report["agent"]["pid"], &report["agent"]["started_by_selftest"]),
        (&first.0.id().into(), &false.into())
    );
    assert!(report["verdict"] != "pass" && report["notes"][0].to_string().contains("not profiler-free"));
    assert!(first.0.try_wait().unwrap().is_none());
    let _second = start();
    test().exits(3).has("host.ready", "inconclusive agent.ambiguous");
}

#[test]
fn a_description_reads_the_same_however_it_was_saved() {
    let folder = scratch();
    let path = folder.path().join("agent.toml");
    let text = "name = \"x\"\r\nkind = \"agent\"\r\nunwinds = \"magic\"\r\n";
    let utf16: Vec<u8> = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), format!("\u{feff}{text}").as_bytes(), &utf16] {
        fs::write(&path, bytes).unwrap();
        let error = run(cpu("--profiler").arg(&path)).exits(2).stderr;
        assert!(error.contains("agent.toml, line 3: unwinds: unknown variant `magic`"), "{error}");
    }
}

#[test]
fn frames_that_never_ran_fail_and_those_that_interrupt_a_leaf_do_not() {
    let above_the_leaf =
        |frames: &str| agent(&format!("chain main 120 60 20 | sed 's/ /;{frames} /' >$out"), WITH_OUTPUT);
    let run = above_the_leaf("malloc").exits(1).has("cpu.delivered", "fail data.invented-frames");
    assert!(run.observed("cpu.delivered").ends_with("such as malloc"));
    for frames in ["asm_common_interrupt;net_rx_action", "schedule_[k]", "__restore_rt;handler", "step_[i]"] {
        above_the_leaf(frames).exits(0);
    }
}

#[test]
fn more_samples_than_the_rate_allows_fail_without_probes() {
    let promising = format!("samples_per_sec = 40\n{WITH_OUTPUT}");
    agent("chain main 120 60 20 >$out", &promising).exits(1).has("cpu.delivered", "fail data.too-many");
}

#[test]
fn an_agent_that_crashes_after_it_has_written_warns() {
    let run = agent("chain main 120 60 20 >$out; kill -ABRT $$", WITH_OUTPUT);
    let run = run.exits(0).has("cpu.delivered", "warn agent.ended-badly");
    assert!(run.observed("cpu.delivered").contains("SIGABRT"));
}

#[test]
fn an_agent_s_own_error_is_shown_without_its_backtrace() {
    let failing = |error: &str| {
        let folder = scratch();
        let script = r#"printf '%s\n\nStack backtrace:\n   0: a::b\n     at src/a.rs:1\n   1: main\n   2: _start\n' "$0"; exit 1"#;
        run(cpu("--profiler").arg(describe(folder.path(), &["sh", "-c", script, error], ""))).exits(1)
    };
    let known = failing("Error: Failed to find python version from target process");
    known.has("cpu.attached", "fail agent.wrong-workload");
    let unknown = failing("Error: no such mode").has("cpu.attached", "fail agent.not-running");
    assert!(unknown.observed("cpu.attached").ends_with("its last lines: Error: no such mode"));
    assert!(unknown.check("cpu.attached")["fix"].as_str().unwrap().starts_with("Do what its error asks"));
}

#[test]
fn what_an_agent_was_given_is_masked_wherever_it_repeats_it() {
    let folder = scratch();
    let script = r#"echo "$@" "$(echo $3 | cut -d= -f3)" "$DB_PASS" "$GITHUB_PAT"; exit 1"#;
    let command = ["sh", "-c", script, "sh", "--license", "first-of-4", "--otlp-headers=team=second-of-4"];
    let description = describe(folder.path(), &command, "");
    fs::write(folder.path().join("policy.toml"), format!("profilers = [{description:?}]")).unwrap();
    let mut shown = run(cpu("--out . --profiler")
        .arg(description)
        .current_dir(folder.path())
        .envs([("DB_PASS", "third-of-4"), ("GITHUB_PAT", "fourth-of-4")]))
    .exits(1)
    .stdout;
    assert!(shown.contains("--license *** --otlp-headers=*** *** *** ***"), "{shown}");
    shown += &crate::stored::selftest(folder.path(), "qualify --plan --policy policy.toml").exits(0).stdout;
    for name in ["trials.log", "trials.record", "report.html", "junit.xml"] {
        shown += &fs::read_to_string(folder.path().join(name)).unwrap();
    }
    assert!(!shown.contains("-of-4"), "{shown}");
}
