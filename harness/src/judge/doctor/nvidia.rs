//! The NVIDIA driver, CUPTI and NVML.

use std::path::Path;

use selftest_protocol::injection::Cupti;

use super::{Findings, PcSampling, counters};
use crate::judge::causes;
use crate::judge::gpu::cupti::{how_to_get, too_old_to_sample};
use crate::judge::gpu::{blocked, describe_device};
use crate::profiler::candidates::Candidate;
use crate::profiler::need::Need;
use crate::record::Stop;
use crate::record::doctor::node::{ExaminedNode, Nvidia};
use crate::record::gpu::{Device, Obstacle};
use crate::report::check::{Finding, Status};

pub fn judge(findings: &mut Findings, profiler: &Candidate, node: &ExaminedNode, pc_sampling: PcSampling) {
    let nvidia = &node.nvidia;
    let wants_pcs = pc_sampling == PcSampling::Wanted;
    match &nvidia.device {
        None => {}
        Some(Err(Obstacle::NoLibrary(error)))
            if !nvidia.has_gpu && !wants_pcs && error.contains("No such file") =>
        {
            findings.if_passed.push("on the CPU only: it has no NVIDIA GPU".into());
            let finding = causes::NO_DRIVER.skip("no NVIDIA GPU on the PCI bus, and no driver library");
            findings.optional("gpu.driver", finding);
        }
        Some(Err(obstacle)) => findings.require("gpu.driver", unusable(nvidia, obstacle)),
        Some(Ok(device)) => {
            findings.require("gpu.driver", working_driver(device));
            findings.require_if(profiler.needs.contains(&Need::Cupti), "gpu.cupti", cupti(nvidia, device));
            findings.optional("gpu.nvml", nvml(device, nvidia.stray_nvml.as_deref()));
        }
    }
    if wants_pcs || nvidia.counters.admin_only.is_some() || !nvidia.counters.dcgm_pids.is_empty() {
        findings.require_if(
            wants_pcs,
            "gpu.counters",
            counters::usable(&nvidia.counters, &node.facts.caller),
        );
    }
}

fn working_driver(device: &Device) -> Finding {
    let gpu = describe_device(device);
    let mut observed = format!("{}, CUDA {}", gpu.name, gpu.cuda_version.unwrap_or_default());
    let users = device.users().len();
    if users > 0 {
        observed += &format!(", in use by {users}");
    }
    Finding::pass(observed)
}

/// A driver that does not work is a failure only where there is a GPU for it, or where it is plainly broken.
fn unusable(nvidia: &Nvidia, obstacle: &Obstacle) -> Finding {
    let finding = blocked(obstacle);
    match obstacle {
        Obstacle::Stopped(Stop::TimedOut) => causes::NO_DRIVER.inconclusive("the driver did not answer within the timeout"),
        Obstacle::Python(_) | Obstacle::NoRunFolder(_) | Obstacle::NodeLimit(_) | Obstacle::Stopped(_) => finding,
        _ if finding.is(causes::STUB_LIBRARY) => finding.with_status(Status::Fail),
        // Hiding the GPUs was somebody's choice.
        Obstacle::Refused { visible_devices: Some(_), .. } if finding.is(causes::NO_DEVICE) => finding,
        Obstacle::Refused { code: Some(_), .. } if nvidia.has_gpu && !nvidia.has_device_files => finding.with_fix(
            "The device files are missing, and doctor makes none. On the node, run: nvidia-modprobe -u -c 0\nIn a container, pass the GPU in.",
        ),
        Obstacle::NoAnswer(_) => finding.with_status(Status::Fail),
        _ if nvidia.has_gpu => finding.with_status(Status::Fail),
        _ => finding,
    }
}

fn cupti(nvidia: &Nvidia, device: &Device) -> Finding {
    let Some(path) = &nvidia.cupti else {
        let observed = "no libcupti.so.12 or .13 on the loader path, in a toolkit or in a pip wheel";
        return causes::CUPTI_MISSING.fail(observed).with_fix(how_to_get(device));
    };
    let found = Cupti { path: path.display().to_string(), api_version: nvidia.cupti_version };
    match path.extension().and_then(|release| release.to_str()?.parse::<u32>().ok()) {
        Some(release) if release > device.cuda_major() => {
            let observed =
                format!("{} is for CUDA {release}, and the driver for {}", found.path, device.cuda_major());
            causes::CUPTI_TOO_NEW.fail(observed).with_fix(how_to_get(device))
        }
        _ if found.is_too_old_to_sample() => too_old_to_sample(&found, device),
        _ => Finding::pass(found.path),
    }
}

fn nvml(device: &Device, stray: Option<&Path>) -> Finding {
    let error = match &device.gpu.nvml {
        Ok(facts) => {
            return Finding::pass(format!(
                "driver {}",
                facts.driver_version.as_deref().unwrap_or("of unknown version")
            ));
        }
        Err(error) => error,
    };
    let finding =
        causes::NVML_MISSING.warn(format!("GPU metrics are lost, and kernel tracing is not: {error}"));
    match stray {
        Some(path) => finding
            .with_fix(format!("Put {0} on the loader path. For zymtrace: --nvml-path={0}", path.display())),
        None => finding,
    }
}
