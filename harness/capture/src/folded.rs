//! Folded stacks: `root;middle;leaf 12`, one to a line.

use std::io::Read;

use crate::tally::{self, Tally};
use crate::{Capture, Error, Frame, Stack, input};

pub fn read_folded(input: impl Read) -> Result<Capture, Error> {
    let mut tally = Tally::default();
    input::lines(input, |line| match line.trim_start().chars().next() {
        None | Some('#') => Ok(()),
        Some(_) => tally.add(stack(line)?),
    })?;
    tally.not_empty()
}

fn stack(line: &str) -> Result<Stack, Error> {
    let (names, count) = line
        .rsplit_once(char::is_whitespace)
        .and_then(|(names, count)| Some((names, count.strip_suffix(".0").unwrap_or(count).parse().ok()?)))
        .ok_or_else(|| Error::Malformed("expected frames, a space and a whole number of samples".into()))?;
    let mut names = names.split(';').map(str::trim).filter(|name| !name.is_empty()).peekable();
    let pid = names.peek().and_then(|first| pid(first));
    let mut frames = Vec::new();
    for name in names.skip(pid.iter().count()) {
        tally::push(&mut frames, frame(name))?;
    }
    frames.reverse();
    Ok(Stack { pid, count, frames })
}

/// From `comm-pid/tid`. Without the tid it could as well be a thread named `worker-3`.
fn pid(name: &str) -> Option<u32> {
    let (pid, tid) = name.rsplit_once('-')?.1.split_once('/')?;
    tid.parse::<u32>().and(pid.parse()).ok()
}

fn frame(name: &str) -> Frame {
    // Flame graph tools mark kernel, inlined, compiled and waker frames, to colour them.
    let marks = ["_[k]", "_[i]", "_[j]", "_[w]"];
    let name = marks.iter().find_map(|mark| name.strip_suffix(mark)).unwrap_or(name);
    if let Some((file, function)) = name.split_once('`') {
        return Frame::new(function, file, None);
    }
    match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        Some("unknown") => Frame::default(),
        Some(file) => Frame::new("", file, None),
        None => Frame::new(name, "", None),
    }
}
