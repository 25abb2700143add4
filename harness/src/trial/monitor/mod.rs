//! Watches everything in a trial, while `steps` leads it from its start to its end.

mod steps;

use std::io;
use std::time::{Duration, Instant};

use selftest_protocol::sample::{Sample, Usage};

use super::hang::HangRule;
use super::limits::MemoryGuard;
use super::process::{Parent, State, WorkloadProcess};
use super::profiler::AttachedProfiler;
use super::rest::{Counted, RestMeter};
use super::sampler_probes::SamplerProbes;
use super::uprobes::{LibraryProbing, Uprobes};
use super::{Progress, Step};
use crate::host::cgroup::TrialCgroup;
use crate::host::deadline::{Deadline, pause};
use crate::host::file_waiter::FileWaiter;
use crate::host::meter::cpu_of;
use crate::record::Ending;
use crate::units::Bytes;
use crate::workload::{Conduct, Event, JobStage};

/// Why a trial does not go on.
enum Halt {
    Ended(Ending),
    Error(io::Error),
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Error(error)
    }
}

/// Everything that is watched while a trial runs.
pub struct TrialMonitor<'a, 'trial> {
    pub conduct: Conduct,
    pub processes: Vec<WorkloadProcess>,
    pub profilers: Vec<AttachedProfiler<'trial>>,
    pub sampler_probes: SamplerProbes<'trial>,
    pub library_probing: Option<LibraryProbing<'trial>>,
    pub cgroup: Option<&'a TrialCgroup>,
    pub rest: Option<RestMeter<'a>>,
    pub guard: MemoryGuard<'trial>,
    pub hang_rule: HangRule,
    pub deadline: &'a Deadline,
    pub on_progress: &'a mut dyn FnMut(Progress),
    pub seen: Seen<'trial>,
}

/// What the monitor gathers as the trial goes on.
#[derive(Default)]
pub struct Seen<'trial> {
    pub uprobes: Vec<Uprobes<'trial>>,
    /// What the cgroup had left at the start of the work.
    pub room: Option<Bytes>,
    set_up: Option<Instant>,
    work_began: Option<Instant>,
    work_ended: Option<Instant>,
    step: Step,
    has_seen_all_exit: bool,
    /// The memory of the workload and the profilers, at the latest sample.
    memory: Option<Bytes>,
    /// It is set while the work goes on, for a workload that writes a file whenever there is something to poll.
    file_waiter: Option<FileWaiter>,
}

impl Seen<'_> {
    pub fn time_since_work_began(&self) -> Duration {
        self.work_began.map(|began| began.elapsed()).unwrap_or_default()
    }
}

impl TrialMonitor<'_, '_> {
    /// Sleeps for a moment, takes in all that has happened, and halts if that ends the trial.
    fn look(&mut self) -> Result<(), Halt> {
        let all_at_work = self.processes.iter().all(|process| process.state() == State::Working);
        let waited = match &self.seen.file_waiter {
            Some(waiter) if all_at_work => waiter.wait(),
            _ => pause(),
        };
        for index in 0..self.processes.len() {
            self.poll_process(index, waited)?;
        }
        self.sampler_probes.poll();

        let elapsed = self.seen.time_since_work_began();
        if self.seen.step == Step::Working {
            self.watch_samplers(elapsed);
        }
        if self.seen.step != Step::Starting && elapsed >= self.conduct.length * 2 / 3 {
            for uprobes in &mut self.seen.uprobes {
                uprobes.begin_last_third();
            }
        }
        if let Some(ending) = self.bad_ending()? {
            return Err(Halt::Ended(ending));
        }
        self.report_progress();
        Ok(())
    }

    fn watch_samplers(&mut self, elapsed: Duration) {
        let owners_before = self.sampler_probes.owners();
        self.sampler_probes.watch_work(elapsed, self.conduct.length);
        // An agent may sample from children that come and go, and a child is known as its own only while it lives.
        if self.sampler_probes.owners() > owners_before {
            for profiler in &mut self.profilers {
                profiler.find_agent_pids();
            }
        }
    }

    fn report_progress(&mut self) {
        let elapsed = self.seen.time_since_work_began();
        (self.on_progress)(Progress { step: self.seen.step, elapsed, memory: self.seen.memory });
    }

