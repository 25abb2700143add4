//! Builds the programs and libraries that the executable embeds. Stable cargo has no artifact dependencies.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

const PACKAGES: [&str; 6] = [
    "selftest-workload",
    "selftest-inject",
    "selftest-sim-driver",
    "selftest-sim-cupti",
    "selftest-sim-nvml",
    "selftest-sim-hip",
];
const SOURCES: [&str; 7] =
    ["Cargo.toml", "Cargo.lock", "protocol", "gpu-workloads", "cuda/inject", "cuda/kernels", "cuda/sim"];

fn main() -> Result<(), Box<dyn Error>> {
    let workspace = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    let (out_dir, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    // Beside `debug` and `release`, so that every profile and clippy share one build of the parts.
    let build_dir = out_dir.ancestors().nth(3).filter(|profile| out_dir.starts_with(profile.join("build")));
    let target_dir = build_dir.map_or_else(|| out_dir.clone(), |profile| profile.with_file_name("parts"));

    let status = Command::new(env::var("CARGO")?)
        .current_dir(&workspace)
        .args(["build", "--locked", "--profile", "embedded", "--target", &target, "--target-dir"])
        .arg(&target_dir)
        .args(PACKAGES.iter().flat_map(|package| ["--package", package]))
        // The outer build holds the lock of its own build folder, and clippy has no business here.
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the embedded parts did not build".into());
    }

    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    println!("cargo::rustc-env=SELFTEST_PARTS={}", target_dir.join(target).join("embedded").display());
    Ok(())
}
