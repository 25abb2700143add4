//! The `[[scenario]]` tables of a policy.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::common::qualify::{qualify, qualify_as_user};
use crate::common::{BINARY, Run, describe, isolated, run, scratch};
use crate::stored::selftest;

fn planned(folder: &Path, policy: &str) -> Run {
    qualify(folder, policy).args(["--plan", "--json"]).output().unwrap().into()
}

fn names(policy: &str) -> Vec<String> {
    let steps = planned(scratch().path(), policy).exits(0).json()["steps"].clone();
    let names = steps.as_array().unwrap().iter().map(|step| step["scenario"].as_str().unwrap().to_owned());
    names.filter(|name| name != "survey").collect()
}

#[test]
fn each_scenario_runs_with_its_flags_and_the_policy_s_defaults() {
    let folder = scratch();
    let policy = "allow_simulated = true\nduration = '600ms'\nrates = ['2k']\nmax_overhead = '40us'
        [[scenario]]\ncommand = 'gpu'\nshape = 'graph'\nprocesses = 2
        [[scenario]]\ncommand = 'gpu'\ngpu = 'all'\nkernels_per_sec = 3000\nmax_overhead = '45us'\nrequire = ['gpu.pc-sampling']";
    let mut command = qualify_as_user(folder.path(), policy);
    let live = run(command.args(["--simulate", "--json", "--out", "out"])).exits(3);
    let live = live.has("gpu.pc-sampling", "skip pc-sampling.not-requested").has("qualify.gpus", "pass");
    let report = live.json();
    let [_, graph, all] = report["runs"].as_array().unwrap().as_slice() else { panic!("{}", live.stdout) };
    let asked = |run: &Value| {
        let load = &run["workload"];
        json!([
            run["verdict"],
            load["shape"],
            load["processes"],
            load["kernels_per_sec"],
            load["duration_ms"],
            load["gpus"],
            run["budgets"]["max_overhead_ns"]
        ])
    };
    assert_eq!(asked(graph), json!(["pass", "graph", 2, 2000, 600, null, 40_000]));
    assert_eq!(asked(all), json!(["inconclusive", "steady", 1, 3000, 600, 1, 45_000]));
    assert_eq!(report["qualification"]["policy"]["scenarios"][0], "gpu --processes 2 --shape graph");
    assert_eq!(selftest(folder.path(), "replay out --json").exits(3).stdout, live.stdout);
}

#[test]
fn a_listed_cpu_scenario_that_cannot_run_is_no_pass() {
    let folder = scratch();
    let policy = "allow_simulated = true\nexpected_gpus = 1\n[[scenario]]\ncommand = 'cpu'
        [[scenario]]\ncommand = 'gpu'\nduration = '300ms'\nsimulate = true";
    let run = run(qualify_as_user(folder.path(), policy).arg("--json")).exits(3);
    assert_eq!(run.json()["simulated"], true);
    run.has("host.ready", "inconclusive access.capabilities").has("gpu.delivered", "pass");
}

#[test]
fn gpus_that_no_scenario_reaches_are_never_taken_as_proven() {
    let folder = scratch();
    let one_gpu = "allow_simulated = true\n[[scenario]]\ncommand = 'gpu'\nduration = '300ms'\ngpu = 0";
    let mut command = qualify_as_user(folder.path(), one_gpu);
    let partial = run(command.args(["--simulate", "--json"]).env("SELFTEST_SIM", "gpus=2")).exits(3);
    partial.has("qualify.gpus", "skip qualify.check-never-made");

    let no_gpu = run(qualify_as_user(folder.path(), "[[scenario]]\ncommand = 'cpu'").arg("--json"));
    assert!(no_gpu.json()["unproven"].as_array().unwrap().contains(&json!("qualify.gpus")));
}

#[test]
fn a_scenario_that_names_no_profiler_runs_each_of_the_policy_s_that_can() {
    let policy = "profilers = ['perf', 'zymtrace']\nrates = ['1k', 'max']\nflush_within = '9s'
        [[scenario]]\ncommand = 'gpu'\nthreads = 2\n[[scenario]]\ncommand = 'cpu'\nshape = 'fork'
        [[scenario]]\ncommand = 'cpu'\nprofiler = 'py-spy'\nworkload = 'python'";
    let expected = [
        "doctor zymtrace",
        "doctor perf",
        "doctor py-spy",
        "cpu perf --shape fork",
        "cpu zymtrace --shape fork",
        "cpu py-spy --workload python",
        "gpu zymtrace at 1,000/s --threads 2",
        "gpu zymtrace flat out --threads 2",
    ];
    assert_eq!(names(policy), expected);
}

