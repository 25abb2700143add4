//! The time that the profiler adds inside launch calls.
//!
//! The workload takes off each call the time that it was kept from its CPU. Interrupts and a hypervisor take more, and
//! no clock tells that apart. They take the same share of the spin between two launches, where it can be seen.

use std::time::Duration;

use selftest_protocol::sample::Window;
use selftest_protocol::workload::Role;

use super::Case;
use crate::judge::stats::{Estimate, Risk, windows};
use crate::plan::{Arm, Purpose};
use crate::record::trial::TrialRecord;

const WINDOWS_PER_TRIAL: u64 = 8;

pub fn nanos(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}

/// The nanoseconds of a window's launch calls that went to interrupts, by the share that they took of its spin.
pub fn interrupted_ns(window: &Window) -> f64 {
    let on_cpu = nanos(window.in_launch.saturating_sub(window.asleep_in_launch));
    // A spin that is much shorter than the calls says little of them, so no more is taken off than was seen in it.
    nanos(window.interrupted) * (on_cpu / nanos(window.spun).max(1.0)).min(1.0)
}

/// The nanoseconds for which launch calls held their threads.
pub fn held_ns(window: &Window) -> f64 {
    nanos(window.in_launch) - interrupted_ns(window)
}

/// The part of those that was CPU time.
pub fn cpu_ns(window: &Window) -> f64 {
    (held_ns(window) - nanos(window.asleep_in_launch)).max(0.0)
}

/// What the profiler adds to a quantity for each kernel. It holds the long trials against the baseline rounds, so that
/// a cost that comes late or seldom is in it too.
pub fn added_per_kernel(case: Case, risk: Risk, quantity: fn(&Window) -> f64) -> Option<Estimate> {
    let rounds = cut_trials(case, Purpose::Round, Arm::Baseline, 1);
    let usual = Estimate::median(rounds.iter().map(|round| quantity(round) / round.kernels as f64), risk)?;
    Some(Estimate::per_kernel(&long_windows(case), risk, quantity)? - usual.at_least_zero())
}

/// The same for [`held_ns`] or [`cpu_ns`].
pub fn added_in_launch(case: Case, risk: Risk, quantity: fn(&Window) -> f64) -> Option<Estimate> {
    let taken_off = Estimate::per_kernel(&long_windows(case), risk, interrupted_ns)?.value;
    Some(up_to_uncorrected(added_per_kernel(case, risk, quantity)?, taken_off))
}

/// An interrupt lengthens work, and does not lengthen a wait for the clock. Nothing tells which of them a profiler
/// does, so the interval reaches up to the figure from which nothing was taken off.
pub fn up_to_uncorrected(corrected: Estimate, taken_off: f64) -> Estimate {
    Estimate { high: corrected.high + taken_off, ..corrected }
}

/// The time for which a launch call held its thread, in one phase of a trial.
pub fn in_phase(trial: &TrialRecord, role: Role) -> Option<Estimate> {
    let (kernels, calls) =
        trial.results(role).fold((0, 0), |(kernels, calls), it| (kernels + it.kernels, calls + it.calls));
    let per_kernel =
        Estimate::per_kernel(&windows(&trial.series(role), WINDOWS_PER_TRIAL), Risk::PUBLISHED, held_ns)?;
    if calls == 0 { None } else { Some(per_kernel.map(|ns| ns * kernels as f64 / calls as f64)) }
}

/// The whole of a trial's measured phase.
pub fn whole(trial: &TrialRecord) -> Option<Window> {
    windows(&trial.series(Role::Measured), 1).pop()
}

fn long_windows(case: Case) -> Vec<Window> {
    cut_trials(case, Purpose::Long, Arm::Profiled, WINDOWS_PER_TRIAL)
}

/// Cuts the measured phase of each trial of a kind into so many parts.
fn cut_trials(case: Case, purpose: Purpose, arm: Arm, parts: u64) -> Vec<Window> {
    case.evidence
        .clean(purpose, arm)
        .flat_map(|trial| windows(&trial.series(Role::Measured), parts))
        .collect()
}
