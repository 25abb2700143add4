//! One process of the workload while it runs: our own child, or a launcher's.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::counters::Counts;
use selftest_protocol::injection::{self, counters_path, journal_path};
use selftest_protocol::journal::Reader;
use selftest_protocol::workload::Failure;

use super::launcher::Surroundings;
use super::readings::Readings;
use crate::host::cgroup::{TrialCgroup, admit};
use crate::host::child::{Child, describe};
use crate::host::processes::{family, family_waits, files_in_use, thread_waits, variable_of};
use crate::host::reaper::{self, NewsReader, Reaped};
use crate::record::job::{JobProcess, JobTruth};
use crate::record::trial::ProcessRecord;
use crate::record::truth::Truth;
use crate::record::{Ending, Stage};
use crate::text::masked;
use crate::workload::{Conduct, Control, Cue, Event, JobStage};

/// How far a process has come.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum State {
    Starting,
    /// It waits for us to cue its work.
    Ready,
    Working,
    /// It waits for us to cue its exit.
    Resting,
    Exiting,
}

/// Who starts a process.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Parent {
    Us,
    /// A process with a profiler's library in it gets a reaper, which adopts what that library leaves running.
    Reaper,
    /// Our child is then a reaper too, which has the process's standard input and ends as the launcher does.
    Launcher,
    /// Our child is the parent of a user's job, with or without a launcher between the two.
    OfJob,
}

/// A process of the workload, and all that it has said.
pub struct WorkloadProcess {
    child: Child,
    reaper_news: Option<NewsReader>,
    control: Box<dyn Control>,
    conduct: Conduct,
    parent: Parent,
    /// Its own pid is the first. Behind a launcher, that is not known until the process has said it.
    pids: Vec<u32>,
    state: State,
    is_paused: bool,
    status: Option<ExitStatus>,
    failure: Option<Failure>,
    readings: Readings,
    exit_cpu: Option<Duration>,
    silent_for: Duration,
    start_and_exit: Duration,
    exit_began: Option<Instant>,
    surroundings: Surroundings,
}

impl WorkloadProcess {
    pub fn start(
        mut command: Command,
        control: Box<dyn Control>,
        conduct: Conduct,
        parent: Parent,
        log: &Path,
        cgroup: Option<&TrialCgroup>,
    ) -> io::Result<Self> {
        let mut pids = Vec::new();
        let mut reaper_news = None;
        let child = if parent == Parent::Reaper {
            let Reaped { reaper, pid, news } = reaper::start_workload(&command, cgroup, log)?;
            pids.push(pid);
            reaper_news = Some(news);
            reaper
        } else if parent == Parent::OfJob {
            Child::spawn_untied(&mut command, log)?
        } else {
            admit(&cgroup.map(TrialCgroup::folders).unwrap_or_default(), &mut command)?;
            let child = Child::spawn(&mut command, log)?;
            if parent == Parent::Launcher {
                child.into_reaper()
            } else {
                pids.push(child.pid());
                child
            }
        };
        if let Some(pid) = pids.first() {
            log::info!("started the workload as pid {pid}");
        }
        Ok(Self {
            child,
            reaper_news,
            control,
            conduct,
            parent,
            pids,
            state: State::Starting,
            is_paused: false,
            status: None,
            failure: None,
            readings: Readings::default(),
            exit_cpu: None,
            silent_for: Duration::ZERO,
            start_and_exit: Duration::ZERO,
            exit_began: None,
            surroundings: Surroundings { descended: parent != Parent::Launcher, ..Surroundings::default() },
        })
    }

    /// Gives its new events, which the caller passes to [`Self::take`]. `waited` is the time since the last call.
    pub fn poll(&mut self, waited: Duration) -> io::Result<Vec<Event>> {
        let waits_for_us = self.is_paused || matches!(self.state, State::Ready | State::Resting);
        if self.status.is_none() && !waits_for_us {
            self.silent_for += waited;
            if self.state != State::Working {
                self.start_and_exit += waited;
            }
        }
        // The status comes first, so that all that was said by a process that has ended is read.
        if self.status.is_none() {
            self.status = self.child.status()?;
            if let Some(began) = self.exit_began {
                self.surroundings.finishing = began.elapsed();
            }
        }
        self.control.poll()
    }

