//! One run of the workload under one arm: start it, watch it, and collect what it left.

mod account;
mod worker;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::injection::{SETTINGS_VARIABLE, Settings};
use selftest_protocol::workload::{Job, Wait};

use self::worker::Worker;
use crate::evidence::{Ending, Stage, Stop, Trial};
use crate::host::child::command;
use crate::host::deadline::{Deadline, pause};
use crate::host::run_folder::RunFolder;
use crate::plan::{Arm, Plan, Purpose};
use crate::units::Bytes;

/// Silence for this long is a hang. A real context takes seconds to create, and a profiler may upload at exit.
const PATIENCE_LAUNCHING: Duration = Duration::from_secs(10);
const PATIENCE_OTHERWISE: Duration = Duration::from_secs(60);
/// When `--timeout` cuts that wait short, silence is a hang only if it has lasted this long, and
/// [`SLOWDOWN_AT_DEADLINE`] times as long as any earlier trial took to start and end.
const SILENCE_AT_DEADLINE: Duration = Duration::from_secs(1);
const SLOWDOWN_AT_DEADLINE: u32 = 10;

pub struct Runner<'a> {
    pub plan: &'a Plan,
    pub folder: &'a RunFolder,
    pub deadline: &'a Deadline,
    pub device: u32,
    pub cpus: usize,
    pub memory_ceiling: Option<Bytes>,
    pub slowest_overhead: Duration,
}

impl Runner<'_> {
    /// `tick` is called often, with the time since the trial began.
    pub fn run(&mut self, purpose: Purpose, arm: Arm, tick: &mut dyn FnMut(Duration)) -> io::Result<Trial> {
        let (scratch, began) = (self.folder.scratch()?, Instant::now());
        let start = |index| self.start(purpose, arm, scratch.path(), index);
        let mut workers = (0..self.plan.load.processes).map(start).collect::<io::Result<Vec<_>>>()?;

        let ending = loop {
            let waited = pause();
            workers.iter_mut().try_for_each(|worker| worker.poll(waited))?;
            if let Some(ending) = self.ending(&workers) {
                break ending;
            }
            if workers.iter().all(|worker| worker.stage() == Stage::AtGate) {
                workers.iter_mut().for_each(Worker::open_gate);
            }
            tick(began.elapsed());
        };
        self.slowest_overhead =
            workers.iter().map(Worker::overhead).fold(self.slowest_overhead, Duration::max);
        let processes =
            workers.into_iter().map(|worker| worker.finish(scratch.path())).collect::<io::Result<_>>()?;
        Ok(Trial { purpose, arm, ending, processes })
    }

    fn start(&self, purpose: Purpose, arm: Arm, scratch: &Path, index: u32) -> io::Result<Worker> {
        let (load, parts) = (&self.plan.load, &self.folder.parts);
        let job = Job {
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
        if arm == Arm::Profiled {
            let injection =
                self.plan.profiler.injection(&parts.injection_library, purpose == Purpose::Witness);
            command.env(INJECTION_VARIABLE, injection.library);
            if let Some(task) = injection.task {
                command.env(
                    SETTINGS_VARIABLE,
                    serde_json::to_string(&Settings { folder: scratch.into(), task })?,
                );
            }
        }
        Worker::start(&mut command, &job.journal)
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
            let usual = if stage == Stage::Launching { PATIENCE_LAUNCHING } else { PATIENCE_OTHERWISE };
            let can_compare = stop == Some(Stop::TimedOut) && !self.slowest_overhead.is_zero();
            let cut_short = SILENCE_AT_DEADLINE.max(self.slowest_overhead * SLOWDOWN_AT_DEADLINE);
            self.plan.load.period() + if can_compare { usual.min(cut_short) } else { usual }
        };
        workers.iter().find_map(|worker| worker.hang(patience(worker.stage()))).or(stop.map(Ending::Stopped))
    }
}
