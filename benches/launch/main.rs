//! What a kernel costs in time and in memory, with and without an injection library: `cargo bench --bench launch`.
//!
//! A library is injected once for each process, so an iteration is one run of the workload, flat out.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `SELFTEST_BENCH_GPU=1` | Use the first visible GPU, and not the simulator |
//! | `SELFTEST_BENCH_LIBRARY=FILE` | Measure this library, and not the reference one |
//! | `SELFTEST_BENCH_PC_SAMPLING=NAME=VALUE` | The setting that makes that library sample PCs |

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stderr,
    reason = "a benchmark"
)]

#[path = "../../harness/tests/common/mod.rs"]
mod common;
mod per_kernel;
mod rig;

use std::time::Duration;

use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use selftest_protocol::workload::Shape;

use crate::per_kernel::PerKernel;
use crate::rig::{Arm, Cost, PLANTED_LEAK_BYTES, Rig};

const SHAPES: [(&str, Shape); 3] = [
    ("steady", Shape::Steady),
    ("burst", Shape::Burst { kernels: 100 }),
    ("graph", Shape::Graph { kernels: 100 }),
];

fn main() {
    let rig = Rig::from_environment();
    let arms = rig.arms();

    let mut criterion = measuring("ns");
    let mut group = criterion.benchmark_group(format!("{}/time", rig.label));
    for (shape_name, shape) in SHAPES {
        for &arm in &arms {
            bench(&mut group, &format!("{shape_name}/{}", rig.name(arm)), || rig.run(arm, shape).time_ns);
        }
    }
    group.finish();

    let mut criterion = measuring("B");
    let mut group = criterion.benchmark_group(format!("{}/memory-at-most", rig.label));
    for &arm in &arms {
        bench(&mut group, &rig.name(arm), || rig.run(arm, Shape::Steady).most_growth_bytes);
    }
    // The control: flat memory means something only if a leak would have shown.
    bench(&mut group, &rig.name(Arm::PlantedLeak), || {
        let Cost { most_growth_bytes, .. } = rig.run(Arm::PlantedLeak, Shape::Steady);
        assert!(
            most_growth_bytes > 0.9 * PLANTED_LEAK_BYTES as f64,
            "the leak shows as {most_growth_bytes} B"
        );
        most_growth_bytes
    });
    group.finish();
}

fn measuring(unit: &'static str) -> Criterion<PerKernel> {
    Criterion::default()
        .with_measurement(PerKernel { unit })
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(3))
        .configure_from_args()
}

fn bench(group: &mut BenchmarkGroup<PerKernel>, name: &str, run: impl Fn() -> f64) {
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function(name, |bencher| bencher.iter_custom(|runs| (0..runs).map(|_| run()).sum()));
}