    pub fn take(&mut self, event: Event) {
        let mut is_progress = true;
        match event {
            Event::Started { pid } => self.learn_pid(pid),
            Event::Ready => self.enter(State::Ready),
            Event::Paused => self.is_paused = true,
            Event::Alive | Event::Noticed { .. } => {}
            Event::Entered(thread) if self.pids.is_empty() || self.pids.contains(&thread.pid) => {}
            Event::Entered(thread) => self.pids.push(thread.pid),
            Event::PhaseStarted(role, sample) => self.readings.start_phase(role, sample),
            Event::Sampled(sample) => is_progress = self.readings.add(sample),
            Event::PhaseEnded(result, sample) => self.readings.end_phase(result, sample),
            Event::Resting => self.enter(State::Resting),
            Event::Finished => self.enter(State::Exiting),
            Event::Failed(failure) => {
                self.failure = Some(failure);
                self.enter(State::Exiting);
            }
            Event::Exited { cpu } => self.exit_cpu = Some(cpu),
        }
        if is_progress {
            self.silent_for = Duration::ZERO;
        }
    }

    fn learn_pid(&mut self, pid: u32) {
        if !self.pids.is_empty() {
            return;
        }
        log::info!("the workload is pid {pid}");
        self.pids.push(pid);
        if family(self.child.pid()).contains(&pid) {
            self.surroundings.descended = true;
            self.surroundings.has_read_variable = self.parent == Parent::Launcher;
            self.surroundings.injection_variable = variable_of(pid, INJECTION_VARIABLE);
        }
    }

    fn enter(&mut self, state: State) {
        if state <= self.state {
            return;
        }
        log::debug!("pid {} is now {state:?}", self.pid().unwrap_or_default());
        self.state = state;
        if state == State::Exiting {
            self.exit_began = Some(Instant::now());
        }
    }

    pub fn cue(&mut self, cue: Cue) -> io::Result<()> {
        match cue {
            Cue::Work if self.state == State::Ready => self.enter(State::Working),
            Cue::Exit if self.state == State::Resting => self.enter(State::Exiting),
            Cue::Resume => self.is_paused = false,
            Cue::SetUp | Cue::Work | Cue::Exit => {}
        }
        self.control.cue(cue, &mut self.child)
    }

    /// Its pid, as it knows it itself.
    pub fn pid(&self) -> Option<u32> {
        self.pids.first().copied()
    }

    /// Its pid, where that is safe to probe. A process that is not our descendant may be in another namespace.
    pub fn probeable_pid(&self) -> Option<u32> {
        if self.surroundings.descended { self.pid() } else { None }
    }

    /// The pid of our own child, if the process has this kind of parent.
    pub fn reaper_if(&self, parent: Parent) -> Option<u32> {
        if self.parent == parent { Some(self.child.pid()) } else { None }
    }

    /// Its own pid, and those of the children that it said it had.
    pub fn pids(&self) -> &[u32] {
        &self.pids
    }

    pub fn truth(&self) -> Truth {
        self.control.truth()
    }

