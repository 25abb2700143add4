//! The order of a run's trials. It gathers evidence, and asks the judge only whether more is needed.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use crate::evidence::{Device, Ending, Evidence, Obstacle, Stop};
use crate::host::deadline::Deadline;
use crate::host::run_folder::RunFolder;
use crate::host::{facts, survey};
use crate::judge::needs;
use crate::plan::{Arm, MOST_REPEATS, PAIRS_PER_REPEAT, Plan, Purpose, ROUND_PAIRS};
use crate::trial::Runner;
use crate::units::Bytes;

/// Called often, with the trial that is running and how much launching time the run has behind it.
pub type Watcher<'a> = &'a mut dyn FnMut(Purpose, Arm, Duration);

pub fn run(plan: &Plan, watcher: Watcher) -> io::Result<Evidence> {
    let (started, began) = (SystemTime::now(), Instant::now());
    let deadline = Deadline::after(plan.deadline())?;
    let folder = RunFolder::create(plan.simulate);
    let device = match &folder {
        Ok(folder) => survey::find_gpu(folder, &plan.gpu, &deadline)?,
        Err(refusals) => Err(Obstacle::NoRunFolder(refusals.clone())),
    };
    let usable = device.clone().ok().filter(|device| plan.allow_busy || device.users().is_empty());
    let (elapsed, afterwards, trials, stopped) = Default::default();
    let mut evidence =
        Evidence { node: facts::node(), started, elapsed, device, afterwards, trials, stopped };

    if let (Ok(folder), Some(device)) = (&folder, usable) {
        folder.parts.pin_driver(&device.driver_library)?;
        let runner = runner(plan, folder, &deadline, &device, evidence.node.cpus);
        match (Campaign { runner, evidence: &mut evidence, watcher, behind_us: Duration::ZERO }).climb() {
            Ok(()) => {
                let device = survey::find_gpu(folder, &plan.gpu, &deadline)?;
                evidence.afterwards = device.ok().and_then(|device| device.gpu.nvml.ok());
            }
            Err(Halt::Stopped(stop)) => evidence.stopped = Some(stop),
            Err(Halt::RungBroke) => {}
            Err(Halt::Error(error)) => return Err(error),
        }
    }
    evidence.elapsed = began.elapsed();
    Ok(evidence)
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
    Runner {
        plan,
        folder,
        deadline,
        device: device.gpu.index,
        cpus,
        memory_ceiling,
        slowest_overhead: Duration::ZERO,
    }
}

enum Halt {
    RungBroke,
    Stopped(Stop),
    Error(io::Error),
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
        self.trial(Purpose::WarmUp, Arm::Baseline)?;
        self.trial(Purpose::Witness, Arm::Profiled)?;
        if !needs::measuring(plan, self.evidence) {
            return Err(Halt::RungBroke);
        }
        self.measure(ROUND_PAIRS)?;
        for _ in 0..MOST_REPEATS {
            if needs::repeat(plan, self.evidence) && self.runner.deadline.left() > plan.expected_length() * 2
            {
                self.measure(PAIRS_PER_REPEAT)?;
            }
        }
        Ok(())
    }

    fn measure(&mut self, pairs: u32) -> Result<(), Halt> {
        self.trial(Purpose::Long, Arm::Profiled)?;
        self.rounds(pairs)?;
        if needs::control(self.runner.plan, self.evidence) {
            self.trial(Purpose::Long, Arm::Baseline)?;
        }
        Ok(())
    }

    /// The arm that goes first alternates too, so that drift favours neither.
    fn rounds(&mut self, pairs: u32) -> Result<(), Halt> {
        let order = [Arm::Baseline, Arm::Profiled, Arm::Profiled, Arm::Baseline];
        order.into_iter().cycle().take(2 * pairs as usize).try_for_each(|arm| self.trial(Purpose::Round, arm))
    }

    fn trial(&mut self, purpose: Purpose, arm: Arm) -> Result<(), Halt> {
        let length = self.runner.plan.length(purpose);
        let mut tick = |elapsed: Duration| (self.watcher)(purpose, arm, self.behind_us + elapsed.min(length));
        let trial = self.runner.run(purpose, arm, &mut tick).map_err(Halt::Error)?;
        self.behind_us += length;
        let outcome = match trial.ending {
            Ending::Clean => Ok(()),
            Ending::Stopped(stop) => Err(Halt::Stopped(stop)),
            _ => Err(Halt::RungBroke),
        };
        self.evidence.trials.push(trial);
        outcome
    }
}
