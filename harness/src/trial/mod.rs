//! The one runner. It starts a workload, attaches profilers to it, holds it to its limits, and gives a record of what
//! was seen. It knows no workload, vendor or format by name.

mod agent;
pub mod attachment;
pub mod experiments;
mod hang;
mod job;
mod launcher;
pub mod limits;
mod monitor;
mod process;
mod profiler;
mod queries;
mod readings;
mod rest;
mod sampler_probes;
#[cfg(test)]
mod tests;
mod uprobes;

use std::cell::RefCell;
use std::io;
use std::path::Path;
use std::time::Duration;

use selftest_bpf::Probes;

use self::attachment::Attachment;
use self::hang::HangRule;
use self::job::JobLauncher;
use self::limits::{Limits, MemoryGuard};
use self::monitor::{Seen, TrialMonitor};
use self::process::{Parent, WorkloadProcess};
use self::profiler::AttachedProfiler;
use self::rest::RestMeter;
use self::sampler_probes::SamplerProbes;
pub use self::uprobes::LibraryProbing;
use crate::host::cgroup::TrialCgroup;
use crate::host::deadline::Deadline;
use crate::host::run_folder::RunFolder;
use crate::plan::{Arm, Purpose};
use crate::record::profiler::ProfilerRecord;
use crate::record::trial::TrialRecord;
use crate::record::{Ending, Victim};
use crate::units::Bytes;
use crate::workload::{Prepared, Workload};

/// To read the profile of a user's job may take this much longer than the job did.
const AFTER_A_JOB: Duration = Duration::from_secs(600);

/// One run of a workload, as it is asked for.
pub struct Trial<'a> {
    pub purpose: Purpose,
    pub arm: Arm,
    pub workload: &'a dyn Workload,
    /// They start in this order, so each launcher goes in front of the later ones.
    pub attachments: Vec<Attachment<'a>>,
    pub limits: Limits<'a>,
    /// With these, every sampler that fires on the workload is watched.
    pub sampler_probes: Option<&'a RefCell<Probes>>,
    pub library_probing: Option<LibraryProbing<'a>>,
    /// How long this workload usually takes to start and exit, if that is known. It tells a hang from a slow start
    /// when the deadline comes first.
    pub usual_start_and_exit: Option<Duration>,
}

impl<'a> Trial<'a> {
    /// A trial with no profiler, no limits and no probes, of a workload that starts and exits at once.
    pub fn new(purpose: Purpose, arm: Arm, workload: &'a dyn Workload) -> Self {
        Self {
            purpose,
            arm,
            workload,
            attachments: Vec::new(),
            limits: Limits::default(),
            sampler_probes: None,
            library_probing: None,
            usual_start_and_exit: Some(Duration::ZERO),
        }
    }
}

/// Where a trial has come to. It is reported often.
#[derive(Clone, Copy)]
pub struct Progress {
    pub step: Step,
    /// The time since the measured work began.
    pub elapsed: Duration,
    /// The memory of the workload and the profilers, for a workload that takes readings.
    pub memory: Option<Bytes>,
}

/// The three parts of a trial.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Step {
    #[default]
    Starting,
    Working,
    Finishing,
}

/// Runs the trials of one command.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub folder: &'a RunFolder,
    pub deadline: &'a Deadline,
}

