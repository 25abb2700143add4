//! Leads a trial through its steps, and watches everything in it meanwhile.

use std::io;
use std::time::{Duration, Instant};

use selftest_protocol::sample::{Sample, Usage};

use super::hang::HangRule;
use super::limits::MemoryGuard;
use super::process::{Parent, State, WorkloadProcess};
use super::profiler::AttachedProfiler;
use super::queries::WorkDone;
use super::rest::{Counted, RestMeter};
use super::sampler_probes::SamplerProbes;
use super::uprobes::{LibraryProbing, Uprobes};
use super::{Progress, Step};
use crate::host::cgroup::TrialCgroup;
use crate::host::deadline::{Deadline, pause};
use crate::host::file_waiter::FileWaiter;
use crate::host::meter::cpu_of;
use crate::record::Ending;
use crate::units::{self, Bytes};
use crate::workload::{Conduct, Cue, Event, JobStage};

/// Asking a profiler whether it is ready, or has delivered, is too costly to do at every poll.
const LONGEST_BETWEEN_QUESTIONS: Duration = Duration::from_millis(100);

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
    /// Runs the trial until its processes have exited, or something has ended it.
    pub fn run(&mut self) -> io::Result<Ending> {
        match self.steps() {
            Ok(()) => Ok(Ending::Clean),
            Err(Halt::Ended(ending)) => Ok(ending),
            Err(Halt::Error(error)) => Err(error),
        }
    }

    fn steps(&mut self) -> Result<(), Halt> {
        self.set_probes()?;
        if self.conduct.pauses {
            self.set_up()?;
        } else {
            self.start_profilers()?;
        }
        self.work()?;

        self.seen.step = Step::Finishing;
        self.report_progress();
        // An agent may need the workload's mappings to name its frames, so it goes first if the workload can stay.
        if self.processes.iter().all(|process| process.state() == State::Resting) {
            for profiler in &mut self.profilers {
                profiler.take_inventory();
            }
            self.await_delivery()?;
            for profiler in &mut self.profilers {
                profiler.agent_is_gone()?;
            }
            self.begin_queries(self.deadline);
            for profiler in &mut self.profilers {
                profiler.stop_agent(self.deadline)?;
            }
        }
        self.cue(Cue::Exit)?;
        self.await_processes(WorkloadProcess::has_exited)?;
        self.await_delivery()
    }

    /// Sets the probes, which need the workload's pids.
    fn set_probes(&mut self) -> Result<(), Halt> {
        if self.conduct.warms_up {
            // What such a workload does before it is ready is not among its known stacks.
            self.await_processes(|process| process.has_reached(State::Ready))?;
        } else {
            self.await_processes(|process| process.pid().is_some() || process.has_exited())?;
        }
        for pid in self.workload_pids() {
            self.sampler_probes.follow(pid);
            if let Some(probing) = self.library_probing {
                self.seen.uprobes.push(Uprobes::on_injection(probing, pid));
            }
        }
        Ok(())
    }

    /// Starts the profilers in their order, each when the one before it is ready. A library starts as the workload
    /// sets itself up, so that waits for the profilers that are to go before the library.
    fn start_profilers(&mut self) -> Result<(), Halt> {
        let first_library = self.profilers.iter().position(AttachedProfiler::has_library).unwrap_or(0);
        for index in 0..self.profilers.len() {
            self.begin_profiler(index);
            let began = Instant::now();
            if index == first_library {
                self.set_up()?;
            }
            self.await_profiler(index, began)?;
        }
        self.set_up()
    }

    /// It does nothing the second time.
    fn set_up(&mut self) -> Result<(), Halt> {
        if self.seen.set_up.is_none() {
            self.seen.set_up = Some(Instant::now());
            self.cue(Cue::SetUp)?;
        }
        self.await_processes(|process| process.has_reached(State::Ready))
    }

    fn begin_profiler(&mut self, index: usize) {
        let first_pid = self.processes.first().and_then(WorkloadProcess::pid).unwrap_or_default();
        let reapers = [self.reapers_of(Parent::Launcher), self.reapers_of(Parent::OfJob)].concat();
        let Some(profiler) = self.profilers.get_mut(index) else { return };
        profiler.begin(first_pid, &reapers, self.cgroup);
        if self.conduct.belongs_to_user {
            profiler.watch(first_pid);
        }
        if self.sampler_probes.are_on() {
            for &pid in profiler.find_agent_pids() {
                self.sampler_probes.follow_life(pid);
            }
        }
    }

    fn await_profiler(&mut self, index: usize, began: Instant) -> Result<(), Halt> {
        if self.job_stage() != JobStage::NotBegun {
            return Ok(());
        }
        self.ask_until(began, |monitor, waited| match monitor.profilers.get_mut(index) {
            Some(profiler) => profiler.is_ready(waited, monitor.conduct, &mut monitor.sampler_probes),
            None => true,
        })?;
        // An agent that has just died is waited for no longer, and the work must not begin for that.
        if let Some(ending) = self.bad_ending()? {
            return Err(Halt::Ended(ending));
        }
        log::debug!("profiler {index} was ready after {}", units::duration(began.elapsed()));
        Ok(())
    }

    /// Starts the agents at the workload's first pause, and stops them at its second.
    fn come_and_go(&mut self) -> Result<(), Halt> {
        self.await_processes(WorkloadProcess::has_paused)?;
        self.start_profilers()?;
        self.cue(Cue::Resume)?;
        self.await_processes(WorkloadProcess::has_paused)?;
        for profiler in &mut self.profilers {
            profiler.stop_agent(self.deadline)?;
        }
        Ok(self.cue(Cue::Resume)?)
    }

    fn work(&mut self) -> Result<(), Halt> {
        let workload = self.workload_pids();
        self.seen.room = self.cgroup.and_then(TrialCgroup::room);
        for uprobes in &mut self.seen.uprobes {
            uprobes.add_cupti();
        }
        for profiler in &mut self.profilers {
            profiler.begin_work(&workload);
        }
        self.sampler_probes.begin_work();
        self.seen.file_waiter =
            self.processes.first().and_then(WorkloadProcess::wakes_on).and_then(FileWaiter::on);

        log::info!("the measured work begins");
        self.cue(Cue::Work)?;
        self.seen.work_began = Some(Instant::now());
        self.seen.step = Step::Working;
        if self.conduct.pauses {
            self.come_and_go()?;
        }
        self.await_processes(|process| process.has_reached(State::Resting))?;
        log::info!("the measured work ended after {}", units::duration(self.seen.time_since_work_began()));

        self.seen.work_ended = Some(Instant::now());
        self.seen.file_waiter = None;
        self.sampler_probes.end_work();
        for profiler in &mut self.profilers {
            profiler.end_work(&workload);
        }
        Ok(())
    }

    /// Begins to ask for each output that must be asked for. Call it before the agents are stopped.
    pub fn begin_queries(&mut self, deadline: &Deadline) {
        let Seen { set_up: Some(set_up), work_began: Some(began), work_ended: Some(ended), .. } = self.seen
        else {
            return;
        };
        if !self.profilers.iter().any(AttachedProfiler::has_yet_to_ask) {
            return;
        }
        let work = WorkDone {
            truths: self.processes.iter().map(WorkloadProcess::truth).collect(),
            pids: self.processes.iter().flat_map(WorkloadProcess::pids).copied().collect(),
            programs: self.processes.iter().flat_map(WorkloadProcess::programs).collect(),
            ended,
            warm_up: if self.conduct.warms_up { began - set_up } else { Duration::ZERO },
        };
        for profiler in &mut self.profilers {
            profiler.begin_queries(&work, &self.sampler_probes, deadline);
        }
    }

    fn await_delivery(&mut self) -> Result<(), Halt> {
        self.ask_until(Instant::now(), |monitor, waited| {
            monitor.profilers.iter_mut().all(|profiler| profiler.has_delivered(waited))
        })
    }

    fn cue(&mut self, cue: Cue) -> io::Result<()> {
        for process in &mut self.processes {
            process.cue(cue)?;
        }
        Ok(())
    }

    fn await_processes(&mut self, is_there: fn(&WorkloadProcess) -> bool) -> Result<(), Halt> {
        while !self.processes.iter().all(is_there) {
            self.look()?;
        }
        Ok(())
    }

    /// Watches the trial until the answer to a costly question is yes. It is asked less often as time goes on, and
    /// is given the time since `began`.
    fn ask_until(
        &mut self,
        began: Instant,
        mut question: impl FnMut(&mut Self, Duration) -> bool,
    ) -> Result<(), Halt> {
        loop {
            let asked_at = began.elapsed();
            if question(self, asked_at) {
                return Ok(());
            }
            let ask_again_at = asked_at + LONGEST_BETWEEN_QUESTIONS.min(asked_at / 2);
            loop {
                self.look()?;
                if began.elapsed() >= ask_again_at {
                    break;
                }
            }
        }
    }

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
