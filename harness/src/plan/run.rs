//! The plan of `selftest run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::units::Bytes;

/// The user's command, and what may be done with it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunPlan {
    /// The program and its arguments. They may hold credentials, so they are not saved.
    #[serde(skip)]
    pub words: Vec<OsString>,
    /// The same for a reader, masked.
    pub command_line: String,
    pub frame_pointers: bool,
    /// Each of these two is the user's leave to run the command more than once.
    pub compare: bool,
    pub bisect: bool,
    pub timeout: Option<Duration>,
    pub memory_limit: Option<Bytes>,
    pub simulate: bool,
    /// Our standard output is for JSON alone, so the command's goes to standard error.
    pub output_to_stderr: bool,
    /// The folder of `--out`.
    #[serde(skip)]
    pub out: Option<PathBuf>,
}
