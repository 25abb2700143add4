//! Reads the small files of `/proc` and `/sys`, any of which may be missing or closed to us.

use std::fs;
use std::path::{Path, PathBuf};

use selftest_protocol::small_file;

/// The file's text, trimmed. A name in it may have bytes that are not UTF-8, and those are replaced.
pub fn read_text(path: impl AsRef<Path>) -> Option<String> {
    Some(small_file::read(path).ok()?.trim_matches(|c: char| c.is_whitespace() || c == '\0').into())
}

/// The rest of the line that starts with `key`.
///
/// `status` and `meminfo` are read with this, since `procfs` refuses the whole file if it lacks a line that we do not need.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim)
}

/// The numbers on the line that starts with `key`.
pub fn numbers(text: &str, key: &str) -> Vec<u32> {
    let line = field(text, key).unwrap_or_default();
    line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

/// What is in a folder. One that cannot be read counts as empty.
pub fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let listing = fs::read_dir(folder).into_iter().flatten();
    listing.filter_map(Result::ok).map(|entry| entry.path())
}

/// Whether the last part of the path starts with these characters.
pub fn name_starts_with(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}
