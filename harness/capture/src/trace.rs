//! What a tracer's report holds: stacks, and for each process its kernels, ranges and calls.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Capture, Timeline};

/// All that is read from a profiler's file. A format that has only stacks leaves the rest empty.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// The version of the tool that wrote it.
    pub version: Option<String>,
    pub capture: Capture,
    /// The key is the pid. A process is listed only if the report has an event or a message of it.
    pub processes: BTreeMap<u32, Traced>,
    pub diagnostics: Vec<Diagnostic>,
    pub session: Session,
    /// It is set for an output that has nothing but totals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
}

/// The totals that an output gives. One that it says nothing of is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub samples: Option<u64>,
    pub kernels: Option<u64>,
}

/// What the tool was asked for, and where. Most tools leave all or most of it unsaid.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// The kinds of event that were traced, by the tool's own names for them.
    pub traced: Vec<String>,
    pub samples_asked: bool,
    pub system_wide: bool,
    pub duration: Option<Duration>,
    /// The longest time in which no process's main thread ran. A tool's own threads never rest for long.
    pub longest_pause: Option<Duration>,
    /// The program that was launched, without its arguments, and the folder that it was launched in.
    pub program: Option<String>,
    pub working_folder: Option<String>,
    pub hostname: Option<String>,
    pub install_folder: Option<String>,
    pub paranoid_level: Option<i32>,
    pub as_root: bool,
    pub has_gpu: bool,
    pub has_gpu_metrics: bool,
    /// Whether it was asked for whole stacks, where the file tells that from a stack of one frame.
    #[serde(default)]
    pub has_call_chains: bool,
    /// The profiler that wrote the file, where several write its format and the file tells which.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(default, skip_serializing_if = "Unit::is_samples")]
    pub unit: Unit,
    /// Whether the stacks are of threads that waited too, where the file says so.
    #[serde(default)]
    pub is_wall_clock: bool,
    /// Whether it was not meant to hold kernels, though its format can.
    #[serde(default)]
    pub omits_kernels: bool,
}

/// What the counts of a trace's stacks stand for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Unit {
    #[default]
    Samples,
    Nanoseconds,
    Microseconds,
    /// It is neither samples nor time. The text is a plural, such as `cycles`.
    Other(String),
}

impl Unit {
    pub fn is_samples(&self) -> bool {
        *self == Self::Samples
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Samples => "samples",
            Self::Nanoseconds => "nanoseconds",
            Self::Microseconds => "microseconds",
            Self::Other(name) => name,
        }
    }

    /// The time that so many of it make, if it is a unit of time.
    pub fn time(&self, count: u64) -> Option<Duration> {
        match self {
            Self::Nanoseconds => Some(Duration::from_nanos(count)),
            Self::Microseconds => Some(Duration::from_micros(count)),
            Self::Samples | Self::Other(_) => None,
        }
    }
}

/// What a trace holds of one process, besides its stacks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Traced {
    pub name: Option<String>,
    /// Kernel records by name, graph nodes included.
    pub kernels: BTreeMap<String, u64>,
    /// When the records with a sound time started, by kernel. It is empty if the format has no times.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kernel_times: BTreeMap<String, Timeline>,
    /// Kernel records with a zero or reversed time.
    pub bad_times: u64,
    /// Graph launches that were recorded whole, without their kernels.
    pub whole_graphs: u64,
    /// Calls into CUDA or HIP.
    pub gpu_calls: u64,
    /// NVTX ranges that were closed, by text.
    pub ranges: BTreeMap<String, u64>,
    /// Calls into the C library, by function.
    pub os_calls: BTreeMap<String, u64>,
    pub context_switches: u64,
    /// Calls of instrumented functions, by name.
    pub function_calls: BTreeMap<String, u64>,
    /// Readings of whole-process figures such as memory, which have no stack.
    pub process_samples: u64,
    /// Of the calls into CUDA or HIP, those that launched a kernel, and a graph.
    pub kernel_launches: u64,
    pub graph_launches: u64,
    /// Whether it waited for the GPU in any call.
    #[serde(default)]
    pub has_synchronised: bool,
    /// The time on a CPU, which its context switches give.
    pub on_cpu_ns: u64,
    /// The time in calls that wait for a socket's other end.
    #[serde(default)]
    pub socket_wait_ns: u64,
    /// The name that its first thread had last. A process's own name may be from before an exec.
    #[serde(default)]
    pub main_thread: Option<String>,
    /// The end of its standard error, where the tool stores that.
    #[serde(default)]
    pub error_output: Option<String>,
    /// Whether it had the threads that the tool's library starts.
    pub has_tool_threads: bool,
}

