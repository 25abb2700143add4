//! `perf.data`, which only perf can read.

pub mod script;

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use self::script::{Fields, read_script};
use crate::recognise::{Candidate, Certainty};
use crate::trace::add;
use crate::{
    Capture, Clock, ConvertError, Converted, Converter, ConverterCommand, Diagnostic, Error, FileType,
    Format, FormatSpec, RunConverter, Trace,
};

pub const FILE: FileType = FileType::new(Format::Perf, "perf", "perf.data");
pub(super) static SPEC: FormatSpec = FormatSpec {
    profiler: Some("perf"),
    converter: Some(Converter { program: "perf", is_needed: |_| Ok(true), convert, read: read_converted }),
    words_for_loss: &[AND_LOST],
    words_for_possible_loss: &[script::LOST_FEW],
    ..FormatSpec::new(&[FILE], Certainty::Signature, recognise, read)
};

const SIGNATURE: &[u8] = b"PERFILE2";
const AND_LOST: &str = " and lost ";

// These are offsets in `struct perf_file_header`. What perf wrote to a pipe has only the first.
const HEADER_SIZE_AT: u64 = 8;
const EVENTS_OFFSET_AT: u64 = 24;
const RECORDS_OFFSET_AT: u64 = 40;
const RECORDS_SIZE_AT: u64 = 48;
const PIPE_HEADER_BYTES: u64 = 16;
// These are offsets in `struct perf_event_attr`, and one of its flags.
const FLAGS_AT: u64 = 40;
const CLOCK_ID_AT: u64 = 92;
const USE_CLOCK_ID: u64 = 1 << 25;
// These are types of record, and a flag of one. What follows a record of the last two types is no record.
const RECORD_LOST: u32 = 2;
const RECORD_LOST_SAMPLES: u32 = 13;
const DROPPED_BY_FILTER: u16 = 1 << 15;
const FOLLOWED_BY_DATA: [u32; 2] = [66, 71];

fn recognise(candidate: &Candidate) -> Result<Option<FileType>, Error> {
    if !candidate.has_signature(SIGNATURE) {
        return Ok(None);
    }
    let file = File::open(candidate.path)?;
    if number_at(&file, HEADER_SIZE_AT) == Some(PIPE_HEADER_BYTES) {
        return Ok(Some(FILE));
    }
    match (number_at(&file, RECORDS_OFFSET_AT), number_at(&file, RECORDS_SIZE_AT)) {
        (_, Some(0)) => Err(Error::Truncated("perf record was killed, or is still running".into())),
        (Some(offset), Some(size)) if offset.saturating_add(size) <= candidate.size => Ok(Some(FILE)),
        _ => Err(Error::Truncated("the perf.data file ends before its records do".into())),
    }
}

/// The clock that `perf record --clockid` chose for the first event. perf refuses to mix clocks.
fn chosen_clock(data: &Path) -> Option<Clock> {
    let file = File::open(data).ok()?;
    if number_at(&file, HEADER_SIZE_AT)? == PIPE_HEADER_BYTES {
        return None;
    }
    let event = number_at(&file, EVENTS_OFFSET_AT)?;
    if number_at(&file, event.checked_add(FLAGS_AT)?)? & USE_CLOCK_ID == 0 {
        return None;
    }
    // The numbers are Linux's `clockid_t`.
    match i32::from_ne_bytes(bytes_at(&file, event.checked_add(CLOCK_ID_AT)?)?) {
        0 => Some(Clock::Unix),
        1 => Some(Clock::Monotonic),
        7 => Some(Clock::Boot),
        _ => None,
    }
}

fn number_at(file: &File, offset: u64) -> Option<u64> {
    bytes_at(file, offset).map(u64::from_ne_bytes)
}

fn bytes_at<const N: usize>(file: &File, offset: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).ok()?;
    Some(bytes)
}

fn convert(data: &Path, scratch: &Path, run: RunConverter) -> Result<Converted, ConvertError> {
    match script(data, "comm,pid,time,event,ip,sym,dso", &scratch.join("perf-script"), run) {
        // A recording made with `--per-thread` or `--no-timestamp` has no times, and perf then prints nothing.
        Err(ConvertError::Refused { log, .. }) if log.contains("TIME attribute") => {
            script(data, "pid,ip,sym,dso", &scratch.join("perf-script-untimed"), run)
        }
        result => result,
    }
}

fn script(data: &Path, fields: &str, text: &Path, run: RunConverter) -> Result<Converted, ConvertError> {
    // Inlined frames would cost an `addr2line` for each file, and by default perf cuts stacks at 127 frames.
    let options = ["script", "--fields", fields, "--no-inline", "--max-stack", "8192", "-i"];
    let mut arguments = Vec::from(options.map(OsString::from));
    arguments.push(data.into());
    let log = run(&ConverterCommand { title: "perf script", arguments, output: text.into(), folder: None })?;
    Ok(Converted { file: text.into(), log })
}

fn read_converted(data: &Path, converted: &Converted) -> Result<Trace, Error> {
    let clock = chosen_clock(data).unwrap_or(Clock::Unknown);
    let mut trace = read_script(File::open(&converted.file)?, Fields::Ours, clock)?;
    for line in converted.log.lines() {
        if line.starts_with("Processed ") && line.contains(AND_LOST) {
            trace.diagnostics.push(Diagnostic::warning(line.into()));
        }
    }
    if let Some(lost @ 1..) = lost_records(data) {
        trace.diagnostics.push(script::loss(lost, &trace));
    }
    Ok(trace)
}

/// `perf script` keeps quiet about lost samples, so the file's own records of them are read. Both kinds may count the
/// same loss.
fn lost_records(data: &Path) -> Option<u64> {
    let file = File::open(data).ok()?;
    let (start, size) = match number_at(&file, HEADER_SIZE_AT)? {
        PIPE_HEADER_BYTES => (PIPE_HEADER_BYTES, u64::MAX),
        _ => (number_at(&file, RECORDS_OFFSET_AT)?, number_at(&file, RECORDS_SIZE_AT)?),
    };
    let mut records = BufReader::new(file);
    records.seek(SeekFrom::Start(start)).ok()?;
    let mut records = records.take(size);
    let (mut events, mut samples) = (0, 0);
    let mut header = [0; 8];
    let mut body = Vec::new();
    while records.read_exact(&mut header).is_ok() {
        let [a, b, c, d, e, f, g, h] = header;
        let Some(size) = usize::from(u16::from_ne_bytes([g, h])).checked_sub(header.len()) else { break };
        body.resize(size, 0);
        if records.read_exact(&mut body).is_err() {
            break;
        }
        let is_filtered = u16::from_ne_bytes([e, f]) & DROPPED_BY_FILTER != 0;
        match (u32::from_ne_bytes([a, b, c, d]), body.as_chunks().0) {
            (RECORD_LOST, [_id, lost, ..]) => add(&mut events, u64::from_ne_bytes(*lost)),
            (RECORD_LOST_SAMPLES, [lost, ..]) if !is_filtered => add(&mut samples, u64::from_ne_bytes(*lost)),
            (kind, _) if FOLLOWED_BY_DATA.contains(&kind) => break,
            _ => {}
        }
    }
    Some(events.max(samples))
}

fn read(text: &Path) -> Result<Trace, Error> {
    read_script(File::open(text)?, Fields::Ours, Clock::Unknown)
}

/// Reads the text that our own `perf script` prints, which does not say which clock its times are on.
pub fn read_perf_script(input: impl Read) -> Result<Capture, Error> {
    Ok(read_script(input, Fields::Ours, Clock::Unknown)?.capture)
}
