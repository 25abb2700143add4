//! `selftest qualify`: the scenarios, one after the other, so that none is another's noise.

use std::io;
use std::time::Duration;

use crate::host::deadline::Deadline;
use crate::host::run_folder::RunFolder;
use crate::host::survey::OpenDriver;
use crate::plan::doctor::NodePlan;
use crate::plan::gpu::{GpuChoice, Plan};
use crate::plan::qualify::QualifyPlan;
use crate::record::command::{CommandRecord, GpuRecord, QualifyRecord};
use crate::record::gpu::{Allotted, Obstacle};
use crate::report::qualification::scenario_name;
use crate::units::Bytes;

/// It follows one scenario, as a `Watcher` does.
pub type Follower = Box<dyn FnMut(&'static str, Duration, Option<Bytes>)>;

/// It is called as each scenario starts, with its name and its expected length.
pub type Announcer<'a> = &'a mut dyn FnMut(&str, Duration) -> Follower;

pub fn run(plan: &QualifyPlan, announce: Announcer) -> io::Result<QualifyRecord> {
    let end = super::begin();
    let deadline = Deadline::after(plan.timeout.unwrap_or(super::NO_TIMEOUT))?;
    let allotted = survey(plan, &deadline)?;
    let scenarios = run_scenarios(plan, &allotted, announce, &deadline)?;
    Ok(QualifyRecord { plan: plan.clone(), run: end(deadline.stop()), allotted, scenarios })
}

fn survey(plan: &QualifyPlan, deadline: &Deadline) -> io::Result<Allotted> {
    let Some(api) = plan.api() else { return Ok(Ok(Vec::new())) };
    match RunFolder::create(plan.simulate) {
        Ok(folder) => OpenDriver::start(&folder, api)?.all_gpus(deadline),
        Err(refusals) => Ok(Err(Obstacle::NoRunFolder(refusals))),
    }
}

fn run_scenarios(
    plan: &QualifyPlan,
    allotted: &Allotted,
    announce: Announcer,
    deadline: &Deadline,
) -> io::Result<Vec<CommandRecord>> {
    let mut records = Vec::new();
    for node in &plan.doctors {
        if deadline.stop().is_some() {
            return Ok(records);
        }
        drop(announce(&format!("doctor {}", node.description.name), Duration::ZERO));
        let driver_timeout = node.driver_timeout.min(deadline.as_timeout());
        let record = super::doctor::examine_node(&NodePlan { driver_timeout, ..node.clone() })?;
        records.push(CommandRecord::Doctor(record.into()));
    }
    for scenario in &plan.cpu {
        if deadline.stop().is_some() {
            return Ok(records);
        }
        let mut follower = announce(&format!("cpu {}", scenario.profiler.name), scenario.plan.duration);
        let timeout = if plan.timeout.is_some() { deadline.as_timeout() } else { scenario.deadline() };
        records.push(CommandRecord::Cpu(super::cpu::run(scenario, timeout, &mut follower)?.into()));
    }
    for scenario in &plan.gpu {
        let Plan { profiler, load, .. } = scenario;
        let name = scenario_name(&profiler.name, load.rate.per_second(), profiler.samples_pcs);
        for index in allotted.iter().flatten().map(|device| device.gpu.index) {
            if deadline.stop().is_some() {
                return Ok(records);
            }
            let timeout = plan.timeout.map(|_| deadline.as_timeout());
            let on_gpu = Plan { gpu: GpuChoice::Index(index), timeout, ..scenario.clone() };
            let mut follower = announce(&format!("{name}, GPU {index}"), on_gpu.expected_length());
            let evidence = super::gpu::run(&on_gpu, &mut follower)?;
            records.push(CommandRecord::Gpu(GpuRecord { plan: on_gpu, evidence }.into()));
        }
    }
    Ok(records)
}
