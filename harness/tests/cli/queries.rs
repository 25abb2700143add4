//! `[output] query`, with a file that stands for the backend.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::common::{
    Background, Run, as_user, describe, run, scratch, script_agent, simulated, spooling_library,
};

const COUNT_KERNELS: &str = r#"echo "{\"kernels\": $(grep -c "^$0;selftest_tick_$0 " spool)}""#;
const PRINT_STACKS: &str = r#"grep -s "^$0;" spool; true"#;

fn output(script: &str, format: &str) -> String {
    let query = serde_json::json!(["sh", "-c", script, "${marker}", "${start}", "${end}"]);
    format!("flush_within = \"400ms\"\n[output]\nquery = {query}\nformat = \"{format}\"")
}

/// A library alone, which keeps one kernel in so many.
fn library(keeps: &str, output: &str) -> Run {
    let folder = scratch();
    let library = spooling_library(folder.path());
    let start = "name = \"x\"\nkind = \"agent\"\nunwinds = \"dwarf\"";
    fs::write(folder.path().join("x.toml"), format!("{start}\n{output}")).unwrap();
    let mut command = simulated("--kernels-per-sec 500 --max-overhead 1ms --profiler x.toml --inject");
    run(command.arg(library).current_dir(folder.path()).env("KEEPS", keeps))
}

