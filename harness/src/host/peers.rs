//! Finds the processes on this node that some others are waiting for, from the far ends of their sockets.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::examine::proc::{self, Process};
use super::meter::cpu_of;
use super::processes::{family_without, listed_pids, reaped_cpu, thread_waits};
use super::sockets::{self, FarEnd, Inode};
use crate::record::job::Peer;
use crate::text::masked;

/// A thread in one of these kernel functions waits for something other than a socket.
const OTHER_WAITS: [&str; 7] =
    ["nanosleep", "do_wait", "futex", "pipe_read", "sigsuspend", "sigtimedwait", "pause"];
const MOST_PEERS: usize = 64;
const MOST_OWNERS_REMEMBERED: usize = 4096;

/// Adds up, look by look, how long each peer was waited for and what it used meanwhile.
pub struct PeerWatch {
    /// These sockets came from whoever started us, as a standard stream may, and say nothing of the work.
    inherited: BTreeSet<Inode>,
    /// The process behind each listener or connection. To find one takes a search of every process on the node.
    owners: HashMap<Inode, Option<u32>>,
    watched: BTreeMap<u32, Watched>,
    looked: Instant,
}

struct Watched {
    peer: Peer,
    /// A server's work may be in its workers.
    family: Vec<u32>,
    cpu_at_last_look: Duration,
}

impl PeerWatch {
    pub fn new() -> Self {
        let inherited = sockets::held_by(std::process::id());
        Self { inherited, owners: HashMap::new(), watched: BTreeMap::new(), looked: Instant::now() }
    }

    /// Whether a process has any socket that could lead to a peer.
    pub fn has_sockets(&self, pid: u32) -> bool {
        !sockets::held_by(pid).is_subset(&self.inherited)
    }

    /// `waiting` are processes that belong together, and have been idle since the last look. It is empty if they were busy.
    pub fn look(&mut self, waiting: &[u32]) {
        let connected = self.connected_to(waiting);
        let since_last_look = std::mem::replace(&mut self.looked, Instant::now()).elapsed();
        for (pid, watched) in &mut self.watched {
            let cpu = cpu_of_all(&watched.family);
            if connected.contains(pid) {
                watched.peer.waited_for += since_last_look;
                watched.peer.cpu += cpu.saturating_sub(watched.cpu_at_last_look);
            }
            watched.cpu_at_last_look = cpu;
        }
        for pid in connected {
            if !self.watched.contains_key(&pid)
                && self.watched.len() < MOST_PEERS
                && let Some(watched) = Watched::new(pid, waiting)
            {
                log::info!("pid {pid} ({}) is at the other end of a socket", watched.peer.name);
                self.watched.insert(pid, watched);
            }
        }
    }

    /// Those that used the most come first.
    pub fn peers(&self) -> Vec<Peer> {
        let mut peers: Vec<_> = self.watched.values().map(|watched| watched.peer.clone()).collect();
        peers.sort_by_key(|peer| std::cmp::Reverse((peer.cpu, peer.waited_for)));
        peers
    }

    fn connected_to(&mut self, waiting: &[u32]) -> BTreeSet<u32> {
        let held: Vec<_> =
            waiting.iter().map(|&pid| (pid, &sockets::held_by(pid) - &self.inherited)).collect();
        let all_held: BTreeSet<Inode> = held.iter().flat_map(|(_, sockets)| sockets).copied().collect();
        let mut connected = BTreeSet::new();
        for (pid, sockets) in held {
            if sockets.is_empty() || waits_for_something_else(pid) {
                continue;
            }
            for end in sockets::far_ends(pid, &sockets) {
                if !all_held.contains(&end.socket) {
                    connected.extend(self.owner_of(&end));
                }
            }
        }
        // The node's first process listens on behalf of services, and has every other process for a descendant.
        connected.retain(|pid| !waiting.contains(pid) && ![1, std::process::id()].contains(pid));
        connected
    }

    fn owner_of(&mut self, end: &FarEnd) -> Option<u32> {
        let key = end.listener.unwrap_or(end.socket);
        if let Some(owner) = self.owners.get(&key) {
            return *owner;
        }
        let mut of_connection = Vec::new();
        let mut of_listener = Vec::new();
        for pid in listed_pids() {
            let held = sockets::held_by(pid);
            if held.contains(&end.socket) {
                of_connection.push(pid);
            } else if end.listener.is_some_and(|listener| held.contains(&listener)) {
                of_listener.push(pid);
            }
        }
        // A short connection may be over by now. A listener that several processes hold does not say whose it was.
        let owner = match (of_connection.as_slice(), of_listener.as_slice()) {
            ([owner, ..], _) | ([], [owner]) => Some(*owner),
            ([], []) => None,
            ([], _) => return None,
        };
        if self.owners.len() >= MOST_OWNERS_REMEMBERED {
            self.owners.clear();
        }
        // A server that forks for each connection has another owner for the next one.
        if of_listener.is_empty() || of_connection.is_empty() {
            self.owners.insert(key, owner);
            return owner;
        }
        let parent = owner.and_then(Process::of).map(|process| process.parent);
        let server = if parent.is_some_and(|parent| parent != 1 && of_listener.contains(&parent)) {
            parent
        } else {
            owner
        };
        self.owners.insert(key, server);
        server
    }
}

impl Watched {
    fn new(pid: u32, waiting: &[u32]) -> Option<Self> {
        let name = masked(&Process::of(pid)?.name);
        let family = family_without(&[pid], &[waiting, &[std::process::id()]].concat());
        let uses_gpu = family.iter().any(|&pid| proc::has_touched_gpu(pid));
        let peer = Peer { pid, name, waited_for: Duration::ZERO, cpu: Duration::ZERO, uses_gpu };
        Some(Self { peer, cpu_at_last_look: cpu_of_all(&family), family })
    }
}

/// The CPU time of these processes, and of the children that they have waited for.
fn cpu_of_all(pids: &[u32]) -> Duration {
    pids.iter().map(|&pid| cpu_of(pid).unwrap_or_default() + reaped_cpu(pid)).sum()
}

/// A process that only sleeps beside an idle connection is not waiting for whoever is at its other end.
fn waits_for_something_else(pid: u32) -> bool {
    thread_waits(pid).iter().all(|wait| OTHER_WAITS.iter().any(|function| wait.contains(function)))
}
