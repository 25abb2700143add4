//! What each process of a trial did and printed, for `trials.log`.

use crate::record::trial::{ProcessRecord, TrialRecord};
use crate::report::ProcessLog;

/// `what` names the trial.
pub fn of_trial(what: &str, trial: &TrialRecord) -> Vec<ProcessLog> {
    let mut logs = Vec::new();
    for process in &trial.processes {
        let title = format!("{:?} {what}, pids {:?}: {:?}", trial.arm, process.pids, trial.ending);
        logs.push(ProcessLog { title, facts: facts_of(process), output: process.log.clone() });
    }
    if let (Some(first), Some(samplers)) = (logs.first_mut(), &trial.samplers) {
        first.facts.extend(samplers.after.iter().map(|ticks| format!("{ticks:?}")));
        first.facts.extend(samplers.life.iter().map(|event| format!("{event:?}")));
    }
    for profiler in &trial.profilers {
        if let Some(first) = logs.first_mut() {
            first.facts.extend(profiler.queries.iter().map(|query| format!("{query:?}")));
        }
        if let Some(agent) = &profiler.agent {
            logs.push(ProcessLog {
                title: format!("Its agent, pids {:?}", profiler.pids),
                facts: agent.gone.iter().map(|gone| format!("{gone:?}")).collect(),
                output: agent.log.clone(),
            });
        }
    }
    logs
}

fn facts_of(process: &ProcessRecord) -> Vec<String> {
    let mut facts: Vec<String> = process.library.iter().map(|event| format!("{event:?}")).collect();
    if let Some(counts) = process.counts {
        facts.push(format!("{counts:?}"));
    }
    for phase in &process.phases {
        if let Some(result) = phase.result {
            facts.push(format!("{:?}: {result:?}", phase.role));
        }
    }
    if let Some(totals) = process.totals() {
        facts.push(format!("{totals:?}"));
    }
    if let Some(stacks) = &process.truth.stacks {
        facts.push(format!("{:?} of CPU in {:?}", stacks.cpu, stacks.leaves));
    }
    if let Some(signals) = process.truth.signals {
        facts.push(format!("{signals:?}"));
    }
    facts
}
