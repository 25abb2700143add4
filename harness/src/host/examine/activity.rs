//! Watches a process for a moment, to see whether it does its own work.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use super::proc::Process;
use crate::host::meter::cpu_of;
use crate::host::peers::PeerWatch;
use crate::host::processes::family_without;
use crate::record::doctor::process::{Activity, Descendant};
use crate::text::masked;

const LOOKS: u32 = 8;
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// A client that connects anew for each request has no socket for about this long at most.
const BETWEEN_CONNECTIONS: Duration = Duration::from_millis(5);
const MOST_DESCENDANTS: usize = 256;

/// Gives `None`, at once, for a process that has nobody to leave its work to.
pub fn watch(pid: u32) -> Option<Activity> {
    let family = family_without(&[pid], &[std::process::id()]);
    let mut peers = PeerWatch::new();
    if family.len() == 1 && !peers.has_sockets(pid) {
        std::thread::sleep(BETWEEN_CONNECTIONS);
        if !peers.has_sockets(pid) {
            return None;
        }
    }
    log::info!("watching process {pid} and its {} descendants", family.len() - 1);
    let began = Instant::now();
    let before: Vec<_> = family.iter().map(|&pid| (pid, cpu_of(pid).unwrap_or_default())).collect();
    peers.look(&family);
    for _ in 0..LOOKS {
        std::thread::sleep(BETWEEN_LOOKS);
        peers.look(&family);
    }
    let mut all = before.into_iter().filter_map(|(pid, before)| {
        let cpu = cpu_of(pid)?.saturating_sub(before);
        Some(Descendant { pid, name: masked(&Process::of(pid)?.name), cpu })
    });
    let own = all.next().filter(|own| own.pid == pid)?;
    let mut descendants: Vec<_> = all.collect();
    descendants.sort_by_key(|descendant| Reverse(descendant.cpu));
    descendants.truncate(MOST_DESCENDANTS);
    Some(Activity { watched_for: began.elapsed(), cpu: own.cpu, descendants, peers: peers.peers() })
}
