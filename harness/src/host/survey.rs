//! Finds the GPU to run on, through the survey program.

use std::io;
use std::time::Duration;

use selftest_protocol::journal::Reader;
use selftest_protocol::survey::{Driver, Survey};
use selftest_protocol::workload::Api;

use super::child::{Child, command};
use super::deadline::{Deadline, pause};
use super::run_folder::RunFolder;
use crate::evidence::gpu::{Allotted, Device, Obstacle};
use crate::plan::gpu::GpuChoice;
use crate::units;

/// A driver that is not kept loaded can take most of this to bring up eight GPUs.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn find_gpu(
    folder: &RunFolder,
    api: Api,
    choice: &GpuChoice,
    deadline: &Deadline,
) -> io::Result<Result<Device, Obstacle>> {
    Ok(all_gpus(folder, api, deadline)?.and_then(|devices| choose(devices, choice)))
}

pub fn all_gpus(folder: &RunFolder, api: Api, deadline: &Deadline) -> io::Result<Allotted> {
    let scratch = folder.scratch()?;
    let path = scratch.path().join("survey.jsonl");
    let mut journal = Reader::open(&path)?;
    let mut survey = command(&folder.parts.survey, &folder.parts);
    let mut child =
        Child::spawn(survey.arg(&path).arg(serde_json::to_string(&api)?), &scratch.path().join("log"))?;

    let mut waited = Duration::ZERO;
    let obstacle = loop {
        if let Some(status) = child.status()? {
            match journal.read_new()?.pop() {
                Some(survey) => return Ok(devices(survey, api)),
                None => {
                    break Obstacle::NoAnswer(format!(
                        "{status} {}",
                        child.log_tail()?.lines().last().unwrap_or("")
                    ));
                }
            }
        }
        if let Some(stop) = deadline.stop() {
            break Obstacle::Stopped(stop);
        }
        waited += pause();
        if waited > PATIENCE {
            break Obstacle::NoAnswer(format!("silent for {}", units::duration(PATIENCE)));
        }
    };
    Ok(Err(obstacle))
}

/// HIP reads CUDA's variable too, when its own is not set.
fn visible_devices(api: Api) -> Option<String> {
    let names: &[&str] = match api {
        Api::Cuda => &["CUDA_VISIBLE_DEVICES"],
        Api::Hip => &["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"],
    };
    let setting = |name: &&str| Some(format!("{name}=\"{}\"", std::env::var(name).ok()?));
    names.iter().filter_map(setting).reduce(|all, next| format!("{all} and {next}"))
}

fn devices(survey: Survey, api: Api) -> Allotted {
    let driver = match survey {
        Survey::Found(driver) => driver,
        Survey::NoLibrary(error) => return Err(Obstacle::NoLibrary(error)),
        Survey::Refused { library, function, code } => {
            let visible_devices = visible_devices(api);
            return Err(Obstacle::Refused { library, function, code, visible_devices });
        }
    };
    let Driver { library, api_version, gpus } = driver;
    Ok(gpus
        .into_iter()
        .map(|gpu| Device { gpu, driver_library: library.clone(), api, api_version })
        .collect())
}

fn choose(devices: Vec<Device>, choice: &GpuChoice) -> Result<Device, Obstacle> {
    let chosen = |Device { gpu, .. }: &&Device| match choice {
        GpuChoice::Index(index) => gpu.index == *index,
        GpuChoice::Uuid(start) => gpu.uuid.starts_with(start),
    };
    match devices.iter().filter(chosen).collect::<Vec<_>>().as_slice() {
        [device] => Ok((*device).clone()),
        _ => Err(Obstacle::NoSuchGpu { visible: devices.into_iter().map(|device| device.gpu).collect() }),
    }
}
