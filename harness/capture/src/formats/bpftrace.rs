//! The maps that bpftrace prints, where a key has a stack: `@name[`, a line for each frame from the leaf, and `]: 12`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::limits::{KEPT, SERIES};
use crate::recognise::{Candidate, Certainty};
use crate::stack_counter::{GrowingStack, StackCounter};
use crate::{Diagnostic, Error, FileType, Format, FormatSpec, Frame, Stack, Trace, input};

pub const FILE: FileType = FileType::new(Format::Bpftrace, "bpftrace", "bpftrace");
pub(super) static SPEC: FormatSpec = FormatSpec {
    profiler: Some("bpftrace"),
    words_for_loss: &[LOST],
    ..FormatSpec::new(&[FILE], Certainty::Structure, recognise, read)
};

const LOST: &str = "Lost ";

fn recognise(candidate: &Candidate) -> Result<Option<FileType>, Error> {
    let Some(text) = candidate.text() else { return Ok(None) };
    let has_banner =
        text.starts_with("Attach") && text.lines().next().is_some_and(|line| line.contains(" probe"));
    let has_stack =
        text.lines().any(|line| map_name(line).is_some() && line.trim_end().ends_with(['[', ',']));
    Ok(if has_banner || has_stack { Some(FILE) } else { None })
}

fn map_name(line: &str) -> Option<&str> {
    let (name, _) = line.strip_prefix('@')?.split_once('[')?;
    name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_').then_some(name)
}

#[derive(Default)]
struct Reader {
    maps: BTreeMap<String, StackCounter>,
    /// The maps that have a stack, in the order in which they came.
    with_stacks: Vec<String>,
    /// The map and the stack of the entry that is being read.
    entry: Option<(String, GrowingStack)>,
    loss: Option<String>,
}

fn read(path: &Path) -> Result<Trace, Error> {
    let mut reader = Reader::default();
    input::lines(input::text(path)?, |line| reader.line(line))?;
    reader.finish()
}

impl Reader {
    fn line(&mut self, line: &str) -> Result<(), Error> {
        match (&mut self.entry, map_name(line)) {
            (Some((_, entry)), _) if line.starts_with([' ', '\t']) => return entry.push(frame(line.trim())),
            (Some(_), _) => {}
            (None, Some(name)) => self.entry = Some((name.into(), GrowingStack::new(Stack::default()))),
            (None, None) if line.starts_with(LOST) && line.ends_with(" events") => {
                self.loss = Some(line.into())
            }
            (None, None) => {}
        }
        // The rest of a key lies between two stacks or after the last. Nothing says which part of it is a pid.
        let Some((_, value)) = line.rsplit_once("]:") else { return Ok(()) };
        let Some((name, mut entry)) = self.entry.take() else { return Ok(()) };
        if !entry.stack.frames.is_empty() && !self.with_stacks.contains(&name) {
            self.with_stacks.push(name.clone());
        }
        match value.trim().parse() {
            Ok(count) => entry.stack.count = count,
            Err(_) if entry.stack.frames.is_empty() => return Ok(()),
            Err(_) => return Err(no_counts()),
        }
        self.maps.entry(name).or_default().add(entry.stack)?;
        SERIES.check_count(self.maps.len())?;
        KEPT.check_bytes(self.maps.values().map(StackCounter::bytes).sum())
    }

    /// Two maps may hold the same samples, so only the first is read.
    fn finish(mut self) -> Result<Trace, Error> {
        if self.entry.is_some() {
            return Err(Error::Truncated("the last stack has no count".into()));
        }
        let Some(counter) = self.with_stacks.first().and_then(|name| self.maps.remove(name)) else {
            return Err(if self.maps.is_empty() { Error::Empty } else { no_counts() });
        };
        let mut trace = Trace::from(counter.into_profile()?);
        trace.diagnostics.extend(self.loss.map(Diagnostic::warning));
        if let [first, _, ..] = self.with_stacks.as_slice() {
            let maps = self.with_stacks.len();
            trace
                .diagnostics
                .push(Diagnostic::warning(format!("{maps} maps have stacks, and only @{first} was read")));
        }
        Ok(trace)
    }
}

fn no_counts() -> Error {
    Error::Unsupported("it is bpftrace's output, with no counts of stacks. Use: @[ustack] = count()".into())
}

/// A frame is `name+12`, or `address name+12 (file)` in the perf mode.
fn frame(text: &str) -> Frame {
    let (name, file) = match text.strip_suffix(')').and_then(|text| text.rsplit_once(" (")) {
        Some((name, file)) if file.starts_with(['/', '[']) => (name, file),
        _ => (text, ""),
    };
    let name = match name.split_once(' ') {
        Some((address, name)) if u64::from_str_radix(address, 16).is_ok() => name,
        _ => name,
    };
    match name.rsplit_once('+') {
        Some((name, offset)) if offset.parse::<u64>().is_ok() => Frame::new(name, file, None),
        _ => Frame::new(name, file, None),
    }
}
