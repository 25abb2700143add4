//! `--gpu all`: a fault on one GPU of eight, which the sums of the node would hide.

use super::*;
use crate::judge::qualify::together::{notes, standing_failures, vouched_for};
use crate::plan::gpu::GpuChoice;
use crate::profiler::query::{Place, Query, Subject};
use crate::record::command::GpuRecord;
use crate::record::gpu::LoadedGpu;
use crate::record::profiler::ProfilerRecord;
use crate::record::query::{AgentStop, Arrival, Found, QueryRecord};
use crate::report::Report;

const GPUS: usize = 8;
const ODD: usize = 5;

/// Seven healthy GPUs, and one whose processes are those of this run.
fn node_with(odd: Run) -> Run {
    let mut node = Run::healthy();
    node.plan = Plan { gpu: GpuChoice::All, ..odd.plan };
    for (trial, odd_trial) in node.evidence.trials.iter_mut().zip(odd.evidence.trials) {
        trial.processes = vec![trial.processes[0].clone(); GPUS];
        trial.processes[ODD] = odd_trial.processes[0].clone();
    }
    for index in 0..GPUS {
        let mut device = node.evidence.device.clone().unwrap();
        device.gpu.index = index as u32;
        node.evidence.gpus.push(LoadedGpu { device, afterwards: None });
    }
    node
}

fn dear() -> Run {
    Run::healthy().samples(Arm::Profiled, |sample| sample.in_launch = MICRO * 90 * sample.kernels as u32)
}

#[test]
fn each_gpu_has_its_own_figures_and_the_node_their_sum() {
    let node = node_with(Run::healthy());
    let report = report(&node.plan, &node.evidence);
    assert_eq!(report.in_brief(), "Pass");
    assert_eq!(report.metrics.kernels_recorded.unwrap().value.0, 8.0 * KERNELS as f64);
    let each = report.gpus.unwrap().into_iter().map(|gpu| gpu.metrics.kernels_recorded.unwrap().value.0);
    assert_eq!(each.collect::<Vec<_>>(), [KERNELS as f64; GPUS]);
    let workload = report.workload.unwrap();
    assert_eq!((workload.kernels_per_sec, workload.processes, workload.gpus), (Some(10_000), 1, Some(8)));
}

#[test]
fn one_gpu_over_the_budget_fails_though_the_mean_is_within_it() {
    let node = node_with(dear());
    assert!(node.outcome().starts_with("Fail, cost.time cost.over-budget"), "{}", node.outcome());
    assert!(node.observed(CheckId::CostTime).starts_with("GPU 5: 88.0 µs"));
    assert!(report(&node.plan, &node.evidence).metrics.cpu_per_kernel_ns.unwrap().value.0 < 50_000.0);
}

#[test]
fn one_gpu_that_misses_its_rate_fails_though_the_node_nearly_keeps_its_own() {
    let node = node_with(Run::healthy().trial(Purpose::Long, Arm::Profiled, |trial| {
        let result = trial.processes[0].phases[0].result.as_mut().unwrap();
        result.launching = result.launching.mul_f64(1.05);
        result.lateness.median = Duration::from_millis(50);
    }));
    assert_eq!(node.outcome(), "Fail, workload.ran workload.rate-missed");
    assert!(node.observed(CheckId::WorkloadRan).starts_with("GPU 5: 9,524/s of 10,000/s"));
}

#[test]
fn a_leak_on_one_gpu_is_seen_beside_a_fuller_one() {
    let leaking = Run::healthy().samples(Arm::Profiled, |sample| {
        let used_bytes = sample.kernels * 4096;
        sample.gpu_memory = Some(GpuMemory { used_bytes, free_bytes: (80 << 30) - used_bytes });
    });
    let node = node_with(leaking);
    assert_eq!(node.outcome(), "Fail, cost.gpu-memory memory.gpu-leak");
    assert!(node.observed(CheckId::CostGpuMemory).starts_with("GPU 5: grows by 4.00 KiB a kernel"));
}

