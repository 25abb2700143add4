//! The pipe through which the reference library sends its records to the reference agent.

use std::path::{Path, PathBuf};

/// The first byte of a record is its kind. A pipe keeps each write of up to 4096 bytes whole.
pub type Record = [u8; 32];
pub const RECORDS_PER_WRITE: usize = 128;

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Kind {
    Kernel = 1,
    PcSample,
    /// The agent takes these itself.
    Stack,
}

pub fn record(kind: Kind) -> Record {
    let mut record = Record::default();
    record[0] = kind as u8;
    record
}

/// It exists only in a trial that has the agent.
pub fn pipe_path(folder: &Path) -> PathBuf {
    folder.join("queue")
}

/// What the agent has served.
pub fn counters_path(folder: &Path) -> PathBuf {
    folder.join("agent.counters")
}
