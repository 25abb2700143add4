//! The profiler under test: how it gets to the workload, and what it promises.

pub mod backend;
pub mod candidates;
pub mod description;
pub mod launcher;
pub mod need;
pub mod query;
pub mod reference;
pub mod template;
pub mod vendor;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use selftest_capture::{Format, GpuApi};
use selftest_protocol::injection::Recording;
use selftest_protocol::workload::Api;
use serde::{Deserialize, Serialize};

use self::description::{Gpu, Output, SampleClock, Unwinds};
use self::launcher::Dialect;
use self::need::Need;
use self::query::{Place, Query, Subject};
use self::reference::Collector;
use self::template::Template;
use crate::units::Bytes;

/// A profiler's description, with the options of this run applied to it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Profiler {
    pub name: String,
    /// A fingerprint of its agent and its library.
    pub version: Option<String>,
    pub needs: Vec<Need>,
    pub library: Library,
    pub agent: Option<Agent>,
    /// Every profiled workload gets these. The injection variable is not among them. They may hold credentials, so
    /// they are not saved.
    #[serde(skip)]
    pub workload_env: BTreeMap<String, String>,
    pub samples_pcs: bool,
    pub memory: MemoryPromise,
    pub gpu: Gpu,
    /// The faults that were planted in it, as `--plant` takes them.
    pub planted: Vec<String>,
    /// It is set where the output must be asked for. Its agent then has no output of its own.
    #[serde(default)]
    pub query: Option<Query>,
}

/// The part of a profiler that the CUDA driver loads into the workload.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Library {
    /// It has none, or its launcher brings one.
    #[default]
    None,
    /// The library inside this executable, which keeps counts that we can read.
    Embedded(Recording),
    /// Anybody's library.
    File(PathBuf),
}

/// Where we learn which kernels a profiler recorded.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KernelSource {
    /// Its library counts its own callbacks and records, and reports each call to CUPTI.
    LibraryCounts,
    LauncherOutput,
    Query,
    /// Only probes can tell what it does.
    None,
}

/// What a profiler says of the growth of its memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum MemoryPromise {
    #[default]
    None,
    Flat,
    /// It grows by no more than this.
    Cap(Bytes),
}

/// The part of a profiler that samples CPU stacks. It runs beside the workload, or launches it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Agent {
    /// The pid, the command and the process names are the ways to come by it, in this order.
    pub pid: Option<u32>,
    /// It may hold credentials, so it is not saved.
    #[serde(skip)]
    pub command: Option<Vec<Template>>,
    #[serde(default)]
    pub process_names: Vec<String>,

    pub unwinds: Unwinds,
    pub samples_per_sec: Option<u32>,
    #[serde(default)]
    pub samples_by: SampleClock,
    /// It gives up unless it finds a Python process as it starts.
    #[serde(default)]
    pub only_python: bool,
    /// What to do when its stacks name no Python function.
    #[serde(default)]
    pub python_fix: Option<String>,
    pub ready_within: Duration,
    pub flush_within: Duration,
    pub output: Option<Output>,
    /// The live log of one that is running.
    pub log: Option<PathBuf>,
    /// It is set for one that starts every profiled workload itself.
    pub launcher: Option<Dialect>,
    /// It is set for one whose program does another job beside kernels: it serves the library's records.
    pub collector: Option<Collector>,
    /// The library works without it, and it needs all that our probes need. Where it cannot run, that is a limit of
    /// the node and no fault.
    pub is_optional: bool,
    pub has_planted_fault: bool,
    /// The share of a CPU that it promises to stay under when there are no kernels.
    pub idle_cpu_share: f64,
}

impl Agent {
    pub fn has_output(&self) -> bool {
        self.output.is_some() || self.launcher.is_some_and(|dialect| dialect.vendor().sets_output())
    }

    /// Whether it runs beside the GPU workload just as beside the CPU workload, since its library may depend on it.
    pub fn runs_beside_kernels(&self) -> bool {
        self.launcher.is_none() && self.collector.is_none()
    }

    fn output_format(&self) -> Option<Format> {
        Some(self.output.as_ref()?.format)
    }
}

impl Profiler {
    /// Its agent, if that starts the workload.
    pub fn launcher(&self) -> Option<&Agent> {
        self.agent.as_ref().filter(|agent| agent.launcher.is_some())
    }

    /// Whether it is a launcher whose output has kernels in it.
    pub fn traces_kernels(&self) -> bool {
        let Some(agent) = self.launcher() else { return false };
        match agent.output_format() {
            Some(format) => format.has_kernels(),
            None => agent.has_output(),
        }
    }

    pub fn query_for(&self, subject: Subject) -> Option<&Query> {
        self.query.as_ref().filter(|query| query.subjects.contains(&subject))
    }

    /// Its backend as `--backend` takes it.
    pub fn backend_in_words(&self) -> Option<String> {
        match &self.query.as_ref()?.place {
            Place::Backend(backend) => Some(backend.to_string()),
            Place::Command { .. } => None,
        }
    }

    pub fn kernel_source(&self) -> KernelSource {
        match self.library {
            _ if self.traces_kernels() => KernelSource::LauncherOutput,
            Library::Embedded(_) => KernelSource::LibraryCounts,
            _ if self.query_for(Subject::Kernels).is_some() => KernelSource::Query,
            Library::File(_) | Library::None => KernelSource::None,
        }
    }

    /// The API through which the workload must launch for this profiler to see it.
    pub fn api(&self) -> Api {
        let Some(Agent { launcher: Some(dialect), output, .. }) = &self.agent else { return Api::Cuda };
        match output {
            Some(output) if output.format.gpu_api() == Some(GpuApi::Hip) => Api::Hip,
            Some(_) => Api::Cuda,
            None => dialect.vendor().api(),
        }
    }

    pub fn library_file(&self) -> Option<&Path> {
        match &self.library {
            Library::File(path) => Some(path),
            Library::Embedded(_) | Library::None => None,
        }
    }
}
