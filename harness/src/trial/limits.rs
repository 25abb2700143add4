//! Keeps a trial's memory from harming the node, its GPU, or an agent that is not ours.

use std::time::{Duration, Instant};

use selftest_protocol::memory::Memory;
use selftest_protocol::sample::GpuMemory;

use crate::host::cgroup::{Cgroup, CgroupParent};
use crate::plan::Arm;
use crate::record::Ending;
use crate::units::Bytes;

/// The guard looks more seldom the more room there is, within these, as if memory could fill at so many bytes a second.
const LEAST_BETWEEN_LOOKS: Duration = Duration::from_millis(100);
const MOST_BETWEEN_LOOKS: Duration = Duration::from_secs(1);
const FASTEST_GROWTH: f64 = 10e9;

/// The memory that a trial may take. By default there is no limit.
#[derive(Clone, Copy, Default)]
pub struct Limits<'a> {
    /// The limit that was asked for, on all that the trial starts.
    pub memory: Option<Bytes>,
    /// With a place to make a cgroup in, the kernel enforces that limit. Without one, we do.
    pub cgroup_parent: Option<&'a CgroupParent>,
    /// We stop the trial at this much, for the sake of the node's other work.
    pub safe: Option<Bytes>,
    pub external_agent: Option<&'a AgentMargin>,
}

/// The cgroup of an agent that is not ours, and the least room that it must be left with.
pub struct AgentMargin {
    pub cgroup: Cgroup,
    pub least_room: Bytes,
}

/// Enforces those of a trial's limits that the kernel does not.
pub struct MemoryGuard<'a> {
    arm: Arm,
    ceiling: Option<Bytes>,
    external_agent: Option<&'a AgentMargin>,
    next_look: Instant,
    gpu_at_first: Option<GpuMemory>,
    gpu_is_filling: bool,
}

impl<'a> MemoryGuard<'a> {
    pub fn new(limits: Limits<'a>, arm: Arm) -> Self {
        // A baseline must fit with the pages of its files too, which the kernel would drop. Otherwise the profiler
        // would get the blame for a limit that leaves no room for anything.
        let kernel_enforces = limits.cgroup_parent.is_some() && arm == Arm::Profiled;
        let asked = if kernel_enforces { None } else { limits.memory };
        Self {
            arm,
            ceiling: [asked, limits.safe].into_iter().flatten().min(),
            external_agent: if arm == Arm::Profiled { limits.external_agent } else { None },
            next_look: Instant::now() + LEAST_BETWEEN_LOOKS,
            gpu_at_first: None,
            gpu_is_filling: false,
        }
    }

    /// Takes each reading from the first launch on.
    pub fn note_gpu_memory(&mut self, now: GpuMemory) {
        let at_first = *self.gpu_at_first.get_or_insert(now);
        if self.arm == Arm::Profiled && now.has_lost_half_since(at_first) {
            self.gpu_is_filling = true;
        }
    }

    /// Says why the trial must stop, if it must. `ours` are the processes that we started, and `rest` is the memory
    /// that the trial holds outside them.
    pub fn ending(&mut self, ours: &[u32], rest: Bytes) -> Option<Ending> {
        if self.gpu_is_filling {
            return Some(Ending::FilledGpu);
        }
        if Instant::now() < self.next_look {
            return None;
        }
        let mut room = u64::MAX;
        if let Some(ceiling) = self.ceiling {
            match ceiling.0.checked_sub(self.held_by(ours).0 + rest.0) {
                Some(left) => room = left,
                None => return Some(Ending::Outgrew { ceiling }),
            }
        }
        if let Some(margin) = self.external_agent
            && let Some(agents_room) = margin.cgroup.room()
        {
            match agents_room.0.checked_sub(margin.least_room.0) {
                Some(left) => room = room.min(left),
                None => return Some(Ending::Spared),
            }
        }
        let time_to_fill = Duration::from_secs_f64(room as f64 / FASTEST_GROWTH);
        self.next_look = Instant::now() + time_to_fill.clamp(LEAST_BETWEEN_LOOKS, MOST_BETWEEN_LOOKS);
        None
    }

    fn held_by(&self, pids: &[u32]) -> Bytes {
        let mut bytes = 0;
        for memory in pids.iter().filter_map(|pid| Memory::roughly(pid).ok()) {
            bytes += match self.arm {
                Arm::Profiled => memory.pinned_bytes(),
                Arm::Baseline => memory.bytes,
            };
        }
        Bytes(bytes)
    }
}
