//! The CPU workload's process while it is being watched.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use selftest_protocol::cpu::{Cue, Event, Job};
use selftest_protocol::journal::Reader;

use crate::evidence::cpu::{CpuTrial, Work};
use crate::evidence::{Ending, Stage};
use crate::host::child::{Child, describe, without_profiler};
use crate::host::processes::thread_waits;
use crate::parts;
use crate::plan::cpu::CpuPlan;

/// A thread that has entered the root function.
#[derive(Clone, Copy, PartialEq)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    pub root: Option<u64>,
}

pub struct Spinner {
    child: Child,
    status: Option<ExitStatus>,
    journal: Reader<Event>,
    cue_file: File,
    cue: Cue,
    stage: Stage,
    mark: String,
    programs: [PathBuf; 2],
    pids: Vec<u32>,
    work: Work,
}

impl Spinner {
    pub fn start(plan: &CpuPlan, scratch: &Path, variables: &BTreeMap<String, String>) -> io::Result<Self> {
        // Letters only, so that no reader takes the end of the program's name for a pid.
        let letters = RandomState::new().hash_one(scratch).to_le_bytes().map(|byte| b'a' + byte % 26);
        let mark = String::from_utf8_lossy(&letters).into_owned();
        // The kernel keeps 15 characters of a process's name, and this is 15.
        let program = parts::write_cpu_workload(scratch.join(format!("st-cpu-{mark}")), &letters)?;
        let job = Job {
            shape: plan.shape,
            frame_pointers: plan.frame_pointers,
            cue: scratch.join("cue"),
            journal: scratch.join("workload.jsonl"),
            late_library: scratch.join(format!("libst-cpu-{mark}.so")),
            is_child: false,
        };
        let cue_file = File::create(&job.cue)?;
        cue_file.write_all_at(&[Cue::Wait as u8], 0)?;

        let mut command = Command::new(&program);
        without_profiler(&mut command).arg(serde_json::to_string(&job)?).envs(variables);
        let (journal, child) =
            (Reader::open(&job.journal)?, Child::spawn(&mut command, &scratch.join("workload.log"))?);
        let (pids, programs) = (vec![child.pid()], [program, job.late_library]);
        let (cue, stage, work) = (Cue::Wait, Stage::Starting, Work::default());
        Ok(Self { child, status: None, journal, cue_file, cue, stage, mark, programs, pids, work })
    }

    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    /// The files that hold the known functions.
    pub fn programs(&self) -> Vec<PathBuf> {
        self.programs.iter().filter(|program| program.exists()).cloned().collect()
    }

    pub fn cue(&mut self, cue: Cue) -> io::Result<()> {
        self.cue = cue;
        self.cue_file.write_all_at(&[cue as u8], 0)
    }

    /// Gives the threads that have entered the chain since the last call.
    pub fn poll(&mut self) -> io::Result<Vec<Thread>> {
        self.status = self.child.status()?;
        let mut threads = Vec::new();
        for event in self.journal.read_new()? {
            match event {
                Event::Ready { .. } => self.stage = Stage::Spinning,
                Event::Entered { pid, tid, root } => {
                    self.pids.extend(Some(pid).filter(|pid| !self.pids.contains(pid)));
                    threads.push(Thread { pid, tid, root });
                }
                Event::Left { cpu, leaf_calls } => {
                    self.work.cpu += cpu;
                    self.work
                        .leaf_calls
                        .iter_mut()
                        .zip(leaf_calls)
                        .for_each(|(total, calls)| *total += calls);
                }
                Event::Signalled { profiling, alarm } => self.work.signals = Some((profiling, alarm)),
                Event::Resting => self.stage = Stage::Exiting,
            }
        }
        Ok(threads)
    }

    pub fn is_ready(&self) -> bool {
        self.stage != Stage::Starting
    }

    pub fn is_resting(&self) -> bool {
        self.stage == Stage::Exiting
    }

    pub fn has_exited(&self) -> bool {
        self.status.is_some()
    }

    /// Any end but a clean one on cue.
    pub fn death(&self) -> Option<Ending> {
        let status = self.status.filter(|status| !(status.success() && self.cue == Cue::Exit))?;
        Some(Ending::Died { stage: self.stage, status: describe(status) })
    }

    pub fn hang(&self, silent_for: Duration) -> Ending {
        Ending::Hung { stage: self.stage, silent_for, threads: thread_waits(self.pid()) }
    }

    pub fn finish(mut self, ending: Ending) -> io::Result<CpuTrial> {
        let log = self.child.log_tail()?;
        Ok(CpuTrial {
            ending,
            mark: self.mark,
            pids: self.pids,
            work: self.work,
            log,
            agent: None,
            witnessed: None,
            output: None,
        })
    }
}
