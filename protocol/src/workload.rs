//! The workload's orders, and its account of what it did.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sample::Sample;

/// The kernels' names in their source. A job's marker goes after each.
pub const TICK_KERNEL: &str = "selftest_tick";
pub const SPIN_KERNEL: &str = "selftest_spin";

/// The name of a kernel in a job that has this marker.
pub fn marked(kernel: &str, marker: Option<&str>) -> String {
    match marker {
        Some(marker) => format!("{kernel}_{marker}"),
        None => kernel.into(),
    }
}

/// The work of one process. It is the workload's only argument, as JSON. A byte on standard input starts it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub api: Api,
    pub device: u32,
    pub threads: u32,
    /// In each kernel. A block has one thread.
    pub blocks: u32,
    pub shape: Shape,
    pub wait: Wait,
    pub phases: Vec<Phase>,
    pub sample_every: Duration,
    /// After the phases, it finds out whether the injected library is still told of launches.
    pub checks_listening: bool,
    pub journal: PathBuf,
    /// It goes into the kernels' names, so that a backend can tell them from those of any other run.
    pub marker: Option<String>,
    /// It waits for a byte on standard input before the measured phase, and again after it.
    pub pauses: bool,
    /// With this, it records the measured phase through CUPTI itself, as a framework's profiler does.
    pub own_session: Option<Subscribes>,
}

/// When a workload that profiles itself subscribes to CUPTI.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Subscribes {
    /// Before it starts the driver, and so before an injected library can.
    First,
    WithItsSession,
}

/// What came of a workload's own profiling session.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum OwnSession {
    /// It ran so many kernels or operations while the session was on, and the session has so many of them.
    Ended {
        ran: u64,
        recorded: u64,
    },
    /// CUPTI refused to start it, with this error.
    Refused(u32),
    NoCupti,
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
    /// These two stand around a measured phase that has a profiler to itself.
    Before,
    Afterwards,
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
    /// Set up, and waiting for a byte on standard input, or for its end.
    Ready,
    /// Between two phases, and waiting in the same way.
    Paused,
    Profiled(OwnSession),
    PhaseStarted(Role, Sample),
    Sampled(Sample),
    PhaseEnded(PhaseResult, Sample),
    Finished(Totals),
    Failed(Failure),
    /// The exit handlers have run, and all threads have used this much CPU since the last phase.
    Exited {
        cpu: Duration,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct PhaseResult {
    pub kernels: u64,
    pub calls: u64,
    /// Those of the calls that were `cuLaunchKernelEx`.
    pub extended_calls: u64,
    /// From the first beat to the end of the last one, on the slowest thread.
    pub launching: Duration,
    /// The same, until the device had run everything.
    pub until_idle: Duration,
    pub launch_time: Spread,
    /// How long after it was due each beat began.
    pub lateness: Spread,
    #[serde(default)]
    pub stalls: Option<Stalls>,
}

/// The longest launch calls of a phase. The time that a call was kept from its CPU is not in them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Stalls {
    pub longest: Duration,
    pub second_longest: Duration,
    /// The most that one call slept for.
    pub longest_asleep: Duration,
    /// The longest that the machine held a thread up between two calls, while it seemed to have its CPU.
    pub longest_interruption: Duration,
}

impl Stalls {
    /// A call that takes longer than this may have lost its CPU, and is worth a system call to find out. Shorter ones
    /// are not counted here.
    pub const SHORTEST: Duration = Duration::from_micros(20);

    pub fn merge(&mut self, other: Self) {
        self.second_longest =
            self.longest.min(other.longest).max(self.second_longest).max(other.second_longest);
        self.longest = self.longest.max(other.longest);
        self.longest_asleep = self.longest_asleep.max(other.longest_asleep);
        self.longest_interruption = self.longest_interruption.max(other.longest_interruption);
    }
}

impl PhaseResult {
    /// A launch only queues its kernel, so the time that the device then needed to catch up counts too.
    pub fn took(&self) -> Duration {
        /// Waking the thread that waits for the device, or for another process's turn on it to end.
        const USUAL_WAIT: Duration = Duration::from_millis(10);
        self.launching.max(self.until_idle.saturating_sub(USUAL_WAIT))
    }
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
    /// Those of the calls that were `cuLaunchKernelEx`.
    pub extended_calls: u64,
    /// The device's own count.
    pub executed: u64,
    /// Whether the library that the injection variable names was loaded at the end.
    pub injected: bool,
    /// It is `None` if the job did not ask.
    #[serde(default)]
    pub listening: Option<Listening>,
}

/// Whether the injected library's own code ran for the launches that came after all the others.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Listening {
    /// It ran during the launch calls.
    ToCalls,
    /// It ran when CUPTI was made to hand over the records of those launches.
    ToRecords,
    Not,
    /// It runs when nothing is launched too.
    AlwaysRunning,
    /// The kernel would not show it, or some of the code has probes in it.
    Hidden,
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
