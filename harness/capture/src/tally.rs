//! Merges equal stacks as they are read, within the limits.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::limits::{DEPTH, KEPT, SAMPLES};
use crate::{Capture, Error, Frame, Stack};

#[derive(Default, Clone)]
pub struct Tally {
    counts: BTreeMap<(Option<u32>, Vec<Frame>), u64>,
    samples: u64,
    bytes: usize,
}

impl Tally {
    pub fn add(&mut self, Stack { pid, count, mut frames }: Stack) -> Result<(), Error> {
        DEPTH.count(frames.len())?;
        let samples = self.samples.saturating_add(count);
        SAMPLES.count(usize::try_from(samples).unwrap_or(usize::MAX))?;
        if count == 0 {
            return Ok(());
        }
        frames.shrink_to_fit();
        let bytes = self.bytes + size_of::<Stack>() + frames.iter().map(size).sum::<usize>();
        match self.counts.entry((pid, frames)) {
            Entry::Occupied(mut known) => *known.get_mut() += count,
            Entry::Vacant(new) => {
                KEPT.bytes(bytes)?;
                self.bytes = bytes;
                new.insert(count);
            }
        }
        self.samples = samples;
        Ok(())
    }

    pub fn into_capture(self) -> Capture {
        let stacks = self.counts.into_iter().map(|((pid, frames), count)| Stack { pid, count, frames });
        Capture { stacks: stacks.collect() }
    }

    pub fn not_empty(self) -> Result<Capture, Error> {
        if self.counts.is_empty() { Err(Error::Empty) } else { Ok(self.into_capture()) }
    }
}

/// Checks the depth while a stack grows, so that a huge one is never built.
pub fn push(frames: &mut Vec<Frame>, frame: Frame) -> Result<(), Error> {
    frames.push(frame);
    DEPTH.count(frames.len())
}

pub fn size(frame: &Frame) -> usize {
    size_of::<Frame>() + frame.function.iter().chain(&frame.file).map(String::len).sum::<usize>()
}
