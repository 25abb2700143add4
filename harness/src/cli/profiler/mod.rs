//! The options that say which profiler is under test.

mod agent;
mod beside;
mod library;
mod query;

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::cpu::Shape;

pub use self::beside::BesideOptions;
pub use self::library::LibraryOptions;
pub use self::query::BackendOptions;
use super::description::read_description;
use super::plant::{self, Plant, Site};
use super::{Mistake, Switch, parse_path, parse_pid};
use crate::campaign::version;
use crate::plan::WorkloadChoice;
use crate::plan::cpu::{CpuPlan, CpuScenario, SAMPLING_RATES};
use crate::plan::doctor::NodePlan;
use crate::profiler::description::{Description, Unwinds};
use crate::profiler::query::Subject;
use crate::profiler::{Agent, MemoryPromise, Profiler, reference};
use crate::units::parse_count;

/// The chain runs for at least this long, so that a profiler with a high rate meets more than the start of the work.
const LEAST_CHAIN_LENGTH: Duration = Duration::from_secs(3);

#[derive(Args, Clone, Default)]
pub struct ProfilerOptions {
    /// reference, nsys, rocprof-sys, rocprof-sys-sample, rocprof-sys-instrument, rocprof-sys-runtime,
    /// rocprof-sys-causal, rocprof-sys-attach, perf, py-spy, otel, zymtrace, parca, or a description [default: reference]
    #[arg(long, value_name = "NAME|FILE.toml")]
    profiler: Option<String>,

    /// Its executable, when that is not on PATH
    #[arg(long, value_name = "FILE", value_parser = parse_path, conflicts_with = "agent_pid")]
    profiler_path: Option<PathBuf>,

    /// Test an agent that is already running
    #[arg(long, value_name = "N", value_parser = parse_pid)]
    agent_pid: Option<u32>,

    /// The agent's sampling rate [default: its description's]
    #[arg(long, value_name = "N", value_parser = |text: &str| parse_count(text, SAMPLING_RATES))]
    pub(super) samples_per_sec: Option<u32>,

    /// Whether the program has frame pointers to unwind by [default: off, unless the profiler needs them]
    #[arg(long, value_name = "on|off", hide_possible_values = true, ignore_case = true)]
    frame_pointers: Option<Switch>,

    #[arg(help = format!("Plant faults in the reference profiler. {}", plant::FAULTS))]
    #[arg(long, value_name = "FAULT", value_parser = plant::parse, value_delimiter = ',')]
    plant: Vec<Plant>,

    /// Not every command takes these.
    #[arg(skip)]
    backend: BackendOptions,
}

/// Whose profiler the options choose.
#[derive(Clone, Copy, PartialEq)]
enum Maker {
    /// It is the reference profiler, which is a part of this executable.
    Us,
    Other,
}

impl ProfilerOptions {
    /// `--profiler NAME`, and no other option.
    pub fn named(name: &str) -> Self {
        Self { profiler: Some(name.into()), ..Self::default() }
    }

    #[must_use]
    pub fn with_backend(&self, backend: &BackendOptions) -> Self {
        Self { backend: backend.clone(), ..self.clone() }
    }

    /// The plain chain under this profiler, for its default length.
    pub fn for_cpu(&self) -> Result<CpuScenario, Mistake> {
        if let Some(plant) = self.plant.iter().find(|plant| plant.site != Site::Sampler) {
            return Err(Mistake::PlantNeedsKernels(plant.text.clone()));
        }
        let maker = self.maker(None);
        let mut profiler = self.profiler(self.description(None)?, maker)?;
        let Some(agent) = &profiler.agent else { return Err(Mistake::NoAgent(profiler.name)) };
        let mut plan = self.cpu_plan(agent);
        plan.duration = plan.duration.max(LEAST_CHAIN_LENGTH);
        profiler.version = version_of(&profiler, maker);
        Ok(CpuScenario { profiler, plan, timeout: None })
    }

    pub fn for_gpu(&self, options: &LibraryOptions) -> Result<Profiler, Mistake> {
        let maker = self.maker(options.inject.as_ref());
        let mut description = self.description(options.inject.as_ref())?;
        let samples_pcs = options.pc_sampling == Switch::On;
        if samples_pcs && maker == Maker::Other {
            let Some(switches) = description.pc_sampling_env.take() else {
                return Err(Mistake::NoPcSamplingSwitch(description.name));
            };
            description.workload_env.extend(switches);
        }
        let library = match maker {
            Maker::Us => options.embedded_library(&self.plant)?,
            Maker::Other => options.described_library(&description)?,
        };
        let mut profiler = Profiler { library, samples_pcs, ..self.profiler(description, maker)? };
        options.add_agent_log(&mut profiler)?;
        profiler.version = version_of(&profiler, maker);
        Ok(profiler)
    }

