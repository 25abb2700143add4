//! The PyTorch workloads: a small training loop on the CPU, and one of known kernels on a GPU.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::python::{marker_of, perf_files, script};
use super::{Conduct, Letters, Prepared, Spin, Workload};
use crate::record::truth::{ChildStart, Code, KnownStacks, Leaf, Truth};

/// The data loader's workers run the first of these, and the main process the other two.
const LEAVES: [&str; 3] = ["load", "forward", "learn"];

/// PyTorch's own kernels for an operation on each element of a tensor. The loop on a GPU launches no others.
pub(super) const KERNEL_NAMES: [&str; 3] =
    ["vectorized_elementwise_kernel", "unrolled_elementwise_kernel", "elementwise_kernel"];

/// The training loop on the CPU.
pub struct Training<'a> {
    pub spin: Spin,
    pub interpreter: &'a Path,
}

impl Workload for Training<'_> {
    fn conduct(&self) -> Conduct {
        self.spin.conduct("training")
    }

    fn prepare(&self, folder: &Path) -> io::Result<Vec<Prepared>> {
        let letters = Letters::fresh();
        let stacks = KnownStacks {
            leaves: LEAVES.map(|role| Leaf { role: role.into(), calls: 0 }).into(),
            code: Code::PythonOnLibrary,
            ..self.spin.stacks(letters, Vec::new())
        };
        let truth = Truth {
            marker: Some(marker_of(letters)),
            stacks: Some(stacks),
            child: Some(ChildStart::ForkOnly),
            ..Truth::default()
        };
        let command = script(self.interpreter, folder, include_str!("scripts/training.py"), letters)?;
        Ok(vec![self.spin.prepare(folder, command, truth)?])
    }

    fn leftovers_of(&self, pid: u32) -> Vec<PathBuf> {
        perf_files(pid)
    }
}

/// The command of a process that takes the same orders as our native GPU workload, and gives the same account.
pub(super) fn launching(interpreter: &Path, folder: &Path, letters: Letters) -> io::Result<Command> {
    script(interpreter, folder, include_str!("scripts/launches.py"), letters)
}
