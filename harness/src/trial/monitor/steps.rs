//! Leads a trial through its steps.

use std::io;
use std::time::{Duration, Instant};

use super::{Halt, Seen, TrialMonitor};
use crate::host::cgroup::TrialCgroup;
use crate::host::deadline::Deadline;
use crate::host::file_waiter::FileWaiter;
use crate::record::Ending;
use crate::trial::Step;
use crate::trial::process::{Parent, State, WorkloadProcess};
use crate::trial::profiler::AttachedProfiler;
use crate::trial::queries::WorkDone;
use crate::trial::uprobes::Uprobes;
use crate::units;
use crate::workload::{Cue, JobStage};

/// Asking a profiler whether it is ready, or has delivered, is too costly to do at every poll.
const LONGEST_BETWEEN_QUESTIONS: Duration = Duration::from_millis(100);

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
}
