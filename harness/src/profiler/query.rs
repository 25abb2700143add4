//! Output that must be asked for, because the profiler has sent it elsewhere.

use std::fmt;
use std::time::Duration;

use selftest_capture::Format;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::template::Template;

/// Whom to ask for a profiler's output, and what may be there.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Query {
    pub place: Place,
    pub subjects: Vec<Subject>,
    /// The time that the output may take to arrive.
    pub within: Duration,
}

/// Whom to ask.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Place {
    /// The command of a description's `[output] query`.
    Command {
        /// They may hold credentials, so they are not saved.
        #[serde(skip)]
        words: Vec<Template>,
        format: Format,
    },
    Backend(Backend),
}

/// What a query asks about.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Samples,
    Kernels,
}

impl Query {
    /// The most that asking can take, with a second trial in which the agent is left running.
    pub fn allowance(&self) -> Duration {
        self.within * 4
    }

    /// The format that its answers are in, or the nearest to it.
    pub fn format(&self) -> Format {
        match self.place {
            Place::Command { format, .. } => format,
            Place::Backend(_) => Format::Pprof,
        }
    }
}

/// It reads as the subject of a sentence.
impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Command { .. } => out.write_str("the query"),
            Self::Backend(backend) => write!(out, "{} at {}", backend.kind.name(), backend.address),
        }
    }
}
