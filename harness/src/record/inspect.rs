//! What was found in a file that a profiler wrote. Only sums are kept, so the record is about as large as its report.

use std::time::Duration;

use selftest_capture::{Diagnostic, FileType, Session};
use serde::{Deserialize, Serialize};

use super::flame::Flame;

/// All that `selftest inspect` judges.
#[derive(Serialize, Deserialize)]
pub struct InspectEvidence {
    pub file: String,
    pub file_type: FileType,
    pub summary: Result<FileSummary, NotRead>,
}

/// Why a file that is not bad input was not read.
#[derive(Serialize, Deserialize)]
pub enum NotRead {
    /// The profiler left the file unfinished. Its file type says why.
    Unfinished,
    /// The text says where we looked.
    NoConverter(String),
    NoRunFolder(Vec<String>),
    ConverterFailed(String),
}

/// A file's contents, summed up. Credentials in its messages and process names are masked.
#[derive(Serialize, Deserialize)]
pub struct FileSummary {
    pub tool_version: Option<String>,
    /// It names no program, folder or host.
    pub session: Session,
    pub origin: Origin,
    /// Those with the most kernels come first, and then those with the most samples.
    pub processes: Vec<ProcessSummary>,
    /// These are the tool's messages that the report lists or that a check looks for, cut to a length to quote.
    pub messages: Vec<Diagnostic>,
    #[serde(default)]
    pub flame: Flame,
}

/// What is wrong with the files that a report names. It is known only on the node where the report was made.
#[derive(Default, Serialize, Deserialize)]
pub struct Origin {
    pub static_program: Option<String>,
    pub missing_library: Option<String>,
}

/// The sums of one process. [`selftest_capture::Traced`] says what each event is.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessSummary {
    pub pid: Option<u32>,
    pub name: Option<String>,
    pub main_thread: Option<String>,
    /// The last line of its standard error, if that ends as a crash does.
    pub crash_line: Option<String>,
    pub kernels: u64,
    pub bad_times: u64,
    pub whole_graphs: u64,
    pub gpu_calls: u64,
    pub kernel_launches: u64,
    pub graph_launches: u64,
    pub has_synchronised: bool,
    pub ranges: u64,
    pub os_calls: u64,
    pub function_calls: u64,
    pub process_samples: u64,
    pub on_cpu_ns: u64,
    pub socket_wait_ns: u64,
    pub samples: SampleCounts,
    /// It is `None` where the format does not say when each sample was taken.
    pub times: Option<SampleTimes>,
    pub top_kernels: Vec<CountedName>,
    /// These go by the samples that ended in them.
    pub top_functions: Vec<CountedName>,
    /// Whether there is any sign that the tool's library ran in it.
    pub is_injected: bool,
}

/// The samples of one process, by what their stacks show.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SampleCounts {
    pub all: u64,
    pub unnamed_leaf: u64,
    pub no_name_at_all: u64,
    /// These are not in the loader's or the tool's start, nor in the C library with no caller.
    pub in_own_work: u64,
    pub in_known_files: u64,
    pub in_shared_libraries: u64,
    /// These have a frame in the GPU's runtime or driver.
    pub in_gpu_libraries: u64,
    /// These have a frame of a Python function, and these one of the interpreter's own native code.
    pub in_python: u64,
    pub in_interpreter: u64,
    /// These have a frame outside the kernel, and of those, these reach the start of their thread.
    pub in_user_code: u64,
    pub reached_root: u64,
    /// These show a Python program that imports its modules, starts its workers, or waits.
    pub starting_or_waiting: u64,
}

/// When the samples of one process were taken.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SampleTimes {
    /// The time from the first to the last.
    pub span: Duration,
    pub longest_gap: Duration,
}

/// A kernel or a function, and how often it was seen.
#[derive(Serialize, Deserialize)]
pub struct CountedName {
    pub name: String,
    pub count: u64,
}