fn agent(on_stop: &str, output: &str) -> Run {
    let folder = scratch();
    let folder = folder.path();
    let words = script_agent(on_stop);
    let description = describe(
        folder,
        &words.each_ref().map(String::as_str),
        &format!("ready_within = \"10ms\"\n{output}"),
    );
    run(as_user(folder, "cpu").args(["--json", "--duration", "500ms", "--profiler"]).arg(description))
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_library_s_kernels_are_found_by_the_marker_in_totals_and_in_stacks() {
    for output in [output(COUNT_KERNELS, "counts"), output(PRINT_STACKS, "folded")] {
        let run = library("1", &output).exits(0).has("gpu.delivered", "pass");
        assert_eq!(run.metric("kernels_recorded"), run.metric("kernels_executed"));
        assert!(run.metric("seconds_to_arrive") > 0.0);
    }
}

#[test]
fn a_library_that_discards_its_records_fails() {
    library("0", &output(COUNT_KERNELS, "counts")).exits(1).has("gpu.delivered", "fail data.empty");
    library("2", &output(COUNT_KERNELS, "counts")).exits(1).has("gpu.delivered", "fail data.lost");
}

#[test]
fn a_total_with_the_kernels_of_other_trials_in_it_fails() {
    let all = r#"echo "{\"kernels\": $(wc -l <spool)}""#;
    library("1", &output(all, "counts")).exits(1).has("gpu.delivered", "fail data.too-many");
}

#[test]
#[ignore = "it is slow: ci/test --all runs it"]
fn a_library_that_samples_its_launches_is_held_to_its_promise() {
    let promising = output(COUNT_KERNELS, "counts") + "\n[gpu]\nlaunches_per_sec = 100";
    library("5", &promising).exits(0).has("gpu.delivered", "pass");
    library("10", &promising).exits(1).has("gpu.delivered", "fail data.lost");
}

#[test]
fn stacks_that_an_agent_sends_when_it_is_stopped_are_judged_like_any_others() {
    let stacks = output(PRINT_STACKS, "folded");
    let passed = agent("chain 120 60 20 >>spool", &stacks).exits(0).has("cpu.delivered", "pass");
    assert_eq!(passed.metric("samples_delivered"), 200.0);
    agent("chain 20 60 120 >>spool", &stacks).exits(1).has("cpu.delivered", "fail data.wrong-shares");
    agent(":", &stacks).exits(1).has("cpu.delivered", "fail data.empty");
    let stale = "s=selftest_lastweek_ marker=st-cpu-lastweek; chain 120 60 20 >>spool";
    agent(stale, &output("cat spool; true", "folded")).exits(1).has("cpu.delivered", "fail data.empty");
}

#[test]
fn an_agent_that_sends_only_while_it_runs_is_left_running() {
    let folder = scratch();
    let mut words = script_agent(":");
    words[2] = words[2]
        .replace("while :;", "for i in $(seq 24); do sleep 0.05; done; chain 120 60 20 >>spool; while :;");
    let rest =
        format!("ready_within = \"10ms\"\n{}", output(PRINT_STACKS, "folded").replace("400ms", "1500ms"));
    let description = describe(folder.path(), &words.each_ref().map(String::as_str), &rest);
    let mut command = as_user(folder.path(), "cpu");
    run(command.args(["--json", "--duration", "300ms", "--profiler"]).arg(description))
        .exits(0)
        .has("cpu.delivered", "pass");
}

#[test]
fn an_agent_that_is_running_is_asked_about_too() {
    let folder = scratch();
    let running = Background(Command::new("sleep").arg("600").spawn().unwrap());
    let total = output(r#"[ $1 -lt $2 ] && echo '{"samples": "500"}'"#, "counts");
    let description = describe(
        folder.path(),
        &["false"],
        &format!("samples_per_sec = 1000\nready_within = \"10ms\"\n{total}"),
    );
    let mut command = as_user(folder.path(), "cpu");
    command.args(["--json", "--duration", "500ms", "--agent-pid", &running.0.id().to_string(), "--profiler"]);
    let run = run(command.arg(description)).exits(0);
    assert_eq!(run.metric("samples_delivered"), 500.0);
    assert_eq!(run.json()["unproven"], serde_json::json!(["cpu.attached", "cpu.unwound"]));
}

#[test]
fn a_total_is_bounded_on_both_sides_and_proves_nothing_without_a_rate() {
    let total = |samples: u32| output(&format!(r#"echo '{{"samples": {samples}}}'"#), "counts");
    let promising = |samples| format!("samples_per_sec = 1000\n{}", total(samples));
    agent(":", &promising(50)).exits(1).has("cpu.delivered", "fail data.lost");
    agent(":", &promising(5000)).exits(1).has("cpu.delivered", "fail data.too-many");
    agent(":", &total(500)).exits(3).has("cpu.delivered", "inconclusive check.not-observable");
    agent(":", &output(r#"echo '{"kernels": 1}'"#, "counts"))
        .exits(3)
        .has("cpu.delivered", "skip check.not-applicable");
}

#[test]
fn output_that_comes_after_its_time_is_late() {
    let sent = "chain 120 60 20 >held; date +%s%3N >sent";
    let query = "[ -f sent ] && [ $(($(date +%s%3N) - $(cat sent))) -gt 2500 ] && cat held; true";
    let rest = format!("samples_per_sec = 400\n{}", output(query, "folded").replace("400ms", "2s"));
    agent(sent, &rest).exits(1).has("cpu.delivered", "fail backend.late");
}

#[test]
fn a_query_that_fails_or_prints_nonsense_is_never_an_empty_output() {
    for (script, format, words) in [
        (
            "echo token=hunter2 is no good >&2; exit 7",
            "folded",
            "exit status 7; its last lines: token=*** is no good",
        ),
        ("echo '<html>'", "counts", "cannot be read"),
        (r#"echo '{"samples": -1}'"#, "counts", "samples is not a whole number"),
    ] {
        let run = agent("chain 120 60 20 >>spool", &output(script, format)).exits(3);
        let observed =
            run.has("cpu.delivered", "inconclusive backend.query-failed").observed("cpu.delivered");
        assert!(observed.contains(words), "{observed}");
    }
}

#[test]
fn a_query_that_hangs_is_ended_with_the_run() {
    let folder = scratch();
    let words = script_agent(":");
    let rest = format!("ready_within = \"10ms\"\n{}", output("echo $$ >pid; exec sleep 600", "folded"));
    let description = describe(folder.path(), &words.each_ref().map(String::as_str), &rest);
    let mut command = as_user(folder.path(), "cpu");
    run(command.args(["--duration", "100ms", "--timeout", "2s", "--profiler"]).arg(description)).exits(3);
    let pid = fs::read_to_string(folder.path().join("pid")).unwrap();
    assert!(!Path::new("/proc").join(pid.trim()).exists());
}