    /// A user's job may use a GPU or not, so a profiler needs only one of its halves.
    pub fn for_job(&self, options: &LibraryOptions) -> Result<Profiler, Mistake> {
        let needs_collector = |plant: &&Plant| matches!(plant.site, Site::Service(_) | Site::SampleCost(_));
        if let Some(plant) = self.plant.iter().find(needs_collector) {
            return Err(Mistake::PlantNeedsKernels(plant.text.clone()));
        }
        match self.for_gpu(options) {
            Err(Mistake::NoLibrary(_)) => {
                let mut profiler = self.for_cpu()?.profiler;
                if let Some(query) = &mut profiler.query {
                    query.subjects.retain(|subject| *subject == Subject::Samples);
                }
                Ok(profiler)
            }
            outcome => outcome,
        }
    }

    /// The plain chain, for as long as it takes this agent to give enough samples.
    pub fn cpu_plan(&self, agent: &Agent) -> CpuPlan {
        let frame_pointers = match self.frame_pointers {
            Some(switch) => switch == Switch::On,
            None => agent.unwinds == Unwinds::FramePointers,
        };
        CpuPlan {
            agent: agent.clone(),
            workload: WorkloadChoice::Native,
            shape: Shape::Plain,
            frame_pointers,
            duration: CpuPlan::sized_for(agent),
            beside: None,
            listed: None,
        }
    }

    /// What `doctor` would look at for this profiler. `library` is `None` where it is to have none.
    pub fn node_plan(&self, library: Option<&LibraryOptions>, simulate: bool) -> Result<NodePlan, Mistake> {
        Ok(NodePlan {
            program: self.profiler_path.clone(),
            simulate,
            pc_sampling: library.is_some_and(|library| library.pc_sampling == Switch::On),
            ..NodePlan::of(self.description(library.and_then(|library| library.inject.as_ref()))?)
        })
    }

    /// The name of a profiler other than the reference, if one was given.
    fn other_name(&self) -> Option<&str> {
        self.profiler.as_deref().filter(|name| *name != reference::NAME)
    }

    /// `--agent-pid` and `--inject` take the reference profiler's place.
    fn maker(&self, inject: Option<&PathBuf>) -> Maker {
        if self.other_name().is_none() && self.agent_pid.is_none() && inject.is_none() {
            Maker::Us
        } else {
            Maker::Other
        }
    }

    pub fn description(&self, inject: Option<&PathBuf>) -> Result<Description, Mistake> {
        if self.maker(inject) == Maker::Us {
            let executable = std::env::current_exe().map_err(Mistake::NoOwnExecutable)?;
            let in_sampler = self.plant.iter().filter(|plant| plant.site == Site::Sampler);
            let faults: Vec<_> = in_sampler.map(|plant| plant.text.clone()).collect();
            return Ok(reference::description(&executable.to_string_lossy(), &faults));
        }
        if !self.plant.is_empty() {
            return Err(Mistake::PlantInAnother);
        }
        if let Some(name) = self.other_name() {
            return Ok(read_description(name)?);
        }
        let name = match inject {
            Some(path) => path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned(),
            None => format!("pid {}", self.agent_pid.unwrap_or_default()),
        };
        Ok(Description { name, ..Description::default() })
    }

    /// Gives all of the profiler but its library.
    fn profiler(&self, mut description: Description, maker: Maker) -> Result<Profiler, Mistake> {
        description.workload_env.remove(INJECTION_VARIABLE);
        Ok(Profiler {
            query: self.backend.take_query(&mut description, maker, self.agent_pid.is_some())?,
            agent: self.agent(&description, maker)?,
            memory: match (maker, description.memory_cap) {
                (Maker::Us, _) => MemoryPromise::Flat,
                (Maker::Other, Some(cap)) => MemoryPromise::Cap(cap),
                (Maker::Other, None) => MemoryPromise::None,
            },
            planted: self.plant.iter().map(|plant| plant.text.clone()).collect(),
            name: description.name,
            needs: description.needs,
            workload_env: description.workload_env,
            gpu: description.gpu,
            ..Profiler::default()
        })
    }
}

/// The reference profiler has the version of selftest.
fn version_of(profiler: &Profiler, maker: Maker) -> Option<String> {
    match maker {
        Maker::Us => None,
        Maker::Other => version::of(profiler),
    }
}