    fn poll_process(&mut self, index: usize, waited: Duration) -> io::Result<()> {
        let Some(process) = self.processes.get_mut(index) else { return Ok(()) };
        let is_working = process.state() == State::Working;
        let is_probeable = process.probeable_pid().is_some();
        for mut event in process.poll(waited)? {
            let bounds_a_phase = matches!(event, Event::PhaseStarted(..) | Event::PhaseEnded(..));
            match &mut event {
                Event::Entered(thread) if is_probeable => {
                    self.sampler_probes.guard(*thread);
                    for profiler in &mut self.profilers {
                        profiler.watch(thread.pid);
                    }
                }
                Event::Noticed { pid } => {
                    for profiler in &mut self.profilers {
                        profiler.watch(*pid);
                    }
                }
                Event::PhaseStarted(_, sample) | Event::Sampled(sample) | Event::PhaseEnded(_, sample) => {
                    if is_working && let Some(gpu_memory) = sample.gpu_memory {
                        self.guard.note_gpu_memory(gpu_memory);
                    }
                    // The samples of all processes are summed, so only those of the first take what is used elsewhere.
                    if index == 0 {
                        self.add_usage(sample, bounds_a_phase);
                    }
                }
                _ => {}
            }
            if let Some(process) = self.processes.get_mut(index) {
                process.take(event);
            }
        }
        Ok(())
    }

    /// Adds what the profilers' own processes, the rest of the trial and the harness have used.
    fn add_usage(&mut self, sample: &mut Sample, afresh: bool) {
        let mut counted = Counted {
            workload: self.workload_pids(),
            reapers: self.reapers_of(Parent::Reaper),
            profilers: self.reapers_of(Parent::Launcher),
            shared_bytes: self.processes.iter().skip(1).map(WorkloadProcess::shared_bytes).sum(),
            bpf_bytes: 0,
        };
        counted.shared_bytes += sample.memory.shared_bytes;
        let mut cpu_left = self.rest.as_ref().and_then(RestMeter::total_cpu);
        sample.agent = Usage::default();
        for profiler in &mut self.profilers {
            let usage = profiler.usage(&counted.workload, afresh);
            sample.agent = sample.agent + usage;
            if profiler.is_started_by_us() {
                cpu_left = cpu_left.map(|cpu| cpu.saturating_sub(usage.cpu));
                counted.profilers.extend(profiler.pids_we_started());
                counted.shared_bytes += usage.memory.shared_bytes;
                counted.bpf_bytes += usage.bpf_bytes;
            }
        }
        if let Some(rest) = &mut self.rest {
            sample.rest = rest.read(&counted, cpu_left, afresh);
        }
        sample.metering_cpu += cpu_of(0).unwrap_or_default();
        let others = sample.memory.bytes * (counted.workload.len() as u64).saturating_sub(1);
        self.seen.memory = Some(Bytes(sample.all_memory().bytes + others));
    }

    fn bad_ending(&mut self) -> io::Result<Option<Ending>> {
        if let Some(ending) = self.processes.iter().find_map(WorkloadProcess::bad_ending) {
            if self.deadline.was_overslept() {
                return Ok(self.deadline.stop().map(Ending::Stopped));
            }
            return Ok(Some(ending));
        }
        // Once a user's job has begun it runs to its end, whatever becomes of the profiler.
        let job_stage = self.job_stage();
        // Where two profilers meet, the one that is left is still to be judged.
        let is_alone = self.profilers.len() == 1;
        for profiler in &mut self.profilers {
            if profiler.agent_is_gone()? && job_stage == JobStage::NotBegun && is_alone {
                return Ok(Some(Ending::AgentGone));
            }
        }
        if job_stage == JobStage::Running {
            return Ok(None);
        }
        // A workload that has just ended well is given its result, even at the deadline.
        if self.processes.iter().all(WorkloadProcess::has_exited) && !self.seen.has_seen_all_exit {
            self.seen.has_seen_all_exit = true;
            return Ok(None);
        }

        let mut ours = self.workload_pids();
        for profiler in &self.profilers {
            ours.extend(profiler.pids_we_started());
        }
        let rest = self.rest.as_ref().map(RestMeter::last).unwrap_or_default();
        if let Some(ending) = self.guard.ending(&ours, Bytes(rest.bytes)) {
            return Ok(Some(ending));
        }
        let stop = self.deadline.stop();
        match self.processes.iter().find(|process| self.hang_rule.has_hung(process, stop)) {
            Some(hung) => Ok(Some(hung.as_hung())),
            None => Ok(stop.map(Ending::Stopped)),
        }
    }

    fn job_stage(&self) -> JobStage {
        self.processes.first().map_or(JobStage::NotBegun, WorkloadProcess::job_stage)
    }

    fn reapers_of(&self, parent: Parent) -> Vec<u32> {
        self.processes.iter().filter_map(|process| process.reaper_if(parent)).collect()
    }

    fn workload_pids(&self) -> Vec<u32> {
        self.processes.iter().filter_map(WorkloadProcess::probeable_pid).collect()
    }
}
