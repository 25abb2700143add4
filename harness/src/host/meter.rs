//! Reads what a profiler's own processes use, from outside.

use std::collections::BTreeMap;
use std::time::Duration;

use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;
use selftest_protocol::dear::Dear;
use selftest_protocol::memory::{Gauge, Memory};
use selftest_protocol::sample::Usage;

use super::processes::{Identity, executable_name, family_without, reaped_cpu};

/// A smaller process may be a helper that comes and goes.
const LEAST_MAINSTAY_BYTES: u64 = 2 << 20;

pub struct Meter {
    roots: Vec<u32>,
    /// Whether the roots are keepers, which are ours and not the profiler's.
    kept: bool,
    pids: Dear<Vec<u32>>,
    memory: Gauge,
    bpf: Dear<(Duration, u64)>,
    /// One of an agent's that has ended is counted by its parent, and one of a launcher's keeps its last reading.
    cpu: BTreeMap<u32, Duration>,
    /// The descendant that had most of the memory when first seen, and its executable.
    mainstay: Option<(Identity, String)>,
}

impl Meter {
    /// For an agent and its descendants.
    pub fn of_agent(pid: u32) -> Self {
        Self { kept: false, ..Self::of_launchers(vec![pid]) }
    }

    pub fn of_launchers(keepers: Vec<u32>) -> Self {
        let (pids, memory, bpf, cpu, mainstay) = Default::default();
        Self { roots: keepers, kept: true, pids, memory, bpf, cpu, mainstay }
    }

    /// `workload` is left out, with its descendants, and so are we. Unless `afresh`, the dearer parts may be those of an earlier call.
    pub fn read(&mut self, workload: &[u32], afresh: bool) -> Usage {
        let pids =
            self.pids.get(afresh, || {
                family_without(&self.roots, &[workload, &[std::process::id()]].concat())
                    .split_off(if self.kept { self.roots.len() } else { 0 })
            });
        for &pid in pids {
            // What a launcher reaps includes the workload.
            let reaped = if self.kept { Duration::ZERO } else { reaped_cpu(pid) };
            self.cpu.extend(cpu_of(pid).map(|own| (pid, own + reaped)));
        }
        self.cpu.retain(|pid, _| self.kept || self.roots.contains(pid) || cpu_of(*pid).is_some());
        let memory = self.memory.read(pids, afresh);
        let (bpf_cpu, bpf_bytes) = *self.bpf.get(afresh, || {
            let held = selftest_bpf::inventory(pids).unwrap_or_default();
            let run_time = held.programs.iter().map(|program| program.run_time_ns).sum();
            (Duration::from_nanos(run_time), held.maps.iter().map(|map| map.memory_bytes).sum())
        });
        if afresh && self.mainstay.is_none() {
            let holds_most =
                |own: Memory| own.pinned_bytes() > LEAST_MAINSTAY_BYTES.max(memory.pinned_bytes() / 2);
            let pid = pids.iter().skip(1).find(|pid| Memory::roughly(pid).is_ok_and(holds_most));
            self.mainstay = pid.and_then(|&pid| Identity::of(pid).zip(executable_name(pid)));
        }
        Usage { cpu: self.cpu.values().sum(), bpf_cpu, memory, bpf_bytes }
    }

    /// The process that took the place of the one that did an agent's work, under a supervisor that stayed.
    pub fn successor(&self) -> Option<u32> {
        let (_, name) = self.mainstay.as_ref().filter(|(process, _)| !process.is_alive())?;
        self.pids().iter().skip(1).copied().find(|&pid| executable_name(pid).as_ref() == Some(name))
    }

    /// As of the last reading.
    pub fn pids(&self) -> &[u32] {
        self.pids.last()
    }
}

pub fn cpu_of(pid: u32) -> Option<Duration> {
    clock_getcpuclockid(Pid::from_raw(pid.cast_signed())).and_then(ClockId::now).ok().map(Into::into)
}
