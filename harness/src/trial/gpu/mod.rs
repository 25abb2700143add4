//! One run of the GPU workload under one arm: start it, watch it, and collect what it left.

mod account;
mod uprobes;
mod worker;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use selftest_bpf::Probes;
use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::injection::{SETTINGS_VARIABLE, Settings};
use selftest_protocol::workload::{Job, Wait};

use self::uprobes::Uprobes;
use self::worker::Worker;
use super::agent::{AgentRun, Setting, Source};
use super::{PATIENCE_OTHERWISE, PATIENCE_WORKING, SILENCE_AT_DEADLINE};
use crate::evidence::gpu::Trial;
use crate::evidence::{Ending, Stage, Stop};
use crate::host::child::command;
use crate::host::deadline::{Deadline, pause};
use crate::host::run_folder::RunFolder;
use crate::plan::Arm;
use crate::plan::gpu::{Plan, Purpose};
use crate::units::Bytes;

/// When `--timeout` cuts the wait short, a hang must also have lasted this many times as long as any earlier trial
/// took to start and end.
const SLOWDOWN_AT_DEADLINE: u32 = 10;

pub struct Runner<'a> {
    pub plan: &'a Plan,
    pub folder: &'a RunFolder,
    pub deadline: &'a Deadline,
    pub device: u32,
    pub cpus: usize,
    pub memory_ceiling: Option<Bytes>,
    /// The agent that goes with the library, in the witness and long trials.
    pub agent: Option<Source>,
    pub slowest_overhead: Duration,
}

