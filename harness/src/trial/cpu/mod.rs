//! One run of the CPU workload: it spins until the agent is ready, is measured, and rests until the agent has written.

mod spinner;
mod witness;

use std::io;
use std::time::{Duration, Instant};

use selftest_bpf::{Probes, RunTimeStats};
use selftest_protocol::cpu::Cue;

use self::spinner::Spinner;
use self::witness::Witness;
use super::agent::{AgentRun, Setting, Source};
use super::{PATIENCE_OTHERWISE, PATIENCE_WORKING, SILENCE_AT_DEADLINE, output};
use crate::evidence::cpu::CpuTrial;
use crate::evidence::{Ending, Stop};
use crate::host::deadline::{Deadline, pause};
use crate::host::run_folder::RunFolder;
use crate::plan::cpu::{BASELINE_LENGTH, CpuPlan};
use crate::profiler::Profiler;

/// Looking for the agent's processes is too costly to do at every poll.
const READINESS_POLL: Duration = Duration::from_millis(100);

pub struct CpuRunner<'a> {
    pub profiler: &'a Profiler,
    pub plan: &'a CpuPlan,
    pub folder: &'a RunFolder,
    pub deadline: &'a Deadline,
    /// Called often, with the step and how long the chain has been measured for.
    pub watcher: &'a mut dyn FnMut(&'static str, Duration),
}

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

fn ending(outcome: Result<(), Halt>) -> io::Result<Ending> {
    match outcome {
        Ok(()) => Ok(Ending::Clean),
        Err(Halt::Ended(ending)) => Ok(ending),
        Err(Halt::Error(error)) => Err(error),
    }
}

impl CpuRunner<'_> {
    pub fn baseline(&mut self) -> io::Result<CpuTrial> {
        (self.watcher)("CPU chain without the profiler", Duration::ZERO);
        let scratch = self.folder.scratch()?;
        let spinner = Spinner::start(self.plan, scratch.path(), &Default::default())?;
        let mut scene = Scene {
            spinner,
            agent: None,
            witness: Witness::new(None),
            setting: None,
            deadline: self.deadline,
        };
        let outcome = scene.await_start().and_then(|()| scene.measure(BASELINE_LENGTH, &mut |_| ()));
        let ending = ending(outcome.and_then(|()| scene.await_exit()))?;
        scene.spinner.finish(ending)
    }

    pub fn profiled(&mut self, source: &Source, probes: Option<&mut Probes>) -> io::Result<CpuTrial> {
        let (scratch, agent) = (self.folder.scratch()?, &self.plan.agent);
        let out = scratch.path().join("agent");
        std::fs::create_dir(&out)?;
        let _run_time_stats = probes.is_some().then(RunTimeStats::enable);

        let spinner = Spinner::start(self.plan, scratch.path(), &self.profiler.workload_env)?;
        let setting = Setting::new(agent, source, spinner.pid(), self.plan.frame_pointers, &out)?;
        let witness = Witness::new(probes);
        let mut scene =
            Scene { spinner, agent: None, witness, setting: Some(&setting), deadline: self.deadline };
        let outcome = self.sample(&mut scene, source, &setting);

        // The workload outlives the agent, which may need its mappings to name its frames.
        let record = scene.agent.take().map(|agent| agent.end(self.deadline)).transpose()?;
        let ending = ending(outcome.and_then(|()| scene.await_exit()))?;
        let output = source.output(agent).filter(|_| ending == Ending::Clean);
        let output = output
            .map(|output| output::read(output, source, &setting, &scene.spinner.programs(), self.deadline));
        let ending = self.deadline.stop().filter(|_| ending == Ending::Clean).map_or(ending, Ending::Stopped);
        Ok(CpuTrial {
            agent: record,
            witnessed: scene.witness.finish(),
            output,
            ..scene.spinner.finish(ending)?
        })
    }

    fn sample<'s>(
        &mut self,
        scene: &mut Scene<'s, '_>,
        source: &Source,
        setting: &Setting<'s>,
    ) -> Result<(), Halt> {
        (self.watcher)("waiting for the profiler to sample", Duration::ZERO);
        scene.await_start()?;
        scene.witness.follow(setting.workload);
        let mut agent = AgentRun::begin(source, setting);
        agent.pids().iter().for_each(|&pid| scene.witness.follow_life(pid));
        scene.agent = Some(agent);
        scene.spinner.cue(Cue::WarmUp)?;
        scene.await_agent(self.plan.agent.ready_within)?;

        scene
            .measure(self.plan.duration, &mut |done| (self.watcher)("CPU chain under the profiler", done))?;
        scene.agent.iter_mut().for_each(|agent| agent.take_inventory(setting.workload));

        (self.watcher)("waiting for the profiler's output", self.plan.duration);
        let requests = || setting.receiver.as_ref().map(|receiver| receiver.received().requests);
        let (so_far, flush_within) = (requests(), self.plan.agent.flush_within);
        if so_far.is_some() {
            // An OTLP agent sends nothing when it is stopped, and its next request may have been made up already.
            scene.wait(flush_within, READINESS_POLL, |_, _| requests() > so_far.map(|count| count + 1))?;
        } else if matches!(source, Source::Running(_)) && source.output(setting.agent).is_some() {
            scene.wait(flush_within, flush_within, |_, _| false)?;
        }
        Ok(())
    }
}

