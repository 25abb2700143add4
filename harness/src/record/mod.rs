//! All that a run saw, as plain data with no opinion about it.

pub mod beside;
pub mod command;
pub mod cpu;
pub mod doctor;
pub mod flame;
pub mod gpu;
pub mod inspect;
pub mod job;
pub mod launcher;
pub mod node;
pub mod output;
pub mod probes;
pub mod profiler;
pub mod python;
pub mod query;
pub mod saved;
pub mod sweep;
pub mod trial;
pub mod truth;

use std::time::{Duration, SystemTime};

use selftest_protocol::workload::Failure;
use serde::{Deserialize, Serialize};

use crate::units::Bytes;

/// What every command knows about its own run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub node: Node,
    pub started: SystemTime,
    pub elapsed: Duration,
    pub stopped: Option<Stop>,
}

/// The machine that a command ran on.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Node {
    pub hostname: String,
    pub kernel: String,
    pub arch: String,
    pub cpus: usize,
    /// Outside that namespace, a node-wide agent knows our processes by other pids.
    pub initial_pid_namespace: bool,
}

/// Why a whole command stopped before its end.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stop {
    TimedOut,
    Interrupted,
}

/// How a trial ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Clean,
    /// The workload itself gave up.
    Failed(Failure),
    /// It ended before its work did, or not with status 0.
    Died {
        stage: Stage,
        status: String,
    },
    Hung {
        stage: Stage,
        silent_for: Duration,
        threads: Vec<String>,
    },
    /// We stopped it at this much memory.
    Outgrew {
        ceiling: Bytes,
    },
    /// We stopped it when half of the GPU's free memory had been taken.
    FilledGpu,
    /// We stopped it because an agent that is not ours was nearing its own memory limit.
    Spared,
    /// The kernel killed a process at `--memory-limit`.
    OomKilled(Victim),
    /// The agent ended first, so there was no point in going on.
    AgentGone,
    Stopped(Stop),
}

impl Ending {
    pub fn stop(&self) -> Option<Stop> {
        match self {
            Self::Stopped(stop) => Some(*stop),
            _ => None,
        }
    }
}

/// Whom the kernel killed for lack of memory.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Victim {
    Workload,
    /// A launcher's own processes count as this too.
    Agent,
}

/// How far a process had come when it died or hung.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Starting,
    /// It had set itself up, and was waiting for the profiler or for the other processes.
    Ready,
    /// It holds the workload's own words for its work, which go after "while".
    Working(String),
    Exiting,
}
