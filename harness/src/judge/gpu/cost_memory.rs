//! `cost.memory`

use selftest_protocol::workload::{Role, Sample};

use super::Case;
use crate::evidence::Ending;
use crate::evidence::gpu::Trial;
use crate::judge::causes;
use crate::judge::stats::{Estimate, windows};
use crate::plan::Arm;
use crate::profiler::MemoryPromise;
use crate::report::check::Finding;
use crate::units::{Bytes, bytes, count, nanoseconds};

/// Growth is steady when every third of the trial adds more than this. One buffer, however large, is not.
const STEADY_BYTES_PER_THIRD: i64 = 16 << 10;
/// Growth that is not steady is worth a warning above this.
const NOTABLE_BYTES: f64 = (1 << 20) as f64;
/// Below this, a leak of 64 bytes a kernel would not show as steady.
const ENOUGH_KERNELS: u64 = 1000;
const DAY_SECONDS: f64 = 86_400.0;

pub struct Growth {
    pub bytes_per_kernel: Estimate,
    pub kernels: u64,
    pub steady: bool,
}

/// The measured phase without its first eighth, in which buffers are still being set up, and without its last
/// sample, which has the workload's own summing-up in it.
fn settled(trial: &Trial) -> Vec<Sample> {
    let mut series = trial.series(Role::Measured);
    series.pop();
    series.split_off(series.len() / 8)
}

/// In the long trial, less what grows without the profiler where a control trial shows that.
pub fn growth(case: Case) -> Option<Growth> {
    let slope =
        |series: &[Sample]| Estimate::per_kernel(&windows(series, 8), |window| window.growth_bytes as f64);
    let series = settled(case.evidence.long(Arm::Profiled)?);
    let control = case.evidence.long(Arm::Baseline).and_then(|control| slope(&settled(control)));
    let own = control.map_or(0.0, |control| control.value.max(0.0));

    let thirds = windows(&series, 3);
    let added = |growth_bytes: i64, kernels: u64| growth_bytes - (own * kernels as f64) as i64;
    Some(Growth {
        bytes_per_kernel: slope(&series)?.map(|slope| slope - own),
        kernels: thirds.iter().map(|third| third.kernels).sum(),
        steady: thirds.len() == 3
            && thirds.iter().all(|third| added(third.growth_bytes, third.kernels) > STEADY_BYTES_PER_THIRD),
    })
}

/// From the start of the long trial to `--memory-limit`, if growth is steady and no cap stops it. An end may be infinite.
pub fn seconds_to_limit(case: Case) -> Option<Estimate> {
    let (growth, Bytes(limit)) = (growth(case).filter(|growth| growth.steady)?, case.plan.memory_limit?);
    let long = case.evidence.long(Arm::Profiled)?;
    let at = *settled(long).first()?;
    if matches!(case.plan.profiler.memory, MemoryPromise::Cap(Bytes(cap)) if at.memory_bytes.saturating_add(cap) < limit)
    {
        return None;
    }
    let seconds = |slope: f64| {
        (at.kernels as f64 + limit.saturating_sub(at.memory_bytes) as f64 / slope.max(0.0)) / long.rate()
    };
    let Estimate { value, low, high } = growth.bytes_per_kernel;
    Some(Estimate { value: seconds(value), low: seconds(high), high: seconds(low) })
}

pub fn bounded(case: Case) -> Option<Finding> {
    for trial in case.evidence.profiled() {
        if let Ending::Outgrew { ceiling } = trial.ending {
            return Some(
                causes::MEMORY_UNBOUNDED
                    .fail(format!("the profiled workload passed {ceiling}, and was stopped")),
            );
        }
    }
    case.evidence.long(Arm::Profiled)?;
    let Some(growth) = growth(case).filter(|growth| growth.steady || growth.kernels >= ENOUGH_KERNELS) else {
        return Some(
            causes::TOO_SHORT.skip(format!("a slope needs over {} kernels", count(ENOUGH_KERNELS as f64))),
        );
    };
    let (slope, grown) =
        (bytes(growth.bytes_per_kernel.value), growth.bytes_per_kernel.value * growth.kernels as f64);
    let promise = case.plan.profiler.memory;
    if let MemoryPromise::Cap(cap) = promise
        && grown > cap.0 as f64
    {
        return Some(
            causes::MEMORY_UNBOUNDED
                .fail(format!("grew by {}, and the profiler promises at most {cap}", bytes(grown))),
        );
    }
    if !growth.steady {
        return Some(if grown > NOTABLE_BYTES {
            causes::MEMORY_GROWING.warn(format!("grew by {} in steps", bytes(grown)))
        } else {
            Finding::pass(format!("flat over {} kernels", count(growth.kernels as f64)))
        });
    }

    // Without the control trial the growth may be the driver's own, but it must not pass either.
    let observed = format!("grows by {slope} a kernel");
    if case.evidence.long(Arm::Baseline).is_none() {
        return Some(
            causes::MEMORY_GROWING
                .inconclusive(format!("{observed}, and the run ended before its control trial")),
        );
    }
    Some(
        match seconds_to_limit(case)
            .filter(|seconds| seconds.value <= DAY_SECONDS)
            .zip(case.plan.memory_limit)
        {
            Some((seconds, limit)) => causes::MEMORY_UNBOUNDED
                .fail(format!("{observed}, and reaches {limit} in {}", nanoseconds(seconds.value * 1e9))),
            None if promise == MemoryPromise::Flat => {
                causes::MEMORY_UNBOUNDED.fail(format!("{observed}, and the profiler promises flat memory"))
            }
            None => causes::MEMORY_GROWING.warn(observed),
        },
    )
}
