//! The parts of the report that say what was run, and on what.

use selftest_protocol::injection::Call;
use selftest_protocol::workload::{Api, Kernel, Shape};

use super::{Case, host, injection};
use crate::evidence::gpu::{Evidence, Process, Trial};
use crate::plan::Arm;
use crate::plan::gpu::{Plan, Purpose};
use crate::report::{Budgets, Gpu, ProcessLog, Profiler, Workload};
use crate::units::Rate;

pub fn gpu(evidence: &Evidence) -> Option<Gpu> {
    let device = evidence.device.as_ref().ok()?;
    let nvml = device.gpu.nvml.clone().unwrap_or_default();
    let release_of = |api| (device.api == api).then(|| host::release(device));
    Some(Gpu {
        index: device.gpu.index,
        name: nvml.name.unwrap_or_else(|| device.gpu.name.clone()),
        uuid: format!("GPU-{}", device.gpu.uuid),
        driver_library: device.driver_library.display().to_string(),
        cuda_version: release_of(Api::Cuda),
        hip_version: release_of(Api::Hip),
        driver_version: nvml.driver_version,
        memory_total_bytes: nvml.memory_total_bytes,
        memory_used_bytes: nvml.memory_used_bytes,
        sm_clock_mhz: nvml.sm_clock_mhz,
        throttled_by: nvml.throttled_by,
        other_users: nvml.users,
    })
}

pub fn profiler(case: Case) -> Profiler {
    let profiler = &case.plan.profiler;
    Profiler {
        name: profiler.name.clone(),
        library: profiler.foreign_library().map(|path| path.display().to_string()),
        pc_sampling: profiler.samples_pcs,
        planted: profiler.planted.clone(),
        cupti: injection::cupti(case).cloned(),
        cupti_calls: profiler.recording().map(|_| distinct_calls(case.evidence)),
    }
}

fn distinct_calls(evidence: &Evidence) -> Vec<Call> {
    let mut distinct = Vec::new();
    for call in evidence.profiled().flat_map(injection::calls) {
        if !distinct.contains(call) {
            distinct.push(call.clone());
        }
    }
    distinct
}

pub fn workload(Case { plan, evidence }: Case) -> Workload {
    let load = plan.load;
    Workload {
        kernels_per_sec: if let Rate::PerSecond(rate) = load.rate { Some(rate) } else { None },
        shape: match load.shape {
            Shape::Steady => "steady",
            Shape::Burst { .. } => "burst",
            Shape::Graph { .. } => "graph",
        },
        batch: load.shape.kernels_per_beat(),
        threads: load.threads,
        processes: load.processes,
        kernel_length_ns: if let Kernel::Spin(length) = load.kernel {
            Some(length.as_nanos() as u64)
        } else {
            None
        },
        duration_ms: plan.duration.as_millis() as u64,
        long_trials: evidence.clean(Purpose::Long, Arm::Profiled).count(),
    }
}

pub fn budgets(plan: &Plan) -> Budgets {
    Budgets {
        max_overhead_ns: plan.max_overhead.as_nanos() as u64,
        memory_limit_bytes: plan.memory_limit.map(|limit| limit.0),
    }
}

pub fn logs(evidence: &Evidence) -> Vec<ProcessLog> {
    let of_trial = |trial: &Trial| {
        let Trial { processes, agent, .. } = trial;
        processes
            .iter()
            .map(|process| log(trial, process))
            .chain(agent.as_ref().map(ProcessLog::of_agent))
            .collect::<Vec<_>>()
    };
    evidence.trials.iter().flat_map(of_trial).collect()
}

fn log(trial: &Trial, process: &Process) -> ProcessLog {
    let mut facts: Vec<String> = process.library.iter().map(|event| format!("{event:?}")).collect();
    facts.extend(process.counts.iter().map(|counts| format!("{counts:?}")));
    facts.extend(
        process.phases.iter().filter_map(|phase| Some(format!("{:?}: {:?}", phase.role, phase.result?))),
    );
    facts.extend(process.totals.iter().map(|totals| format!("{totals:?}")));
    let title = format!("{:?} {:?}, pid {}: {:?}", trial.arm, trial.purpose, process.pid, trial.ending);
    ProcessLog { title, facts, output: process.log.clone() }
}
