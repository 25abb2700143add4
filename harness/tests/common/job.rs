//! Runs the workload and the survey by themselves, with no harness around them.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use selftest::parts::Parts;
use selftest_protocol::journal::Reader;
use selftest_protocol::sample::Sample;
use selftest_protocol::survey::Survey;
use selftest_protocol::workload::{
    Api, Event, Failure, Job, Kernel, Phase, PhaseResult, Role, Shape, Totals, Wait,
};

use super::{isolated, scratch, turn};

/// One of the parts, with their libraries and none of the variables that HIP reads.
pub fn part(program: &Path, parts: &Parts) -> Command {
    let mut command = isolated(program);
    command.env_remove("HIP_VISIBLE_DEVICES").env_remove("ROCR_VISIBLE_DEVICES");
    command.env("LD_LIBRARY_PATH", &parts.libraries).env("ROCM_PATH", "/nonexistent");
    command
}

/// One phase, flat out, on one thread.
pub fn job(api: Api, shape: Shape, kernel: Kernel, beats: u64) -> Job {
    let time_limit = Duration::from_secs(60);
    Job {
        api,
        device: 0,
        threads: 1,
        blocks: 1,
        shape,
        wait: Wait::Sleep,
        phases: vec![Phase { role: Role::FlatOut, kernel, beats_per_sec: None, beats, time_limit }],
        checks_listening: false,
        sample_every: time_limit,
        journal: Default::default(),
        marker: None,
        pauses: false,
        own_session: None,
    }
}

pub struct Worked {
    pub pid: u32,
    pub phases: Vec<(PhaseResult, Sample)>,
    pub totals: Totals,
    pub stdout: String,
}

/// Each phase comes with the sample from its end.
pub fn work(command: &mut Command, job: &Job) -> Result<Worked, Failure> {
    let folder = scratch();
    let job = Job { journal: folder.path().join("journal"), ..job.clone() };
    let mut journal = journal(&job.journal);
    command.arg(serde_json::to_string(&job).unwrap()).stdin(Stdio::piped());
    let _turn = turn();
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&[0]).unwrap();
    let (pid, output) = (child.id(), child.wait_with_output().unwrap());

    let mut phases = Vec::new();
    for event in journal.read_new().unwrap() {
        match event {
            Event::PhaseEnded(result, sample) => phases.push((result, sample)),
            Event::Failed(failure) => return Err(failure),
            Event::Finished(totals) if output.status.success() => {
                return Ok(Worked { pid, phases, totals, stdout: String::from_utf8(output.stdout).unwrap() });
            }
            _ => {}
        }
    }
    panic!("{output:?}")
}

pub fn survey(command: &mut Command, api: Api) -> Survey {
    let folder = scratch();
    let path = folder.path().join("journal");
    let mut journal = journal(&path);
    super::run(command.arg(path).arg(serde_json::to_string(&api).unwrap())).exits(0);
    journal.read_new().unwrap().pop().unwrap()
}

/// One that an unprivileged child can write.
fn journal<T: serde::de::DeserializeOwned>(path: &Path) -> Reader<T> {
    let reader = Reader::open(path).unwrap();
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o666)).unwrap();
    reader
}
