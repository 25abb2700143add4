//! Reads the small files of `/proc` and `/sys`, many of which are read during measurements.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Such a file gives its size as zero, so `fs::read` would take it in many small pieces, each a system call.
pub fn read(path: impl AsRef<Path>) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(path)?.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
