//! The facts about pods and events that the checks need. Names and reasons are in lower case.
//!
//! Commands, variables and messages may hold secrets, so only what is drawn from them is kept.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// All that `kubectl` printed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Cluster {
    pub pods: Vec<Pod>,
    pub events: Vec<Event>,
    #[serde(default)]
    pub templates: Vec<Template>,
    #[serde(default)]
    pub nodes: Vec<Node>,
}

/// A DaemonSet, a Deployment or the like, from the cluster or from `helm template`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Template {
    /// The pod that it would make, under its own name.
    pub pod: Pod,
    /// Only a DaemonSet from the cluster has these.
    pub desired: Option<u64>,
    pub ready: Option<u64>,
}

/// A node, and the release of its kernel.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub kernel: String,
}

/// A pod's specification and status.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Pod {
    pub name: String,
    pub namespace: String,
    pub node: String,
    pub component: String,
    pub phase: String,
    pub started: Option<SystemTime>,
    pub host_pid: bool,
    pub containers: Vec<Container>,
    /// The statuses of its init containers come first.
    pub statuses: Vec<ContainerStatus>,
}

/// A container's specification.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Container {
    pub name: String,
    /// Its image or its program is named after a profiler's agent.
    pub runs_an_agent: bool,
    pub injection_variable: Option<InjectionVariable>,
    pub command_mentions_injection: bool,
    /// The switches for PC sampling that it sets, and whether each is on. One that is set from elsewhere counts as on.
    pub pc_switches: BTreeMap<String, bool>,
    pub has_env_from: bool,
    pub asks_for_gpu: bool,
    #[serde(default)]
    pub gpu_is_amd: bool,
    pub privileged: bool,
    pub runs_as_other_than_root: bool,
    /// The added capabilities, in upper case and without `CAP_`.
    pub capabilities: Vec<String>,
    pub mounts: Vec<Mount>,
}

/// How a container sets the injection variable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InjectionVariable {
    /// The value is masked.
    Value(String),
    ValueFrom,
}

/// A volume in a container.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Mount {
    pub at: String,
    pub host_path: Option<String>,
    /// It is an `emptyDir` that no other container could fill.
    pub stays_empty: bool,
}

impl Mount {
    pub fn covers(&self, path: &str) -> bool {
        !self.at.is_empty() && Path::new(path).starts_with(&self.at)
    }
}

/// What the kubelet says of a container.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ContainerStatus {
    pub name: String,
    pub restarts: u32,
    pub running: bool,
    pub started: Option<SystemTime>,
    pub waiting: Option<Waiting>,
    /// Its latest end.
    pub ended: Option<Termination>,
}

/// Why a container has not started.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Waiting {
    pub reason: String,
    pub pull_failure: Option<PullFailure>,
}

/// How a container ended.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Termination {
    pub reason: String,
    pub exit_code: i64,
}

/// An event, with what its message has the words for. The reason tells which of those readings applies.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Event {
    pub object: String,
    pub namespace: String,
    pub reason: String,
    pub refused_by: Option<AdmissionControl>,
    pub pull_failure: Option<PullFailure>,
    /// It is about a liveness probe or a startup probe.
    pub mentions_probe: bool,
}

/// Why an image could not be pulled.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullFailure {
    Unreachable,
    Unauthorized,
    NoSuchTag,
}

/// What can refuse to create a pod.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdmissionControl {
    PodSecurity,
    Webhook,
    Quota,
    SecurityContextConstraint,
    Other,
}
