//! Keeps a trial's memory from harming the node, or an agent that is not ours.

use std::time::{Duration, Instant};

use selftest_protocol::memory::Memory;

use crate::evidence::Ending;
use crate::host::cgroup::{Cgroup, Nursery};
use crate::units::Bytes;

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// The same for every trial of a run.
#[derive(Default)]
pub struct Bounds {
    /// Half of what was available when the run began.
    pub safe: Option<Bytes>,
    pub nursery: Option<Nursery>,
    /// A running agent's cgroup, and the least room that it must be left with.
    pub agent: Option<(Cgroup, Bytes)>,
}

pub struct Guard<'a> {
    ceiling: Option<Bytes>,
    agent: Option<&'a (Cgroup, Bytes)>,
    looked: Instant,
}

impl<'a> Guard<'a> {
    /// `limit` is ours to enforce where the kernel does not.
    pub fn new(bounds: &'a Bounds, limit: Option<Bytes>, profiled: bool) -> Self {
        let limit = limit.filter(|_| bounds.nursery.is_none());
        let agent = bounds.agent.as_ref().filter(|_| profiled);
        Self { ceiling: limit.into_iter().chain(bounds.safe).min(), agent, looked: Instant::now() }
    }

    /// `ours` are the processes that we started.
    pub fn ending(&mut self, ours: impl Iterator<Item = u32>) -> Option<Ending> {
        if self.looked.elapsed() < LOOK_EVERY {
            return None;
        }
        self.looked = Instant::now();
        let memory = Bytes(ours.filter_map(|pid| Memory::roughly(pid).ok()).map(Memory::pinned_bytes).sum());
        let cramped =
            self.agent.is_some_and(|(cgroup, least)| cgroup.room().is_some_and(|room| room < *least));
        let outgrew =
            self.ceiling.filter(|ceiling| memory > *ceiling).map(|ceiling| Ending::Outgrew { ceiling });
        outgrew.or(cramped.then_some(Ending::Spared))
    }
}
