//! `--plan`: all that a qualification would start, attach and write.

use anstyle::Style;
use serde::Serialize;
use serde_json::json;

use crate::cli::output::{OutputOptions, screen_width};
use crate::plan::cpu::CpuScenario;
use crate::plan::doctor::NodePlan;
use crate::plan::gpu::{MOST_REPEATS, Plan};
use crate::plan::qualify::QualifyPlan;
use crate::profiler::query::{Place, Query, Subject};
use crate::profiler::{Agent, Library};
use crate::report::qualification::scenario_name;
use crate::report::terminal::page::{BOLD, LABEL, Page};
use crate::text::{masked, printable};
use crate::units;

const RUN_FOLDER: &str = "a private folder for each scenario, in TMPDIR or the next place that works, which is removed afterwards; those of dead runs are removed too";

#[derive(Serialize)]
struct Step {
    scenario: String,
    starts: Vec<String>,
    attaches: Vec<String>,
    writes: Vec<String>,
}

pub fn render(plan: &QualifyPlan, output: &OutputOptions) -> String {
    let steps = steps(plan);
    let mut writes = vec![RUN_FOLDER.to_owned()];
    writes.extend(output.files().iter().map(|file| file.display().to_string()));
    if let Some(text) = output.as_json(&json!({"simulated": plan.simulate, "steps": steps, "writes": writes}))
    {
        return text;
    }
    let page = Page { width: screen_width() };
    let in_all = Step { scenario: "in all".into(), starts: Vec::new(), attaches: Vec::new(), writes };
    let mut lines = vec!["The plan, in order. None of it has been done.".into()];
    for Step { scenario, starts, attaches, writes } in steps.iter().chain([&in_all]) {
        lines.push(format!("\n{BOLD}{}{BOLD:#}", printable(scenario)));
        for (label, items) in [("  starts", starts), ("  attaches", attaches), ("  writes", writes)] {
            lines.extend(items.iter().flat_map(|item| page.labelled(label, Style::new(), LABEL, item)));
        }
    }
    lines.join("\n") + "\n"
}

fn steps(plan: &QualifyPlan) -> Vec<Step> {
    let mut steps = Vec::new();
    if plan.api().is_some() {
        let driver = if plan.simulate { "the stand-in driver" } else { "the driver" };
        steps.push(Step {
            scenario: "survey".into(),
            starts: vec![format!(
                "a process that asks {driver} for the visible GPUs and their users, and makes no context"
            )],
            attaches: Vec::new(),
            writes: Vec::new(),
        });
    }
    steps.extend(plan.doctors.iter().map(doctor_step));
    steps.extend(plan.cpu.iter().map(cpu_step));
    steps.extend(plan.gpu.iter().map(gpu_step));
    steps
}

fn doctor_step(plan: &NodePlan) -> Step {
    let description = &plan.description;
    let mut starts =
        vec!["short processes that try what the profiler needs, and the survey if it needs CUDA".into()];
    if let Some(program) = description.program()
        && description.dialect.vendor().sets_output()
    {
        starts.push(format!("{program} --version"));
    }
    Step {
        scenario: format!("doctor {}", description.name),
        starts,
        attaches: vec!["a BPF program and perf events, on trial, which are closed at once".into()],
        writes: vec!["a test file in each temporary folder, which is removed at once".into()],
    }
}

fn cpu_step(CpuScenario { profiler, plan }: &CpuScenario) -> Step {
    let length = units::duration(plan.duration);
    let mut starts = vec![
        format!("the CPU workload, briefly without the profiler and for {length} under it"),
        agent(&plan.agent),
    ];
    starts.extend(profiler.query_for(Subject::Samples).map(asking));
    Step {
        scenario: format!("cpu {}", profiler.name),
        starts,
        attaches: vec![
            "BPF probes that watch the profiler sample the workload's pids, if BPF is allowed".into(),
        ],
        writes: output(&plan.agent).into_iter().collect(),
    }
}

fn gpu_step(plan: &Plan) -> Step {
    let Plan { profiler, load, .. } = plan;
    let mut starts = vec![format!(
        "the GPU workload, on each visible GPU that is free, one at a time: about {} on each, and up to {MOST_REPEATS} repeats for noise",
        units::duration(plan.expected_length())
    )];
    let limit = plan.memory_limit.map(|limit| format!(" of {limit}")).unwrap_or_default();
    let mut writes = vec![format!(
        "a cgroup{limit} below our own, for each trial; a systemd scope, if it takes one to make that"
    )];
    match &profiler.agent {
        Some(Agent { collector: Some(_), .. }) => {
            starts.push("the reference collector, beside each profiled workload".into())
        }
        Some(beside) => {
            starts.push(agent(beside));
            writes.extend(output(beside));
        }
        None => {}
    }

    starts.extend(profiler.query_for(Subject::Kernels).map(asking));

    let mut attaches = Vec::new();
    match &profiler.library {
        Library::None => {}
        Library::Embedded(_) => attaches.push("the reference library and CUPTI, in the workload".into()),
        Library::File(path) => attaches.push(format!("{}, in the workload", path.display())),
    }
    attaches.extend(profiler.workload_env.keys().map(|name| format!("the variable {name}, on the workload")));
    attaches.push("uprobes on the workload's pid in the witness trial, if BPF is allowed".into());
    Step {
        scenario: scenario_name(&profiler.name, load.rate.per_second(), profiler.samples_pcs),
        starts,
        attaches,
        writes,
    }
}

fn agent(agent: &Agent) -> String {
    let words = agent.command.iter().flatten().map(ToString::to_string);
    let command = masked(&words.collect::<Vec<_>>().join(" "));
    let listens = agent.output.as_ref().is_some_and(|output| output.path.is_none());
    let receiver = if listens { ", and a receiver for it on loopback" } else { "" };
    let names = Some(agent.process_names.join(" or ")).filter(|names| !names.is_empty());
    match (names, agent.launcher) {
        _ if agent.is_optional => "the reference sampler, if BPF is allowed".into(),
        (_, Some(_)) => {
            format!(
                "{command}, to ask what it can do and around each profiled workload, under a process that ends what it leaves"
            )
        }
        (Some(name), _) if agent.command.is_none() => format!("no agent: a running {name} is only watched"),
        (Some(name), _) => {
            format!("{command}{receiver}; if it is not installed, a running {name} is watched")
        }
        (None, _) => format!("{command}{receiver}"),
    }
}

fn asking(query: &Query) -> String {
    let what = match &query.place {
        Place::Command { words, .. } => {
            masked(&words.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
        }
        Place::Backend(_) => format!("read-only requests to {}", query.place),
    };
    format!("{what}, until the output has arrived or {} has passed", units::duration(query.within))
}

fn output(agent: &Agent) -> Option<String> {
    Some(format!("the profiler's output, {}", agent.output.as_ref()?.path.as_ref()?))
}
