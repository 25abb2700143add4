//! `cost.after-stop`

use selftest_protocol::workload::{OwnSession, Role};

use super::Case;
use super::launch_time::in_phase;
use crate::judge::stats::Estimate;
use crate::judge::{causes, endings};
use crate::plan::Arm;
use crate::plan::beside::Beside;
use crate::record::Ending;
use crate::record::trial::TrialRecord;
use crate::report::check::Finding;
use crate::report::metrics::Metrics;
use crate::units::nanoseconds;

/// Two parts of one trial differ by what else the node did meanwhile. A cost has stayed if it is over both of these.
const TOLERATED_NS: f64 = 1000.0;
const TOLERATED_SHARE: f64 = 0.1;

/// The trials in which something came and went, each with what that was.
fn trials(case: Case<'_>) -> Vec<(&'static str, &TrialRecord)> {
    let mut trials = Vec::from_iter(case.evidence.stopping.as_ref().map(|trial| ("its agent", trial)));
    let has_recorded = |trial: &&TrialRecord| {
        trial
            .processes
            .iter()
            .all(|process| matches!(process.truth.own_session, Some(OwnSession::Ended { .. })))
    };
    if let (Some(Beside::Framework), Some(beside)) = (&case.plan.beside, &case.evidence.beside) {
        trials.extend(
            beside.second_alone.iter().filter(has_recorded).map(|trial| ("the framework's session", trial)),
        );
    }
    trials
}

/// Gives `None` where nothing could be stopped while the workload lived.
pub fn gone(case: Case) -> Option<Finding> {
    trials(case).into_iter().map(|(what, trial)| of_trial(what, trial)).max_by_key(Finding::gravity)
}

fn of_trial(what: &str, trial: &TrialRecord) -> Finding {
    if trial.ending != Ending::Clean {
        return match endings::finding(&trial.ending, Arm::Profiled, trial.last_log_line()) {
            Some(ended) if ended.is(causes::CRASHED) || ended.is(causes::HUNG) => {
                Finding { observed: format!("when {what} came and went: {}", ended.observed), ..ended }
            }
            _ => causes::NOT_OBSERVABLE
                .skip(format!("{what} did not run to its stop in a workload that was launching")),
        };
    }
    let [Some(before), Some(during), Some(after)] = three_parts(trial) else {
        return causes::TOO_SHORT.inconclusive("there were too few launches to compare");
    };
    let observed = format!(
        "a launch took {} before {what}, {} with it, and {} after it",
        nanoseconds(before.value),
        nanoseconds(during.value),
        nanoseconds(after.value)
    );
    let stayed = after - before;
    let tolerated = TOLERATED_NS.max(before.value * TOLERATED_SHARE);
    if stayed.low > tolerated {
        causes::COST_STAYS.warn(observed)
    } else if stayed.value > tolerated {
        causes::TOO_NOISY.inconclusive(observed)
    } else {
        Finding::pass(observed)
    }
}

fn three_parts(trial: &TrialRecord) -> [Option<Estimate>; 3] {
    [Role::Before, Role::Measured, Role::Afterwards].map(|role| in_phase(trial, role))
}

pub fn add_metrics(metrics: &mut Metrics, case: Case) {
    let Some((_, trial)) = trials(case).into_iter().find(|(_, trial)| trial.ending == Ending::Clean) else {
        return;
    };
    [metrics.launch_before_start_ns, metrics.launch_while_running_ns, metrics.launch_after_stop_ns] =
        three_parts(trial).map(|part| part?.at_least_zero().metric());
}
