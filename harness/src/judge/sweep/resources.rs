//! The CPU and memory to ask for. Each figure lies between two that were measured, and never past the last.

use super::narrow::Bracket;
use crate::report::metrics::Metric;
use crate::report::sweep::{Amount, Point, Resources};

pub const REQUEST_HEADROOM: f64 = 1.25;
pub const LIMIT_HEADROOM: f64 = 2.0;
const LEAST_MILLICORES: u64 = 10;
const MEBIBYTE: u64 = 1 << 20;

/// What a part of the profiler used at one point: CPUs, and bytes.
pub type Usage = fn(&Point) -> Option<(f64, f64)>;

fn value(metric: Option<Metric>) -> Option<f64> {
    Some(metric?.value.0)
}

/// A cgroup is charged for its BPF maps too.
pub fn agent(Point { metrics, .. }: &Point) -> Option<(f64, f64)> {
    let memory =
        value(metrics.agent_memory_peak_bytes)? + value(metrics.agent_bpf_memory_bytes).unwrap_or(0.0);
    Some((value(metrics.agent_cpu_share)?, memory))
}

/// All that is not the agent's, at the top of its interval. BPF programs run on the workload's time.
pub fn library(point: &Point) -> Option<(f64, f64)> {
    let top = |metric: Option<Metric>| metric.map(|metric| metric.high.unwrap_or(metric.value).0);
    let metrics = &point.metrics;
    let each_ns = top(metrics.cpu_per_kernel_ns)? - top(metrics.agent_cpu_per_kernel_ns).unwrap_or(0.0);
    let memory = value(metrics.memory_peak_bytes)? - value(metrics.memory_baseline_bytes)?;
    Some((each_ns.max(0.0) * point.rate() / 1e9, memory.max(0.0)))
}

/// A launcher's own processes share the workload's container.
pub fn library_and_launcher(point: &Point) -> Option<(f64, f64)> {
    let (library, launcher) = (library(point)?, agent(point).unwrap_or_default());
    Some((library.0 + launcher.0, library.1 + launcher.1))
}

/// Enough for each of these series at any rate up to this one.
pub fn needed(brackets: &[&Bracket], rate: f64, usage: Usage) -> Option<Resources> {
    let each: Option<Vec<_>> =
        brackets.iter().map(|bracket| most_up_to(&bracket.held, rate, usage)).collect();
    let (cpus, memory) = each?.into_iter().reduce(larger)?;
    let with = |headroom: f64| Amount {
        cpu_millicores: ((cpus * 1e3 * headroom).ceil() as u64).max(1).next_multiple_of(LEAST_MILLICORES),
        memory_bytes: ((memory * headroom).ceil() as u64).max(1).next_multiple_of(MEBIBYTE),
    };
    Some(Resources {
        measured: Amount { cpu_millicores: (cpus * 1e3).ceil() as u64, memory_bytes: memory.ceil() as u64 },
        requests: with(REQUEST_HEADROOM),
        limits: with(LIMIT_HEADROOM),
    })
}

fn larger(one: (f64, f64), other: (f64, f64)) -> (f64, f64) {
    (one.0.max(other.0), one.1.max(other.1))
}

/// `None` past the highest rate that held.
fn most_up_to(held: &[&Point], rate: f64, usage: Usage) -> Option<(f64, f64)> {
    let (lower, higher) = held.split_at_checked(held.partition_point(|point| point.rate() < rate))?;
    let (next, mut at_rate) = (higher.first()?, usage(higher.first()?)?);
    if let Some(last) = lower.last() {
        let (from, share) = (usage(last)?, (rate - last.rate()) / (next.rate() - last.rate()));
        at_rate = (from.0 + (at_rate.0 - from.0) * share, from.1 + (at_rate.1 - from.1) * share);
    }
    Some(lower.iter().filter_map(|point| usage(point)).fold(at_rate, larger))
}

/// A `resources:` block under a comment.
pub fn block(comment: &str, resources: Resources) -> String {
    let amount = |Amount { cpu_millicores, memory_bytes }| {
        format!("{{cpu: {cpu_millicores}m, memory: {}Mi}}", memory_bytes / MEBIBYTE)
    };
    let (requests, limits) = (amount(resources.requests), amount(resources.limits));
    format!("resources:  # {comment}\n  requests: {requests}\n  limits: {limits}\n")
}
