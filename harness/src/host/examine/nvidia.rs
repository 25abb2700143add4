//! The driver, CUPTI, NVML and the GPU's counters. No context is made.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use selftest_protocol::workload::Api;

use super::proc::{self, Stat};
use super::root::Root;
use crate::evidence::doctor::node::{Counters, Nvidia};
use crate::evidence::gpu::{Device, Obstacle};
use crate::host::deadline::Deadline;
use crate::host::node::{field, has_pci_gpu, text};
use crate::host::run_folder::RunFolder;
use crate::host::survey::find_gpu;
use crate::plan::gpu::GpuChoice;

const DCGM: [&str; 2] = ["nv-hostengine", "dcgm-exporter"];
/// Where the GPU Operator, GKE, container images and WSL keep the driver.
const DRIVER_FOLDERS: [&str; 6] = [
    "/run/nvidia/driver/usr/lib/x86_64-linux-gnu",
    "/run/nvidia/driver/usr/lib/aarch64-linux-gnu",
    "/run/nvidia/driver/usr/lib64",
    "/home/kubernetes/bin/nvidia/lib64",
    "/usr/local/nvidia/lib64",
    "/usr/lib/wsl/lib",
];

/// The driver is asked only if it is given some `patience`.
pub fn examine(everyone: &[Stat], simulate: bool, patience: Option<Duration>) -> io::Result<Nvidia> {
    let (mut device, mut cupti) = (None, None);
    if let Some(patience) = patience {
        let folder = RunFolder::create(simulate);
        let found = match &folder {
            Ok(folder) => survey(folder, patience)?,
            Err(refusals) => Err(Obstacle::NoRunFolder(refusals.clone())),
        };
        cupti = found.as_ref().ok().zip(folder.ok()).and_then(|(device, folder)| find_cupti(device, &folder));
        device = Some(found);
    }
    let nvml = DRIVER_FOLDERS.map(|folder| Path::new(folder).join("libnvidia-ml.so.1"));
    Ok(Nvidia {
        has_gpu: has_pci_gpu("0x10de") || Path::new("/proc/driver/nvidia/version").exists(),
        has_device_files: ["/dev/nvidiactl", "/dev/nvidia-uvm"].iter().all(|file| Path::new(file).exists()),
        device,
        cupti,
        stray_nvml: nvml.into_iter().find(|path| path.exists()),
        counters: counters(everyone, None),
    })
}

/// For root, `cuInit` makes device files and loads modules. The thread that starts the survey gives up the right to.
fn survey(folder: &RunFolder, patience: Duration) -> io::Result<Result<Device, Obstacle>> {
    const CAP_SYS_MODULE: nix::libc::c_ulong = 16;
    const CAP_MKNOD: nix::libc::c_ulong = 27;
    let deadline = Deadline::after(patience)?;
    let ask = || {
        for capability in [CAP_SYS_MODULE, CAP_MKNOD] {
            // SAFETY: the call takes only numbers. It fails for a user who has nothing to give up.
            unsafe { nix::libc::prctl(nix::libc::PR_CAPBSET_DROP, capability) };
        }
        find_gpu(folder, Api::Cuda, &GpuChoice::Index(0), &deadline)
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, ask)?;
        thread.join().map_err(|_| io::Error::other("the survey's thread panicked"))?
    })
}

/// The one that the reference library would take.
fn find_cupti(device: &Device, folder: &RunFolder) -> Option<PathBuf> {
    let library_path = folder.parts.library_path(std::env::var_os("LD_LIBRARY_PATH"));
    let folders: Vec<_> = library_path.to_string_lossy().split(':').map(String::from).collect();
    let candidates =
        selftest_protocol::locate::candidates(device.api_version / 1000, |name| std::env::var_os(name));
    candidates.into_iter().find_map(|path| match path.to_str() {
        Some(name) if !name.contains('/') => {
            Some(Root::ours().find_library(name, &folders)?.with_file_name(name))
        }
        _ => Some(path),
    })
}

/// The setting is the node's, but only a process in the GPU's container may have the file.
pub fn counters(everyone: &[Stat], through: Option<u32>) -> Counters {
    let its = through.and_then(|pid| text(proc::folder(pid).join("root/proc/driver/nvidia/params")));
    let parameters = its.or_else(|| text("/proc/driver/nvidia/params")).unwrap_or_default();
    Counters {
        admin_only: field(&parameters, "RmProfilingAdminOnly:").map(|value| value != "0"),
        dcgm_pids: DCGM.iter().flat_map(|program| proc::running(everyone, program)).collect(),
    }
}
