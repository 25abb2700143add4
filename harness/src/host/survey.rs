//! Finds the GPU to run on, through the survey program.

use std::io;
use std::time::Duration;

use selftest_protocol::journal::Reader;
use selftest_protocol::survey::{Gpu, Survey};

use super::child::{Child, command};
use super::deadline::{Deadline, pause};
use super::run_folder::RunFolder;
use crate::evidence::gpu::{Device, Obstacle};
use crate::plan::gpu::GpuChoice;
use crate::units;

/// A driver that is not kept loaded can take most of this to bring up eight GPUs.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn find_gpu(
    folder: &RunFolder,
    _api: selftest_protocol::workload::Api,
    choice: &GpuChoice,
    deadline: &Deadline,
) -> io::Result<Result<Device, Obstacle>> {
    let scratch = folder.scratch()?;
    let path = scratch.path().join("survey.jsonl");
    let mut journal = Reader::open(&path)?;
    let mut child =
        Child::spawn(command(&folder.parts.survey, &folder.parts).arg(&path), &scratch.path().join("log"))?;

    let mut waited = Duration::ZERO;
    let obstacle = loop {
        if let Some(status) = child.status()? {
            match journal.read_new()?.pop() {
                Some(survey) => return Ok(choose(survey, choice)),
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

fn choose(survey: Survey, choice: &GpuChoice) -> Result<Device, Obstacle> {
    let driver = match survey {
        Survey::Found(driver) => driver,
        Survey::NoLibrary(error) => return Err(Obstacle::NoLibrary(error)),
        Survey::Refused { library, function, code } => {
            let visible_devices = std::env::var("CUDA_VISIBLE_DEVICES").ok();
            return Err(Obstacle::Refused { library, function, code, visible_devices });
        }
    };
    let chosen = |gpu: &&Gpu| match choice {
        GpuChoice::Index(index) => gpu.index == *index,
        GpuChoice::Uuid(start) => gpu.uuid.starts_with(start),
    };
    match driver.gpus.iter().filter(chosen).collect::<Vec<_>>().as_slice() {
        [gpu] => Ok(Device {
            gpu: (*gpu).clone(),
            driver_library: driver.library,
            cuda_version: driver.cuda_version,
        }),
        _ => Err(Obstacle::NoSuchGpu { visible: driver.gpus }),
    }
}
