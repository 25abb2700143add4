//! The Python workload, which spins in a known chain of Python calls, in the user's own interpreter.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use selftest_protocol::cpu::{DEEP, DEEP_FRAMES, MARK_PLACEHOLDER, Shape};

use super::{Conduct, Letters, Prepared, Spin, Workload};
use crate::record::truth::{Code, KnownStacks, Truth};

/// `scripts/chain.py` has this role and this count too.
const CALLBACK: &str = "callback";
const CALLBACKS: usize = 40;

/// The chain in one of its shapes.
pub struct PythonChain<'a> {
    pub spin: Spin,
    pub interpreter: &'a Path,
}

impl Workload for PythonChain<'_> {
    fn conduct(&self) -> Conduct {
        self.spin.conduct("in the Python chain")
    }

    fn prepare(&self, folder: &Path) -> io::Result<Vec<Prepared>> {
        let letters = Letters::fresh();
        let (between, difficulty) = match self.spin.shape {
            Shape::Deep => (
                vec![DEEP; DEEP_FRAMES as usize],
                Some(format!("the stack is over {DEEP_FRAMES} frames deep")),
            ),
            Shape::Callbacks => {
                (vec![CALLBACK; CALLBACKS], Some(format!("C calls Python back {CALLBACKS} times")))
            }
            _ => (Vec::new(), None),
        };
        let stacks = KnownStacks { difficulty, code: Code::Python, ..self.spin.stacks(letters, between) };
        let command = script(self.interpreter, folder, include_str!("scripts/chain.py"), letters)?;
        let truth = Truth { marker: Some(marker_of(letters)), stacks: Some(stacks), ..Truth::default() };
        Ok(vec![self.spin.prepare(folder, command, truth)?])
    }

    fn leftovers_of(&self, pid: u32) -> Vec<PathBuf> {
        perf_files(pid)
    }
}

/// A script has this name, and gives it to its process too.
pub(super) fn marker_of(letters: Letters) -> String {
    format!("st_py_{letters}")
}

/// Writes a script with the marker in its name and in those of its functions, and gives the command that runs it.
pub(super) fn script(
    interpreter: &Path,
    folder: &Path,
    source: &str,
    letters: Letters,
) -> io::Result<Command> {
    let file = folder.join(marker_of(letters) + ".py");
    fs::write(&file, source.replace(&*String::from_utf8_lossy(MARK_PLACEHOLDER), &letters.to_string()))?;
    fs::write(folder.join("selftest_stage.py"), include_str!("scripts/selftest_stage.py"))?;
    let mut command = Command::new(interpreter);
    // The variable would keep the script from importing the module beside it.
    command.arg(file).env_remove("PYTHONSAFEPATH");
    Ok(command)
}

/// With its support for perf on, Python names its functions in these, whatever `TMPDIR` is.
pub(super) fn perf_files(pid: u32) -> Vec<PathBuf> {
    vec![format!("/tmp/perf-{pid}.map").into(), format!("/tmp/jit-{pid}.dump").into()]
}
