//! What came of asking for a profiler's output.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::profiler::query::Subject;

/// All the asking about one subject in one trial.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QueryRecord {
    pub subject: Subject,
    /// Whom it asked, as the subject of a sentence.
    pub place: String,
    /// The names of the processes that it asked about.
    pub names: Vec<String>,
    pub asks: u32,
    /// The time that the output was allowed, and the time for which it was asked for.
    pub within: Duration,
    pub waited: Duration,
    /// What the latest answer had of this run. It is `None` if no answer came.
    pub found: Option<Found>,
    pub arrival: Arrival,
    /// The time from the end of the work until the first answer that had as much as the last.
    pub arrived_after: Option<Duration>,
    /// Why the last ask got no answer, if it got none.
    pub failure: Option<AskError>,
    /// Whether the backend has anything recent from this node. That is asked only when it has nothing of this run.
    pub knows_node: Option<bool>,
    pub agent_stop: AgentStop,
    /// The time for which the workload warmed up, of which a total may have samples too.
    pub warm_up: Duration,
    /// Why what was found of a user's job may be somebody else's.
    pub doubt: Option<Doubt>,
}

/// What an answer has of this run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Found {
    /// So many samples of the measured work. Their stacks are in the profiler's record.
    Stacks(u64),
    /// So many samples or kernels, of which nothing more is known.
    Total(u64),
    /// The kernels' time on the GPU, from a backend that keeps no count.
    KernelTime(Duration),
    /// The answer says nothing of this subject.
    NotKept,
}

/// Whether all that was due has arrived.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Arrival {
    Incomplete,
    InTime,
    Late,
}

/// When an agent that we started was stopped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum AgentStop {
    /// At once if nothing has arrived, since many agents send only when they are stopped.
    #[default]
    Early,
    /// When its output had arrived, or had had its time. So it is for an agent that we do not stop at all.
    AfterWaiting,
}

/// A user's job has no marker, so it is found by its names alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Doubt {
    /// This other process on the node has one of those names, and was at work meanwhile.
    Namesake {
        pid: u32,
        name: String,
    },
    OtherNodes,
}

/// Why an ask got no answer. Its text is masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Error)]
pub enum AskError {
    #[error("could not be reached: {0}")]
    Unreachable(String),
    #[error("refused us: {0}")]
    Refused(String),
    #[error("sends us on to {0}, and selftest follows no redirect")]
    Redirected(String),
    #[error("is too busy: {why}")]
    Busy { why: String, retry_after: Option<Duration> },
    #[error("failed: {0}")]
    Failed(String),
    #[error("gave an answer that cannot be read: {0}")]
    Unreadable(String),
    #[error("has a layout that selftest does not know: {0}")]
    UnknownLayout(String),
}

impl Found {
    pub fn is_nothing(self) -> bool {
        matches!(self, Self::Stacks(0) | Self::Total(0) | Self::KernelTime(Duration::ZERO))
    }
}

impl QueryRecord {
    /// Whether the output may be missing only because its agent was stopped before its turn to send had come.
    pub fn needs_patience(&self) -> bool {
        self.agent_stop == AgentStop::Early && self.arrival == Arrival::Incomplete && self.failure.is_none()
    }
}
