//! What `selftest sweep` adds to a report.

use schemars::JsonSchema;
use serde::Serialize;

use super::check::{Check, CheckId};
use super::metrics::{Metric, Metrics, Number};
use super::words::{cell, percent};
use crate::units::{bytes, count, nanoseconds};

// The rates at which a profiler holds, and what it needs there.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Sweep {
    pub series: Vec<Series>,
    /// By series, and then by rate.
    pub points: Vec<Point>,
    pub fits: Vec<Fit>,
    /// What holds in every series, if each holds at some rate.
    pub recommendation: Option<Recommendation>,
}

// The points that share a shape and a way of sampling, and differ in rate.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Series {
    pub name: String,
    pub pc_sampling: bool,
    pub shape: &'static str,
    pub samples_per_sec: Option<u32>,
    pub finished: bool,
    pub held_kernels_per_sec: Option<Number>,
    pub failed_kernels_per_sec: Option<Number>,
    /// What is known of the rates that the recommendation does not cover.
    pub beyond: String,
    pub recommendation: Option<Recommendation>,
}

// Whether the profiler holds at one rate.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PointOutcome {
    Holds,
    Fails,
    /// Memory grew, and may yet level off. It ends the rates that hold, and does not condemn the profiler.
    Growing,
    Inconclusive,
}

// One run of a sweep, at one rate.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Point {
    /// Its place in `series`.
    pub series: usize,
    /// `None` is flat out.
    pub asked_kernels_per_sec: Option<u32>,
    /// The rate that the outcome is about: the one asked for, unless the machine set the pace.
    pub kernels_per_sec: Option<Number>,
    /// The number of GPUs that `--gpu all` loaded. The two rates are those of each, and `metrics` is of the node.
    pub gpus: Option<u32>,
    pub duration_ms: u64,
    pub outcome: PointOutcome,
    /// The one that kept it from holding.
    pub check: Option<Check>,
    pub delivery_checked: bool,
    /// It kept its rate in bounded memory, so its cost is that of a steady state.
    pub fitted: bool,
    pub metrics: Metrics,
}

/// Cost as a fixed part and a part that goes with the rate. It says nothing outside its rates.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Fit {
    pub series: usize,
    pub from_kernels_per_sec: Number,
    pub to_kernels_per_sec: Number,
    pub cpu_fixed_share: Metric,
    pub cpu_per_kernel_ns: Metric,
    pub memory_fixed_bytes: Metric,
    /// For each thousand kernels a second.
    pub memory_bytes_per_1k_per_sec: Metric,
    /// The rates are those of each of so many GPUs.
    #[serde(skip)]
    pub gpus: f64,
}

// The rates that a sweep vouches for, and the resources to give the profiler.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Recommendation {
    pub sentence: String,
    /// Present where a lower rate was tried and did not hold.
    pub min_kernels_per_sec: Option<Number>,
    pub max_kernels_per_sec: Number,
    /// The GPUs that were loaded at once. The two rates above are those of each, and the resources are for them all.
    #[schemars(with = "Option<u32>")]
    pub gpus: u32,
    #[schemars(with = "Option<Number>")]
    pub max_node_kernels_per_sec: Number,
    /// What was measured is multiplied by these.
    pub request_headroom: Number,
    pub limit_headroom: Number,
    pub agent: Option<Resources>,
    pub added_to_workload: Option<Resources>,
    pub kubernetes: String,
}

// What a part of the profiler used, and what to ask Kubernetes for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Resources {
    pub measured: Amount,
    pub requests: Amount,
    pub limits: Amount,
}

// An amount of CPU and memory.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Amount {
    pub cpu_millicores: u64,
    pub memory_bytes: u64,
}

impl Sweep {
    /// A sentence that says what the rates are of.
    pub fn what_rates_are(&self) -> String {
        let was_not_ready =
            |point: &Point| point.check.as_ref().is_some_and(|it| it.id == CheckId::HostReady);
        match self.points.iter().filter_map(|point| point.gpus).max() {
            // A sweep that never launched does not know how many GPUs it would have had.
            None if self.points.iter().all(was_not_ready) => "Rates are kernels a second on each GPU.".into(),
            None | Some(1) => "Rates are kernels a second on one GPU. --gpu all loads the whole node.".into(),
            Some(gpus) => format!(
                "Rates are kernels a second on each of {gpus} GPUs at once. CPU and memory are for the whole node."
            ),
        }
    }

