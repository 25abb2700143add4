//! `selftest gpu`

use std::io;
use std::time::Duration;

use selftest_bpf::Probes;

use super::Watcher;
use crate::evidence::cpu::{CpuEvidence, CpuObstacle};
use crate::evidence::gpu::{Device, Evidence, Obstacle, SaidInLog};
use crate::evidence::{Ending, Stage, Stop};
use crate::host::agent_log::AgentLog;
use crate::host::deadline::{Deadline, pause};
use crate::host::run_folder::RunFolder;
use crate::host::{facts, survey};
use crate::judge::gpu::needs;
use crate::plan::Arm;
use crate::plan::gpu::{MOST_REPEATS, PAIRS_PER_REPEAT, Plan, Purpose, ROUND_PAIRS};
use crate::profiler::AgentRole;
use crate::trial::agent::Source;
use crate::trial::cpu::CpuRunner;
use crate::trial::gpu::Runner;
use crate::units::Bytes;

pub fn run(plan: &Plan, watcher: Watcher) -> io::Result<Evidence> {
    let (end, deadline) = (super::begin(), Deadline::after(plan.deadline())?);
    let folder = RunFolder::create(plan.simulate);
    let device = match &folder {
        Ok(folder) => survey::find_gpu(folder, plan.api, &plan.gpu, &deadline)?,
        Err(refusals) => Err(Obstacle::NoRunFolder(refusals.clone())),
    };
    let usable = device.clone().ok().filter(|device| plan.allow_busy || device.users().is_empty());
    let (afterwards, trials, cpu, said_in_log) = Default::default();
    let (mut evidence, mut stopped) =
        (Evidence { run: end(None), device, afterwards, trials, cpu, said_in_log }, None);

    if let (Ok(folder), Some(device)) = (&folder, usable) {
        folder.parts.pin_driver(device.api, &device.driver_library)?;
        let runner = runner(plan, folder, &deadline, &device, evidence.run.node.cpus);
        match (Campaign { runner, evidence: &mut evidence, watcher, behind_us: Duration::ZERO }).climb() {
            Ok(()) => {
                let device = survey::find_gpu(folder, plan.api, &plan.gpu, &deadline)?;
                evidence.afterwards = device.ok().and_then(|device| device.gpu.nvml.ok());
            }
            Err(Halt::Stopped(stop)) => stopped = Some(stop),
            Err(Halt::RungBroke) => {}
            Err(Halt::Error(error)) => return Err(error),
        }
    }
    Ok(Evidence { run: end(stopped), ..evidence })
}

fn runner<'a>(
    plan: &'a Plan,
    folder: &'a RunFolder,
    deadline: &'a Deadline,
    device: &Device,
    cpus: usize,
) -> Runner<'a> {
    // A leak must not endanger the node's other work.
    let safe = facts::available_memory().map(|available| Bytes(available.0 / 2));
    let memory_ceiling = plan.memory_limit.into_iter().chain(safe).min();
    let (device, slowest_overhead) = (device.gpu.index, Duration::ZERO);
    Runner { plan, folder, deadline, device, cpus, memory_ceiling, agent: None, slowest_overhead }
}

enum Halt {
    RungBroke,
    Stopped(Stop),
    Error(io::Error),
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Error(error)
    }
}

struct Campaign<'a> {
    runner: Runner<'a>,
    evidence: &'a mut Evidence,
    watcher: Watcher<'a>,
    behind_us: Duration,
}