impl Runner<'_> {
    pub fn run(self, trial: Trial, on_progress: &mut dyn FnMut(Progress)) -> io::Result<TrialRecord> {
        let Trial { purpose, arm, workload, limits, .. } = trial;
        log::info!(
            "a {} trial begins, {} the profiler",
            purpose.name(),
            if arm == Arm::Profiled { "under" } else { "without" }
        );
        let scratch = self.folder.scratch()?;
        let folder = scratch.path();
        let cgroup = match limits.cgroup_parent {
            // Moving a process into a cgroup takes milliseconds, so a short trial gets one only for a limit.
            Some(parent) if purpose.shows_growth() || limits.memory.is_some() => {
                Some(parent.for_trial(limits.memory)?)
            }
            _ => None,
        };
        let mut profilers = Vec::new();
        for (index, attachment) in trial.attachments.into_iter().enumerate() {
            profilers.push(AttachedProfiler::open(
                attachment,
                folder,
                folder.join(format!("profiler-{index}")),
                workload.conduct(),
            )?);
        }
        // The variable holds one path, and whoever sets it last has it.
        let last_library = profilers.iter().rposition(AttachedProfiler::has_library).unwrap_or(0);
        profilers.iter_mut().take(last_library).for_each(AttachedProfiler::lose_slot);

        let processes = match start_processes(workload, &mut profilers, folder, cgroup.as_ref()) {
            Ok(processes) => processes,
            // A limit can be too small for a program even to be loaded.
            Err(error) if limits.memory.is_some() && error.kind() == io::ErrorKind::OutOfMemory => {
                return Ok(TrialRecord::empty(purpose, arm, Ending::OomKilled(Victim::Workload)));
            }
            Err(error) => return Err(error),
        };
        let launchers: Vec<_> = profilers.iter().filter_map(AttachedProfiler::launcher).collect();
        let hang_rule = HangRule::new(workload.conduct(), &launchers, trial.usual_start_and_exit);
        let mut monitor = TrialMonitor {
            conduct: workload.conduct(),
            processes,
            profilers,
            sampler_probes: SamplerProbes::new(trial.sampler_probes),
            library_probing: trial.library_probing,
            cgroup: cgroup.as_ref(),
            rest: if purpose.shows_growth() { Some(RestMeter::new(cgroup.as_ref(), folder)) } else { None },
            guard: MemoryGuard::new(limits, arm),
            hang_rule,
            deadline: self.deadline,
            on_progress,
            seen: Seen::default(),
        };
        let mut ending = monitor.run()?;
        if limits.memory.is_some() && cgroup.as_ref().is_some_and(TrialCgroup::saw_a_kill) {
            ending = Ending::OomKilled(victim(&ending));
        }

        let record = TrialRecord::empty(purpose, arm, ending);
        let record = if workload.conduct().belongs_to_user {
            // A user's job has no deadline, and our own work after it has one all the same.
            let deadline = Deadline::after(AFTER_A_JOB + monitor.seen.time_since_work_began())?;
            Runner { deadline: &deadline, ..self }.finish(monitor, record, folder)?
        } else {
            self.finish(monitor, record, folder)?
        };
        for pid in record.processes.iter().flat_map(|process| &process.pids) {
            for file in workload.leftovers_of(*pid) {
                let _ = std::fs::remove_file(file);
            }
        }
        log::info!("the trial ended: {:?}", record.ending);
        Ok(record)
    }

    /// Ends whatever is still running, and fills in the record.
    fn finish(
        self,
        mut monitor: TrialMonitor,
        mut record: TrialRecord,
        folder: &Path,
    ) -> io::Result<TrialRecord> {
        record.lasted = monitor.seen.time_since_work_began();
        record.room = monitor.seen.room;
        record.start_and_exit =
            monitor.processes.iter().map(WorkloadProcess::start_and_exit).max().unwrap_or_default();
        // An agent may leave when its workload does, so this is the last moment at which its end would be a fault.
        for profiler in &mut monitor.profilers {
            profiler.agent_is_gone()?;
        }

        if record.ending == Ending::Clean {
            monitor.begin_queries(self.deadline);
        }

        // A workload that is still running is ended first, so that it sends the agents nothing more.
        let mut surroundings = Vec::new();
        for process in monitor.processes {
            let (mut process, seen) = process.finish(folder)?;
            if let Some(uprobes) = monitor.seen.uprobes.iter().find(|uprobes| uprobes.pid() == process.pid())
            {
                process.uprobes = uprobes.read();
            }
            record.processes.push(process);
            surroundings.push(seen);
        }
        for profiler in monitor.profilers {
            record.profilers.push(profiler.finish(
                &record.processes,
                &surroundings,
                &record.ending,
                self.deadline,
            )?);
        }
        record.samplers = monitor.sampler_probes.finish();

        if record.ending == Ending::Clean
            && let Some(stop) = self.deadline.stop()
            && record.profilers.iter().any(ProfilerRecord::may_be_cut_short)
        {
            record.ending = Ending::Stopped(stop);
        }
        Ok(record)
    }
}

fn start_processes(
    workload: &dyn Workload,
    profilers: &mut [AttachedProfiler],
    folder: &Path,
    cgroup: Option<&TrialCgroup>,
) -> io::Result<Vec<WorkloadProcess>> {
    let mut processes = Vec::new();
    for (index, Prepared { mut command, control }) in workload.prepare(folder)?.into_iter().enumerate() {
        for profiler in profilers.iter() {
            profiler.set_variables(&mut command, folder)?;
        }
        let conduct = workload.conduct();
        let truth = control.truth();
        for profiler in profilers.iter_mut() {
            profiler.learn_marker(&truth);
        }
        if conduct.belongs_to_user {
            let launcher = match profilers.first_mut() {
                Some(profiler) => profiler.launch_job(&command),
                None => JobLauncher::default(),
            };
            command = job::command(&command, launcher, folder)?;
        } else {
            for profiler in profilers.iter_mut().rev() {
                command = profiler.wrap(command, &truth)?;
            }
        }
        let parent = if conduct.belongs_to_user {
            Parent::OfJob
        } else if profilers.iter().any(|profiler| profiler.launcher().is_some()) {
            Parent::Launcher
        } else if profilers.iter().any(AttachedProfiler::has_library) {
            Parent::Reaper
        } else {
            Parent::Us
        };
        let log = folder.join(format!("workload-{index}.log"));
        processes.push(WorkloadProcess::start(command, control, conduct, parent, &log, cgroup)?);
    }
    Ok(processes)
}

/// Whom the kernel killed in the trial's cgroup. A launcher passes on the workload's death as 128 + 9.
fn victim(ending: &Ending) -> Victim {
    match ending {
        Ending::Died { status, .. } if status == "SIGKILL" || status == "exit status 137" => Victim::Workload,
        _ => Victim::Agent,
    }
}
