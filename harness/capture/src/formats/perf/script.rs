//! The text that `perf script` prints. A sample is a heading and a frame on one line, or else a heading, a line for each
//! frame, and a blank line. A heading is `comm pid/tid [cpu] time: period event:`, of which most parts may be absent.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use super::AND_LOST;
use crate::limits::{KEPT, SERIES};
use crate::recognise::{Candidate, Certainty};
use crate::stack_counter::{GrowingStack, StackCounter};
use crate::timeline::Time;
use crate::trace::add;
use crate::{
    Clock, Diagnostic, Error, FileType, Format, FormatSpec, Frame, Labels, Stack, Trace, Unit, input,
};

pub const FILE: FileType = FileType::new(Format::PerfScript, "perf-script", "perf script");
pub(crate) static SPEC: FormatSpec = FormatSpec {
    profiler: Some("perf"),
    words_for_loss: &[AND_LOST],
    words_for_possible_loss: &[LOST_FEW],
    ..FormatSpec::new(&[FILE], Certainty::Structure, recognise, read)
};

pub const LOST_FEW: &str = "under 1% of them";
/// The kernel cuts a thread's name to this length.
const MOST_NAME_BYTES: usize = 15;
/// These events tick with time on a CPU. A sample that names no event is taken for one of them.
const CPU_EVENTS: [&str; 6] = ["", "cycles", "cpu-cycles", "cpu-clock", "task-clock", "ref-cycles"];

/// Who chose the fields that were printed.
#[derive(Clone, Copy, PartialEq)]
pub enum Fields {
    Ours,
    /// A number alone is then most likely a thread's, and there may be lines of any other kind.
    Unknown,
}

fn recognise(candidate: &Candidate) -> Result<Option<FileType>, Error> {
    let Some(text) = candidate.text() else { return Ok(None) };
    let first = text.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#'));
    Ok(first.and_then(|line| timed_heading(line.trim(), Fields::Unknown, Clock::Unknown)).map(|_| FILE))
}

fn read(path: &Path) -> Result<Trace, Error> {
    // An editor may have dropped the last newline, and a blank line more does no harm.
    read_script(input::text(path)?.chain(&b"\n"[..]), Fields::Unknown, Clock::Unknown)
}

pub fn read_script(input: impl Read, fields: Fields, clock: Clock) -> Result<Trace, Error> {
    let mut reader = Reader {
        fields,
        clock,
        events: BTreeMap::new(),
        chain: None,
        name_start: None,
        has_call_chains: false,
        lost: 0,
    };
    input::lines(input, |line| reader.line(line))?;
    if reader.chain.is_some() && fields == Fields::Ours {
        return Err(Error::Truncated("the last call chain has no end".into()));
    }
    if reader.name_start.is_some() {
        return Err(no_pid());
    }
    reader.end_chain()?;
    reader.finish()
}

pub fn loss(lost: u64, trace: &Trace) -> Diagnostic {
    let kept: u64 = trace.capture.stacks.iter().map(|stack| stack.count).sum();
    Diagnostic::warning(if lost < kept / 100 {
        format!("it kept {kept} samples, and lacks {lost}, which is {LOST_FEW}")
    } else {
        format!("it kept {kept} samples{AND_LOST}{lost} records")
    })
}

struct Reader {
    fields: Fields,
    clock: Clock,
    events: BTreeMap<String, StackCounter>,
    /// The event and the sample whose frames are being read.
    chain: Option<(String, GrowingStack)>,
    /// A name that was set by `echo name > /proc/self/comm` ends in a newline, which puts it on a line of its own.
    name_start: Option<String>,
    has_call_chains: bool,
    lost: u64,
}

/// The start of a sample, and the rest of its line.
struct Heading<'a> {
    sample: Stack,
    rest: &'a str,
}

impl Reader {
    fn line(&mut self, line: &str) -> Result<(), Error> {
        if line.is_empty() {
            return self.end_chain();
        }
        if self.fields == Fields::Unknown {
            return self.line_of_unknown_fields(line);
        }
        match &mut self.chain {
            Some((_, chain)) if line.starts_with('\t') => chain.push(frame(line)?),
            Some(_) => Err(Error::Malformed("expected a frame or a blank line".into())),
            None => self.our_heading(line.trim_start()),
        }
    }

    fn line_of_unknown_fields(&mut self, line: &str) -> Result<(), Error> {
        if line.starts_with('#') {
            return Ok(());
        }
        if !line.starts_with('\t')
            && let Some(heading) = timed_heading(line.trim_start(), self.fields, self.clock)
        {
            self.end_chain()?;
            return self.start_sample(heading);
        }
        if !line.starts_with([' ', '\t']) {
            return Err(Error::Malformed("expected a name, a pid and a time".into()));
        }
        // An indented line that is no frame is a place in the source, or the like.
        if let (Some((_, chain)), Some(frame)) =
            (&mut self.chain, parse_frame(line).or_else(|| bare_frame(line)))
        {
            self.has_call_chains = true;
            chain.push(frame)?;
        }
        Ok(())
    }

