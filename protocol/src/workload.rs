//! The workload's orders, and its account of what it did.

use std::ops::{Add, Sub};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const TICK_KERNEL: &std::ffi::CStr = c"selftest_tick";
pub const SPIN_KERNEL: &std::ffi::CStr = c"selftest_spin";

/// The work of one process. It is the workload's only argument, as JSON. A byte on standard input starts it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub api: Api,
    pub device: u32,
    pub threads: u32,
    pub shape: Shape,
    pub wait: Wait,
    pub phases: Vec<Phase>,
    pub sample_every: Duration,
    pub journal: PathBuf,
}

/// The library through which the workload reaches its GPU.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    Cuda,
    Hip,
}

/// What a thread does on each beat of its schedule.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Steady,
    Burst { kernels: u32 },
    Graph { kernels: u32 },
}

impl Shape {
    pub fn kernels_per_beat(self) -> u32 {
        match self {
            Self::Steady => 1,
            Self::Burst { kernels } | Self::Graph { kernels } => kernels,
        }
    }

    pub fn calls_per_beat(self) -> u32 {
        match self {
            Self::Steady | Self::Graph { .. } => 1,
            Self::Burst { kernels } => kernels,
        }
    }
}

/// How a thread passes the time between beats.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Wait {
    /// Exact, but takes a CPU for each thread.
    Spin,
    Sleep,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kernel {
    Tick,
    Spin(Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    WarmUp,
    Measured,
    FlatOut,
}

/// One schedule, which every thread follows.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Phase {
    pub role: Role,
    pub kernel: Kernel,
    /// `None` is flat out.
    pub beats_per_sec: Option<f64>,
    pub beats: u64,
    /// A thread that falls behind stops here, with beats left over.
    pub time_limit: Duration,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Event {
    /// Under a launcher, this is how the harness learns the pid.
    Started {
        pid: u32,
    },
    /// Set up, and waiting for standard input to close.
    Ready,
    PhaseStarted(Role, Sample),
    Sampled(Sample),
    PhaseEnded(PhaseResult, Sample),
    Finished(Totals),
    Failed(Failure),
}

/// Running totals of a process.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub kernels: u64,
    /// Wall time inside launch calls.
    pub in_launch: Duration,
    /// CPU time of the threads that the workload did not start: the driver's and the profiler's.
    pub background_cpu: Duration,
    /// Time that the launching threads were ready to run and had no CPU.
    pub cpu_wait: Duration,
    /// Resident and swapped.
    pub memory_bytes: u64,
}

impl Add for Sample {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            kernels: self.kernels + other.kernels,
            in_launch: self.in_launch + other.in_launch,
            background_cpu: self.background_cpu + other.background_cpu,
            cpu_wait: self.cpu_wait + other.cpu_wait,
            memory_bytes: self.memory_bytes + other.memory_bytes,
        }
    }
}

/// What changed between two samples.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Window {
    pub kernels: u64,
    pub in_launch: Duration,
    pub background_cpu: Duration,
    pub cpu_wait: Duration,
    pub growth_bytes: i64,
}

impl Sub for Sample {
    type Output = Window;

    fn sub(self, earlier: Self) -> Window {
        Window {
            kernels: self.kernels.saturating_sub(earlier.kernels),
            in_launch: self.in_launch.saturating_sub(earlier.in_launch),
            background_cpu: self.background_cpu.saturating_sub(earlier.background_cpu),
            cpu_wait: self.cpu_wait.saturating_sub(earlier.cpu_wait),
            growth_bytes: self.memory_bytes.wrapping_sub(earlier.memory_bytes).cast_signed(),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct PhaseResult {
    pub kernels: u64,
    pub calls: u64,
    /// From the first beat to the end of the last one, on the slowest thread.
    pub launching: Duration,
    /// The same, until the device had run everything.
    pub until_idle: Duration,
    pub launch_time: Spread,
    /// How long after it was due each beat began.
    pub lateness: Spread,
    /// In use on the whole device when the phase ended. Processes that share the device all see the same total.
    pub gpu_memory_bytes: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub median: Duration,
    pub p99: Duration,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub launched: u64,
    pub calls: u64,
    /// The device's own count.
    pub executed: u64,
    /// Whether the library that the injection variable names was loaded at the end.
    pub injected: bool,
}

/// A step that the workload could not take.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    /// The driver's result code, where the driver refused.
    pub code: Option<u32>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), code: None }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}
