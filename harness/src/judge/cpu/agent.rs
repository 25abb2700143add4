//! An agent that was not there, or did not stay.

use super::{CpuCase, was_oom_killed};
use crate::evidence::cpu::{AgentRecord, CpuObstacle, Gone};
use crate::judge::causes;
use crate::report::check::Finding;
use crate::text::last_lines;

pub fn absent(case: CpuCase) -> Option<Finding> {
    if let Some(CpuObstacle::NotRunning(what)) = &case.evidence.obstacle {
        return Some(causes::AGENT_NOT_RUNNING.fail(format!("no running process matches {what}")));
    }
    let trial = case.evidence.profiled.as_ref()?;
    let record = trial.agent.as_ref()?;
    if was_oom_killed(trial, &record.pids) {
        return Some(
            causes::AGENT_OOM_KILLED
                .fail(format!("the kernel killed it for lack of memory{}", last_words(record))),
        );
    }
    gone(record, case.evidence.probes_refused.as_ref().is_some_and(selftest_bpf::Error::is_denied))
}

/// `unprivileged` is whether the kernel denied our own probes, which makes a complaint about permission believable.
pub fn gone(record: &AgentRecord, unprivileged: bool) -> Option<Finding> {
    let log = record.log.to_lowercase();
    let denied =
        ["permission", "not permitted", "perf_event_paranoid", "root"].iter().any(|word| log.contains(word));
    Some(match record.gone.as_ref()? {
        Gone::NeverStarted(error) => {
            causes::AGENT_NOT_RUNNING.fail(format!("it could not be started: {error}"))
        }
        Gone::OomKilled => causes::AGENT_OOM_KILLED.fail("the kernel killed it at its own memory limit"),
        Gone::Restarted { as_pid } => {
            causes::AGENT_RESTARTED.fail(format!("it ended, and started again as pid {as_pid}"))
        }
        Gone::Exited(status) => {
            let status = status.as_ref().map(|status| format!(" with {status}")).unwrap_or_default();
            let cause =
                if unprivileged && denied { causes::NO_PRIVILEGES } else { causes::AGENT_NOT_RUNNING };
            cause.fail(format!("it ended early{status}{}", last_words(record)))
        }
    })
}

pub fn last_words(record: &AgentRecord) -> String {
    last_lines(&record.log)
}
