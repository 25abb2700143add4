//! Judges each of two samplers as if it were the one under test, alone and beside the other.

use super::{CpuCase, agent, delivery};
use crate::judge::beside::{Comparison, Showing, cpu_share, in_one, of_framework};
use crate::judge::causes;
use crate::plan::beside::Beside;
use crate::plan::cpu::CpuPlan;
use crate::record::beside::Meeting;
use crate::record::cpu::CpuTrials;
use crate::record::profiler::Setup;
use crate::record::trial::TrialRecord;

/// `name` is that of the profiler under test.
pub fn compare<'a>(case: CpuCase<'a>, name: &'a str) -> Option<Comparison<'a>> {
    let second = case.plan.beside.as_ref()?;
    let trials = case.trials?.beside.as_deref()?;
    let of_main = |trial: Option<&TrialRecord>| showing(case, case.plan, case.setup, trial);
    let of_second =
        |trial: Option<&TrialRecord>| match (second.profiler().and_then(|it| it.agent.clone()), trial) {
            (Some(agent), _) => showing(case, &CpuPlan { agent, ..case.plan.clone() }, &trials.setup, trial),
            (None, Some(trial)) => of_framework(trial, "matrix products").into(),
            (None, None) => causes::NOT_REACHED.skip("it was not tried").into(),
        };
    let together = |meeting: &'a Meeting| {
        let mut views = meeting.as_seen_by_each();
        // Two launchers sample from the same processes, so the probes cannot tell whose a tick is.
        if case.setup.launcher.is_some() && trials.setup.launcher.is_some() {
            views.iter_mut().for_each(|view| view.samplers = None);
        }
        let [main, second] = &views;
        (meeting.order, &meeting.trial, [of_main(Some(main)), of_second(Some(second))])
    };
    Some(Comparison {
        workload: "cpu",
        names: [name, Beside::name(second)],
        alone: [of_main(case.profiled()), of_second(trials.second_alone.as_ref())],
        meetings: trials.meetings.iter().map(together).collect(),
    })
}

fn showing(case: CpuCase, plan: &CpuPlan, setup: &Setup, trial: Option<&TrialRecord>) -> Showing {
    let output_readable = trial.is_some_and(|trial| {
        trial.trace().is_some() || trial.profilers.iter().any(|it| !it.queries.is_empty())
    });
    let trials = CpuTrials { output_readable, profiled: trial.cloned(), ..CpuTrials::default() };
    let case = CpuCase { plan, setup, trials: Some(&trials), ..case };
    if let Some(obstacle) = case.blocked().or(agent::absent(case)) {
        return obstacle.into();
    }
    let found = case.sampler_findings();
    let finding = if found.delivered.as_ref().is_some_and(|finding| finding.is(causes::NO_PYTHON_FRAMES)) {
        in_one(vec![case.ran(), found.attached], vec![delivery::of_native_frames(case)])
    } else if case.reads_output() {
        in_one(vec![case.ran(), found.attached, found.unwound], vec![found.delivered])
    } else {
        in_one(vec![case.ran(), found.attached], vec![found.unwound])
    };
    Showing { cpu_share: trial.and_then(|trial| cpu_share(trial, plan.duration)), ..finding.into() }
}
