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
        running.iter().fold(None, |previous_end_ns, launch| launch.execute(previous_end_ns));
        running.clear();
    }
}

impl Launch {
    /// Gives the time at which it ended, if that was read. The next kernel starts then.
    fn execute(&self, previous_end_ns: Option<u64>) -> Option<u64> {
        let watched = self.run.interest.record_kind != 0 || self.run.interest.sampled;
        let start_ns = watched.then(|| previous_end_ns.unwrap_or_else(timestamp_ns));
        let sizes = self.run.grid.iter().chain(&self.run.block);
        for _ in 0..sizes.fold(1, |threads, &size| u64::from(size).saturating_mul(threads)) {
            self.function.call(self.arguments);
        }
        let run = KernelRun { start_ns: start_ns?, end_ns: timestamp_ns(), ..self.run };
        (tool()?.kernel_ran)(&run);
        Some(run.end_ns)
    }
}
