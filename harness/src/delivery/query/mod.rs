//! Output that must be asked for. To add a backend, write one [`Question`] and list it in [`question_for`].

mod command;
mod http;
mod labelled;
mod parca;
pub mod polling;
mod pyroscope;
mod tally;
mod zymtrace;

use std::path::PathBuf;
use std::time::Duration;

use selftest_capture::{Capture, Error, Trace, Weighed};

use self::http::Client;
use self::labelled::Labelled;
use crate::host::deadline::Deadline;
use crate::profiler::backend::BackendKind;
use crate::profiler::query::{Place, Subject};
use crate::profiler::template::Values;
use crate::record::query::AskError;
use crate::record::truth::Truth;
use crate::text::masked;

/// So long before the trial, a node that is being profiled has sent something.
const NODE_SEEN_WITHIN_SECONDS: u64 = 600;

/// What is looked for.
#[derive(Clone)]
pub struct Sought {
    pub subject: Subject,
    /// The names of the processes. Our own workloads have one, which is their marker.
    pub names: Vec<String>,
    pub pids: Vec<u32>,
    /// What the first of those did.
    pub truth: Truth,
    /// The workload's own files.
    pub programs: Vec<PathBuf>,
    pub node: String,
    /// These hold the time that is asked about.
    pub values: Values,
}

impl Sought {
    /// Whether other runs, on this node or another, may have the same names.
    fn has_common_names(&self) -> bool {
        self.truth.marker.is_none()
    }
}

/// How long one ask may take, with all its requests.
#[derive(Clone, Copy)]
struct Bounds<'a> {
    timeout: Duration,
    deadline: &'a Deadline,
}

/// What came back, before it is known how much of it is this run's.
enum Answer {
    Trace(Box<Trace>),
    /// Stacks whose counts are nanoseconds.
    Timed(Capture),
    Total(u64),
}

impl Answer {
    fn nothing() -> Self {
        Self::Trace(Box::default())
    }

    fn of_pprof(profile: Result<Weighed, Error>) -> Result<Self, AskError> {
        match profile {
            Ok(Weighed::Counts(capture)) => Ok(Self::Trace(Box::new(capture.into()))),
            Ok(Weighed::Nanoseconds(capture)) => Ok(Self::Timed(capture)),
            Err(Error::Empty) => Ok(Self::nothing()),
            Err(error) => Err(AskError::Unreadable(masked(&error.to_string()))),
        }
    }
}

/// One way of asking. It only ever reads.
trait Question {
    fn ask(&mut self, sought: &Sought, bounds: Bounds) -> Result<Answer, AskError>;

    /// Whether anything has come from this node lately. It is `None` where that cannot be told.
    fn knows_node(&mut self, _sought: &Sought, _bounds: Bounds) -> Option<bool> {
        None
    }

    /// Whether its last answer was of this node alone. A description's own query answers for that itself.
    fn keeps_nodes_apart(&self) -> bool {
        true
    }
}

fn question_for(place: &Place) -> Box<dyn Question> {
    let backend = match place {
        Place::Command { words, format } => {
            return Box::new(command::QueryCommand { words: words.clone(), format: *format });
        }
        Place::Backend(backend) => backend,
    };
    let client = Client::new(&backend.address);
    let scope = backend.scope.clone();
    match backend.kind {
        BackendKind::Parca => Box::new(Labelled::new(parca::Parca(client))),
        BackendKind::Pyroscope => Box::new(Labelled::new(pyroscope::Pyroscope::new(client, scope))),
        BackendKind::Zymtrace => Box::new(zymtrace::Zymtrace::new(client, scope)),
    }
}