impl Runner<'_> {
    /// `tick` is called often, with the time since the launches began.
    pub fn run(
        &mut self,
        purpose: Purpose,
        arm: Arm,
        mut probes: Option<&mut Probes>,
        tick: &mut dyn FnMut(Duration),
    ) -> io::Result<Trial> {
        let scratch = self.folder.scratch()?;
        let start = |index| self.start(purpose, arm, scratch.path(), index);
        let mut workers = (0..self.plan.load.processes).map(start).collect::<io::Result<Vec<_>>>()?;
        let library = self.plan.profiler.foreign_library().unwrap_or(&self.folder.parts.injection_library);
        for worker in &mut workers {
            worker.uprobes =
                probes.as_mut().map(|probes| Uprobes::on_injection(probes, worker.pid(), library));
            worker.release();
        }

        let out = scratch.path().join("agent");
        let with_agent = arm == Arm::Profiled && purpose != Purpose::Round;
        let source = self.agent.as_ref().zip(self.plan.profiler.agent.as_ref()).filter(|_| with_agent);
        let setting = source.zip(workers.first()).map(|((source, agent), leader)| {
            std::fs::create_dir(&out)?;
            Setting::new(agent, source, leader.pid(), false, &out)
        });
        let setting = setting.transpose()?;
        let mut agent =
            source.zip(setting.as_ref()).map(|((source, _), setting)| AgentRun::begin(source, setting));

        let ending = self.watch(&mut workers, agent.as_mut(), probes.as_deref_mut(), tick)?;
        let agent = agent.map(|agent| agent.end(self.deadline)).transpose()?;
        self.slowest_overhead =
            workers.iter().map(Worker::overhead).fold(self.slowest_overhead, Duration::max);
        let finish = |worker: Worker| worker.finish(scratch.path(), probes.as_deref_mut());
        Ok(Trial {
            purpose,
            arm,
            ending,
            processes: workers.into_iter().map(finish).collect::<io::Result<_>>()?,
            agent,
        })
    }

    fn start(&self, purpose: Purpose, arm: Arm, scratch: &Path, index: u32) -> io::Result<Worker> {
        let (load, parts, profiler) = (&self.plan.load, &self.folder.parts, &self.plan.profiler);
        let job = Job {
            api: self.plan.api,
            device: self.device,
            threads: load.threads,
            shape: load.shape,
            // Spinning threads must leave a CPU for everything else.
            wait: if (load.lanes() as usize) < self.cpus { Wait::Spin } else { Wait::Sleep },
            phases: self.plan.phases(purpose),
            sample_every: self.plan.sample_every(purpose),
            journal: scratch.join(format!("workload-{index}.jsonl")),
        };
        let mut command = command(&parts.workload, parts);
        command.arg(serde_json::to_string(&job)?);
        let injection = profiler.injection(&parts.injection_library, purpose == Purpose::Witness);
        if let Some(injection) = injection.filter(|_| arm == Arm::Profiled) {
            command.envs(&profiler.workload_env).env(INJECTION_VARIABLE, injection.library);
            if let Some(path) = profiler.workload_env.get("LD_LIBRARY_PATH") {
                command.env("LD_LIBRARY_PATH", parts.library_path(Some(path.into())));
            }
            if let Some(task) = injection.task {
                command.env(
                    SETTINGS_VARIABLE,
                    serde_json::to_string(&Settings { folder: scratch.into(), task })?,
                );
            }
        }
        Worker::start(&mut command, &job.journal)
    }

    /// Opens the gate when every process and the agent are ready, and returns when the trial is over.
    fn watch(
        &self,
        workers: &mut [Worker],
        mut agent: Option<&mut AgentRun>,
        mut probes: Option<&mut Probes>,
        tick: &mut dyn FnMut(Duration),
    ) -> io::Result<Ending> {
        let (began, mut launched_at) = (Instant::now(), None);
        let ready_within =
            self.plan.profiler.agent.as_ref().map_or(Duration::ZERO, |agent| agent.ready_within);
        loop {
            let waited = pause();
            workers.iter_mut().try_for_each(|worker| worker.poll(waited))?;
            if let Some(ending) = self.ending(workers) {
                return Ok(ending);
            }
            if agent.as_mut().map(|agent| agent.is_gone()).transpose()? == Some(true) {
                return Ok(Ending::AgentGone);
            }
            let at_gate = workers.iter().all(|worker| worker.stage() == Stage::AtGate);
            if at_gate
                && agent
                    .as_mut()
                    .is_none_or(|agent| agent.holds_perf_events() || began.elapsed() > ready_within)
            {
                // The reference library reads every record, and says so itself.
                let mut probes = probes.as_deref_mut().filter(|_| self.plan.profiler.recording().is_none());
                workers.iter_mut().for_each(|worker| worker.open_gate(probes.as_deref_mut()));
                launched_at = Some(Instant::now());
            }
            tick(launched_at.map_or(Duration::ZERO, |at| at.elapsed()));
        }
    }

    /// `None` while the trial should go on.
    fn ending(&self, workers: &[Worker]) -> Option<Ending> {
        let endings: Vec<_> = workers.iter().filter_map(Worker::ending).collect();
        if let Some(bad) = endings.iter().find(|ending| **ending != Ending::Clean) {
            return Some(bad.clone());
        }
        if endings.len() == workers.len() {
            return Some(Ending::Clean);
        }
        let memory = Bytes(workers.iter().map(Worker::memory_bytes).sum());
        if let Some(ceiling) = self.memory_ceiling.filter(|ceiling| memory > *ceiling) {
            return Some(Ending::Outgrew { ceiling });
        }

        let stop = self.deadline.stop();
        let patience = |stage| {
            let usual = if stage == Stage::Launching { PATIENCE_WORKING } else { PATIENCE_OTHERWISE };
            let can_compare = stop == Some(Stop::TimedOut) && !self.slowest_overhead.is_zero();
            let cut_short = SILENCE_AT_DEADLINE.max(self.slowest_overhead * SLOWDOWN_AT_DEADLINE);
            self.plan.load.period() + if can_compare { usual.min(cut_short) } else { usual }
        };
        workers.iter().find_map(|worker| worker.hang(patience(worker.stage()))).or(stop.map(Ending::Stopped))
    }
}
