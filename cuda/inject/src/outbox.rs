//! Sends records on to the reference agent, from CUPTI's threads and ours, never from a launch call.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use selftest_protocol::queue::{Kind, RECORDS_PER_WRITE, pipe_path, record};

const RETRY: Duration = Duration::from_micros(200);
/// An agent that takes nothing for about five seconds is given up on, and its count then shows the loss.
const MOST_RETRIES: u32 = 20_000;

pub struct Outbox {
    pipe: File,
    given_up: AtomicBool,
    /// The kernels that no PC record has gone with.
    unsampled: AtomicU64,
}

impl Outbox {
    /// `None` in a trial with no agent. It is open for reading too, so that the agent's death raises no SIGPIPE.
    pub fn open(folder: &Path) -> Option<Self> {
        let pipe =
            File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(pipe_path(folder));
        Some(Self { pipe: pipe.ok()?, given_up: AtomicBool::new(false), unsampled: AtomicU64::new(0) })
    }

    pub fn send_kernels(&self, kernels: u64) {
        self.unsampled.fetch_add(kernels, Ordering::Relaxed);
        self.send(Kind::Kernel, kernels);
    }

    /// A GPU takes millions of samples a second, so those of a kernel share a record.
    pub fn send_pc_samples(&self, samples: u64) {
        self.send(Kind::PcSample, samples.min(self.unsampled.swap(0, Ordering::Relaxed)));
    }

    fn send(&self, kind: Kind, mut left: u64) {
        let (batch, mut retries) = ([record(kind); RECORDS_PER_WRITE], 0);
        while left > 0 && !self.given_up.load(Ordering::Relaxed) {
            let records = batch.get(..left as usize).unwrap_or(&batch);
            match (&self.pipe).write(records.as_flattened()) {
                Ok(_) => (left, retries) = (left - records.len() as u64, 0),
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
                        && retries < MOST_RETRIES =>
                {
                    retries += 1;
                    std::thread::sleep(RETRY);
                }
                Err(_) => self.given_up.store(true, Ordering::Relaxed),
            }
        }
    }
}
