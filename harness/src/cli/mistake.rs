//! The mistakes in options that only show once the options are taken together, or their files are read.

use std::io;
use std::path::PathBuf;

use thiserror::Error;

use super::description::ReadDescriptionError;
use crate::plan::pattern::LoadError;
use crate::profiler::backend::BadBackend;

/// Why some options do not make a plan. Each message names the option, and says what would do.
#[derive(Debug, Error)]
pub enum Mistake {
    #[error(transparent)]
    Description(#[from] ReadDescriptionError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    CommandLine(#[from] clap::Error),
    #[error("--backend: {0}")]
    Backend(#[from] BadBackend),
    #[error("cannot find our own executable: {0}")]
    NoOwnExecutable(io::Error),

    #[error("{0} has no command and no process_name: add one, or give --agent-pid")]
    NoAgent(String),
    #[error("--agent-pid: {0} starts the workload itself, so it is no agent that could be running")]
    LauncherCannotAttach(String),
    #[error("--profiler-path: selftest does not start {0} from a file")]
    NotStartedFromFile(String),
    #[error("--samples-per-sec: the command of {0} has no ${{rate}}")]
    CommandHasNoRate(String),
    #[error("--samples-per-sec: {0} has no agent")]
    RateWithoutAgent(String),
    #[error(
        "--samples-per-sec: selftest does not start {0}, so it cannot change its rate. Give the one it runs at"
    )]
    RateOfRunningAgent(String),
    #[error("cannot read --agent-log {}: {error}", path.display())]
    AgentLogUnreadable { path: PathBuf, error: io::Error },
    #[error(
        "--backend: {0} keeps its output on this node. Name an agent that sends to the backend, with --profiler or \
         --agent-pid"
    )]
    SendsToNoBackend(String),
    #[error("--agent-log needs a profiler whose description has an interception_line")]
    NoInterceptionLine,

    #[error("{0} has no CUDA injection library: use selftest cpu, or add --inject")]
    NoLibrary(String),
    #[error("--pc-sampling on: {0} has no such switch. A description can give one in [pc_sampling_env]")]
    NoPcSamplingSwitch(String),
    #[error("--cupti {} is not a file: give the path of libcupti.so.12 or .13", .0.display())]
    CuptiIsNoFile(PathBuf),
    #[error("{0} is for the reference library only")]
    OnlyForReferenceLibrary(&'static str),
    #[error("--batch needs --shape burst or --shape graph")]
    BatchOfSteadyLaunches,

    #[error("--python needs --workload python or --workload torch")]
    PythonForNative,
    #[error("--shape: --workload {workload} takes {shapes}")]
    ShapeOfAnotherWorkload { workload: &'static str, shapes: &'static str },
    #[error("--workload python launches no kernels: use selftest cpu, or --workload torch")]
    PythonOnGpu,
    #[error("--simulate cannot run --workload torch, since CUDA's runtime does not start on the stand-ins")]
    TorchSimulated,
    #[error("--workload torch launches one small kernel at a time from one thread, so it cannot take {0}")]
    NotWithTorch(&'static str),

    #[error("--beside: {0}")]
    Beside(Box<Self>),
    #[error("--beside framework needs selftest gpu with CUDA, or --workload torch")]
    NoFramework,
    #[error("--beside: {0} is for another maker's GPUs than the profiler under test")]
    BesideAnotherApi(String),

    #[error("--plant is for the reference profiler only")]
    PlantInAnother,
    #[error("--plant {0} is a fault that needs kernels: use it with selftest gpu")]
    PlantNeedsKernels(String),
    #[error("--plant drop-pc-samples needs --pc-sampling on")]
    PlantNeedsPcSampling,
    #[error("--plant miss-launch-ex needs --shape steady or --shape burst")]
    PlantNeedsLaunchCalls,
    #[error("--plant: a fault of the CPU sampler does not depend on the rate: use it with selftest cpu")]
    PlantInSweep,

    #[error("--gpu all: controls plants its faults on one GPU. Give an index or a UUID")]
    ControlsOnAllGpus,

    #[error(transparent)]
    InPolicy(#[from] crate::policy::key_value::Mistake),
    #[error("{0}")]
    Conflict(String),
    #[error("profilers: no scenario runs {0}. Add one that does, or take it out")]
    ProfilerInNoScenario(String),
    #[error("profilers: {given} has the name {name}, which is taken")]
    NameIsTaken { given: String, name: String },
    #[error(
        "{0}: none of the profilers works on a GPU, or no scenario runs there. Add one, such as \"reference\""
    )]
    KeyNeedsGpuProfiler(&'static str),
    #[error("backend: none of the profilers sends to one. Add one that does, such as \"parca\"")]
    NoProfilerForBackend,
    #[error("profilers: some are for CUDA and some for HIP. Write a policy for each kind of node")]
    MixedApis,
    #[error("expected_gpus: with 0, a profiler must work on the CPU, or nothing may be tested")]
    NothingToTest,
}

/// Why a path cannot be given to the workload.
#[derive(Debug, Error)]
pub enum PathError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the current folder's name is not UTF-8: give a whole path")]
    FolderNotUtf8,
}

/// Why a value is no pid. People mostly get one from `$(pgrep ...)`, which may print none or many.
#[derive(Debug, Error)]
pub enum PidError {
    #[error("it is empty. If it came from pgrep, no such process is running")]
    Empty,
    #[error("give one pid. With -n, pgrep prints only the newest")]
    Several,
    #[error("a pid is a whole number from 1 up")]
    NotAPid,
}
