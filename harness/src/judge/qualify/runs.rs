//! From the records of a qualification's scenarios to a report of each, and the condition of each GPU.

use super::{Outcomes, condition, together};
use crate::judge::command::of_command;
use crate::judge::gpu::{self, each_gpu};
use crate::judge::required;
use crate::plan::gpu::GpuChoice;
use crate::plan::qualify::Listed;
use crate::record::command::{CommandRecord, GpuRecord, QualifyRecord};
use crate::report::Report;

pub fn judge_all(record: &QualifyRecord) -> Outcomes {
    let mut outcomes = Outcomes {
        run: record.run.clone(),
        allotted: record.allotted.clone(),
        runs: Vec::new(),
        conditions: Vec::new(),
        notes: Vec::new(),
    };
    let mut crowds = Vec::new();
    for scenario in &record.scenarios {
        match scenario {
            CommandRecord::Gpu(run) if matches!(run.plan.gpu, GpuChoice::Together(_)) => {
                add_vouched_for(&mut outcomes, run);
                crowds.push(report_on_gpu(run));
            }
            CommandRecord::Gpu(run) => add_on_gpu(&mut outcomes, run, Vec::new()),
            CommandRecord::Cpu(run) => outcomes.runs.push(as_listed(of_command(scenario), &run.plan.listed)),
            _ => outcomes.runs.push(of_command(scenario)),
        }
    }
    // These come last, so that the node's check is that of a run alone where both failed. That one names the GPU.
    for crowd in crowds {
        outcomes.notes.extend(together::notes(&crowd));
        outcomes.runs.extend(together::standing_failures(crowd));
    }
    outcomes
}

pub fn report_on_gpu(GpuRecord { plan, evidence }: &GpuRecord) -> Report {
    as_listed(gpu::report(plan, evidence), &plan.listed)
}

fn as_listed(mut report: Report, listed: &Option<Listed>) -> Report {
    if let Some(listed) = listed {
        required::apply(&mut report, &listed.required_checks);
        report.scenario_flags = Some(listed.flags.clone()).filter(|flags| !flags.is_empty());
    }
    report
}

/// The run before a crowd's is that of a GPU that passed the same scenario alone.
fn add_vouched_for(outcomes: &mut Outcomes, crowd: &GpuRecord) {
    let Some(alone) = outcomes.runs.last() else { return };
    let indexes: Vec<_> = crowd.evidence.gpus.iter().map(|gpu| gpu.device.gpu.index).collect();
    for run in together::vouched_for(alone, crowd) {
        let mut others = indexes.clone();
        others.retain(|index| GpuChoice::Index(*index) != run.plan.gpu);
        add_on_gpu(outcomes, &run, others);
    }
}

fn add_on_gpu(outcomes: &mut Outcomes, run: &GpuRecord, measured_with: Vec<u32>) {
    let mut report = report_on_gpu(run);
    if let Some(gpu) = report.gpu.as_mut().filter(|_| !measured_with.is_empty()) {
        gpu.measured_with = Some(measured_with);
    }
    if run.plan.gpu.is_several() {
        for one in each_gpu::split(&run.plan, &run.evidence) {
            let of_one = gpu::report(&one.plan, &one.evidence);
            outcomes.conditions.push((one.index, condition(&one.evidence, &of_one)));
        }
    } else if let Ok(device) = &run.evidence.device {
        outcomes.conditions.push((device.gpu.index, condition(&run.evidence, &report)));
    }
    outcomes.runs.push(report);
}