    pub fn points_of(&self, series: usize) -> impl Iterator<Item = &Point> {
        self.points.iter().filter(move |point| point.series == series)
    }

    pub fn fit_of(&self, series: usize) -> Option<&Fit> {
        self.fits.iter().find(|fit| fit.series == series)
    }

    /// The recommendation for every series, or else that of the first series that has one.
    pub fn best_recommendation(&self) -> Option<&Recommendation> {
        match &self.recommendation {
            Some(for_all) => Some(for_all),
            None => self.series.iter().find_map(|series| series.recommendation.as_ref()),
        }
    }
}

impl PointOutcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Holds => "holds",
            Self::Fails => "fails",
            Self::Growing => "growing",
            Self::Inconclusive => "inconclusive",
        }
    }

    pub fn is_limit(self) -> bool {
        matches!(self, Self::Fails | Self::Growing)
    }
}

impl Point {
    /// The agent's memory has a column of its own, since the limit that is recommended is for that alone.
    pub const COLUMNS: [&str; 5] = ["Asked", "Reached", "CPU/kernel", "Agent", "All memory"];

    /// A flat-out point that never got going lies above all others.
    pub fn rate(&self) -> f64 {
        self.kernels_per_sec.unwrap_or(Number(f64::INFINITY)).0
    }

    /// The rate of all its GPUs together.
    pub fn node_rate(&self) -> f64 {
        self.rate() * f64::from(self.gpus.unwrap_or(1))
    }

    pub fn cause(&self) -> Option<&'static str> {
        Some(self.check.as_ref()?.finding.diagnosis.as_ref()?.cause)
    }

    /// Its cells in a table, under `COLUMNS`.
    pub fn cells(&self) -> [String; 5] {
        let gpus = f64::from(self.gpus.unwrap_or(1));
        let reached = self.metrics.kernels_per_sec.and_then(|rate| Metric::exact(rate.value.0 / gpus));
        let asked = match self.asked_kernels_per_sec {
            Some(rate) => count(rate.into()),
            None => "max".into(),
        };
        [
            asked,
            cell(reached, count),
            cell(self.metrics.cpu_per_kernel_ns, nanoseconds),
            cell(self.metrics.agent_memory_peak_bytes, bytes),
            cell(self.metrics.total_memory_peak_bytes, bytes),
        ]
    }
}

/// A slope with no interval is taken as it is.
fn may_be_zero(slope: Metric) -> bool {
    match (slope.low, slope.high) {
        (Some(low), Some(high)) => low.0 * high.0 <= 0.0,
        _ => false,
    }
}

impl Fit {
    pub fn cpu_per_kernel_ns_at(&self, rate: f64) -> f64 {
        self.cpu_per_kernel_ns.value.0 + self.cpu_fixed_share.value.0 * 1e9 / (rate * self.gpus)
    }

    pub fn memory_bytes_at(&self, rate: f64) -> f64 {
        self.memory_fixed_bytes.value.0 + self.memory_bytes_per_1k_per_sec.value.0 * rate / 1e3
    }

    /// Where a slope's interval spans zero, or noise has made it negative, the figure in the middle of the range stands for both parts.
    pub fn in_words(&self) -> String {
        let from = self.from_kernels_per_sec.0;
        let to = self.to_kernels_per_sec.0;
        let cpu = if may_be_zero(self.cpu_fixed_share) || self.cpu_fixed_share.value.0 < 0.0 {
            format!("about {} of CPU a kernel", nanoseconds(self.cpu_per_kernel_ns_at(from.midpoint(to))))
        } else {
            let each = nanoseconds(self.cpu_per_kernel_ns.value.0);
            format!("{each} of CPU a kernel, plus {} of a CPU", percent(self.cpu_fixed_share.value.0))
        };
        let memory = if may_be_zero(self.memory_bytes_per_1k_per_sec)
            || self.memory_bytes_per_1k_per_sec.value.0 < 0.0
        {
            format!("about {} of memory", bytes(self.memory_bytes_at(from.midpoint(to))))
        } else {
            let fixed = bytes(self.memory_fixed_bytes.value.0);
            let each = bytes(self.memory_bytes_per_1k_per_sec.value.0);
            format!("{fixed} of memory, plus {each} for each 1,000/s")
        };
        format!("Fit from {} to {}/s: {cpu}; {memory}.", count(from), count(to))
    }
}
