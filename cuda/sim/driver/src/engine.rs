//! The device: a queue of launches, run in order and after the launch call has returned.
//!
//! A caller that would have to wait, for room in the queue or for the device to be idle, runs the queue itself.
//! So it waits exactly as long as the kernels take.

use std::sync::{LazyLock, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use cudarc::driver::sys::CUresult;
use selftest_sim_core::hooks::KernelRun;
use selftest_sim_core::node::Condition;
use selftest_sim_core::{lock, timestamp_ns};

use crate::api::{Status, tool};
use crate::module::{Arguments, Function};

const QUEUE_DEPTH: usize = 1024;
/// The device polls, because waking it would put a system call in the launch call.
const POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub struct Launch {
    pub function: &'static Function,
    pub arguments: Arguments,
    pub run: KernelRun,
}

#[derive(Default)]
pub struct Engine {
    queued: Mutex<Vec<Launch>>,
    /// Held for as long as kernels are running.
    running: Mutex<Vec<Launch>>,
    started: OnceLock<bool>,
}

impl Engine {
    pub fn start(&'static self) -> Status {
        let poll = || {
            loop {
                thread::sleep(POLL);
                self.run_all();
            }
        };
        let started =
            self.started.get_or_init(|| thread::Builder::new().name("sim-device".into()).spawn(poll).is_ok());
        started.then_some(()).ok_or(CUresult::CUDA_ERROR_OUT_OF_MEMORY)
    }

    pub fn submit(&self, mut launch: Launch) {
        if let Some(tool) = tool() {
            launch.run.interest = (tool.interest)(launch.run.context_id);
        }
        let mut queued = lock(&self.queued);
        queued.push(launch);
        let must_wait = queued.len() >= QUEUE_DEPTH || launch.run.interest.serialised;
        drop(queued);
        if must_wait {
            self.run_all();
        }
    }

    /// Returns once everything submitted so far has run.
    pub fn run_all(&self) {
        static LOSES_KERNELS: LazyLock<bool> = LazyLock::new(|| Condition::LosesKernels.holds());

        let mut running = lock(&self.running);
        std::mem::swap(&mut *running, &mut *lock(&self.queued));
        if *LOSES_KERNELS {
            running.pop();
        }
        running.iter_mut().for_each(Launch::execute);
        running.clear();
    }
}

impl Launch {
    fn execute(&mut self) {
        let watcher = tool().filter(|_| self.run.interest.record_kind != 0 || self.run.interest.sampled);
        if watcher.is_some() {
            self.run.start_ns = timestamp_ns();
        }
        let threads = self
            .run
            .grid
            .iter()
            .chain(&self.run.block)
            .fold(1, |all, &size| u64::from(size).saturating_mul(all));
        for _ in 0..threads {
            self.function.call(self.arguments);
        }
        if let Some(tool) = watcher {
            self.run.end_ns = timestamp_ns();
            (tool.kernel_ran)(&self.run);
        }
    }
}
