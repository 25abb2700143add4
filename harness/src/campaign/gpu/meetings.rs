//! The trials of `--beside` with kernels.

use std::cell::RefCell;
use std::io;

use selftest_bpf::Probes;
use selftest_protocol::workload::Subscribes;

use super::trials::GpuTrials;
use crate::campaign::beside::{self, Starts};
use crate::campaign::launcher::{self, Target};
use crate::plan::beside::Beside;
use crate::plan::gpu::Plan;
use crate::plan::{Arm, Purpose};
use crate::profiler::{Library, Profiler};
use crate::record::Ending;
use crate::record::beside::{BesideTrials, Meeting, Order};
use crate::record::profiler::Setup;
use crate::record::query::AgentStop;
use crate::record::trial::TrialRecord;

/// Runs each of two profilers alone, and then both together.
pub struct Meetings<'a> {
    pub main: &'a GpuTrials<'a>,
    pub setup: &'a Setup,
    /// They are set only where nothing else can show that the profiler under test samples PCs.
    pub probes: Option<&'a RefCell<Probes>>,
}

impl Meetings<'_> {
    pub fn run(&self, second: &Beside) -> io::Result<BesideTrials> {
        let main_alone = Some(self.trial(self.main, &[self.main], None)?);
        let trials = match second {
            Beside::Framework => self.with_framework()?,
            Beside::Profiler(profiler) => self.with_profiler(profiler)?,
        };
        Ok(BesideTrials { main_alone, ..trials })
    }

    fn with_framework(&self) -> io::Result<BesideTrials> {
        let mut meetings = Vec::new();
        let second_alone = Some(self.trial(self.main, &[], Some(Subscribes::WithItsSession))?);
        for (order, subscribes) in
            [(Order::MainFirst, Subscribes::WithItsSession), (Order::SecondFirst, Subscribes::First)]
        {
            // PyTorch chooses for itself when to subscribe, and a launcher's library is there before the workload runs.
            if order == Order::MainFirst || self.main.torch_in.is_none() && self.main.launcher.is_none() {
                meetings
                    .push(Meeting { order, trial: self.trial(self.main, &[self.main], Some(subscribes))? });
            }
        }
        Ok(BesideTrials { second_alone, meetings, ..BesideTrials::default() })
    }

    fn with_profiler(&self, profiler: &Profiler) -> io::Result<BesideTrials> {
        let target = Target::Gpu(super::gpu_of(self.main.plan));
        let (setup, found) = beside::find(profiler, self.setup, target, self.main.runner)?;
        let mut trials = BesideTrials { setup, ..BesideTrials::default() };
        if !trials.setup.allows_trials() {
            return Ok(trials);
        }
        let plan = Plan { profiler: profiler.clone(), ..self.main.plan.clone() };
        let launcher = match (&trials.setup.launcher, &profiler.agent) {
            (Some(evidence), Some(agent)) => Some(launcher::config(evidence, agent, target)),
            _ => None,
        };
        let second = GpuTrials { plan: &plan, agent: found.as_ref(), launcher, ..self.main.clone() };
        if trials.second_alone.insert(self.trial(&second, &[&second], None)?).ending != Ending::Clean {
            return Ok(trials);
        }
        for order in beside::orders(starts(self.main, self.setup), starts(&second, &trials.setup)) {
            let both = order.arrange(self.main, &second);
            // The workload looks for the code of the library that was set last.
            let has_file = |trials: &&&GpuTrials| trials.plan.profiler.library_file().is_some();
            let leader = both.iter().rfind(has_file).copied().unwrap_or(self.main);
            trials.meetings.push(Meeting { order, trial: self.trial(leader, &both, None)? });
        }
        Ok(trials)
    }

    /// The workload follows the plan of `leader`, and the profilers start in their order.
    fn trial(
        &self,
        leader: &GpuTrials,
        profilers: &[&GpuTrials],
        session: Option<Subscribes>,
    ) -> io::Result<TrialRecord> {
        let run = |agent_stop| {
            let mut attachments = Vec::new();
            for trials in profilers {
                attachments.push(
                    GpuTrials { agent_stop, ..(*trials).clone() }.attachment(Purpose::Meeting, Arm::Profiled),
                );
            }
            leader.run_with(attachments, session, (Purpose::Meeting, Arm::Profiled), self.probes, &mut |_| ())
        };
        let trial = run(self.main.agent_stop)?;
        if trial.needs_patience() { run(AgentStop::AfterWaiting) } else { Ok(trial) }
    }
}

/// A library is loaded anew in each trial, even if its agent has been running all along.
fn starts(trials: &GpuTrials, setup: &Setup) -> Starts {
    Starts::of(setup, trials.agent.filter(|_| matches!(trials.plan.profiler.library, Library::None)))
}
