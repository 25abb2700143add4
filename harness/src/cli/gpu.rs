//! `selftest gpu`

use std::time::Duration;

use clap::{Args, ValueEnum, value_parser};
use selftest_protocol::cpu;
use selftest_protocol::workload::{Kernel, Shape};

use super::baseline::BaselineOptions;
use super::output::OutputOptions;
use super::profiler::{LibraryOptions, ProfilerOptions};
use super::progress::Progress;
use super::{DAY, Error, parse_timeout};
use crate::host::cgroup;
use crate::plan::cpu::CpuPlan;
use crate::plan::gpu::{GpuChoice, Load, Plan, ROUND_PAIRS};
use crate::report::Verdict;
use crate::units::{self, Bytes, Rate, parse_duration};
use crate::{campaign, judge};

#[derive(Args)]
pub struct Options {
    /// Launch rate of all threads together: 10000, 10k, 10_000, 1e4 or max
    #[arg(long, value_name = "N", default_value = "10000", allow_hyphen_values = true)]
    kernels_per_sec: Rate,

    /// Length of the long trial: 5s, 2h
    #[arg(long, value_name = "T", default_value = "3s")]
    #[arg(value_parser = |text: &str| parse_duration(text, Duration::from_millis(100)..=DAY * 30))]
    duration: Duration,

    /// Run on stand-ins for the driver, CUPTI and NVML. The result says nothing about this node's GPU
    #[arg(long)]
    simulate: bool,

    /// The GPU, among those that CUDA_VISIBLE_DEVICES leaves
    #[arg(long, value_name = "INDEX|UUID", default_value = "0", value_parser = parse_gpu)]
    gpu: GpuChoice,

    /// Run even if another process holds the GPU
    #[arg(long)]
    allow_busy: bool,

    /// Deadline for the whole command [default: derived from the plan]
    #[arg(long, value_name = "T", value_parser = parse_timeout)]
    timeout: Option<Duration>,

    #[command(flatten, next_help_heading = "Profiler")]
    profiler: ProfilerOptions,

    #[command(flatten, next_help_heading = "Profiler")]
    library: LibraryOptions,

    #[command(flatten, next_help_heading = "Workload")]
    workload: WorkloadOptions,

    #[command(flatten, next_help_heading = "Budgets")]
    budgets: Budgets,

    #[command(flatten, next_help_heading = "Output")]
    output: OutputOptions,

    #[command(flatten)]
    baseline: BaselineOptions,
}

#[derive(Args)]
struct WorkloadOptions {
    /// One launch at a time, bursts of launches, or CUDA graphs
    #[arg(long, default_value = "steady")]
    shape: ShapeName,

    /// Kernels in a burst or a graph [default: 32, or fewer at a low rate]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    batch: Option<u32>,

    /// Launching threads in each process
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=64))]
    threads: u32,

    /// Processes, each with its own context
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=16))]
    processes: u32,

    /// How long each kernel runs [default: near-empty, or up to 20us with PC sampling]
    #[arg(long, value_name = "T")]
    #[arg(value_parser = |text: &str| parse_duration(text, Duration::from_nanos(100)..=Duration::from_millis(1)))]
    kernel_length: Option<Duration>,
}

#[derive(Args)]
struct Budgets {
    /// CPU time that the profiler may add for each kernel
    #[arg(long, value_name = "T", default_value = "50us")]
    #[arg(value_parser = |text: &str| parse_duration(text, Duration::from_nanos(1)..=Duration::from_secs(1)))]
    max_overhead: Duration,

