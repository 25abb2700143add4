//! Sorts the delivered stacks by how much of the workload's known stacks they hold.

use selftest_capture::{Frame, Stack, Timeline};

use super::{CpuCase, invented};
use crate::record::trial::TrialRecord;
use crate::record::truth::{Code, KnownFunctions, KnownStacks};

/// Counts of samples. Those of the warm-up are in none of them.
#[derive(Debug, Default, PartialEq)]
pub struct SortedStacks {
    /// The samples of this trial's workload.
    pub ours: u64,
    /// Those of them with all the known callers in order, and those with only some.
    pub whole: u64,
    pub truncated: u64,
    /// There is one count for each of the known leaves.
    pub in_leaf: Vec<u64>,
    /// The samples of other processes, or of another run.
    pub foreign: u64,
    /// Those of ours with a frame that never ran, and the name of one such frame.
    pub invented: u64,
    pub invented_name: Option<String>,
    /// When those in the leaves were taken, if the output says so. The others may be from before the measured work.
    pub times: Option<Timeline>,
}

/// What a delivered stack is to this trial.
#[derive(PartialEq)]
enum Kind {
    Foreign,
    WarmUp,
    Measured,
}

pub fn sort(case: CpuCase) -> Option<SortedStacks> {
    let known = case.known_stacks()?;
    let functions = case.truth()?.functions.as_ref()?;
    let mut sorted = SortedStacks { in_leaf: vec![0; known.leaves.len()], ..SortedStacks::default() };
    for stack in &case.trial()?.trace()?.ok()?.capture.stacks {
        match kind_of(case, stack)? {
            Kind::Foreign => add(&mut sorted.foreign, stack),
            Kind::WarmUp => {}
            Kind::Measured => {
                sorted.add_ours(known, &roles_from_root(stack, functions), stack);
                if let Some(name) = invented::frame_in(stack, functions, known) {
                    add(&mut sorted.invented, stack);
                    sorted.invented_name.get_or_insert_with(|| name.into());
                }
            }
        }
    }
    Some(sorted)
}

/// The delivered stacks that count as ours.
pub fn measured(case: CpuCase<'_>) -> Vec<&Stack> {
    let Some(Ok(trace)) = case.trial().and_then(TrialRecord::trace) else { return Vec::new() };
    trace.capture.stacks.iter().filter(|stack| kind_of(case, stack) == Some(Kind::Measured)).collect()
}

/// The samples of a Python workload that are in the interpreter, or that it is not known where they are, and that name
/// no Python function.
pub fn without_python(case: CpuCase) -> Option<u64> {
    let trial = case.trial()?;
    let known = case.known_stacks().filter(|known| known.code != Code::Native)?;
    let stacks = trial.trace()?.ok()?.capture.stacks.iter();
    let unnamed =
        stacks.filter(|stack| !stack.frames.iter().any(Frame::is_python)).filter(|stack| match stack.pid {
            Some(_) if case.run.node.initial_pid_namespace => is_ours(case, trial, known, stack),
            // Without Python's frames there is no marker to go by.
            _ => stack.frames.iter().any(Frame::is_in_interpreter),
        });
    Some(unnamed.map(|stack| stack.count).fold(0, u64::saturating_add))
}

fn kind_of(case: CpuCase, stack: &Stack) -> Option<Kind> {
    let trial = case.trial()?;
    let known = case.known_stacks()?;
    let roles = roles_from_root(stack, case.truth()?.functions.as_ref()?);
    // A launcher also samples the loader and its own library, as the process starts and ends.
    let is_outside_work = !trial.launches().is_empty() && roles.is_empty() && ends_elsewhere(stack, known);
    // Python that has no known caller is a worker that starts, or a data loader that passes a batch on.
    let is_other_python =
        roles.is_empty() && known.code != Code::Native && stack.frames.iter().any(Frame::is_python);
    Some(if is_outside_work || is_other_python || !is_ours(case, trial, known, stack) {
        Kind::Foreign
    } else if roles.last().is_some_and(|role| known.is_warm_up(role)) {
        Kind::WarmUp
    } else {
        Kind::Measured
    })
}

impl SortedStacks {
    fn add_ours(&mut self, known: &KnownStacks, roles: &[&str], stack: &Stack) {
        add(&mut self.ours, stack);
        if roles.last().is_some_and(|role| known.is_leaf(role)) {
            match (&mut self.times, &stack.times) {
                (Some(all), Some(more)) => all.merge(more),
                (None, more) => self.times.clone_from(more),
                (Some(_), None) => {}
            }
        }
        let mut callers = roles;
        for (leaf, samples) in known.leaves.iter().zip(&mut self.in_leaf) {
            if let Some(before_leaf) = roles.strip_suffix(&[leaf.role.as_str()]) {
                add(samples, stack);
                callers = before_leaf;
            }
        }
        if callers == known.callers {
            add(&mut self.whole, stack);
        } else if !roles.is_empty() {
            add(&mut self.truncated, stack);
        }
    }
}

fn add(total: &mut u64, stack: &Stack) {
    *total = total.saturating_add(stack.count);
}

fn roles_from_root<'a>(stack: &'a Stack, functions: &KnownFunctions) -> Vec<&'a str> {
    stack.frames.iter().rev().filter_map(|frame| functions.role_of(frame.function.as_deref()?)).collect()
}

/// Whether its leaf is known to lie outside the workload's own files.
fn ends_elsewhere(stack: &Stack, known: &KnownStacks) -> bool {
    let Some(leaf) = stack.frames.first() else { return false };
    match &leaf.file {
        Some(file) => !file.contains(&known.marker),
        None => leaf.function.is_some(),
    }
}

fn is_ours(case: CpuCase, trial: &TrialRecord, known: &KnownStacks, stack: &Stack) -> bool {
    // Inside a PID namespace even an agent that we start may report the node's pids, as those that use BPF do.
    if let Some(pid) = stack.pid
        && case.run.node.initial_pid_namespace
    {
        return trial.has_pid(pid);
    }
    stack.mentions(&known.marker)
}
