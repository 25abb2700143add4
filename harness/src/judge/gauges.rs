//! The metrics that are compared between runs, and how far each must move to mean something.
//!
//! An interval covers the noise within one run. Two runs also differ by what else the node was doing, so a figure
//! has moved only when the gap between the intervals is over both a share of the figure and a floor.

use crate::report::metrics::{Metric, Number};
use crate::stored::Stored;

#[derive(Clone, Copy, PartialEq)]
pub enum Worse {
    Higher,
    Lower,
}

pub struct Gauge {
    pub name: &'static str,
    pub worse: Worse,
    margin: f64,
    floor: f64,
}

const MEBIBYTE: f64 = 1024.0 * 1024.0;

const fn cost(name: &'static str, margin: f64, floor: f64) -> Gauge {
    Gauge { name, worse: Worse::Higher, margin, floor }
}

const fn gain(name: &'static str, margin: f64, floor: f64) -> Gauge {
    Gauge { name, worse: Worse::Lower, margin, floor }
}

pub const COSTS: [Gauge; 6] = [
    cost("cpu_per_kernel_ns", 0.2, 1000.0),
    cost("launch_overhead_ns", 0.2, 1000.0),
    cost("memory_bytes_per_kernel", 0.25, 50.0),
    cost("memory_peak_bytes", 0.25, 32.0 * MEBIBYTE),
    cost("agent_memory_peak_bytes", 0.5, 64.0 * MEBIBYTE),
    cost("gpu_memory_added_bytes", 0.25, 64.0 * MEBIBYTE),
];

impl Gauge {
    pub fn read<R>(&self, report: &Stored<R>) -> Option<Metric> {
        let metric = report.metrics.get(self.name)?;
        Some(Metric {
            value: Number(metric.value?),
            low: metric.low.map(Number),
            high: metric.high.map(Number),
        })
    }

    pub fn tolerance(&self, usual: f64) -> f64 {
        self.floor.max(self.margin * usual.abs())
    }
}

/// The ends of its interval. An exact figure is its own interval, and one that has only one end is open at the other.
pub fn ends(metric: Metric) -> (f64, f64) {
    let value = metric.value.0;
    match (metric.low, metric.high) {
        (None, None) => (value, value),
        (low, high) => (
            low.map_or(f64::NEG_INFINITY, |low| low.0.min(value)),
            high.map_or(f64::INFINITY, |high| high.0.max(value)),
        ),
    }
}
