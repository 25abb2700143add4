//! The letters that make the names of one run's processes, functions and kernels its own.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

/// It has only letters, so that no reader takes the end of a program's name for a pid.
#[derive(Clone, Copy)]
pub struct Letters(pub [u8; 8]);

impl Letters {
    pub fn fresh() -> Self {
        Self(RandomState::new().hash_one(()).to_le_bytes().map(|byte| b'a' + byte % 26))
    }
}

impl fmt::Display for Letters {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&String::from_utf8_lossy(&self.0))
    }
}
