//! `perf.data`, which only perf can read, and the text that `perf script` prints of it.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::recognise::{Candidate, Certainty};
use crate::stack_counter::{GrowingStack, StackCounter};
use crate::timeline::Time;
use crate::{
    Capture, Clock, ConvertError, Converted, Converter, ConverterCommand, Diagnostic, Error, FileType,
    Format, FormatSpec, Frame, Labels, RunConverter, Severity, Stack, Trace, input,
};

pub const FILE: FileType = FileType::new(Format::Perf, "perf", "perf.data");
pub(super) static SPEC: FormatSpec = FormatSpec {
    profiler: Some("perf"),
    converter: Some(Converter { program: "perf", is_needed: |_| Ok(true), convert, read: read_converted }),
    words_for_loss: &[AND_LOST],
    ..FormatSpec::new(&[FILE], Certainty::Signature, recognise, read)
};

const SIGNATURE: &[u8] = b"PERFILE2";
const AND_LOST: &str = " and lost ";
/// The kernel cuts a thread's name to this length.
const MOST_NAME_BYTES: usize = 15;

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
    match script(data, "comm,pid,time,ip,sym,dso", &scratch.join("perf-script"), run) {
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
    let mut trace = read_script(File::open(&converted.file)?, clock)?;
    for line in converted.log.lines() {
        if line.starts_with("Processed ") && line.contains(AND_LOST) {
            trace.diagnostics.push(Diagnostic { pid: None, severity: Severity::Warning, text: line.into() });
        }
    }
    Ok(trace)
}

fn read(text: &Path) -> Result<Trace, Error> {
    read_script(File::open(text)?, Clock::Unknown)
}

/// A sample is a heading and a frame on one line, or else a heading, a line for each frame, and a blank line.
/// A heading is `comm pid time:`, or only a pid. The text does not say which clock its times are on.
pub fn read_perf_script(input: impl Read) -> Result<Capture, Error> {
    Ok(read_script(input, Clock::Unknown)?.capture)
}

fn read_script(input: impl Read, clock: Clock) -> Result<Trace, Error> {
    let mut reader = ScriptReader {
        clock,
        counter: StackCounter::default(),
        chain: None,
        name_start: None,
        has_call_chains: false,
    };
    input::lines(input, |line| reader.line(line))?;
    if reader.chain.is_some() {
        return Err(Error::Truncated("the last call chain has no end".into()));
    }
    if reader.name_start.is_some() {
        return Err(no_pid());
    }
    let mut trace = Trace::from(reader.counter.into_profile()?);
    trace.session.has_call_chains = reader.has_call_chains;
    Ok(trace)
}

struct ScriptReader {
    clock: Clock,
    counter: StackCounter,
    /// The sample whose frames are being read.
    chain: Option<GrowingStack>,
    /// A name that was set by `echo name > /proc/self/comm` ends in a newline, which puts it on a line of its own.
    name_start: Option<String>,
    has_call_chains: bool,
}

/// The start of a sample, and the rest of its line.
struct Heading<'a> {
    sample: Stack,
    rest: &'a str,
}

impl ScriptReader {
    fn line(&mut self, line: &str) -> Result<(), Error> {
        match &mut self.chain {
            Some(chain) if line.starts_with('\t') => chain.push(frame(line)?),
            Some(_) if !line.is_empty() => Err(Error::Malformed("expected a frame or a blank line".into())),
            None if !line.is_empty() => self.start_sample(line),
            _ => match self.chain.take() {
                Some(chain) => self.counter.add(chain.stack),
                None => Ok(()),
            },
        }
    }

    fn start_sample(&mut self, line: &str) -> Result<(), Error> {
        let line = line.trim_start();
        let mut heading = match (timed_heading(line, self.clock), &self.name_start) {
            (Some(heading), _) => heading,
            (None, Some(_)) => return Err(no_pid()),
            (None, None) => match bare_heading(line) {
                Some(heading) => heading,
                None if line.len() < MOST_NAME_BYTES => {
                    self.name_start = Some(line.into());
                    return Ok(());
                }
                None => return Err(no_pid()),
            },
        };
        if let Some(name) = self.name_start.take() {
            heading.sample.labels = Labels::of_thread(&name);
        }
        if heading.rest.is_empty() {
            self.has_call_chains = true;
            self.chain = Some(GrowingStack::new(heading.sample));
            return Ok(());
        }
        heading.sample.frames = vec![frame(heading.rest)?];
        self.counter.add(heading.sample)
    }
}

fn no_pid() -> Error {
    Error::Malformed("expected a pid".into())
}

/// A name may hold spaces and colons, so the heading ends at the first colon that follows a pid and a time.
fn timed_heading(line: &str, clock: Clock) -> Option<Heading<'_>> {
    line.match_indices(':').find_map(|(colon, _)| {
        let (name_and_pid, time) = line.get(..colon)?.rsplit_once(' ')?;
        let time = Time { clock, ns: nanoseconds(time)? };
        let name_and_pid = name_and_pid.trim_end();
        let (name, pid) = name_and_pid.rsplit_once(' ').unwrap_or(("", name_and_pid));
        let mut sample = sample(pid, Some(time))?;
        sample.labels = Labels::of_thread(name.trim_end());
        Some(Heading { sample, rest: line.get(colon + 1..)? })
    })
}

fn bare_heading(line: &str) -> Option<Heading<'_>> {
    let (pid, rest) = line.split_once(' ').unwrap_or((line, ""));
    Some(Heading { sample: sample(pid, None)?, rest })
}

fn sample(pid: &str, time: Option<Time>) -> Option<Stack> {
    // A task that was already exiting has the pid -1.
    let pid = if pid == "-1" { None } else { Some(pid.parse().ok()?) };
    Some(Stack::sample(pid, time))
}

/// Reads seconds with six decimals, or with nine.
fn nanoseconds(time: &str) -> Option<u64> {
    let (seconds, fraction) = time.split_once('.')?;
    let unit_ns = match fraction.len() {
        6 => 1000,
        9 => 1,
        _ => return None,
    };
    let whole_ns = seconds.parse::<u64>().ok()?.checked_mul(1_000_000_000)?;
    whole_ns.checked_add(fraction.parse::<u64>().ok()? * unit_ns)
}

fn frame(text: &str) -> Result<Frame, Error> {
    parse_frame(text)
        .ok_or_else(|| Error::Malformed("expected an address, a function and a file in brackets".into()))
}

/// The address is left out, because perf prints file offsets in some cases and run-time addresses in others.
fn parse_frame(text: &str) -> Option<Frame> {
    let (address, rest) = text.trim_start().strip_suffix(')')?.split_once(' ')?;
    u64::from_str_radix(address, 16).ok()?;
    // Both a C++ name and a path can hold brackets.
    let bracket = match rest.find(" (/") {
        Some(bracket) => bracket,
        None => rest.rfind(" (")?,
    };
    Some(Frame::new(rest.get(..bracket)?.trim(), rest.get(bracket + 2..)?, None))
}
