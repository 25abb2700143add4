//! From a policy to its scenarios.

use super::profilers::{add_doctor, backend_for, refuse_taken_names};
use crate::cli::profiler::{BackendOptions, LibraryOptions, ProfilerOptions};
use crate::cli::{Mistake, Switch};
use crate::plan::WorkloadChoice;
use crate::plan::doctor::NodePlan;
use crate::plan::gpu::{GpuChoice, Plan, ROUND_PAIRS};
use crate::plan::pattern::{DEFAULT_BLOCKS, Pattern, ShapeName};
use crate::plan::qualify::QualifyPlan;
use crate::profiler::{Profiler, reference};
use crate::units::Rate;

const STEADY: Pattern = Pattern {
    shape: ShapeName::Steady,
    batch: None,
    blocks: DEFAULT_BLOCKS,
    threads: 1,
    processes: 1,
    kernel_length: None,
};

pub fn add_all(plan: &mut QualifyPlan) -> Result<(), Mistake> {
    refuse_taken_names(&plan.policy)?;
    if plan.policy.scenarios.is_empty() {
        for name in plan.policy.profilers.clone() {
            add(plan, &name)?;
        }
    } else {
        super::listed::add_all(plan)?;
    }
    check(plan)
}

fn add(plan: &mut QualifyPlan, given: &str) -> Result<(), Mistake> {
    let description = ProfilerOptions::named(given).description(None)?;
    let is_reference = given == reference::NAME;
    let backend = backend_for(&plan.policy, given)?;
    let backend =
        BackendOptions { backend: backend.map(ToString::to_string), flush_within: plan.policy.flush_within };
    let options = ProfilerOptions::named(given).with_backend(&backend);
    // A profiler that is given twice would run twice, and its runs could not be told apart.
    if plan.profiler_names.contains(&description.name) {
        return Err(Mistake::NameIsTaken { given: given.into(), name: description.name });
    }
    let works_on_gpu = is_reference || description.has_gpu_half();
    // A description with neither half is refused here, for its lack of an agent.
    if description.has_agent() || !works_on_gpu {
        plan.cpu.push(options.for_cpu()?);
    }
    if works_on_gpu {
        for &is_on in plan.policy.pc_sampling {
            let pc_sampling = if is_on { Switch::On } else { Switch::Off };
            let profiler = options.for_gpu(&LibraryOptions::with_pc_sampling(pc_sampling))?;
            for rate in plan.policy.rates.clone() {
                plan.gpu.push(on_each_gpu(plan, &profiler, rate));
            }
        }
    }
    let pc_sampling = works_on_gpu && plan.policy.pc_sampling.contains(&true);
    add_doctor(plan, NodePlan { pc_sampling, ..NodePlan::of(description) });
    Ok(())
}

fn on_each_gpu(QualifyPlan { policy, simulate, .. }: &QualifyPlan, profiler: &Profiler, rate: Rate) -> Plan {
    Plan {
        workload: WorkloadChoice::Native,
        load: STEADY.at(rate, profiler),
        api: profiler.api(),
        profiler: profiler.clone(),
        cpu: None,
        duration: policy.duration,
        round_pairs: ROUND_PAIRS,
        max_overhead: policy.max_overhead,
        max_slowdown: policy.max_slowdown,
        max_stall: policy.max_stall,
        memory_limit: policy.memory_limit,
        simulate: *simulate,
        gpu: GpuChoice::Index(0),
        allow_busy: false,
        timeout: None,
        beside: None,
        listed: None,
    }
}

/// A policy must not ask for what none of its scenarios would try.
fn check(plan: &QualifyPlan) -> Result<(), Mistake> {
    let policy = &plan.policy;
    if plan.gpu.is_empty() {
        if policy.expected_gpus.is_some_and(|gpus| gpus > 0) {
            return Err(Mistake::KeyNeedsGpuProfiler("expected_gpus"));
        }
        if policy.pc_sampling.contains(&true) {
            return Err(Mistake::KeyNeedsGpuProfiler("pc_sampling"));
        }
        if policy.memory_limit.is_some() {
            return Err(Mistake::KeyNeedsGpuProfiler("memory_limit"));
        }
        if policy.max_slowdown.is_some() {
            return Err(Mistake::KeyNeedsGpuProfiler("max_slowdown"));
        }
        if policy.max_stall.is_some() {
            return Err(Mistake::KeyNeedsGpuProfiler("max_stall"));
        }
    }
    let mut profilers =
        plan.cpu.iter().map(|cpu| &cpu.profiler).chain(plan.gpu.iter().map(|gpu| &gpu.profiler));
    if policy.backend.is_some() && profilers.all(|profiler| profiler.backend_in_words().is_none()) {
        return Err(Mistake::NoProfilerForBackend);
    }
    if plan.gpu.iter().any(|scenario| Some(scenario.api) != plan.api()) {
        return Err(Mistake::MixedApis);
    }
    if plan.cpu.is_empty() && !plan.needs_gpu() {
        return Err(Mistake::NothingToTest);
    }
    Ok(())
}
