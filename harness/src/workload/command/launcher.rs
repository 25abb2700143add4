//! The processes in front of the user's command: its parent, and those of a launcher if there is one.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::host::job::parent::{DISMISSAL, Reaped};
use crate::host::processes::{Identity, family_without};
use crate::record::job::Exit;

/// A launcher's daemon gets this long to remove its sockets and semaphores, once the launcher has ended.
const GRACE: Duration = Duration::from_millis(500);

/// What is known of them so far.
#[derive(Default)]
pub struct Launcher {
    parent: Option<Identity>,
    /// Those that were there before the command began. Nothing else is surely not the command's.
    processes: Option<Vec<Identity>>,
    ended: Option<(Exit, Instant)>,
}

impl Launcher {
    pub fn note_parent(&mut self, pid: u32) {
        self.parent = Identity::of(pid);
    }

    /// Call it while the command waits at the gate.
    pub fn note_processes(&mut self, command: u32) {
        let pids = self.below_parent(&[command]).into_iter();
        self.processes = Some(pids.filter_map(Identity::of).collect());
    }

    pub fn note_reaped(&mut self, reaped: Reaped) {
        if reaped.is_outermost {
            self.ended = Some((reaped.exit, Instant::now()));
        }
    }

    /// How the launcher ended, or the command where there is none.
    pub fn exit(&self) -> Option<Exit> {
        Some(self.ended?.0)
    }

    pub fn has_had_its_time(&self) -> bool {
        self.ended.is_some_and(|(_, at)| at.elapsed() >= GRACE || self.own_pids().is_empty())
    }

    /// The command's processes that `/proc` shows now: the descendants of those that are known, and its orphans.
    pub fn find_commands(&self, known: &[u32]) -> Vec<u32> {
        let Some(parent) = self.parent else { return family_without(known, &[]) };
        family_without(&[&[parent.pid], known].concat(), &self.own_pids()).split_off(1)
    }

    /// Ends the launcher, and lets the parent go. Before the command has begun, all below the parent is the launcher's.
    pub fn end(&mut self) {
        let pids = match self.processes {
            Some(_) => self.own_pids(),
            None => self.below_parent(&[]),
        };
        for pid in pids {
            let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL);
        }
        if let Some(parent) = self.parent.take().filter(|parent| parent.is_alive()) {
            let _ = kill(Pid::from_raw(parent.pid.cast_signed()), DISMISSAL);
        }
    }

    fn own_pids(&self) -> Vec<u32> {
        self.processes
            .iter()
            .flatten()
            .filter(|process| process.is_alive())
            .map(|process| process.pid)
            .collect()
    }

    fn below_parent(&self, left_out: &[u32]) -> Vec<u32> {
        match self.parent {
            Some(parent) if parent.is_alive() => family_without(&[parent.pid], left_out).split_off(1),
            _ => Vec::new(),
        }
    }
}
