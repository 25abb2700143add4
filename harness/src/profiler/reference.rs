//! The reference profiler's description. Its agent is this executable, under a hidden command.

use std::num::NonZeroU32;
use std::time::Duration;

use super::description::{Description, Format, Output, Unwinds};
use super::need::Need;
use super::template::{Template, Variable};

pub const NAME: &str = "reference";
pub const SAMPLER_COMMAND: &str = "reference-sampler";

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
        samples_per_sec: NonZeroU32::new(199),
        ready_within: Some(Duration::from_secs(5)),
        output: Some(Output { path: Some(output), format: Format::Folded }),
        ..Description::default()
    }
}
