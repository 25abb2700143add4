//! `gpu.injected` and `gpu.intercepted`

use std::path::Path;

use selftest_protocol::counters::Counter;
use selftest_protocol::injection::{Call, Cupti, CuptiResult, Event, Hold, LoadError};

use super::{Case, causes};
use crate::evidence::{Ending, Process, Trial};
use crate::plan::Arm;
use crate::profiler::Library;
use crate::report::check::{Finding, Status};
use crate::units::count;

pub fn injected(case: Case) -> Option<Finding> {
    let witness = case.evidence.witness()?;
    let finding = weakest(witness, |process| initialised(case, witness, process))?;
    // A library that is in the witness trial and not in a timed one would seem to cost nothing.
    let absent = |process: &Process| process.totals.is_some_and(|totals| !totals.injected);
    if finding.holds() && case.evidence.profiled().flat_map(|trial| &trial.processes).any(absent) {
        return Some(
            causes::IGNORED.fail("the library initialised once, and was not loaded in a later trial"),
        );
    }
    Some(finding)
}

/// The worst finding among the processes of a trial, unless there is none for one of them.
fn weakest(trial: &Trial, judge: impl Fn(&Process) -> Option<Finding>) -> Option<Finding> {
    let rank = |finding: &Option<Finding>| match finding {
        Some(finding) if finding.status == Status::Fail => 0,
        Some(finding) if !finding.holds() => 1,
        None => 2,
        Some(_) => 3,
    };
    trial.processes.iter().map(judge).min_by_key(rank)?
}

fn initialised(case: Case, witness: &Trial, process: &Process) -> Option<Finding> {
    let outcome = process.library.iter().rev().find_map(|event| match event {
        Event::Initialised(0) => Some(refused_to_start(case, witness)),
        Event::Initialised(_) => Some(Finding::pass(format!("initialised in pid {}", process.pid))),
        Event::TargetRefused(error) => Some(not_loaded(case, error)),
        _ => None,
    });
    let how =
        if process.library.contains(&Event::Loaded) { "never initialised it" } else { "never loaded it" };
    outcome.or_else(|| {
        process.totals.map(|_| causes::IGNORED.fail(format!("the driver was given the library and {how}")))
    })
}

fn not_loaded(case: Case, error: &LoadError) -> Finding {
    let path = match &case.plan.profiler.library {
        Library::Foreign(path) => path.as_path(),
        Library::Reference(_) => Path::new(""),
    };
    let shown = path.display().to_string();
    match error {
        LoadError::PathMissing if shown.contains(".so:") || shown.contains(":/") => {
            causes::NOT_LOADABLE.fail(format!("the driver takes one path, not a list: {shown}"))
        }
        LoadError::PathMissing => causes::PATH_MISSING.fail(format!("no such file: {shown}")),
        LoadError::NoEntryPoint => causes::NOT_LOADABLE.fail(format!("no InitializeInjection in {shown}")),
        LoadError::Loader(message) if case.simulator_lacks(message) => {
            causes::SIMULATOR_UNSUPPORTED.inconclusive(message)
        }
        LoadError::Loader(message) => causes::NOT_LOADABLE.fail(message),
    }
}

fn refused_to_start(case: Case, witness: &Trial) -> Finding {
    let call = failed_call(witness, |_| case.plan.profiler.recording().is_some());
    let detail =
        call.map(describe).or_else(|| witness.last_log_line().map(|line| format!("its last line: {line}")));
    let observed = format!(
        "InitializeInjection returned 0{}",
        detail.map(|text| format!("; {text}")).unwrap_or_default()
    );
    match call.map(|call| call.result) {
        Some(CuptiResult::MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) => causes::SUBSCRIBER_CONFLICT.fail(observed),
        _ => causes::INIT_FAILED.fail(observed),
    }
}

pub fn intercepted(case: Case) -> Option<Finding> {
    let witness = case.evidence.witness()?;
    match case.plan.profiler.library {
        Library::Reference(_) => called_back(case.evidence.long(Arm::Profiled).unwrap_or(witness)),
        Library::Foreign(_) => weakest(witness, |process| probed(process).map(|hold| held(case, hold))),
    }
}

fn called_back(trial: &Trial) -> Option<Finding> {
    let is_setup = |name: &str| {
        ["cuptiEnableCallback", "cuptiActivityRegisterCallbacks", "cuptiActivityEnable"].contains(&name)
    };
    if let Some(call) = failed_call(trial, is_setup) {
        return Some(causes::NOT_INTERCEPTING.fail(describe(call)));
    }
    let (callbacks, calls) = (trial.count(Counter::LaunchCallbacks)?, trial.total(|totals| totals.calls));
    let seen = count(callbacks as f64);
    match trial.ending {
        // Capturing a graph brings callbacks of its own, so there may be more than there were calls.
        Ending::Clean if callbacks < calls => Some(
            causes::NOT_INTERCEPTING
                .fail(format!("{seen} callbacks for {} launch calls", count(calls as f64))),
        ),
        _ => (callbacks > 0).then(|| Finding::pass(format!("subscribed; {seen} launch callbacks"))),
    }
}

fn probed(process: &Process) -> Option<&Hold> {
    process.library.iter().find_map(|event| if let Event::Probed(hold) = event { Some(hold) } else { None })
}

fn held(case: Case, hold: &Hold) -> Finding {
    match hold {
        Hold::Subscribed(_) => Finding::pass("it holds CUPTI's subscription (error 39 to us)"),
        Hold::NotLoaded => causes::NOT_INTERCEPTING.fail("it initialised, and never loaded CUPTI"),
        Hold::Unused(cupti) => causes::NOT_INTERCEPTING
            .fail(format!("it neither subscribed nor asked for records from {}", cupti.path)),
        Hold::MaybeActivityOnly(_) => {
            causes::UNVERIFIABLE.inconclusive("it has not subscribed, but may be collecting activity records")
        }
        Hold::LinkedIn(library) => {
            causes::UNVERIFIABLE.inconclusive(format!("CUPTI seems to be linked into {library}"))
        }
        Hold::Unanswered(cupti, CuptiResult(code)) => {
            let cause = if case.simulated() { causes::SIMULATOR_UNSUPPORTED } else { causes::UNVERIFIABLE };
            cause.inconclusive(format!("our subscription got error {code} from {}", cupti.path))
        }
    }
}

/// The CUPTI that the profiler used in the witness trial.
pub fn cupti<'a>(case: Case<'a>) -> Option<&'a Cupti> {
    case.evidence.witness()?.library_events().find_map(|event| match event {
        Event::CuptiTaken(cupti)
        | Event::Probed(
            Hold::Subscribed(cupti)
            | Hold::Unused(cupti)
            | Hold::MaybeActivityOnly(cupti)
            | Hold::Unanswered(cupti, _),
        ) => Some(cupti),
        _ => None,
    })
}

pub fn calls(trial: &Trial) -> impl Iterator<Item = &Call> {
    trial.library_events().filter_map(|event| if let Event::Called(call) = event { Some(call) } else { None })
}

/// The first error from a CUPTI function whose name is `wanted`.
pub fn failed_call(trial: &Trial, wanted: impl Fn(&str) -> bool) -> Option<&Call> {
    calls(trial).find(|call| call.result != CuptiResult::SUCCESS && wanted(&call.function))
}

pub fn describe(call: &Call) -> String {
    format!("{} returned {}", call.function, call.result.0)
}
