//! The probes that watch every sampler fire on the workload, and read its stacks.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use nix::errno::Errno;
use selftest_bpf::{Error, Probes, Ticks};
use selftest_protocol::clock::now_ns;

use super::queries::Sampling;
use crate::host::meter::cpu_of;
use crate::record::probes::{SamplerProbeRecord, TickReading};
use crate::workload::Thread;

/// The measured work is read this many times, however long it is.
const READINGS: u32 = 30;

/// With no probes, or once one has failed, this does nothing and has nothing to say.
pub struct SamplerProbes<'a> {
    probes: Option<&'a RefCell<Probes>>,
    followed: Vec<u32>,
    guarded: Vec<Thread>,
    /// The latest CPU time of each process that is followed. One that has ended keeps its last.
    cpu: BTreeMap<u32, Duration>,
    seen: SamplerProbeRecord,
}

/// What a sampler has been seen to do so far.
pub struct Activity {
    pub has_fired: bool,
    pub has_unwound: bool,
    /// Whether the workload has named a root, without which no stack can be seen to be unwound.
    pub has_root: bool,
}

impl<'a> SamplerProbes<'a> {
    pub fn new(probes: Option<&'a RefCell<Probes>>) -> Self {
        Self {
            probes,
            followed: Vec::new(),
            guarded: Vec::new(),
            cpu: BTreeMap::new(),
            seen: SamplerProbeRecord::default(),
        }
    }

    pub fn are_on(&self) -> bool {
        self.probes.is_some()
    }

    /// Counts with a gap in them would blame the sampler, so the first error ends the watch.
    fn attempt<T>(&mut self, action: impl FnOnce(&mut Probes) -> Result<T, Error>) -> Option<T> {
        let outcome = action(&mut self.probes?.borrow_mut());
        if let Err(error) = &outcome {
            log::warn!("the probes give up: {error}");
            self.probes = None;
        }
        outcome.ok()
    }

    /// Counts the ticks on a process of the workload.
    pub fn follow(&mut self, pid: u32) {
        if !self.are_on() || self.followed.contains(&pid) {
            return;
        }
        let is_later = !self.followed.is_empty();
        log::debug!("counting the samples that are taken of pid {pid}");
        self.attempt(|probes| match probes.watch_ticks(pid) {
            // A process of a user's job may end at any moment.
            Err(error) if error.errno == Some(Errno::ESRCH as i32) && is_later => Ok(()),
            outcome => outcome,
        });
        self.follow_life(pid);
        if self.followed.is_empty() {
            self.seen.began_ns = now_ns();
        }
        self.followed.push(pid);
    }

    /// Only the cause of a death depends on this, so a failure costs nothing else.
    pub fn follow_life(&mut self, pid: u32) {
        if let Some(probes) = self.probes
            && let Err(error) = probes.borrow_mut().watch_life(pid)
        {
            log::warn!("no probe on the life of pid {pid}: {error}");
        }
    }

    /// Sets a canary at the root of a thread's stack, which shows whether a sampler reads that far.
    pub fn guard(&mut self, thread: Thread) {
        self.follow(thread.pid);
        let (Some(probes), Some(root)) = (self.probes, thread.root) else { return };
        if self.guarded.contains(&thread) {
            return;
        }
        self.guarded.push(thread);
        if let Err(error) = probes.borrow_mut().arm_canary(thread.tid, root) {
            self.seen.canary_refused = Some(error);
        }
    }

    pub fn poll(&mut self) {
        if let Some(probes) = self.probes {
            self.seen.life.extend(probes.borrow_mut().life_events());
        }
    }

    fn ticks(&mut self) -> Option<Vec<Ticks>> {
        self.attempt(Probes::ticks)
    }

    /// What the samplers of these processes have done.
    pub fn activity_of(&mut self, owners: &[u32]) -> Option<Activity> {
        let mut ticks = self.ticks()?;
        ticks.retain(|ticks| ticks.owner_pid.is_some_and(|owner| owners.contains(&owner)));
        Some(Activity {
            has_fired: !ticks.is_empty(),
            has_unwound: ticks.iter().any(|ticks| ticks.reached_root > 0),
            has_root: !self.guarded.is_empty(),
        })
    }

    pub fn begin_work(&mut self) {
        self.seen.before = self.ticks().unwrap_or_default();
    }

    /// Takes a reading if one is due, `at` this time into work of this `length`.
    pub fn watch_work(&mut self, at: Duration, length: Duration) {
        let is_due = self.seen.during.last().is_none_or(|last| at >= last.at + length / READINGS);
        if !is_due || at > length {
            return;
        }
        let Some(all) = self.ticks() else { return };
        let mut ticks = BTreeMap::new();
        for sampler in all {
            if let Some(owner) = sampler.owner_pid {
                *ticks.entry(owner).or_default() += sampler.count;
            }
        }
        self.cpu.extend(self.followed.iter().filter_map(|&pid| Some((pid, cpu_of(pid)?))));
        self.seen.during.push(TickReading { at, workload_cpu: self.cpu.values().sum(), ticks });
    }

    /// The number of processes whose samplers had fired by the latest reading.
    pub fn owners(&self) -> usize {
        self.seen.during.last().map(|reading| reading.ticks.len()).unwrap_or_default()
    }

    pub fn end_work(&mut self) {
        self.seen.after = self.ticks().unwrap_or_default();
    }

    /// How often these processes sampled the workload.
    pub fn sampling_by(&self, owners: &[u32], promised_per_sec: Option<u32>) -> Sampling {
        let is_own = |ticks: &&Ticks| ticks.owner_pid.is_some_and(|owner| owners.contains(&owner));
        let count = |all: &[Ticks]| -> u64 { all.iter().filter(is_own).map(|ticks| ticks.count).sum() };
        let ticks_before = count(&self.seen.before);
        let in_all = count(&self.seen.after);
        let own = self.seen.after.iter().filter(is_own);
        let seconds: f64 = own.map(|ticks| ticks.period.as_secs_f64() * ticks.count as f64).sum();
        Sampling {
            promised_per_sec,
            timer_per_sec: if seconds > 0.0 { Some(in_all as f64 / seconds) } else { None },
            ticks_before,
            ticks: in_all.saturating_sub(ticks_before),
        }
    }

    pub fn finish(mut self) -> Option<SamplerProbeRecord> {
        self.poll();
        if self.are_on() && !self.followed.is_empty() { Some(self.seen) } else { None }
    }
}
