//! Merges equal stacks as they are read, within the limits.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::limits::{DEPTH, KEPT, SAMPLES};
use crate::{Capture, Error, Frame, Labels, Stack, Timeline, timeline};

/// The distinct stacks that have been read so far.
#[derive(Default, Clone)]
pub struct StackCounter {
    stacks: BTreeMap<Identity, Samples>,
    samples: u64,
    bytes: usize,
}

/// The fields are in the order of [`Stack::identity`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    pid: Option<u32>,
    frames: Vec<Frame>,
    labels: Labels,
}

#[derive(Clone, Default)]
struct Samples {
    count: u64,
    times: Option<Timeline>,
}

impl StackCounter {
    pub fn add(&mut self, stack: Stack) -> Result<(), Error> {
        let Stack { pid, count, mut frames, labels, times } = stack;
        DEPTH.check_count(frames.len())?;
        let total = self.samples.saturating_add(count);
        SAMPLES.check_count(usize::try_from(total).unwrap_or(usize::MAX))?;
        if count == 0 {
            return Ok(());
        }
        frames.shrink_to_fit();
        let bytes = size_of::<Stack>() + labels.text_bytes() + frames.iter().map(Frame::bytes).sum::<usize>();
        let samples = match self.stacks.entry(Identity { pid, frames, labels }) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                KEPT.check_bytes(self.bytes + bytes)?;
                self.bytes += bytes;
                new.insert(Samples::default())
            }
        };
        samples.count += count;
        self.samples = total;

        self.bytes -= samples.bucket_bytes();
        timeline::merge(&mut samples.times, times);
        self.bytes += samples.bucket_bytes();
        KEPT.check_bytes(self.bytes)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn samples(&self) -> u64 {
        self.samples
    }

    pub fn into_capture(self) -> Capture {
        let mut stacks = Vec::with_capacity(self.stacks.len());
        for (Identity { pid, frames, labels }, Samples { count, times }) in self.stacks {
            stacks.push(Stack { pid, count, frames, labels, times });
        }
        Capture { stacks }
    }

    /// The same, but a profile with no samples is an error.
    pub fn into_profile(self) -> Result<Capture, Error> {
        if self.stacks.is_empty() { Err(Error::Empty) } else { Ok(self.into_capture()) }
    }
}

impl Samples {
    fn bucket_bytes(&self) -> usize {
        match &self.times {
            Some(times) => size_of_val(times.buckets()),
            None => 0,
        }
    }
}

/// Checks the depth while a stack grows, so that a huge one is never built.
pub fn push_frame(frames: &mut Vec<Frame>, frame: Frame) -> Result<(), Error> {
    frames.push(frame);
    DEPTH.check_count(frames.len())
}

/// A stack whose frames come one to a line or a row. Its size is checked as it grows.
pub struct GrowingStack {
    pub stack: Stack,
    bytes: usize,
}

impl GrowingStack {
    pub fn new(stack: Stack) -> Self {
        Self { stack, bytes: 0 }
    }

    pub fn push(&mut self, frame: Frame) -> Result<(), Error> {
        self.bytes += frame.bytes();
        KEPT.check_bytes(self.bytes)?;
        push_frame(&mut self.stack.frames, frame)
    }
}
