//! `host.ready`

use selftest_protocol::workload::Api;

use super::{Case, cupti, injection};
use crate::judge::causes::Cause;
use crate::judge::{causes, node, stopped};
use crate::profiler::need::Need;
use crate::record::gpu::{Device, Obstacle};
use crate::report::check::Finding;

const CUDA_ERROR_STUB_LIBRARY: u32 = 34;
/// The same number in CUDA and in HIP.
const ERROR_NO_DEVICE: u32 = 100;

/// The causes' own fixes speak of NVIDIA.
const FIXES_FOR_HIP: [(Cause, &str); 2] = [
    (
        causes::NO_DRIVER,
        "Install ROCm 6 or newer, with hiprtc. If it is not in /opt/rocm, set ROCM_PATH or LD_LIBRARY_PATH.",
    ),
    (
        causes::NO_DEVICE,
        "Check rocminfo, access to /dev/kfd and /dev/dri, ROCR_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES and --gpu.",
    ),
];

pub fn ready(case: Case) -> Finding {
    let device = match &case.evidence.device {
        Ok(device) => device,
        Err(obstacle) => {
            return deeper_obstacle(case).unwrap_or(with_fix_for(case.plan.api, blocked(obstacle)));
        }
    };
    if !device.users().is_empty() && !case.plan.allow_busy {
        return causes::BUSY.inconclusive(held_by(device.users()));
    }
    if let Some(cpu) = case.cpu()
        && !cpu.plan.agent.is_optional
        && let Some(agent_is_missing) = cpu.blocked()
    {
        return agent_is_missing;
    }
    if let Some(finding) = cupti::unusable(case, device).or(caveat(case, device)) {
        return finding;
    }
    Finding::pass(format!("{}, {}{}", device.gpu.name, api_and_release(device), cupti_file(case)))
}

/// HIP says "no device" of a GPU that it may not open, too. A launcher that is not installed goes before either.
fn deeper_obstacle(case: Case) -> Option<Finding> {
    case.plan.profiler.launcher()?;
    if let Some(finding) = case.cpu()?.blocked() {
        return Some(finding);
    }
    let launcher = case.evidence.setup.launcher.as_ref()?;
    node::unmet(&launcher.node, &[Need::Kfd]).filter(|finding| finding.is(causes::KFD_ACCESS))
}

fn api_and_release(device: &Device) -> String {
    format!("{} {}", if device.api == Api::Hip { "HIP" } else { "CUDA" }, device.release())
}

fn with_fix_for(api: Api, mut finding: Finding) -> Finding {
    if let (Api::Hip, Some(diagnosis)) = (api, &mut finding.diagnosis)
        && let Some((_, fix)) = FIXES_FOR_HIP.iter().find(|(cause, _)| cause.id == diagnosis.cause)
    {
        diagnosis.fix = format!("{fix}\nTo try selftest without a GPU, add --simulate.");
    }
    finding
}

fn cupti_file(case: Case) -> String {
    let name = injection::cupti(case).and_then(|cupti| cupti.path.rsplit('/').next());
    name.map(|name| format!(", {name}")).unwrap_or_default()
}

fn held_by(users: &[u32]) -> String {
    format!("the GPU is held by pid {}", users.iter().map(u32::to_string).collect::<Vec<_>>().join(", "))
}

pub fn blocked(obstacle: &Obstacle) -> Finding {
    match obstacle {
        Obstacle::Python(obstacle) => crate::judge::no_python(obstacle),
        Obstacle::NodeLimit(limit) => causes::NODE_LIMIT.inconclusive(limit),
        Obstacle::NoRunFolder(refusals) => causes::NO_RUN_FOLDER.inconclusive(refusals.join("; ")),
        Obstacle::NoLibrary(error) => causes::NO_DRIVER.inconclusive(format!("no driver library: {error}")),
        Obstacle::NoAnswer(how) => {
            causes::NO_DRIVER.inconclusive(format!("the driver did not answer: {how}"))
        }
        Obstacle::Stopped(stop) => stopped(*stop),
        Obstacle::NoSuchGpu { visible } => {
            let visible: Vec<_> =
                visible.iter().map(|gpu| format!("{} (GPU-{})", gpu.index, gpu.uuid)).collect();
            causes::NO_DEVICE
                .inconclusive(format!("--gpu matches no single device of [{}]", visible.join(", ")))
        }
        Obstacle::Refused { library, function, code, visible_devices } => {
            let library = library.display();
            match code {
                Some(CUDA_ERROR_STUB_LIBRARY) => {
                    causes::STUB_LIBRARY.inconclusive(format!("a stub library: {library}"))
                }
                Some(ERROR_NO_DEVICE) => {
                    let filter = visible_devices.as_ref().map(|settings| format!(" with {settings}"));
                    causes::NO_DEVICE.inconclusive(format!(
                        "no device: {function} returned 100{}",
                        filter.unwrap_or_default()
                    ))
                }
                Some(code) => {
                    causes::NO_DRIVER.inconclusive(format!("{function} returned {code} in {library}"))
                }
                None => causes::NO_DRIVER.inconclusive(format!("{function} is missing from {library}")),
            }
        }
    }
}

/// What makes the figures less certain without stopping the run.
fn caveat(case: Case, device: &Device) -> Option<Finding> {
    let before = match &device.gpu.nvml {
        Ok(facts) => facts,
        Err(_) if device.api == Api::Hip => return None,
        Err(error) => {
            let lost = "driver version, GPU memory, throttling and other users are unknown";
            return Some(causes::NVML_MISSING.warn(format!("no NVML, so {lost}: {error}")));
        }
    };
    let mut readings = vec![before];
    readings.extend(&case.evidence.afterwards);
    for facts in &readings {
        if let Some(users @ [_, ..]) = facts.users.as_deref() {
            return Some(causes::BUSY.warn(held_by(users)));
        }
    }
    for facts in &readings {
        if let Some(reasons @ [_, ..]) = facts.throttled_by.as_deref() {
            return Some(causes::THROTTLED.warn(format!("throttled by {}", reasons.join(", "))));
        }
    }
    if before.users.is_none() {
        return Some(causes::NVML_MISSING.warn("NVML would not say who else uses the GPU"));
    }
    None
}
