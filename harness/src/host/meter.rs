//! Reads what a profiler's own processes use, from outside.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;
use selftest_protocol::memory::Memory;
use selftest_protocol::sample::Usage;

use super::processes::family;

/// Each part of a reading waits this many times as long as it took, so that the three stay under 0.4% of a CPU.
const REST: u32 = 750;

pub struct Meter {
    roots: Vec<u32>,
    /// Whether the roots are keepers, which are ours and not the profiler's.
    kept: bool,
    pids: Dear<Vec<u32>>,
    memory: Dear<Memory>,
    bpf: Dear<(Duration, u64)>,
    /// A process that has ended keeps its last reading.
    cpu: BTreeMap<u32, Duration>,
}

impl Meter {
    /// For an agent and its descendants.
    pub fn of_agent(pid: u32) -> Self {
        Self { kept: false, ..Self::of_launchers(vec![pid]) }
    }

    pub fn of_launchers(keepers: Vec<u32>) -> Self {
        let (pids, memory, bpf, cpu) = Default::default();
        Self { roots: keepers, kept: true, pids, memory, bpf, cpu }
    }

    /// `workload` is left out, with its descendants. Unless `afresh`, the dearer parts may be those of an earlier call.
    pub fn read(&mut self, workload: &[u32], afresh: bool) -> Usage {
        let pids = self.pids.get(afresh, || {
            let left_out: Vec<u32> = workload.iter().flat_map(|&pid| family(pid)).collect();
            let all = self.roots.iter().flat_map(|&root| family(root).into_iter().skip(self.kept.into()));
            all.filter(|pid| !left_out.contains(pid)).collect()
        });
        self.cpu.extend(pids.iter().filter_map(|&pid| Some((pid, cpu_of(pid)?))));
        let memory = *self.memory.get(afresh, || {
            pids.iter().filter_map(|pid| Memory::exactly(pid).ok()).fold(Memory::default(), |sum, one| sum + one)
        });
        let (bpf_cpu, bpf_bytes) = *self.bpf.get(afresh, || {
            let held = selftest_bpf::inventory(pids).unwrap_or_default();
            let run_time = held.programs.iter().map(|program| program.run_time_ns).sum();
            (Duration::from_nanos(run_time), held.maps.iter().map(|map| map.memory_bytes).sum())
        });
        Usage { cpu: self.cpu.values().sum(), bpf_cpu, memory, bpf_bytes }
    }

    /// As of the last reading.
    pub fn pids(&self) -> &[u32] {
        &self.pids.value
    }
}

pub fn cpu_of(pid: u32) -> Option<Duration> {
    clock_getcpuclockid(Pid::from_raw(pid.cast_signed())).and_then(ClockId::now).ok().map(Into::into)
}

/// A value that is too dear to work out at every reading.
#[derive(Default)]
struct Dear<T> {
    value: T,
    due: Option<Instant>,
}

impl<T> Dear<T> {
    fn get(&mut self, afresh: bool, work_out: impl FnOnce() -> T) -> &T {
        if afresh || self.due.is_none_or(|due| Instant::now() >= due) {
            let cpu = || ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(Duration::ZERO, Into::into);
            let before = cpu();
            self.value = work_out();
            self.due = Some(Instant::now() + cpu().saturating_sub(before) * REST);
        }
        &self.value
    }
}
