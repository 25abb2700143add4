//! The CPU workload's orders, and its account of what it did.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::workload::OwnSession;

/// Stands in the workload's function names and build id. The harness replaces it with a fresh mark for each run,
/// so that no stale output and no other process can have this run's frames.
pub const MARK_PLACEHOLDER: &[u8; 8] = b"MARKMARK";

/// The known functions are `selftest_<mark>_<role>`. These are the chain's roles, from the root.
pub const CHAIN: [&str; 3] = ["root", "outer", "inner"];
/// Recurs between `outer` and `inner` in the deep shape.
pub const DEEP: &str = "deep";
/// Stands between them in the shape with large frames.
pub const LARGE: &str = "large";
/// `inner` calls these for 60%, 30% and 10% of its time.
pub const LEAVES: [&str; 3] = ["major", "middle", "minor"];
/// The leaf while the profiler gets ready. Stacks that end in it are not judged.
pub const WARM_UP_LEAF: &str = "warm";

pub const DEEP_FRAMES: u32 = 200;
pub const MANY_THREADS: u32 = 32;

/// The workload's only argument, as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub shape: Shape,
    pub frame_pointers: bool,
    /// A file whose one byte is the current [`Cue`].
    pub cue: PathBuf,
    pub journal: PathBuf,
    /// Where the late library is written, to be loaded from.
    pub late_library: PathBuf,
    /// The kernel kills it after this long, even if the harness cannot run.
    pub lifetime: Duration,
    /// The workload's pid, which it gives to the program that it executes.
    pub parent: Option<u32>,
    /// The training loop runs a few of its steps under PyTorch's own profiler.
    pub profiles_itself: bool,
}

/// What the workload does once it is measured. Each but the first breaks some real profiler.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    Plain,
    Deep,
    LargeFrames,
    Threads,
    Fork,
    Exec,
    LateLibrary,
    Signals,
    /// Only the Python workload has these two.
    Spawn,
    Callbacks,
}

/// The harness moves the workload through these, in order.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
#[repr(u8)]
pub enum Cue {
    Wait,
    /// One thread spins in the plain chain.
    WarmUp,
    Spin,
    /// It idles, so that a profiler can still read its mappings.
    Rest,
    Exit,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Event {
    Ready {
        pid: u32,
    },
    /// A thread is in the root function, whose return address is at `root`.
    Entered {
        pid: u32,
        tid: u32,
        root: Option<u64>,
    },
    /// A thread has left the measured chain, after running each leaf this often.
    Left {
        cpu: Duration,
        leaf_calls: [u64; 3],
    },
    /// The training loop ran this many matrix products while it was measured.
    Operated {
        count: u64,
    },
    /// How many of its own timer signals reached its own handlers.
    Signalled {
        profiling: u64,
        alarm: u64,
    },
    Profiled(OwnSession),
    Resting,
}
