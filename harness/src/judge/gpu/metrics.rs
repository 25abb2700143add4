//! The report's figures.

use selftest_protocol::counters::Counter;
use selftest_protocol::workload::{PhaseResult, Role};

use super::cost_time::{self, nanos};
use super::{Case, cost_memory, delivery};
use crate::evidence::gpu::Trial;
use crate::judge::stats::{Estimate, windows};
use crate::plan::Arm;
use crate::plan::gpu::Purpose;
use crate::report::metrics::{Metric, Metrics};

pub fn all(case: Case) -> Metrics {
    let long = case.evidence.long(Arm::Profiled);
    let of_long = |figure: &dyn Fn(&Trial) -> Option<f64>| Metric::exact(figure(long?)?);
    let counted = |counter| of_long(&|trial| trial.count(counter).map(|count| count as f64));
    let (paced, sampled) = (case.plan.load.rate.per_second().is_some(), case.plan.profiler.samples_pcs);

    let rounds = |arm| case.evidence.clean(Purpose::Round, arm);
    let usual = |arm, figure: fn(&Trial) -> f64| estimated(Estimate::median(rounds(arm).map(figure)));
    let compared = |figure: fn(&Trial) -> f64, compare: fn(f64, f64) -> f64| {
        let pairs = rounds(Arm::Profiled).zip(rounds(Arm::Baseline));
        estimated(Estimate::median(
            pairs.map(|(profiled, baseline)| compare(figure(profiled), figure(baseline))),
        ))
    };
    let added = |figure| compared(figure, |profiled, baseline| profiled - baseline);
    let cpu = cost_time::cpu_cost(case);

    Metrics {
        kernels_per_sec: of_long(&|trial| Some(trial.rate())),
        kernels_launched: of_long(&|trial| Some(trial.total(|totals| totals.launched) as f64)),
        kernels_executed: of_long(&|trial| Some(trial.total(|totals| totals.executed) as f64)),
        kernels_recorded: counted(Counter::KernelRecords),
        launches_promised: delivery::promised(case).and_then(Metric::exact),
        launch_callbacks: counted(Counter::LaunchCallbacks),
        records_dropped: counted(Counter::DroppedRecords),
        pc_samples: counted(Counter::PcSamplesInKernel).filter(|_| sampled),
        pc_samples_dropped: counted(Counter::PcSamplesDropped).filter(|_| sampled),
        lateness_median_ns: of_long(&|trial| {
            paced.then(|| worst(trial, |result| nanos(result.lateness.median)))
        }),
        lateness_p99_ns: of_long(&|trial| paced.then(|| worst(trial, |result| nanos(result.lateness.p99)))),
        launch_baseline_ns: usual(Arm::Baseline, mean_launch_ns),
        launch_overhead_ns: added(mean_launch_ns),
        launch_overhead_median_ns: added(|trial| worst(trial, |result| nanos(result.launch_time.median))),
        launch_overhead_p99_ns: added(|trial| worst(trial, |result| nanos(result.launch_time.p99))),
        cpu_per_kernel_ns: estimated(cpu.as_ref().map(cost_time::CpuCost::total)),
        background_cpu_per_kernel_ns: estimated(cpu.map(|cpu| cpu.background)),
        flat_out_baseline_per_sec: usual(Arm::Baseline, flat_out_rate),
        flat_out_profiled_per_sec: usual(Arm::Profiled, flat_out_rate),
        throughput_lost_share: compared(flat_out_rate, |profiled, baseline| 1.0 - profiled / baseline),
        memory_bytes_per_kernel: estimated(cost_memory::growth(case).map(|growth| growth.bytes_per_kernel)),
        memory_peak_bytes: of_long(&|trial| Some(peak_bytes(trial))),
        memory_baseline_bytes: usual(Arm::Baseline, peak_bytes),
        seconds_to_oom: estimated(cost_memory::seconds_to_limit(case)),
        ..Metrics::default()
    }
}

fn estimated(estimate: Option<Estimate>) -> Option<Metric> {
    estimate?.metric()
}

/// Percentiles do not add up across processes, so a trial is given those of its worst.
fn worst(trial: &Trial, figure: fn(&PhaseResult) -> f64) -> f64 {
    trial.results(Role::Measured).map(figure).fold(0.0, f64::max)
}

fn mean_launch_ns(trial: &Trial) -> f64 {
    let in_launch: f64 =
        windows(&trial.series(Role::Measured), 1).iter().map(|window| nanos(window.in_launch)).sum();
    in_launch / trial.results(Role::Measured).map(|result| result.calls as f64).sum::<f64>()
}

fn flat_out_rate(trial: &Trial) -> f64 {
    trial.results(Role::FlatOut).map(|result| result.kernels as f64 / result.until_idle.as_secs_f64()).sum()
}

fn peak_bytes(trial: &Trial) -> f64 {
    trial.series(Role::Measured).iter().map(|sample| sample.memory_bytes as f64).fold(0.0, f64::max)
}
