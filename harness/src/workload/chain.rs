//! The native CPU workload, which spins in a known chain of calls.

use std::io;
use std::path::Path;
use std::process::Command;

use selftest_protocol::cpu::{DEEP, DEEP_FRAMES, LARGE, Shape};

use super::{Conduct, Letters, Prepared, Spin, Workload};
use crate::parts;
use crate::record::truth::{KnownStacks, Truth};

/// The chain in one of its shapes.
pub struct Chain(pub Spin);

impl Workload for Chain {
    fn conduct(&self) -> Conduct {
        self.0.conduct("in the CPU chain")
    }

    fn prepare(&self, folder: &Path) -> io::Result<Vec<Prepared>> {
        let letters = Letters::fresh();
        // The kernel keeps 15 characters of a process's name, and this has 15.
        let marker = format!("st-cpu-{letters}");
        let program = parts::write_cpu_workload(folder.join(&marker), &letters.0)?;
        let (between, difficulty) = match self.0.shape {
            Shape::Deep => (
                vec![DEEP; DEEP_FRAMES as usize],
                Some(format!("the stack is over {DEEP_FRAMES} frames deep")),
            ),
            Shape::LargeFrames => (vec![LARGE], Some("one frame takes 128 KiB".into())),
            _ => (Vec::new(), None),
        };
        let stacks = KnownStacks { difficulty, ..self.0.stacks(letters, between) };
        let truth = Truth { marker: Some(marker), stacks: Some(stacks), ..super::marks() };
        Ok(vec![self.0.prepare(folder, Command::new(program), truth)?])
    }
}
