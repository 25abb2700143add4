//! `selftest controls`: one run after the other, for as long as they can show anything.

use std::io;
use std::time::Duration;

use super::Watcher;
use crate::host::deadline::Deadline;
use crate::judge;
use crate::plan::controls::{Control, Scenario};
use crate::plan::gpu::Plan;
use crate::record::command::{CommandRecord, ControlsRecord, GpuRecord};

pub fn run(
    controls: &[(Control, Scenario)],
    timeout: Duration,
    watcher: Watcher,
) -> io::Result<ControlsRecord> {
    let end = super::begin();
    let deadline = Deadline::after(timeout)?;
    let mut runs = Vec::new();
    let mut time_done = Duration::ZERO;
    for (control, scenario) in controls {
        if deadline.stop().is_some() {
            break;
        }
        if let [healthy] = runs.as_slice()
            && !judge::controls::may_plant_after(&judge::command::of_command(healthy))
        {
            log::info!("no fault is planted, because the healthy profiler did not pass");
            break;
        }
        log::info!("{}: selftest {}", control.id, control.arguments());
        let step = control.fault.unwrap_or("healthy");
        runs.push(run_scenario(scenario, &deadline, &mut |_, done, _| {
            watcher(step, time_done + done, None)
        })?);
        time_done += scenario.expected_length();
    }
    let controls = controls.iter().map(|(control, _)| *control).collect();
    Ok(ControlsRecord { controls, run: end(deadline.stop()), runs })
}

fn run_scenario(scenario: &Scenario, deadline: &Deadline, watcher: Watcher) -> io::Result<CommandRecord> {
    match scenario {
        Scenario::Gpu(plan) => {
            let plan = Plan { timeout: Some(plan.deadline().min(deadline.as_timeout())), ..*plan.clone() };
            let evidence = super::gpu::run(&plan, watcher)?;
            Ok(CommandRecord::Gpu(GpuRecord { plan, evidence }.into()))
        }
        Scenario::Cpu(cpu) => {
            let timeout = cpu.deadline().min(deadline.as_timeout());
            Ok(CommandRecord::Cpu(super::cpu::run(cpu, timeout, watcher)?.into()))
        }
    }
}
