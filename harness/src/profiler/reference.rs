//! The reference profiler's description. Its agent is this executable, under a hidden command.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::description::{Description, Output, Unwinds};
use super::need::Need;
use super::template::{Template, Variable};
use selftest_capture::Format;

pub const NAME: &str = "reference";
pub const SAMPLER_COMMAND: &str = "reference-sampler";
pub const COLLECTOR_COMMAND: &str = "reference-collector";

/// The reference agent beside the GPU workload, where it serves the library's records from a queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Collector {
    /// The planted time to serve a record of the library's, and a CPU sample.
    pub service: Duration,
    pub sample_cost: Duration,
    pub samples_stacks: bool,
}

impl Collector {
    pub fn arguments(self) -> Vec<Template> {
        let mut arguments = vec![
            Template::literal(COLLECTOR_COMMAND),
            Template::from(Variable::Out).followed_by("/.."),
            Template::literal(self.service.as_nanos().to_string()),
            Template::literal(self.sample_cost.as_nanos().to_string()),
            Variable::Pid.into(),
        ];
        if self.samples_stacks {
            arguments.push(Variable::Rate.into());
        }
        arguments
    }
}

/// A defect planted in the reference sampler.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SamplerFault {
    /// It runs, and samples nothing.
    NoAttach,
    /// It fires on the workload, and reads no stack.
    IgnorePid,
    TruncateStacks,
    /// It samples, and writes an empty file.
    DropOutput,
}

/// `faults` are named as `--plant` takes them.
pub fn description(executable: &str, faults: &[String]) -> Description {
    let output = Template::from(Variable::Out).followed_by("/stacks.folded");
    let mut command = vec![Template::literal(executable), Template::literal(SAMPLER_COMMAND)];
    command.extend([Variable::Pid.into(), Variable::Rate.into(), output.clone()]);
    command.extend(faults.iter().map(Template::literal));
    Description {
        name: NAME.into(),
        unwinds: Unwinds::FramePointers,
        needs: vec![Need::Bpf, Need::PerfEvents, Need::Btf, Need::CudaDriver, Need::Cupti],
        command: Some(command),
        only_python: false,
        python_fix: Some("selftest's own sampler has no Python unwinder. Name a profiler that has, such as --profiler py-spy.".into()),
        samples_per_sec: NonZeroU32::new(199),
        ready_within: Some(Duration::from_secs(5)),
        output: Some(Output { path: Some(output), format: Format::Folded, query: None, only: None }),
        ..Description::default()
    }
}