#[test]
fn records_that_one_gpu_lost_are_laid_on_it() {
    let node = node_with(Run::healthy().count(Counter::KernelRecords, KERNELS - 1));
    assert_eq!(node.outcome(), "Fail, gpu.delivered data.lost");
    assert!(node.observed(CheckId::GpuDelivered).starts_with("GPU 5: 23,999 of 24,000"));
}

/// A profiler that promises 100 launches a second owes 2,400 of this node, and its backend has so many.
fn delivering(kernels: u64) -> String {
    let mut node = node_with(Run::healthy());
    node.plan.profiler.library = Library::File("/lib/libvendor.so".into());
    node.plan.profiler.gpu.launches_per_sec = Some(100);
    let place =
        Place::Command { words: Vec::new(), format: serde_json::from_value("counts".into()).unwrap() };
    node.plan.profiler.query = Some(Query { place, subjects: vec![Subject::Kernels], within: MICRO });
    let answer = QueryRecord {
        subject: Subject::Kernels,
        place: "the query".into(),
        names: Vec::new(),
        asks: 1,
        within: MICRO,
        waited: MICRO,
        found: Some(Found::Total(kernels)),
        arrival: Arrival::InTime,
        arrived_after: None,
        failure: None,
        knows_node: None,
        agent_stop: AgentStop::Early,
        warm_up: Duration::ZERO,
        doubt: None,
    };
    let profiler = ProfilerRecord { queries: vec![answer], ..ProfilerRecord::default() };
    let node = node.trial(Purpose::Long, Arm::Profiled, |trial| trial.profilers.push(profiler));
    let checks = report(&node.plan, &node.evidence).checks;
    let finding = &checks.iter().find(|check| check.id == CheckId::GpuDelivered).unwrap().finding;
    format!("{} {}", finding.status.name(), finding.cause_id())
}

#[test]
fn a_total_that_could_lack_a_whole_gpu_proves_nothing() {
    assert_eq!(delivering(2300), "pass ");
    assert_eq!(delivering(2100), "inconclusive check.not-observable");
    assert_eq!(delivering(1800), "fail data.lost");
}

#[test]
fn a_crowd_vouches_only_for_the_gpus_that_did_as_well_as_one_alone() {
    let alone = Run::healthy();
    let alone = report(&alone.plan, &alone.evidence);
    let vouched = |Run { plan, evidence }| -> Vec<u32> {
        let runs = vouched_for(&alone, &GpuRecord { plan, evidence });
        runs.into_iter().map(|run| run.evidence.device.unwrap().gpu.index).collect()
    };
    assert_eq!(vouched(node_with(Run::healthy())).len(), GPUS);
    assert_eq!(vouched(node_with(dear())), [0, 1, 2, 3, 4, 6, 7]);
    let stalled = Run::healthy().long(|process| {
        process.phases[0].result.as_mut().unwrap().stalls.as_mut().unwrap().longest =
            Duration::from_millis(30);
    });
    assert_eq!(vouched(node_with(stalled)), [0, 1, 2, 3, 4, 6, 7]);
    assert_eq!(vouched(node_with(Run::healthy().count(Counter::KernelRecords, 1))), [0; 0]);
}

fn of_crowd(odd: Run) -> Report {
    let Run { plan, evidence } = node_with(odd);
    report(&plan, &evidence)
}

#[test]
fn a_cost_in_a_crowd_is_only_noted() {
    let crowd = of_crowd(dear());
    assert!(notes(&crowd)[0].starts_with("cost.time failed while GPUs ran together"));
    assert!(standing_failures(crowd).is_none());
    assert!(notes(&of_crowd(Run::healthy())).is_empty());
}

#[test]
fn records_lost_in_a_crowd_stand_without_the_cost_beside_them() {
    let standing = standing_failures(of_crowd(dear().count(Counter::KernelRecords, KERNELS - 1))).unwrap();
    assert_eq!(standing.summary, "gpu.delivered failed: data.lost");
    assert!(standing.checks.iter().all(|check| check.id != CheckId::CostTime));
}
