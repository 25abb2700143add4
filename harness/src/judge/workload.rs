//! `workload.ran`

use std::time::Duration;

use selftest_protocol::workload::Role;

use super::{Case, causes, stats};
use crate::evidence::{Ending, Stage, Trial};
use crate::plan::{Arm, Purpose};
use crate::report::check::Finding;
use crate::units::{self, count};

/// A rate counts as reached at this share of what was asked.
const REACHED_SHARE: f64 = 0.99;
/// With a median lateness above this, the workload was behind for most of the trial, not only at its end.
const BACKLOG: Duration = Duration::from_millis(1);
/// `CUDA_ERROR_OUT_OF_MEMORY` and `CUDA_ERROR_DEVICE_UNAVAILABLE`.
const NO_ROOM: [u32; 2] = [2, 46];

pub fn ran(case: Case) -> Option<Finding> {
    // A trial that was cut short might yet have hung or crashed, so such a run never passes.
    let finished = case.evidence.stopped.is_none();
    let bad_ending = case.evidence.trials.iter().find_map(|trial| bad_ending(case, trial));
    bad_ending.or_else(|| rate(case).filter(|finding| finished || !finding.holds()))
}

fn bad_ending(case: Case, trial: &Trial) -> Option<Finding> {
    let (crashed, hung, arm) = match trial.arm {
        Arm::Baseline => (causes::WORKLOAD_BROKEN, causes::WORKLOAD_BROKEN, "without the profiler"),
        Arm::Profiled => (causes::CRASHED, causes::HUNG, "only under the profiler"),
    };
    Some(match &trial.ending {
        Ending::Clean => {
            let (launched, executed) =
                (trial.total(|totals| totals.launched), trial.total(|totals| totals.executed));
            let (ran, of) = (count(executed as f64), count(launched as f64));
            (launched != executed)
                .then(|| causes::MISCOUNTED.fail(format!("the device ran {ran} of {of} kernels, {arm}")))?
        }
        Ending::Failed(failure)
            if trial.arm == Arm::Baseline && failure.code.is_some_and(|code| NO_ROOM.contains(&code)) =>
        {
            causes::BUSY.inconclusive(&failure.message)
        }
        Ending::Failed(failure) if failure.code.is_none() && trial.arm == Arm::Baseline => {
            causes::UNKNOWN.inconclusive(format!("the workload could not run: {}", failure.message))
        }
        Ending::Failed(failure) => crashed.fail(format!("{}, {arm}", failure.message)),
        Ending::Died { stage, status } => match trial.last_log_line() {
            Some(line) if case.simulator_lacks(line) => causes::SIMULATOR_UNSUPPORTED.inconclusive(line),
            line => {
                let last_words = line.map(|line| format!("; its last line: {line}")).unwrap_or_default();
                crashed.fail(format!("{status} while {}, {arm}{last_words}", doing(*stage)))
            }
        },
        Ending::Hung { stage, silent_for, threads } => hung.fail(format!(
            "stuck for {} while {}, {arm}; threads: {}",
            units::duration(*silent_for),
            doing(*stage),
            threads.join(", ")
        )),
        Ending::Outgrew { ceiling } if trial.arm == Arm::Baseline => {
            causes::LIMIT_TOO_SMALL.inconclusive(format!("it needs more than {ceiling} without the profiler"))
        }
        Ending::Outgrew { ceiling } => causes::NOT_REACHED.skip(format!("stopped at {ceiling} of memory")),
        Ending::Stopped(_) => return None,
    })
}

fn doing(stage: Stage) -> &'static str {
    match stage {
        Stage::Starting | Stage::AtGate => "starting",
        Stage::Launching => "launching",
        Stage::Exiting => "exiting",
    }
}

fn reached(case: Case, trial: &Trial) -> bool {
    case.plan.load.rate.per_second().is_none_or(|asked| trial.rate() >= asked * REACHED_SHARE)
}

/// One short trial is enough to show that the machine can do it, since noise only ever slows a trial.
fn baseline_reached(case: Case) -> bool {
    let clean = |purpose| case.evidence.clean(purpose, Arm::Baseline);
    [Purpose::WarmUp, Purpose::Round, Purpose::Long]
        .into_iter()
        .flat_map(clean)
        .any(|trial| reached(case, trial))
}

pub fn rate_in_doubt(case: Case) -> bool {
    !baseline_reached(case) || case.evidence.long(Arm::Profiled).is_some_and(|long| !reached(case, long))
}

fn rate(case: Case) -> Option<Finding> {
    let long = case.evidence.long(Arm::Profiled);
    // A run that ended at the witness trial, because a later rung broke, has only that trial to show.
    let trial = long.or_else(|| case.evidence.clean(Purpose::Witness, Arm::Profiled).next())?;
    let rate = count(trial.rate());
    if reached(case, trial) && baseline_reached(case) {
        let kernels = count(trial.total(|totals| totals.executed) as f64);
        return Some(Finding::pass(format!("{rate}/s; the device ran all {kernels}")));
    }

    let control = case.evidence.long(Arm::Baseline)?;
    let asked = count(case.plan.load.rate.per_second()?);
    let rates = format!("{rate}/s of {asked}/s under the profiler, and {}/s without", count(control.rate()));
    Some(if missed_by_noise(case) {
        causes::RATE_MISSED.inconclusive(format!("the machine's noise may explain it: {rates}"))
    } else if machine_keeps_up(case) {
        causes::RATE_MISSED.fail(rates)
    } else {
        causes::RATE_MISSED.inconclusive(format!("the machine cannot keep the rate: {rates}"))
    })
}

fn had_backlog(trial: &Trial) -> bool {
    trial.results(Role::Measured).any(|result| result.lateness.median >= BACKLOG)
}

fn machine_keeps_up(case: Case) -> bool {
    let control = case.evidence.long(Arm::Baseline);
    baseline_reached(case) && control.is_some_and(|control| reached(case, control) || !had_backlog(control))
}

/// The machine can keep the rate. The long trial did not, but it fell behind only at its end, or by no more than
/// its threads were kept from a CPU.
pub fn missed_by_noise(case: Case) -> bool {
    let missed = case.evidence.long(Arm::Profiled).filter(|long| !reached(case, long));
    let Some((long, asked)) = missed.zip(case.plan.load.rate.per_second()) else { return false };
    let took = long.results(Role::Measured).map(|result| result.launching).max().unwrap_or_default();
    let behind = took.as_secs_f64() * (1.0 - long.rate() / asked);
    let waited: Duration =
        stats::windows(&long.series(Role::Measured), 1).iter().map(|all| all.cpu_wait).sum();
    machine_keeps_up(case)
        && (!had_backlog(long) || (waited / case.plan.load.lanes()).as_secs_f64() >= behind)
}