    fn our_heading(&mut self, line: &str) -> Result<(), Error> {
        let mut heading = match (timed_heading(line, self.fields, self.clock), &self.name_start) {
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
        self.start_sample(heading)
    }

    fn start_sample(&mut self, Heading { mut sample, rest }: Heading) -> Result<(), Error> {
        if let Some(record) = rest.trim_start().strip_prefix("PERF_RECORD_") {
            add(
                &mut self.lost,
                record.strip_prefix("LOST lost ").and_then(|count| count.parse().ok()).unwrap_or(0),
            );
            return Ok(());
        }
        let (event, rest) = split_event(rest);
        let leaf = match self.fields {
            Fields::Ours if !rest.is_empty() => Some(frame(rest)?),
            Fields::Ours => None,
            Fields::Unknown => parse_frame(rest),
        };
        let is_whole = leaf.is_some();
        self.has_call_chains |= !is_whole && self.fields == Fields::Ours;
        sample.frames.extend(leaf);
        self.chain = Some((event.into(), GrowingStack::new(sample)));
        if is_whole { self.end_chain() } else { Ok(()) }
    }

    fn end_chain(&mut self) -> Result<(), Error> {
        let Some((event, chain)) = self.chain.take() else { return Ok(()) };
        self.events.entry(event).or_default().add(chain.stack)?;
        SERIES.check_count(self.events.len())?;
        KEPT.check_bytes(self.events.values().map(StackCounter::bytes).sum())
    }

    /// The samples of two events cannot be added, so one event is read: that of the CPU, or else the commonest.
    fn finish(self) -> Result<Trace, Error> {
        let events = self.events.len();
        let is_of_cpu = |event: &str| CPU_EVENTS.contains(&event);
        let best =
            self.events.into_iter().max_by_key(|(event, counter)| (is_of_cpu(event), counter.samples()));
        let (event, counter) = best.ok_or(Error::Empty)?;
        let mut trace = Trace::from(counter.into_profile()?);
        trace.session.has_call_chains = self.has_call_chains;
        if !is_of_cpu(&event) {
            trace.session.unit = Unit::Other(format!("samples of {event:.40}"));
        }
        if events > 1 {
            trace.diagnostics.push(Diagnostic::warning(format!(
                "it has {events} events, and only {event:.40} is counted"
            )));
        }
        if self.lost > 0 {
            trace.diagnostics.push(loss(self.lost, &trace));
        }
        Ok(trace)
    }
}

/// Takes the period and the event off the front. The event loses its PMU and its modifiers, so that the two kinds of core
/// of a hybrid CPU count together.
fn split_event(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let after_period = match text.split_once(' ') {
        Some((period, rest)) if period.parse::<u64>().is_ok() => rest.trim_start(),
        _ => text,
    };
    let (word, rest) = after_period.split_once(' ').unwrap_or((after_period, ""));
    let Some(event) = word.strip_suffix(':') else { return ("", text) };
    let event = match event.split_once('/') {
        Some((pmu, terms)) if !CPU_EVENTS.contains(&pmu) => terms.split(['/', ',']).next().unwrap_or(terms),
        Some((event, _)) => event,
        None => event,
    };
    match event.rsplit_once(':') {
        Some((name, modifiers)) if modifiers.chars().all(|letter| "ukhpPHGSDIWe".contains(letter)) => {
            (name, rest)
        }
        _ => (event, rest),
    }
}

fn no_pid() -> Error {
    Error::Malformed("expected a pid".into())
}

/// A name may hold spaces and colons, so the heading ends at the first colon that follows an id and a time.
fn timed_heading(line: &str, fields: Fields, clock: Clock) -> Option<Heading<'_>> {
    line.match_indices(':').find_map(|(colon, _)| {
        let (before, time) = line.get(..colon)?.rsplit_once(' ')?;
        let time = Time { clock, ns: nanoseconds(time)? };
        let (mut name, mut ids) = split_last_word(before);
        if ids.starts_with('[') {
            (name, ids) = split_last_word(name);
        }
        let (pid, has_both) = ids.split_once('/').map_or((ids, false), |(pid, _)| (pid, true));
        let mut sample = sample(pid, Some(time))?;
        sample.pid = sample.pid.filter(|_| has_both || fields == Fields::Ours);
        sample.labels = Labels::of_thread(name.trim_end());
        Some(Heading { sample, rest: line.get(colon + 1..)? })
    })
}

fn split_last_word(text: &str) -> (&str, &str) {
    text.trim_end().rsplit_once(' ').unwrap_or(("", text.trim_end()))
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

/// It is an address and perhaps a function, as perf prints a frame without the field `dso`.
fn bare_frame(text: &str) -> Option<Frame> {
    let (address, function) = text.trim_start().split_once(' ').unwrap_or((text.trim_start(), ""));
    u64::from_str_radix(address, 16).ok()?;
    Some(Frame::new(function.trim(), "", None))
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
