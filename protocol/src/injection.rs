//! The injection library's orders, and its account of what it saw.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Holds [`Settings`] as JSON.
pub const SETTINGS_VARIABLE: &str = "SELFTEST_INJECTION";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    /// New for each trial, so whatever is in it belongs to that trial.
    pub folder: PathBuf,
    pub task: Task,
}

pub fn journal_path(folder: &Path, pid: u32) -> PathBuf {
    folder.join(format!("library-{pid}.jsonl"))
}

pub fn counters_path(folder: &Path, pid: u32) -> PathBuf {
    folder.join(format!("library-{pid}.counters"))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Task {
    /// Be the reference profiler.
    Record(Recording),
    /// Load this library as the driver would, and watch what it does.
    Forward(PathBuf),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Recording {
    /// `None` is to search for it.
    pub cupti: Option<PathBuf>,
    pub pc_sampling: bool,
    /// The most device buffers that CUPTI may take. `None` leaves its own limit.
    pub device_buffers: Option<u32>,
    /// The records after which an activity buffer counts as full. `None` is as many as fit.
    pub records_per_buffer: Option<u32>,
    /// It counts the records of every kernel, and not only those of our native workload.
    #[serde(default)]
    pub counts_any_kernel: bool,
    pub faults: Vec<Fault>,
}

impl Recording {
    pub fn has(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }
}

/// A defect planted in the reference profiler, to show that the harness catches it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// Burn this much in every launch call.
    Cost(Duration),
    /// The same, but only from the start of the agent on, and still after its stop.
    Linger(Duration),
    /// Sleep this long in every launch call.
    Sleep(Duration),
    /// Sleep this long in every thousandth launch call.
    Stall(Duration),
    /// Burn this much for every kernel record, on the library's own threads.
    Background(Duration),
    /// Lose this much memory in every launch call.
    Leak {
        bytes: u64,
    },
    /// Lose this much of the GPU's memory for every launch call.
    GpuLeak {
        bytes: u64,
    },
    /// Silently discard this share of the kernel records.
    Drop {
        share: f64,
    },
    Hang,
    Crash,
    /// Look for CUPTI where there is none.
    NoCupti,
    /// Return 0 from `InitializeInjection`.
    InitFails,
    /// Initialise, and leave CUPTI alone.
    NoSubscribe,
    /// Ask for no callback for `cuLaunchKernelEx`.
    MissLaunchEx,
    /// Fetch the PC samples, and discard them.
    DropPcSamples,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// Our library is in the process.
    Loaded,
    /// The forwarder could not load its target, or found no entry point in it.
    TargetRefused(LoadError),
    /// The profiler's `InitializeInjection` returned this.
    Initialised(i32),
    CuptiTaken(Cupti),
    /// The library loaded this CUPTI, could not use it, and went on to the next.
    CuptiPassedOver(Cupti, Unsuitable),
    CuptiMissing {
        tried: Vec<String>,
    },
    /// The first result of a CUPTI function, or its first error after that.
    Called(Call),
    /// CUPTI reported a problem that it met in the background.
    Notified(Notice),
    /// This CUPTI had a subscriber before the forwarder loaded its target.
    HeldBefore(Cupti),
    /// What the forwarder found once the launches were over.
    Probed(Hold),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Unsuitable {
    TooOldToSample,
    /// `cuptiSubscribe` returned this.
    Refused(CuptiResult),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub severity: Severity,
    pub result: CuptiResult,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    Warning,
    /// CUPTI recovers from it.
    Error,
    /// CUPTI shuts itself down.
    Fatal,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum LoadError {
    PathMissing,
    Loader(String),
    NoEntryPoint,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cupti {
    pub path: String,
    /// What `cuptiGetVersion` says.
    pub api_version: Option<u32>,
}

impl Cupti {
    /// PC sampling works beside kernel records from CUDA 12.8 Update 1. Plain 12.8 has this API version too.
    pub const OLDEST_FOR_SAMPLING: u32 = 26;

    pub fn is_too_old_to_sample(&self) -> bool {
        self.api_version.is_some_and(|version| version < Self::OLDEST_FOR_SAMPLING)
    }

    /// The CUDA release that it belongs to. From 13.0 the API version spells the release; 12.x counts up to 28.
    pub fn cuda_major(&self) -> Option<u32> {
        self.api_version.map(|version| if version >= 130_000 { version / 10_000 } else { 12 })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub function: String,
    pub result: CuptiResult,
}

/// A plain number, because a newer CUPTI may return a code that no enum of ours has.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[repr(transparent)]
pub struct CuptiResult(pub u32);

impl CuptiResult {
    pub const SUCCESS: Self = Self(0);
    /// From `cuptiSubscribe`, it means that this CUPTI does not know the GPU.
    pub const INVALID_DEVICE: Self = Self(2);
    pub const INVALID_OPERATION: Self = Self(7);
    pub const OUT_OF_MEMORY: Self = Self(8);
    pub const HARDWARE_BUSY: Self = Self(26);
    pub const NOT_SUPPORTED: Self = Self(27);
    pub const INSUFFICIENT_PRIVILEGES: Self = Self(35);
    pub const MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED: Self = Self(39);
}

/// Whether another party's library has taken hold of CUPTI.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Hold {
    /// Our subscription was refused, because there is one already.
    Subscribed(Cupti),
    /// It has no subscriber and no activity buffers.
    Unused(Cupti),
    /// It has no subscriber, but may be collecting activity records, which needs none.
    MaybeActivityOnly(Cupti),
    /// It answered our subscription with another error.
    Unanswered(Cupti, CuptiResult),
    /// No CUPTI can be called, but this file seems to contain one.
    LinkedIn(String),
    NotLoaded,
}