#[test]
fn every_flag_of_gpu_and_cpu_is_a_key_or_is_sent_to_the_command_line() {
    for command in ["gpu", "cpu"] {
        let help = Run::from(isolated(BINARY).args([command, "--help"]).output().unwrap()).stdout;
        let flags = help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
        let keys: Vec<_> = flags.map(|flag| flag.replace('-', "_")).collect();
        assert!(keys.len() > 20, "{help}");
        for key in keys {
            let policy = format!("[[scenario]]\ncommand = '{command}'\n{key} = 'x'");
            let said = planned(scratch().path(), &policy).stderr;
            assert!(!said.contains("unknown key") && !said.contains("is no flag"), "{said}");
        }
    }
}

#[test]
fn a_description_is_found_from_the_policy_s_folder() {
    let folder = scratch();
    describe(folder.path(), &["my-agent"], "");
    let plan = planned(folder.path(), "[[scenario]]\ncommand = 'cpu'\nprofiler = 'agent.toml'").exits(0);
    assert!(plan.stdout.contains("my-agent") && fs::read_dir(folder.path()).unwrap().count() == 2);
}

#[test]
fn a_mistake_in_a_scenario_has_its_line() {
    let mistakes = [
        ("[[scenario]]\nshape = 'graph'", "line 1: scenario: it needs command"),
        ("[[scenario]]\ncommand = 'sweep'", "line 2: command: give \"gpu\" or \"cpu\""),
        (
            "[[scenario]]\ncommand = 'gpu'\nkernels_per_sec = [10, 100]",
            "line 3: kernels_per_sec: give one value",
        ),
        ("scenario = 'gpu'", "line 1: scenario: begin each one with a line [[scenario]]"),
        ("[[scenarios]]\ncommand = 'gpu'", "line 1: unknown key `scenarios`; the nearest is `scenario`"),
        (
            "[[scenario]]\ncommand = 'gpu'\nproceses = 2",
            "line 3: unknown key `proceses` for `gpu`; the nearest is `processes`",
        ),
        ("[[scenario]]\ncommand = 'gpu'\n\nprocesses = 99", "line 4: processes: "),
        ("[[scenario]]\ncommand = 'gpu'\nshape = 'fork'", "possible values: steady, burst, graph"),
        ("[[scenario]]\ncommand = 'gpu'\nexpected_gpus = 8", "must stand above the first [[scenario]]"),
        ("[[scenario]]\ncommand = 'gpu'\nout = 'x'", "line 3: out: a qualification has one report"),
        ("\n[[scenario]]\ncommand = 'gpu'\nbatch = 4", "line 2: scenario: --batch needs --shape"),
        (
            "profilers = ['perf']\n[[scenario]]\ncommand = 'gpu'",
            "line 2: scenario: none of the profilers can run `gpu`",
        ),
        ("profilers = ['perf', 'nsys']\n[[scenario]]\ncommand = 'gpu'", "no scenario runs perf"),
        ("expected_gpus = 8\n[[scenario]]\ncommand = 'cpu'", "or no scenario runs there"),
        (
            "[[scenario]]\ncommand = 'cpu'\nprofiler = 'parca'\nbackend = 'parca=http://me:hunter2@127.0.0.1'",
            "line 1: ",
        ),
    ];
    for (policy, message) in mistakes {
        let said = planned(scratch().path(), policy).exits(2).stderr;
        assert!(said.contains(message) && said.lines().count() == 1 && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_scenario_s_profiler_cannot_take_the_name_of_another() {
    let folder = scratch();
    for (file, name) in [("ours.toml", "reference"), ("one.toml", "mine"), ("two.toml", "mine")] {
        let text = format!("name = '{name}'\nkind = 'agent'\nunwinds = 'dwarf'\ncommand = ['true']");
        fs::write(folder.path().join(file), text).unwrap();
    }
    let on_cpu = |profiler: &str| format!("[[scenario]]\ncommand = 'cpu'\nprofiler = '{profiler}'\n");
    for policy in [
        on_cpu("ours.toml"),
        on_cpu("one.toml") + &on_cpu("two.toml"),
        "profilers = ['one.toml', 'two.toml']\n[[scenario]]\ncommand = 'cpu'".into(),
        "[[scenario]]\ncommand = 'gpu'\ninject = '/opt/reference'".into(),
    ] {
        let said = planned(folder.path(), &policy).exits(2).stderr;
        assert!(said.contains("which is taken"), "{said}");
    }
    let twice = ["one.toml", "./one.toml", "reference", "rocprof-sys", "rocprof-sys-run"].map(on_cpu);
    planned(folder.path(), &twice.concat()).exits(0);
}
