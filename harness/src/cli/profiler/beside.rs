//! `--beside`

use clap::Args;
use selftest_protocol::workload::Api;

use super::{LibraryOptions, ProfilerOptions, version_of};
use crate::cli::{Mistake, Switch};
use crate::plan::WorkloadChoice;
use crate::plan::beside::{Beside, FRAMEWORK};
use crate::plan::cpu::CpuPlan;
use crate::plan::gpu::Plan;
use crate::profiler::Profiler;
use crate::profiler::description::Unwinds;

#[derive(Args)]
pub struct BesideOptions {
    /// Run a second profiler in the same trial, in both orders of starting, and say which one loses. framework is the
    /// workload's own use of CUPTI, as by torch.profiler
    #[arg(long, value_name = "NAME|FILE.toml")]
    beside: Option<String>,
}

impl BesideOptions {
    /// `main` are the options of the profiler under test.
    pub fn add_to_cpu(&self, plan: &mut CpuPlan, main: &ProfilerOptions) -> Result<(), Mistake> {
        match self.beside.as_deref() {
            None => {}
            Some(FRAMEWORK) if matches!(plan.workload, WorkloadChoice::Torch(_)) => {
                plan.beside = Some(Beside::Framework)
            }
            Some(FRAMEWORK) => return Err(Mistake::NoFramework),
            Some(name) => {
                share_chain(plan, ProfilerOptions::named(name).for_cpu().map_err(of_second)?.profiler, main)
            }
        }
        Ok(())
    }

    pub fn add_to_gpu(&self, plan: &mut Plan, main: &ProfilerOptions) -> Result<(), Mistake> {
        let Some(name) = &self.beside else { return Ok(()) };
        if name == FRAMEWORK {
            plan.beside = Some(Beside::Framework);
            return if plan.api == Api::Cuda { Ok(()) } else { Err(Mistake::NoFramework) };
        }
        let second = second_on_gpu(name).map_err(of_second)?;
        if second.traces_kernels() && second.api() != plan.api {
            return Err(Mistake::BesideAnotherApi(second.name));
        }
        let is_sampler =
            second.agent.as_ref().is_some_and(|agent| agent.samples_per_sec.is_some() || agent.has_output());
        if let Some(cpu) = plan.cpu.as_mut().filter(|_| is_sampler) {
            share_chain(cpu, second.clone(), main);
        }
        plan.beside = Some(Beside::Profiler(second.into()));
        Ok(())
    }
}

/// It may have no library, or bring one in by a variable such as `LD_PRELOAD`.
fn second_on_gpu(name: &str) -> Result<Profiler, Mistake> {
    let options = ProfilerOptions::named(name);
    match options.for_gpu(&LibraryOptions::with_pc_sampling(Switch::Off)) {
        Err(Mistake::NoLibrary(_)) => {
            let maker = options.maker(None);
            let profiler = options.profiler(options.description(None)?, maker)?;
            Ok(Profiler { version: version_of(&profiler, maker), ..profiler })
        }
        outcome => outcome,
    }
}

/// The chain must suit both, or one would lose for a reason that is not the other.
fn share_chain(plan: &mut CpuPlan, second: Profiler, main: &ProfilerOptions) {
    if let Some(agent) = &second.agent {
        plan.frame_pointers |= agent.unwinds == Unwinds::FramePointers && main.frame_pointers.is_none();
        plan.duration = plan.duration.max(CpuPlan::sized_for(agent));
    }
    plan.beside = Some(Beside::Profiler(second.into()));
}

fn of_second(mistake: Mistake) -> Mistake {
    Mistake::Beside(mistake.into())
}