    pub fn programs(&self) -> Vec<PathBuf> {
        self.control.programs()
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn has_exited(&self) -> bool {
        self.status.is_some()
    }

    /// Whether it has come this far, or will come no further.
    pub fn has_reached(&self, state: State) -> bool {
        self.state >= state || self.has_exited()
    }

    /// Whether it waits for [`Cue::Resume`], or will never pause again.
    pub fn has_paused(&self) -> bool {
        self.is_paused || self.has_reached(State::Resting)
    }

    pub fn wakes_on(&self) -> Option<&Path> {
        self.control.wakes_on()
    }

    pub fn job_stage(&self) -> JobStage {
        self.control.job_stage()
    }

    /// How long we have been waiting to hear from it.
    pub fn silent_for(&self) -> Duration {
        self.silent_for
    }

    /// The shared memory that it mapped at its latest sample.
    pub fn shared_bytes(&self) -> u64 {
        self.readings.latest.memory.shared_bytes
    }

    pub fn start_and_exit(&self) -> Duration {
        self.start_and_exit
    }

    /// How it ended, unless it is still running or ended as it should.
    pub fn bad_ending(&self) -> Option<Ending> {
        let status = self.status?;
        if let Some(failure) = &self.failure {
            return Some(Ending::Failed(failure.clone()));
        }
        // How a user's job ended is a part of its truth, and its profile is wanted all the same.
        if self.control.is_done() && (status.success() || self.parent == Parent::OfJob) {
            return None;
        }
        Some(Ending::Died { stage: self.stage(), status: describe(status) })
    }

    pub fn as_hung(&self) -> Ending {
        Ending::Hung { stage: self.stage(), silent_for: self.silent_for, threads: self.thread_waits() }
    }

    fn stage(&self) -> Stage {
        match self.state {
            State::Starting => Stage::Starting,
            State::Ready if !self.conduct.warms_up => Stage::Ready,
            State::Ready | State::Working => Stage::Working(self.conduct.activity.into()),
            State::Resting | State::Exiting => Stage::Exiting,
        }
    }

    fn thread_waits(&self) -> Vec<String> {
        match self.parent {
            Parent::Us | Parent::Reaper => self.pid().map(thread_waits).unwrap_or_default(),
            Parent::Launcher | Parent::OfJob => family_waits(self.child.pid()),
        }
    }

    /// Ends it and all that it started, and reads what our library left under its pid in the trial's folder.
    pub fn finish(mut self, folder: &Path) -> io::Result<(ProcessRecord, Surroundings)> {
        let is_ours_to_end =
            matches!(self.parent, Parent::Launcher | Parent::OfJob) && self.job_stage() != JobStage::Running;
        if is_ours_to_end && self.child.status()?.is_none() {
            self.surroundings.waits = self.thread_waits();
            self.surroundings.killed = family(self.child.pid());
            self.surroundings.files_in_use =
                self.surroundings.killed.iter().flat_map(|&pid| files_in_use(pid)).collect();
        }
        // A process that a launcher handed to another one to start is beyond our signals, and would run for ever.
        self.control.cue(Cue::Exit, &mut self.child)?;
        let log = self.child.log_tail()?;
        let pid = self.pid().unwrap_or_default();
        let news = self.reaper_news.filter(|_| self.status.is_some());
        drop(self.child);

        self.surroundings.programs = self.control.programs();
        let truth = self.control.truth();
        let record = ProcessRecord {
            pids: self.pids,
            counts_in_job: truth.job.as_deref().map(|job| counts_in(job, folder)).unwrap_or_default(),
            truth,
            phases: self.readings.phases,
            exit_cpu: self.exit_cpu,
            left_running: news.map(NewsReader::left_running).unwrap_or_default(),
            library: read_library_journal(&journal_path(folder, pid))?,
            counts: Counts::read(&counters_path(folder, pid)).ok(),
            uprobes: Default::default(),
            log,
        };
        Ok((record, self.surroundings))
    }
}

/// Our library names its file by the pid that the process knows itself by.
fn counts_in(job: &JobTruth, folder: &Path) -> BTreeMap<u32, Counts> {
    let read =
        |process: &JobProcess| Counts::read(&counters_path(folder, process.own_pid.unwrap_or(process.pid)));
    job.processes.iter().filter_map(|process| Some((process.pid, read(process).ok()?))).collect()
}

fn read_library_journal(path: &Path) -> io::Result<Vec<injection::Event>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let mut events = Reader::open(path)?.read_new()?;
    for event in &mut events {
        if let injection::Event::Notified(notice) = event {
            notice.message = masked(&notice.message);
        }
    }
    Ok(events)
}
