//! Judges each of two profilers on the GPU as if it were the one under test, alone and beside the other.

use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::workload::Role;

use super::launch_time::in_phase;
use super::{Case, delivery, injection, interception, pc_sampling, traced};
use crate::judge::beside::{Comparison, Showing, cpu_share, in_one, of_framework};
use crate::judge::cpu::{agent, in_the_way};
use crate::judge::{causes, endings, unread};
use crate::plan::gpu::Plan;
use crate::plan::{Arm, Purpose};
use crate::profiler::{KernelSource, Library, Profiler};
use crate::record::beside::Meeting;
use crate::record::gpu::Evidence;
use crate::record::profiler::Setup;
use crate::record::trial::TrialRecord;
use crate::report::check::Finding;
use crate::report::words::counted;

pub fn compare<'a>(case: Case<'a>) -> Option<Comparison<'a>> {
    let second = case.plan.beside.as_ref()?;
    let trials = case.evidence.beside.as_ref()?;
    let with_cost = |finding, trial: &TrialRecord| Showing {
        finding,
        cpu_share: cpu_share(trial, case.plan.length(Purpose::Meeting, Arm::Profiled)),
        launch_ns: in_phase(trial, Role::Measured).map(|launch| launch.value),
    };
    let of_main = |trial: &TrialRecord| {
        with_cost(finding(case, &case.plan.profiler, &case.evidence.setup, trial), trial)
    };
    let of_second = |trial: &TrialRecord| match second.profiler() {
        Some(profiler) => with_cost(finding(case, profiler, &trials.setup, trial), trial),
        None => with_cost(of_framework(trial, "kernels"), trial),
    };
    let together = |meeting: &'a Meeting| {
        let [main, second] = &meeting.as_seen_by_each();
        (meeting.order, &meeting.trial, [of_main(main), of_second(second)])
    };
    let not_tried = trials.setup.obstacle.as_ref().and_then(in_the_way);
    let not_tried = not_tried
        .unwrap_or(causes::AGENT_NOT_RUNNING.inconclusive("it is not running, and could not be started"));
    Some(Comparison {
        workload: "gpu",
        names: [&case.plan.profiler.name, second.name()],
        alone: [
            of_main(trials.main_alone.as_ref()?),
            trials.second_alone.as_ref().map_or(not_tried.into(), of_second),
        ],
        meetings: trials.meetings.iter().map(together).collect(),
    })
}

fn finding(case: Case, profiler: &Profiler, setup: &Setup, trial: &TrialRecord) -> Finding {
    if trial.profiler().is_some_and(|record| record.lost_slot) {
        return causes::OVERRIDDEN
            .fail(format!("the other took {INJECTION_VARIABLE}, so its library was never loaded"));
    }
    if let Some(gone) = trial.agent().and_then(|record| agent::gone(record, &setup.access)) {
        return gone;
    }
    // The one trial stands for the probed one and for the long one, which are all that these checks look at.
    let trials = [Purpose::Probed, Purpose::Long].map(|purpose| TrialRecord { purpose, ..trial.clone() });
    let before =
        Evidence::before_trials(case.evidence.run.clone(), case.evidence.device.clone(), Default::default());
    let evidence = Evidence { trials: trials.into(), setup: setup.clone(), ..before };
    let plan = Plan { profiler: profiler.clone(), ..case.plan.clone() };
    let case = Case { plan: &plan, evidence: &evidence };
    if let Some(finding) = traced::not_measurable(case) {
        return finding;
    }
    let ended = endings::finding(&trial.ending, Arm::Profiled, trial.last_log_line());
    if matches!(profiler.library, Library::None) && !profiler.traces_kernels() {
        return in_one(vec![ended], Vec::from_iter(of_stacks(trial).map(Some)));
    }

    let mut proofs = Vec::new();
    if profiler.samples_pcs {
        proofs.push(pc_sampling::sampled(case));
    }
    let others = vec![ended, injection::injected(case), interception::intercepted(case)];
    proofs.push(match profiler.kernel_source() {
        KernelSource::None => interception::intercepted(case),
        _ => delivery::in_trial(case, trial),
    });
    in_one(others, proofs)
}

/// A sampler's stacks are held to the truth on the CPU chain. Beside kernels, it must still have some.
fn of_stacks(trial: &TrialRecord) -> Option<Finding> {
    let stacks = match trial.trace()? {
        Ok(trace) => &trace.capture.stacks,
        Err(error) => return Some(unread(error, "")),
    };
    let ours = stacks.iter().filter(|stack| stack.pid.is_none_or(|pid| trial.has_pid(pid)));
    Some(match ours.map(|stack| stack.count).fold(0, u64::saturating_add) {
        0 => causes::DATA_EMPTY.fail("its output has no sample of the workload"),
        samples => Finding::pass(format!("{} of the workload", counted(samples, "sample"))),
    })
}