    /// Memory for the workload and the agent that we start. The kernel kills them at it, and they must be set to
    /// stay under it for a day: 512Mi, 2Gi, 500MB
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<Bytes>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ShapeName {
    Steady,
    #[value(alias = "bursts")]
    Burst,
    #[value(alias = "graphs")]
    Graph,
}

pub fn run(options: &Options) -> Result<Verdict, Error> {
    let plan = options.plan().map_err(Error::Usage)?;
    let baseline = options.baseline.read("gpu", plan.simulate)?;
    let output = options.output.open().map_err(Error::Usage)?;
    if plan.memory_limit.is_some() {
        cgroup::seek_scope();
    }
    let evidence = {
        let mut progress = Progress::new(plan.expected_length(), plan.simulate);
        campaign::gpu::run(&plan, &mut |step, done, memory| progress.show(step, done, memory))?
    };
    let report = judge::gpu::report(&plan, &evidence);
    baseline.conclude(report, &output)
}

impl Options {
    fn plan(&self) -> Result<Plan, String> {
        let profiler = self.profiler.for_gpu(&self.library)?;
        let cpu = profiler.agent.clone().map(|agent| CpuPlan {
            shape: cpu::Shape::Plain,
            frame_pointers: self.profiler.frame_pointers(&agent),
            duration: CpuPlan::sized_for(&agent),
            agent,
        });
        Ok(Plan {
            load: self.workload.load(self.kernels_per_sec, profiler.samples_pcs)?,
            api: profiler.api(),
            profiler,
            cpu,
            duration: self.duration,
            round_pairs: ROUND_PAIRS,
            max_overhead: self.budgets.max_overhead,
            memory_limit: self.budgets.memory_limit,
            simulate: self.simulate,
            gpu: self.gpu.clone(),
            allow_busy: self.allow_busy,
            timeout: self.timeout,
        })
    }
}

impl WorkloadOptions {
    fn load(&self, rate: Rate, pc_sampling: bool) -> Result<Load, String> {
        let Self { threads, processes, .. } = *self;
        let lanes = threads * processes;
        // Twenty beats a second or more, where the rate allows.
        let default_batch = rate.per_second().map_or(32, |rate| (rate as u32 / lanes / 20).clamp(1, 32));
        let kernels = self.batch.unwrap_or(default_batch);
        let shape = match self.shape {
            ShapeName::Steady if self.batch.is_some() => {
                return Err("--batch needs --shape burst or --shape graph".into());
            }
            ShapeName::Steady => Shape::Steady,
            ShapeName::Burst => Shape::Burst { kernels },
            ShapeName::Graph => Shape::Graph { kernels },
        };
        let load = Load { rate, shape, kernel: self.kernel(rate, pc_sampling), threads, processes };

        if load.beats_per_sec().is_some_and(|beats| beats < 1.0) {
            let least = units::count(f64::from(lanes * shape.kernels_per_beat()));
            return Err(format!(
                "each thread must launch at least once a second: this needs --kernels-per-sec {least}"
            ));
        }
        if let (Kernel::Spin(length), Some(rate)) = (load.kernel, rate.per_second())
            && length.as_secs_f64() * rate > f64::from(lanes)
        {
            let (length, rate) = (units::duration(length), units::count(rate));
            return Err(format!(
                "{rate} kernels of {length} do not fit in a second: lower the rate or --kernel-length"
            ));
        }
        Ok(load)
    }

    /// For PC sampling the default kernel keeps the device busy for at most a fifth of the time.
    fn kernel(&self, rate: Rate, pc_sampling: bool) -> Kernel {
        let fifth_of_gap = Duration::from_secs_f64(0.2 / rate.per_second().unwrap_or(100_000.0));
        let for_sampling = pc_sampling.then(|| fifth_of_gap.min(Duration::from_micros(20)));
        self.kernel_length.or(for_sampling).map_or(Kernel::Tick, Kernel::Spin)
    }
}

fn parse_gpu(text: &str) -> Result<GpuChoice, String> {
    let lower = text.trim().to_ascii_lowercase();
    let uuid =
        lower.strip_prefix("gpu-").or(lower.strip_prefix("mig-")).or((lower.len() == 36).then_some(&lower));
    match uuid.filter(|uuid| !uuid.is_empty() && uuid.chars().all(|c| c.is_ascii_hexdigit() || c == '-')) {
        Some(uuid) => Ok(GpuChoice::Uuid(uuid.into())),
        None => lower
            .parse()
            .map(GpuChoice::Index)
            .map_err(|_| "give an index, or a UUID as nvidia-smi -L shows it".into()),
    }
}
