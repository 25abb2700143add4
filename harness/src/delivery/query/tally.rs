//! Counts what an answer has of this run, which tells whether to ask again. The judge looks at it more closely.

use std::time::Duration;

use selftest_capture::{Capture, Stack, Trace};

use super::{Answer, Sought};
use crate::delivery::source::with_names;
use crate::delivery::weights::in_samples;
use crate::profiler::query::Subject;
use crate::record::query::Found;
use crate::record::truth::Code;

/// What an answer has of this run, and its stacks if those are what was asked for.
pub struct Tally {
    pub found: Found,
    pub trace: Option<Trace>,
}

/// `samples_per_sec` turns time on a CPU into samples. A backend names its frames by itself, and may not have yet.
pub fn of(answer: Answer, sought: &Sought, samples_per_sec: f64, is_of_backend: bool) -> Tally {
    let found = match (answer, sought.subject) {
        (Answer::Total(total), _) => Found::Total(total),
        (Answer::Trace(trace), subject) if trace.totals.is_some() => {
            let totals = trace.totals.unwrap_or_default();
            let total = if subject == Subject::Samples { totals.samples } else { totals.kernels };
            total.map_or(Found::NotKept, Found::Total)
        }
        (Answer::Trace(trace), Subject::Samples) => return of_stacks(*trace, sought, is_of_backend),
        (Answer::Timed(capture), Subject::Samples) => {
            return of_stacks(in_samples(capture, samples_per_sec).into(), sought, is_of_backend);
        }
        (Answer::Trace(trace), Subject::Kernels) => {
            Found::Total(kernel_records(&trace, sought).max(weight_of_kernels(&trace.capture, sought)))
        }
        (Answer::Timed(capture), Subject::Kernels) => {
            Found::KernelTime(Duration::from_nanos(weight_of_kernels(&capture, sought)))
        }
    };
    Tally { found, trace: None }
}

fn of_stacks(trace: Trace, sought: &Sought, is_of_backend: bool) -> Tally {
    let trace = with_names(trace.clone(), &sought.programs).unwrap_or(trace);
    let mut ours: Vec<&Stack> = trace.capture.stacks.iter().filter(|stack| is_ours(stack, sought)).collect();
    if let (Some(known), Some(functions)) = (&sought.truth.stacks, &sought.truth.functions) {
        let frames = || ours.iter().flat_map(|stack| &stack.frames);
        let is_unnamed = frames().any(|frame| frame.function.is_none())
            && !frames()
                .any(|frame| frame.function.as_ref().is_some_and(|name| name.contains(&known.marker)));
        if is_of_backend && known.code == Code::Native && is_unnamed {
            return Tally { found: Found::Total(weight(ours)), trace: None };
        }
        ours.retain(|stack| {
            !names_in(stack).filter_map(|name| functions.role_of(name)).any(|role| known.is_warm_up(role))
        });
    }
    Tally { found: Found::Stacks(weight(ours)), trace: Some(trace) }
}

fn is_ours(stack: &Stack, sought: &Sought) -> bool {
    if stack.pid.is_some_and(|pid| sought.pids.contains(&pid)) {
        return true;
    }
    match &sought.truth.stacks {
        Some(known) => stack.mentions(&known.marker),
        None => stack.pid.is_none(),
    }
}

/// Our own kernels have the marker. PyTorch's have names that any run has, and those of a user's job are not known.
fn is_our_kernel(name: &str, sought: &Sought) -> bool {
    sought.truth.kernels.as_ref().is_none_or(|known| known.names.iter().any(|known| name.contains(known)))
}

fn kernel_records(trace: &Trace, sought: &Sought) -> u64 {
    let mut records: u64 = 0;
    for (pid, process) in &trace.processes {
        for (name, count) in process.kernels.iter().filter(|(name, _)| is_our_kernel(name, sought)) {
            if sought.pids.contains(pid)
                || sought.truth.marker.as_ref().is_some_and(|marker| name.contains(marker))
            {
                records = records.saturating_add(*count);
            }
        }
    }
    records
}

/// In a format of stacks, a kernel is a frame on top of the stack that launched it.
fn weight_of_kernels(capture: &Capture, sought: &Sought) -> u64 {
    let has_kernel = |stack: &&Stack| names_in(stack).any(|name| is_our_kernel(name, sought));
    let is_of_our_process = |stack: &&Stack| {
        stack.pid.is_none_or(|pid| sought.pids.contains(&pid))
            || sought.names.iter().any(|name| stack.mentions(name))
    };
    weight(capture.stacks.iter().filter(has_kernel).filter(is_of_our_process))
}

fn names_in(stack: &Stack) -> impl Iterator<Item = &str> {
    stack.frames.iter().filter_map(|frame| frame.function.as_deref())
}

fn weight<'a>(stacks: impl IntoIterator<Item = &'a Stack>) -> u64 {
    stacks.into_iter().map(|stack| stack.count).fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_short_stacks_lose_no_time_to_rounding() {
        let capture = Capture { stacks: vec![Stack { count: 4_000_000, ..Stack::default() }; 1000] };
        assert_eq!(weight(&in_samples(capture, 100.0).stacks), 400);
    }
}
