//! Finds the Python interpreter that a workload is to run in.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::child::without_profiler;
use super::deadline::Deadline;
use super::processes::find_program;
use super::run_folder::RunFolder;
use super::{reaper, tool};
use crate::profiler::launcher::word;
use crate::record::Ending;
use crate::record::python::{Interpreter, PythonObstacle};
use crate::text::last_lines;

const OLDEST: [u32; 2] = [3, 8];
/// To import PyTorch from a cold network disk can take minutes.
const ANSWERS_WITHIN: Duration = Duration::from_secs(180);

/// Python 2 runs this too, so that it can be told that it is too old.
const QUESTION: &str = "
import json, sys
answer = {'executable': sys.executable, 'version': list(sys.version_info[:3])}
if sys.argv[1] == 'torch':
    try:
        import torch
        answer.update(torch=str(torch.__version__), has_gpu_build=bool(torch.version.cuda or torch.version.hip))
    except Exception as error:
        answer['torch_error'] = repr(error)
print('\\n' + json.dumps(answer))
";

/// What the interpreter must have besides its standard library.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Torch,
    TorchForGpu,
}

#[derive(Deserialize)]
struct Answer {
    /// What is on `PATH` may be a script that starts the real one, which a profiler might not follow.
    executable: PathBuf,
    version: [u32; 3],
    torch: Option<String>,
    torch_error: Option<String>,
    #[serde(default)]
    has_gpu_build: bool,
}

pub fn find(
    name: &str,
    needs: Needs,
    folder: &RunFolder,
    deadline: &Deadline,
) -> io::Result<Result<Interpreter, PythonObstacle>> {
    let Some(program) = find_program(name) else {
        let why = if name.contains('/') { "is not an executable file" } else { "is not on PATH" };
        return Ok(Err(PythonObstacle::NoInterpreter(format!("{name} {why}"))));
    };
    log::info!("asking {} for its version", program.display());
    let scratch = folder.scratch()?;
    let wanted = if needs == Needs::Nothing { "python" } else { "torch" };
    let mut command = reaper::command(&[vec![word(&program), "-c".into(), QUESTION.into(), wanted.into()]])?;
    without_profiler(&mut command).env_remove("PYTHONPERFSUPPORT").env_remove("PYTHON_PERF_JIT_SUPPORT");
    let (ending, output) = tool::run(&mut command, &scratch.path().join("log"), ANSWERS_WITHIN, deadline)?;
    // The output is masked, which could spoil a path, so the answer is read from the log itself.
    let log = std::fs::read(scratch.path().join("log"))?;
    Ok(match (log.split(|byte| *byte == b'\n').find_map(|line| serde_json::from_slice(line).ok()), ending) {
        (Some(answer), _) => accept(name, answer, needs),
        (None, Ending::Stopped(stop)) => Err(PythonObstacle::Stopped(stop)),
        (None, _) => Err(PythonObstacle::NoInterpreter(format!(
            "{name} does not run as Python{}",
            last_lines(&output)
        ))),
    })
}

fn accept(name: &str, answer: Answer, needs: Needs) -> Result<Interpreter, PythonObstacle> {
    let [major, minor, patch] = answer.version;
    let version = format!("{major}.{minor}.{patch}");
    if [major, minor] < OLDEST {
        return Err(PythonObstacle::NoInterpreter(format!(
            "{name} is Python {version}, and the workload needs 3.8"
        )));
    }
    if let Some(error) = answer.torch_error {
        return Err(PythonObstacle::NoTorch(crate::text::masked(&format!(
            "{name} cannot import torch: {error}"
        ))));
    }
    if needs == Needs::TorchForGpu && !answer.has_gpu_build {
        return Err(PythonObstacle::NoTorch(format!("the PyTorch of {name} is built for the CPU alone")));
    }
    Ok(Interpreter { executable: answer.executable, version, torch_version: answer.torch })
}
