//! Why an input could not be read.

use std::io;

use serde::{Deserialize, Serialize};

/// What is wrong with an input. It holds only text, so that it can be saved with a trial's record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    /// The input has no bytes, or no CPU samples.
    #[error("empty: it holds no CPU samples")]
    Empty,
    #[error("truncated: {0}")]
    Truncated(String),
    #[error("malformed: {0}")]
    Malformed(String),
    /// The text names the limit.
    #[error("too large: {0}")]
    TooLarge(String),
    #[error("unreadable: {0}")]
    Io(String),
    /// The text says which schema the input has, and which we know.
    #[error("too new: {0}")]
    Newer(String),
    /// The input is valid, as far as we know. The text says what it is, and how to get something that we do read.
    #[error("not read: {0}")]
    Unsupported(String),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // Only decompression gives these two.
            io::ErrorKind::UnexpectedEof => Self::Truncated("the compressed stream ends early".into()),
            io::ErrorKind::InvalidInput => Self::Malformed(error.to_string()),
            _ => Self::Io(error.to_string()),
        }
    }
}