impl Campaign<'_> {
    fn climb(&mut self) -> Result<(), Halt> {
        let plan = self.runner.plan;
        let log = plan.profiler.agent.iter().find_map(|agent| agent.log.as_deref()).map(AgentLog::from_now);
        self.observe()?;
        self.measure(ROUND_PAIRS)?;
        for _ in 0..MOST_REPEATS {
            if needs::repeat(plan, self.evidence) && self.runner.deadline.left() > plan.expected_length() * 2
            {
                self.measure(PAIRS_PER_REPEAT)?;
            }
        }
        log.map_or(Ok(()), |log| self.read_log(&log))
    }

    /// The trials that carry probes. None is left attached for the trials that are timed.
    fn observe(&mut self) -> Result<(), Halt> {
        let Runner { plan, folder, deadline, .. } = self.runner;
        let source = plan.profiler.agent.as_ref().map(Source::find);
        if let Some(Err(obstacle @ (CpuObstacle::NotInstalled { .. } | CpuObstacle::SeveralRunning(_)))) =
            &source
        {
            self.evidence.cpu =
                Some(CpuEvidence { obstacle: Some(obstacle.clone()), ..CpuEvidence::default() });
            return Err(Halt::RungBroke);
        }
        let foreign = plan.profiler.agent.as_ref().is_some_and(|agent| agent.role == AgentRole::Foreign);
        self.runner.agent = source.clone().and_then(Result::ok).filter(|_| foreign);

        self.trial(Purpose::WarmUp, Arm::Baseline, None)?;
        let mut probes = Probes::load();
        self.witness(probes.as_mut().ok())?;
        if !needs::measuring(plan, self.evidence) {
            return Err(Halt::RungBroke);
        }
        let Some((cpu_plan, source)) = plan.cpu.as_ref().zip(source) else { return Ok(()) };
        let watcher = &mut |step, done| (self.watcher)(step, self.behind_us + done);
        let runner = CpuRunner { profiler: &plan.profiler, plan: cpu_plan, folder, deadline, watcher };
        let cpu = self.evidence.cpu.insert(super::cpu::phase(runner, &source, &mut probes)?);
        self.behind_us += cpu_plan.duration;
        // The reference library does not need the reference sampler.
        let endings = cpu.baseline.iter().chain(&cpu.profiled).map(|trial| &trial.ending);
        endings.filter(|ending| foreign || **ending != Ending::AgentGone).try_for_each(go_on_after)
    }

    /// A uretprobe kills a process whose seccomp filter does not know its system call. That is our doing, so a
    /// trial that dies in that way is run again without probes. Any other death stands, or a rare crash would pass.
    fn witness(&mut self, probes: Option<&mut Probes>) -> Result<(), Halt> {
        let had_probes = probes.is_some();
        let outcome = self.trial(Purpose::Witness, Arm::Profiled, probes);
        match self.evidence.trials.pop_if(|trial| had_probes && may_be_our_uretprobe(&trial.ending)) {
            Some(_) => self.trial(Purpose::Witness, Arm::Profiled, None),
            None => outcome,
        }
    }

    fn measure(&mut self, pairs: u32) -> Result<(), Halt> {
        self.trial(Purpose::Long, Arm::Profiled, None)?;
        // The arm that goes first alternates too, so that drift favours neither.
        for arm in [Arm::Baseline, Arm::Profiled, Arm::Profiled, Arm::Baseline]
            .into_iter()
            .cycle()
            .take(2 * pairs as usize)
        {
            self.trial(Purpose::Round, arm, None)?;
        }
        if needs::control(self.runner.plan, self.evidence) {
            self.trial(Purpose::Long, Arm::Baseline, None)?;
        }
        Ok(())
    }

    fn trial(&mut self, purpose: Purpose, arm: Arm, probes: Option<&mut Probes>) -> Result<(), Halt> {
        let step = match (purpose, arm) {
            (Purpose::WarmUp, _) => "warm-up without the profiler",
            (Purpose::Witness, _) => "witness trial",
            (Purpose::Long, Arm::Profiled) => "long trial",
            (Purpose::Long, Arm::Baseline) => "long trial without the profiler",
            (Purpose::Round, _) => "timing rounds",
        };
        let length = self.runner.plan.length(purpose);
        let mut tick = |elapsed: Duration| (self.watcher)(step, self.behind_us + elapsed.min(length));
        let trial = self.runner.run(purpose, arm, probes, &mut tick)?;
        self.behind_us += length;
        let outcome = go_on_after(&trial.ending);
        self.evidence.trials.push(trial);
        outcome
    }

    /// Looks for the agent's line about each process of the long trial, for as long as it may take to write it.
    fn read_log(&mut self, log: &AgentLog) -> Result<(), Halt> {
        let profiler = &self.runner.plan.profiler;
        let processes = self.evidence.long(Arm::Profiled).into_iter().flat_map(|trial| &trial.processes);
        let line =
            |pid: u32| profiler.gpu.interception_line.as_ref().map(|line| line.fill(|_| pid.to_string()));
        let lines: Vec<String> = processes.filter_map(|process| line(process.pid)).collect();
        let mut patience = profiler.agent.as_ref().map_or(Duration::ZERO, |agent| agent.flush_within);
        loop {
            let said = match log.search(&lines) {
                Ok((_, true)) => SaidInLog::Intercepted,
                Ok((true, false)) => SaidInLog::OtherThings,
                Ok((false, false)) | Err(_) => SaidInLog::Nothing,
            };
            if said == SaidInLog::Intercepted || patience.is_zero() {
                self.evidence.said_in_log = Some(said);
                return Ok(());
            }
            self.runner.deadline.stop().map_or(Ok(()), |stop| Err(Halt::Stopped(stop)))?;
            patience = patience.saturating_sub((0..20).map(|_| pause()).sum());
        }
    }
}

/// The first uretprobe fires while the workload starts, and a refused one ends in one of these signals.
fn may_be_our_uretprobe(ending: &Ending) -> bool {
    matches!(ending, Ending::Died { stage: Stage::Starting, status } if ["SIGSEGV", "SIGILL", "SIGSYS"].contains(&status.as_str()))
}

fn go_on_after(ending: &Ending) -> Result<(), Halt> {
    match ending {
        Ending::Clean => Ok(()),
        Ending::Stopped(stop) => Err(Halt::Stopped(*stop)),
        _ => Err(Halt::RungBroke),
    }
}
