//! `process.work`: whether this process does its own work, or waits for another that does.

use std::time::Duration;

use super::Target;
use crate::judge::causes;
use crate::record::doctor::process::Activity;
use crate::report::check::Finding;
use crate::report::words::counted;

/// A process is asleep below the first of these shares of a CPU, and at work above the second.
const ASLEEP: f64 = 0.05;
const AT_WORK: f64 = 0.1;
const MOST_NAMED: usize = 4;

fn share(activity: &Activity, cpu: Duration) -> f64 {
    cpu.div_duration_f64(activity.watched_for)
}

/// The finding on a process that is only a client of another on this node.
pub fn of_client(target: Target) -> Option<Finding> {
    let activity = target.process.activity.as_ref()?;
    let own_cpu =
        activity.cpu + activity.descendants.iter().map(|descendant| descendant.cpu).sum::<Duration>();
    let peer = activity.peers.iter().find(|peer| {
        let is_at_work = peer.uses_gpu || share(activity, peer.cpu) >= AT_WORK && peer.cpu > own_cpu * 3;
        is_at_work && peer.waited_for >= activity.watched_for / 4
    })?;
    let has_gpu_below = target.details.gpu_users.iter().any(|user| user.is_descendant);
    if share(activity, own_cpu) >= AT_WORK * 2.0 || has_gpu_below {
        return None;
    }
    let doing = if peer.uses_gpu { "uses the GPU" } else { "does the work" };
    let observed = format!(
        "it waits for {}, pid {}, at the other end of its socket, which {doing}",
        peer.name, peer.pid
    );
    let fix = format!("Profile that one, and examine it with: selftest doctor --pid {}", peer.pid);
    let finding = if target.wants_launcher() {
        causes::NOT_PARENT.fail(observed)
    } else {
        causes::ONLY_WAITED.inconclusive(observed)
    };
    Some(finding.with_fix(fix))
}

/// The finding on a process that has descendants or sockets, and is no client.
pub fn of_parent(target: Target) -> Option<Finding> {
    let activity = target.process.activity.as_ref()?;
    let workers: Vec<_> =
        activity.descendants.iter().filter(|it| share(activity, it.cpu) >= ASLEEP).collect();
    let of_workers = share(activity, workers.iter().map(|worker| worker.cpu).sum());
    let Some(busiest) =
        workers.first().filter(|_| share(activity, activity.cpu) < ASLEEP && of_workers >= AT_WORK)
    else {
        return Some(Finding::pass("no other process was seen to work for it"));
    };
    let named: Vec<_> = workers
        .iter()
        .take(MOST_NAMED)
        .map(|worker| format!("pid {} ({})", worker.pid, worker.name))
        .collect();
    let observed = format!(
        "it is asleep, and the work is in {} below it: {}",
        counted(workers.len(), "worker"),
        named.join(", ")
    );
    let fix = format!(
        "Have the profiler follow its children, or give it their pids.\nExamine the busiest: selftest doctor --pid {}",
        busiest.pid
    );
    Some(causes::ONLY_WAITED.inconclusive(observed).with_fix(fix))
}
