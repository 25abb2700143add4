//! Bounded reading of binary messages, of lines and of folders.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::Error;
use crate::limits::{FILES, LINE, Limit, MESSAGE, TEXT};

pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// The bytes of a file, unpacked if it is gzipped.
pub fn unpacked(path: &Path) -> Result<Box<dyn Read>, Error> {
    // Opening a pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(unreadable(path, "not a regular file"));
    }
    let mut file = BufReader::new(File::open(path)?);
    let is_packed = file.fill_buf()?.starts_with(GZIP_MAGIC);
    Ok(if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
}

/// The same as UTF-8, from UTF-8 or from UTF-16 with a byte order mark.
pub fn text(path: &Path) -> Result<impl Read + use<>, Error> {
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(unpacked(path)?))
}

/// Takes one byte more than the limit, to tell an input that fits exactly from one that does not.
fn one_past(limit: &Limit) -> u64 {
    limit.most as u64 + 1
}

pub fn read_all(input: impl Read, limit: &Limit) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    input.take(one_past(limit)).read_to_end(&mut bytes)?;
    limit.check_bytes(bytes.len())?;
    Ok(bytes)
}

/// A pipe is refused before it is opened, which would wait for a writer, and a large file before it is read.
pub fn file(path: &Path, limit: &Limit) -> Result<Vec<u8>, Error> {
    let metadata = path.metadata().map_err(|error| unreadable(path, error))?;
    if !metadata.is_file() {
        return Err(unreadable(path, "not a regular file"));
    }
    limit.check_bytes(usize::try_from(metadata.len()).unwrap_or(usize::MAX))?;
    read_all(File::open(path).map_err(|error| unreadable(path, error))?, limit)
}

fn unreadable(path: &Path, why: impl Display) -> Error {
    Error::Io(format!("{}: {why}", path.display()))
}

/// No protobuf message starts like gzip: 0x1f would be a field of wire type 7.
pub fn message(input: impl Read) -> Result<Vec<u8>, Error> {
    let bytes = read_all(input, &MESSAGE)?;
    match bytes.first() {
        None => Err(Error::Empty),
        Some(0x1f) => gunzip(&bytes),
        Some(_) => Ok(bytes),
    }
}

pub fn gunzip(packed: &[u8]) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match MultiGzDecoder::new(packed).take(one_past(&MESSAGE)).read_to_end(&mut bytes) {
        Ok(size) => {
            MESSAGE.check_bytes(size)?;
            Ok(bytes)
        }
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Err(Error::Truncated("the gzip stream ends early".into()))
        }
        Err(error) => Err(Error::Malformed(format!("gzip: {error}"))),
    }
}

/// Gives each line without its trailing white space, and adds the line's number to a complaint about it.
pub fn lines(input: impl Read, mut each: impl FnMut(&str) -> Result<(), Error>) -> Result<(), Error> {
    let mut input = BufReader::new(input);
    let mut bytes = Vec::new();
    let mut total = 0;
    for number in 1_u64.. {
        bytes.clear();
        if input.by_ref().take(one_past(&LINE)).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        total += bytes.len();
        TEXT.check_bytes(total)?;
        LINE.check_bytes(bytes.len())?;
        if bytes.contains(&0) {
            return Err(Error::Malformed(format!("line {number} is binary data or UTF-16, not UTF-8 text")));
        }
        let text = String::from_utf8_lossy(&bytes);
        // Files joined by cat have a byte order mark on later lines too.
        let line = text.trim_start_matches('\u{feff}').trim_end();
        if line.contains('\r') {
            return Err(Error::Malformed(format!("line {number} holds a carriage return; use LF or CRLF")));
        }
        // A count that lost its last digits still looks like a count, so only the line end can tell.
        if !text.ends_with('\n') {
            // White space alone may be the start of an indented line, so it is not given as a blank one.
            if line.is_empty() {
                break;
            }
            return Err(Error::Truncated(format!("line {number} does not end with a newline")));
        }
        each(line).map_err(|error| match error {
            Error::Malformed(why) => Error::Malformed(format!("line {number}: {why}")),
            other => other,
        })?;
    }
    Ok(())
}

/// The regular files at any depth, in order of their paths. Links to folders are not followed.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut folders = vec![folder.to_owned()];
    let mut files = Vec::new();
    let mut seen = 0;
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            seen += 1;
            FILES.check_count(seen)?;
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            } else if entry.path().is_file() {
                files.push(entry.path());
            }
        }
    }
    files.sort();
    Ok(files)
}
