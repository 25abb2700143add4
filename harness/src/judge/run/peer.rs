//! Whether the command's work was done by a process that it did not start.

use std::time::Duration;

use super::RunCase;
use crate::judge::causes::{self, Cause};
use crate::record::job::{JobTruth, Peer};
use crate::report::check::{Finding, Status};
use crate::units::duration;

/// A shorter wait, or less work than this, is that of a lookup or a log line.
const LEAST_WAIT: Duration = Duration::from_millis(150);
const LEAST_WORK: Duration = Duration::from_millis(100);
/// A command that was on a CPU for less of its time than this only waited.
const IDLE_SHARE: f64 = 0.1;
/// These hand their command to a daemon, which may be on another node.
const CLIENTS: [&str; 8] = ["docker", "nerdctl", "ctr", "crictl", "kubectl", "srun", "ssh", "systemd-run"];

fn only_waited(job: &JobTruth) -> bool {
    job.cpu() < job.lasted.mul_f64(IDLE_SHARE) && !job.uses_gpu()
}

/// The peer that worked for the command, if one did.
pub fn worker(job: &JobTruth) -> Option<&Peer> {
    job.peers.iter().find(|peer| {
        let has_worked = peer.cpu >= LEAST_WORK.max(job.cpu() / 10) || peer.uses_gpu && !job.uses_gpu();
        let held_it_up = only_waited(job) && peer.waited_for >= job.lasted / 2;
        peer.waited_for >= LEAST_WAIT && (has_worked || held_it_up)
    })
}

fn cause(case: RunCase) -> Cause {
    if case.is_launched() { causes::NOT_PARENT } else { causes::ONLY_WAITED }
}

pub fn elsewhere(case: RunCase, job: &JobTruth) -> Option<Finding> {
    if only_waited(job)
        && let Some(client) = job.processes.iter().find(|process| CLIENTS.contains(&process.name.as_str()))
    {
        let observed = format!("the command only waited, and {} has a daemon start the work", client.title());
        return Some(
            cause(case)
                .fail(observed)
                .with_fix("Put selftest run inside that command, so that it starts the work itself."),
        );
    }
    let peer = worker(job)?;
    // An agent that samples the whole node has the server too.
    let summaries = case.evidence.profile.iter().flat_map(|profile| &profile.summary.processes);
    let is_in_profile =
        summaries.into_iter().any(|summary| summary.pid == Some(peer.pid) && summary.samples.all > 0);
    let did_most = peer.cpu >= job.cpu() || only_waited(job) || peer.uses_gpu && !job.uses_gpu();
    let may_be_covered = is_in_profile || case.agent().is_some() && case.evidence.profile.is_none();
    let status = if did_most && !may_be_covered && !job.uses_gpu() { Status::Fail } else { Status::Warn };
    let observed = format!(
        "the command waited {} for pid {} ({}), at the other end of its socket, which used {} of CPU{} meanwhile",
        duration(peer.waited_for),
        peer.pid,
        peer.name,
        duration(peer.cpu),
        if peer.uses_gpu { " and a GPU" } else { "" }
    );
    let fix = format!(
        "Start that server under the profiler, and then run the client. To examine it now: selftest doctor --pid {}",
        peer.pid
    );
    Some(cause(case).finding(status, observed).with_fix(fix))
}