/// Everything that is watched while a trial runs.
struct Scene<'a, 'probes> {
    spinner: Spinner,
    agent: Option<AgentRun<'a>>,
    witness: Witness<'probes>,
    setting: Option<&'a Setting<'a>>,
    deadline: &'a Deadline,
}

impl Scene<'_, '_> {
    /// Polls until `done`, which is asked at intervals of `every`. Tells whether that came within `limit`.
    fn wait(
        &mut self,
        limit: Duration,
        every: Duration,
        mut done: impl FnMut(&mut Self, Duration) -> bool,
    ) -> Result<bool, Halt> {
        let (began, mut asked) = (Instant::now(), Duration::ZERO);
        loop {
            pause();
            self.look()?;
            let waited = began.elapsed();
            if waited - asked >= every {
                if done(self, waited) {
                    return Ok(true);
                }
                asked = waited;
            }
            if let Some(stop) = self.deadline.stop() {
                return Err(Halt::Ended(Ending::Stopped(stop)));
            }
            if waited >= limit {
                return Ok(false);
            }
        }
    }

    fn look(&mut self) -> Result<(), Halt> {
        for thread in self.spinner.poll()? {
            self.witness.guard(thread);
            self.setting
                .iter()
                .flat_map(|setting| &setting.receiver)
                .for_each(|receiver| receiver.watch(thread.pid));
        }
        self.witness.poll();
        if let Some(death) = self.spinner.death() {
            return Err(Halt::Ended(death));
        }
        match self.agent.as_mut().map(AgentRun::is_gone).transpose()? {
            Some(true) => Err(Halt::Ended(Ending::AgentGone)),
            _ => Ok(()),
        }
    }

    /// Waits for the workload to take a step that takes it no time.
    fn expect(&mut self, patience: Duration, taken: fn(&Spinner) -> bool) -> Result<(), Halt> {
        let began = Instant::now();
        match self.wait(patience, Duration::ZERO, |scene, _| taken(&scene.spinner)) {
            Ok(false) => Err(Halt::Ended(self.spinner.hang(began.elapsed()))),
            Err(Halt::Ended(Ending::Stopped(Stop::TimedOut))) if began.elapsed() > SILENCE_AT_DEADLINE => {
                Err(Halt::Ended(self.spinner.hang(began.elapsed())))
            }
            outcome => outcome.map(drop),
        }
    }

    fn await_start(&mut self) -> Result<(), Halt> {
        self.expect(PATIENCE_OTHERWISE, Spinner::is_ready)
    }

    /// An agent is ready when it has read a stack to the root. One that fires and does not may still be loading its
    /// tables, and gets a third of the time for that. With no witness, it is ready when it has opened a perf event.
    fn await_agent(&mut self, ready_within: Duration) -> Result<(), Halt> {
        let mut active_since = None;
        let ready = |scene: &mut Self, waited: Duration| {
            let Some(agent) = &mut scene.agent else { return true };
            // An OTLP agent can fire, and even unwind, for seconds before it delivers anything.
            if let Some(receiver) = scene.setting.and_then(|setting| setting.receiver.as_ref()) {
                agent.pids();
                return !receiver.received().capture.stacks.is_empty();
            }
            let (active, grace) = match scene.witness.sighting(agent.pids()) {
                Some(sighting) if sighting.unwound => return true,
                Some(sighting) => (sighting.fired, ready_within / 3),
                None => (agent.holds_perf_events(), READINESS_POLL),
            };
            active && waited - *active_since.get_or_insert(waited) >= grace
        };
        self.wait(ready_within, READINESS_POLL, ready).map(drop)
    }

    fn measure(&mut self, duration: Duration, progress: &mut dyn FnMut(Duration)) -> Result<(), Halt> {
        self.witness.begin_measuring();
        self.spinner.cue(Cue::Spin)?;
        self.wait(duration, Duration::ZERO, |_, waited| {
            progress(waited);
            false
        })?;
        self.spinner.cue(Cue::Rest)?;
        self.expect(PATIENCE_WORKING, Spinner::is_resting)?;
        self.witness.end_measuring();
        Ok(())
    }

    fn await_exit(&mut self) -> Result<(), Halt> {
        self.spinner.cue(Cue::Exit)?;
        self.expect(PATIENCE_OTHERWISE, Spinner::has_exited)
    }
}
