//! The options for a profiler's GPU half, and the library that they choose.

use std::path::PathBuf;

use clap::Args;
use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::injection::{Fault, Recording};

use crate::cli::plant::{Plant, Site};
use crate::cli::{Mistake, Switch, parse_path};
use crate::profiler::description::{Description, Kind};
use crate::profiler::{Library, Profiler};
use crate::text::file;
use crate::units::parse_count;

#[derive(Args, Clone)]
pub struct LibraryOptions {
    /// Test this CUDA injection library in place of the profiler's own
    #[arg(long, value_name = "FILE", value_parser = parse_path, conflicts_with_all = ["plant", "cupti", "cupti_buffers"])]
    pub(super) inject: Option<PathBuf>,

    /// Sample program counters as well
    #[arg(
        long,
        value_name = "on|off",
        default_value = "off",
        hide_possible_values = true,
        ignore_case = true
    )]
    pub(in crate::cli) pc_sampling: Switch,

    /// The libcupti for the reference library [default: the loader path, toolkits, pip wheels]
    #[arg(long, value_name = "FILE", value_parser = parse_path)]
    cupti: Option<PathBuf>,

    /// The most device buffers that the reference library lets CUPTI take. With a few, a leak of them shows sooner
    /// [default: CUPTI's own, 250]
    #[arg(long, value_name = "N", value_parser = |text: &str| parse_count(text, 4..=10_000))]
    cupti_buffers: Option<u32>,

    /// The live log of a running agent, in which it must say that it intercepted the workload
    #[arg(long, value_name = "FILE", value_parser = parse_path)]
    agent_log: Option<PathBuf>,
}

impl LibraryOptions {
    /// `--pc-sampling`, and no other option.
    pub(in crate::cli) fn with_pc_sampling(pc_sampling: Switch) -> Self {
        Self { inject: None, pc_sampling, cupti: None, cupti_buffers: None, agent_log: None }
    }

    /// `--inject` and `--cupti`, and no other option.
    pub(in crate::cli) fn of_job(inject: Option<PathBuf>, cupti: Option<PathBuf>) -> Self {
        Self { inject, cupti, ..Self::with_pc_sampling(Switch::Off) }
    }

    pub(super) fn embedded_library(&self, plants: &[Plant]) -> Result<Library, Mistake> {
        if let Some(cupti) = self.cupti.as_ref().filter(|path| !path.is_file()) {
            return Err(Mistake::CuptiIsNoFile(cupti.clone()));
        }
        let mut recording = Recording {
            cupti: self.cupti.clone(),
            pc_sampling: self.pc_sampling == Switch::On,
            device_buffers: self.cupti_buffers,
            records_per_buffer: None,
            counts_any_kernel: false,
            faults: Vec::new(),
        };
        for plant in plants {
            if let Site::Library(fault) = plant.site {
                recording.faults.push(fault);
            }
        }
        if recording.has(Fault::DropPcSamples) && !recording.pc_sampling {
            return Err(Mistake::PlantNeedsPcSampling);
        }
        Ok(Library::Embedded(recording))
    }

    pub(super) fn described_library(&self, description: &Description) -> Result<Library, Mistake> {
        if self.cupti.is_some() {
            return Err(Mistake::OnlyForReferenceLibrary("--cupti"));
        }
        if self.cupti_buffers.is_some() {
            return Err(Mistake::OnlyForReferenceLibrary("--cupti-buffers"));
        }
        let places = &description.gpu.libraries;
        let in_variable = description.workload_env.get(INJECTION_VARIABLE).map(PathBuf::from);
        let installed = places.iter().find(|path| path.exists()).or(places.first()).cloned();
        match self.inject.clone().or(in_variable).or(installed) {
            Some(path) => Ok(Library::File(parse_path(&path.to_string_lossy())?)),
            None if description.kind == Kind::Launcher => Ok(Library::None),
            None => Err(Mistake::NoLibrary(description.name.clone())),
        }
    }

    pub(super) fn add_agent_log(&self, profiler: &mut Profiler) -> Result<(), Mistake> {
        let Some(path) = &self.agent_log else { return Ok(()) };
        file::open(path).map_err(|error| Mistake::AgentLogUnreadable { path: path.clone(), error })?;
        match &mut profiler.agent {
            Some(agent) if profiler.gpu.interception_line.is_some() => agent.log = Some(path.clone()),
            _ => return Err(Mistake::NoInterceptionLine),
        }
        Ok(())
    }
}
