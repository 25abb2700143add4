//! The scenarios that a policy lists. Each becomes the command lines that it stands for, and is planned from those.

use clap::Parser;

use super::flags::{in_one_line, word_of};
use super::profilers::{add_doctor, backend_for, own_profiler};
use crate::cli::Mistake;
use crate::cli::profiler::ProfilerOptions;
use crate::cli::scenario::ScenarioLine;
use crate::plan::gpu::Plan;
use crate::plan::qualify::{Listed, QualifyPlan};
use crate::policy::scenario::{Key, Scenario, ScenarioCommand};
use crate::policy::{Policy, key_value};
use crate::profiler::reference;
use crate::units::Rate;

/// Each of these chooses the profiler, so a scenario with one does not run the policy's `profilers`.
const CHOOSE_THE_PROFILER: [&str; 3] = ["profiler", "inject", "agent_pid"];
/// A run's title has these already.
const IN_THE_TITLE: [&str; 4] = ["profiler", "kernels_per_sec", "pc_sampling", "gpu"];

/// The words of a command line, after the command's name.
type Words = Vec<String>;

pub fn add_all(plan: &mut QualifyPlan) -> Result<(), Mistake> {
    let policy = plan.policy.clone();
    let asks_for_simulator = |key: &Key| key.name == "simulate" && key.value == "true";
    let on_gpu = policy.scenarios.iter().filter(|scenario| scenario.command == ScenarioCommand::Gpu);
    // The GPUs are listed once for all scenarios, so one on the simulator puts them all there.
    plan.simulate |= on_gpu.flat_map(|scenario| &scenario.keys).any(asks_for_simulator);

    for scenario in &policy.scenarios {
        for words in command_lines(&policy, scenario)? {
            add(plan, scenario, &words).map_err(|why| mistake(scenario.line, format!("scenario: {why}")))?;
        }
    }
    for given in policy.profilers.iter().filter(|name| *name != reference::NAME) {
        if !plan.profiler_names.contains(&ProfilerOptions::named(given).description(None)?.name) {
            return Err(Mistake::ProfilerInNoScenario(given.clone()));
        }
    }
    Ok(())
}

fn mistake(line: usize, why: String) -> Mistake {
    key_value::Mistake { line, why }.into()
}

/// There is one for each profiler, rate and setting of PC sampling that the scenario leaves to the policy.
fn command_lines(policy: &Policy, scenario: &Scenario) -> Result<Vec<Words>, Mistake> {
    let mut own = Words::new();
    for key in &scenario.keys {
        own.extend(word_of(scenario, key).map_err(|why| mistake(key.line, why.to_string()))?);
    }
    let mut lines = Vec::new();
    for profiler in profilers(policy, scenario)? {
        let words = [own.clone(), profiler].concat();
        match scenario.command {
            ScenarioCommand::Cpu => lines.push(words),
            ScenarioCommand::Gpu => {
                lines.extend(loads(policy, scenario).into_iter().map(|load| [words.clone(), load].concat()));
            }
        }
    }
    if lines.is_empty() {
        let command = scenario.command.name();
        let why = format!("scenario: none of the profilers can run `{command}`. Give this one a `profiler`");
        return Err(mistake(scenario.line, why));
    }
    Ok(lines)
}

/// The words that choose each profiler of the scenario, and the backend that the policy gives it.
fn profilers(policy: &Policy, scenario: &Scenario) -> Result<Vec<Words>, Mistake> {
    let mut all = Vec::new();
    if CHOOSE_THE_PROFILER.iter().any(|name| scenario.has(name)) {
        all.push(delivery(policy, scenario, own_profiler(scenario).as_deref())?);
        return Ok(all);
    }
    for given in &policy.profilers {
        let description = ProfilerOptions::named(given).description(None)?;
        let can_run = match scenario.command {
            ScenarioCommand::Cpu => description.has_agent(),
            ScenarioCommand::Gpu => given == reference::NAME || description.has_gpu_half(),
        };
        if can_run {
            all.push(
                [vec![format!("--profiler={given}")], delivery(policy, scenario, Some(given))?].concat(),
            );
        }
    }
    Ok(all)
}

/// `profiler` is `None` for a library or a running agent that has no description.
fn delivery(policy: &Policy, scenario: &Scenario, profiler: Option<&str>) -> Result<Words, Mistake> {
    let backend = match profiler {
        Some(given) => backend_for(policy, given)?,
        None => policy.backend.as_ref().filter(|_| scenario.has("agent_pid")),
    };
    let mut words = Words::new();
    if let Some(backend) = backend.filter(|_| !scenario.has("backend")) {
        words.push(format!("--backend={backend}"));
    }
    if let Some(within) = policy.flush_within.filter(|_| !scenario.has("flush_within")) {
        words.push(format!("--flush-within={}ns", within.as_nanos()));
    }
    Ok(words)
}

/// The words for each rate and each setting of PC sampling that a scenario on the GPU leaves to the policy.
fn loads(policy: &Policy, scenario: &Scenario) -> Vec<Words> {
    let mut loads = Vec::new();
    for is_on in policy.pc_sampling {
        for rate in &policy.rates {
            let mut words = Words::new();
            if !scenario.has("pc_sampling") {
                words.push(format!("--pc-sampling={}", if *is_on { "on" } else { "off" }));
            }
            match rate {
                _ if scenario.has("kernels_per_sec") => {}
                Rate::PerSecond(rate) => words.push(format!("--kernels-per-sec={rate}")),
                Rate::Max => words.push("--kernels-per-sec=max".into()),
            }
            if !loads.contains(&words) {
                loads.push(words);
            }
        }
    }
    loads
}

fn add(plan: &mut QualifyPlan, scenario: &Scenario, words: &[String]) -> Result<(), Mistake> {
    let line = ScenarioLine::try_parse_from([scenario.command.name().to_owned()].iter().chain(words));
    let telling = scenario.keys.iter().filter(|key| !IN_THE_TITLE.contains(&key.name.as_str()));
    let mut listed = Listed {
        flags: telling.map(Key::to_string).collect::<Vec<_>>().join(" "),
        required_checks: Vec::new(),
        names_gpu: scenario.has("gpu"),
    };
    match line.map_err(|error| Mistake::Conflict(in_one_line(&error)))? {
        ScenarioLine::Cpu(options) => {
            let mut cpu = options.scenario()?;
            listed.required_checks.clone_from(&options.require.checks);
            cpu.plan.listed = Some(listed);
            plan.cpu.push(cpu);
            add_doctor(plan, options.node_plan()?);
        }
        ScenarioLine::Gpu(options) => {
            let own = options.plan()?;
            listed.required_checks.clone_from(&options.require.checks);
            let policy = &plan.policy;
            plan.gpu.push(Plan {
                duration: if scenario.has("duration") { own.duration } else { policy.duration },
                max_overhead: own.max_overhead.or(policy.max_overhead),
                max_slowdown: own.max_slowdown.or(policy.max_slowdown),
                max_stall: own.max_stall.or(policy.max_stall),
                memory_limit: own.memory_limit.or(policy.memory_limit),
                simulate: plan.simulate,
                listed: Some(listed),
                ..own
            });
            add_doctor(plan, options.node_plan()?);
        }
    }
    Ok(())
}
