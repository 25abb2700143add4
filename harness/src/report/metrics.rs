//! The figures of a run. One that was not measured is `None`, never zero.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

/// A figure, with its 95% interval if it is an estimate.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Metric {
    pub value: Number,
    pub low: Option<Number>,
    pub high: Option<Number>,
}

impl Metric {
    pub fn exact(value: f64) -> Option<Self> {
        Some(Self { value: Number::finite(value)?, low: None, high: None })
    }

    /// The most that it can be, if it cannot be told from zero. Such a figure is shown as that bound.
    pub fn bound(self) -> Option<Number> {
        if self.low?.0 > 0.0 { None } else { Some(Number(self.high?.0.max(0.0))) }
    }

    /// The ends of its interval as a plot draws them. An end that it lacks is at its value.
    pub fn drawn_ends(self) -> [f64; 2] {
        [self.low, self.high].map(|end| end.unwrap_or(self.value).0)
    }
}

/// Written with at most three decimals, and as an integer when it is one.
#[derive(Debug, Clone, Copy, PartialEq, JsonSchema)]
pub struct Number(pub f64);

impl Number {
    pub fn finite(number: f64) -> Option<Self> {
        if number.is_finite() { Some(Self(number)) } else { None }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rounded = (self.0 * 1000.0).round() / 1000.0;
        if rounded.fract() == 0.0 {
            serializer.serialize_i64(rounded as i64)
        } else {
            serializer.serialize_f64(rounded)
        }
    }
}

// Every figure that a run can measure. The end of a name gives its unit.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Metrics {
    pub kernels_per_sec: Option<Metric>,
    pub max_kernels_per_sec: Option<Metric>,
    pub kernels_launched: Option<Metric>,
    pub kernels_executed: Option<Metric>,
    pub kernels_recorded: Option<Metric>,
    pub launches_promised: Option<Metric>,
    pub launch_callbacks: Option<Metric>,
    pub records_dropped: Option<Metric>,
    pub pc_samples: Option<Metric>,
    pub pc_samples_dropped: Option<Metric>,
    pub lateness_median_ns: Option<Metric>,
    pub lateness_p99_ns: Option<Metric>,
    pub launch_baseline_ns: Option<Metric>,
    pub launch_overhead_ns: Option<Metric>,
    pub launch_overhead_median_ns: Option<Metric>,
    pub launch_overhead_p99_ns: Option<Metric>,
    pub launch_slowdown_share: Option<Metric>,
    pub launch_before_start_ns: Option<Metric>,
    pub launch_while_running_ns: Option<Metric>,
    pub launch_after_stop_ns: Option<Metric>,
    pub longest_launch_ns: Option<Metric>,
    pub cpu_per_kernel_ns: Option<Metric>,
    pub background_cpu_per_kernel_ns: Option<Metric>,
    pub helper_cpu_per_kernel_ns: Option<Metric>,
    pub agent_cpu_per_kernel_ns: Option<Metric>,
    pub bpf_cpu_per_kernel_ns: Option<Metric>,
    pub exit_cpu_per_kernel_ns: Option<Metric>,
    pub agent_cpu_share: Option<Metric>,
    pub metering_cpu_share: Option<Metric>,
    pub flat_out_baseline_per_sec: Option<Metric>,
    pub flat_out_profiled_per_sec: Option<Metric>,
    pub throughput_lost_share: Option<Metric>,
    pub memory_bytes_per_kernel: Option<Metric>,
    pub memory_peak_bytes: Option<Metric>,
    pub memory_baseline_bytes: Option<Metric>,
    pub agent_memory_peak_bytes: Option<Metric>,
    pub agent_memory_limit_bytes: Option<Metric>,
    pub other_memory_peak_bytes: Option<Metric>,
    pub total_memory_peak_bytes: Option<Metric>,
    pub gpu_memory_added_bytes: Option<Metric>,
    pub gpu_memory_bytes_per_kernel: Option<Metric>,
    pub seconds_to_oom: Option<Metric>,
    pub seconds_to_gpu_full: Option<Metric>,
    pub export_seconds: Option<Metric>,
    pub seconds_to_arrive: Option<Metric>,
    pub samples_on_target: Option<Metric>,
    pub samples_reached_root: Option<Metric>,
    pub samples_per_sec: Option<Metric>,
    pub seconds_to_first_sample: Option<Metric>,
    pub samples_delivered: Option<Metric>,
    pub stacks_correct_share: Option<Metric>,
    pub agent_bpf_memory_bytes: Option<Metric>,
    pub agent_bpf_run_time_ns: Option<Metric>,
    pub operations_run: Option<Metric>,
    pub job_slowdown_share: Option<Metric>,
    pub job_memory_added_bytes: Option<Metric>,
}