/// A message of the tool's about its own run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub pid: Option<u32>,
    pub severity: Severity,
    pub text: String,
}

impl Diagnostic {
    /// What a reader has to say of the file as a whole.
    pub(crate) fn warning(text: String) -> Self {
        Self { pid: None, severity: Severity::Warning, text }
    }
}

/// How serious a tool's message is, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Severity {
    Verbose,
    Info,
    Warning,
    Error,
}

impl From<Capture> for Trace {
    fn from(capture: Capture) -> Self {
        Self { capture, ..Self::default() }
    }
}

impl Trace {
    /// Counts add up, and equal stacks become one.
    pub fn merge(&mut self, other: Trace) {
        self.version = self.version.take().or(other.version);
        if self.session == Session::default() {
            self.session = other.session;
        }
        self.diagnostics.extend(other.diagnostics);
        for (pid, process) in other.processes {
            self.processes.entry(pid).or_default().merge(process);
        }
        self.capture.stacks.extend(other.capture.stacks);
        self.capture.merge_equal_stacks();
    }
}

impl Traced {
    pub(crate) fn add_gpu_calls(&mut self, function: &str, count: u64) {
        add(&mut self.gpu_calls, count);
        self.has_synchronised |= count > 0 && function.contains("Synchronize");
        if function.contains("GraphLaunch") {
            add(&mut self.graph_launches, count);
        } else if function.contains("Launch") && function.contains("Kernel") {
            add(&mut self.kernel_launches, count);
        }
    }

    pub(crate) fn merge_kernel_times(&mut self, name: String, times: Timeline) {
        match self.kernel_times.entry(name) {
            Entry::Occupied(mut known) => known.get_mut().merge(&times),
            Entry::Vacant(new) => {
                new.insert(times);
            }
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.name = self.name.take().or(other.name);
        add(&mut self.bad_times, other.bad_times);
        add(&mut self.whole_graphs, other.whole_graphs);
        add(&mut self.gpu_calls, other.gpu_calls);
        add(&mut self.context_switches, other.context_switches);
        add(&mut self.process_samples, other.process_samples);
        add(&mut self.kernel_launches, other.kernel_launches);
        add(&mut self.graph_launches, other.graph_launches);
        add(&mut self.on_cpu_ns, other.on_cpu_ns);
        add(&mut self.socket_wait_ns, other.socket_wait_ns);
        self.main_thread = self.main_thread.take().or(other.main_thread);
        self.error_output = self.error_output.take().or(other.error_output);
        self.has_synchronised |= other.has_synchronised;
        self.has_tool_threads |= other.has_tool_threads;
        add_all(&mut self.kernels, other.kernels);
        add_all(&mut self.ranges, other.ranges);
        add_all(&mut self.os_calls, other.os_calls);
        add_all(&mut self.function_calls, other.function_calls);
        for (name, times) in other.kernel_times {
            self.merge_kernel_times(name, times);
        }
    }
}

fn add_all(sums: &mut BTreeMap<String, u64>, counts: BTreeMap<String, u64>) {
    for (name, count) in counts {
        add(sums.entry(name).or_default(), count);
    }
}

pub(crate) fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}
