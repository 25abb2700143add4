//! Builds a trace as rows are read, within the limits.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::limits::{DIAGNOSTIC_BYTES, NAME_BYTES, PROCESSES, TIMED_KERNELS};
use crate::stack_counter::{GrowingStack, StackCounter};
use crate::timeline::Time;
use crate::trace::add;
use crate::{Diagnostic, Error, Frame, Severity, Stack, Timeline, Trace, Traced};

/// A framework may give each of millions of ranges a text of its own, and that is no fault of the report.
pub const OTHER_NAMES: &str = "[other names]";

/// The pid of a process whose pid the file does not state.
pub const NO_PID: u32 = 0;

/// The events that a process counts by name.
#[derive(Clone, Copy, PartialEq)]
pub enum Named {
    Kernel,
    Range,
    OsCall,
    FunctionCall,
}

/// A trace that is being read.
#[derive(Default)]
pub struct TraceBuilder {
    pub trace: Trace,
    stacks: StackCounter,
    name_bytes: usize,
    diagnostic_bytes: usize,
    timed_kernels: usize,
}

impl TraceBuilder {
    pub fn process(&mut self, pid: u32) -> Result<&mut Traced, Error> {
        let known = self.trace.processes.len();
        match self.trace.processes.entry(pid) {
            Entry::Occupied(process) => Ok(process.into_mut()),
            Entry::Vacant(new) => {
                PROCESSES.check_count(known + 1)?;
                Ok(new.insert(Traced::default()))
            }
        }
    }

    pub fn count(&mut self, pid: u32, event: Named, name: &str, count: u64) -> Result<(), Error> {
        let has_room = self.name_bytes < NAME_BYTES;
        let counts = counts_of(self.process(pid)?, event);
        if let Some(sum) = counts.get_mut(name) {
            add(sum, count);
            return Ok(());
        }
        let key = if has_room { name } else { OTHER_NAMES };
        add(counts.entry(key.into()).or_default(), count);
        self.name_bytes = self.name_bytes.saturating_add(name.len() + size_of::<(String, u64)>() * 2);
        Ok(())
    }

    /// Adds to the times of a kernel whose records have been counted.
    pub fn kernel_times(&mut self, pid: u32, name: &str, times: Timeline) -> Result<(), Error> {
        let has_room = self.timed_kernels < TIMED_KERNELS;
        let process = self.process(pid)?;
        if let Some(known) = process.kernel_times.get_mut(name) {
            known.merge(&times);
            return Ok(());
        }
        let key = if has_room && process.kernels.contains_key(name) { name } else { OTHER_NAMES };
        process.merge_kernel_times(key.into(), times);
        self.timed_kernels += 1;
        Ok(())
    }

    pub fn stack(&mut self, stack: Stack) -> Result<(), Error> {
        if let Some(pid) = stack.pid {
            self.process(pid)?;
        }
        self.stacks.add(stack)
    }

    pub fn diagnostic(&mut self, diagnostic: Diagnostic) -> Result<(), Error> {
        if let Some(pid) = diagnostic.pid {
            self.process(pid)?;
        }
        let room = DIAGNOSTIC_BYTES * if diagnostic.severity >= Severity::Warning { 2 } else { 1 };
        if self.diagnostic_bytes < room {
            self.diagnostic_bytes += size_of::<Diagnostic>() + diagnostic.text.len();
            self.trace.diagnostics.push(diagnostic);
        }
        Ok(())
    }

    pub fn finish(self) -> Trace {
        Trace { capture: self.stacks.into_capture(), ..self.trace }
    }
}

fn counts_of(process: &mut Traced, event: Named) -> &mut BTreeMap<String, u64> {
    match event {
        Named::Kernel => &mut process.kernels,
        Named::Range => &mut process.ranges,
        Named::OsCall => &mut process.os_calls,
        Named::FunctionCall => &mut process.function_calls,
    }
}

/// The order in which a table has the frames of a sample.
#[derive(PartialEq)]
pub enum FrameOrder {
    LeafFirst,
    RootFirst,
}

/// One row of a table that has a row for each frame. The rows of a sample are neighbours, and have the same key.
pub struct FrameRow<Key> {
    pub key: Key,
    pub pid: u32,
    pub time: Option<Time>,
    pub frame: Option<Frame>,
}

/// Joins rows into samples.
pub struct SampleJoiner<Key> {
    order: FrameOrder,
    current: Option<(Key, GrowingStack)>,
}

impl<Key: PartialEq> SampleJoiner<Key> {
    pub fn new(order: FrameOrder) -> Self {
        Self { order, current: None }
    }

    pub fn add(&mut self, row: FrameRow<Key>, builder: &mut TraceBuilder) -> Result<(), Error> {
        if self.current.as_ref().is_none_or(|(key, _)| *key != row.key) {
            self.end_sample(builder)?;
            self.current = Some((row.key, GrowingStack::new(Stack::sample(Some(row.pid), row.time))));
        }
        if let Some((_, sample)) = &mut self.current
            && let Some(frame) = row.frame
        {
            sample.push(frame)?;
        }
        Ok(())
    }

    pub fn end_sample(&mut self, builder: &mut TraceBuilder) -> Result<(), Error> {
        let Some((_, mut sample)) = self.current.take() else { return Ok(()) };
        if self.order == FrameOrder::RootFirst {
            sample.stack.frames.reverse();
        }
        builder.stack(sample.stack)
    }
}
