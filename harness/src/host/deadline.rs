//! When the whole command must stop: at `--timeout`, or at a signal.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::evidence::Stop;

/// Kept back from the timeout for killing, cleaning up and reporting.
const RESERVE: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_millis(10);

pub struct Deadline {
    at: Instant,
    interrupted: Arc<AtomicBool>,
}

impl Deadline {
    pub fn after(timeout: Duration) -> io::Result<Self> {
        // One for the process, so that a signal between two runs of a command stops the second.
        static INTERRUPTED: OnceLock<Arc<AtomicBool>> = OnceLock::new();
        let is_first = INTERRUPTED.get().is_none();
        let interrupted = Arc::clone(INTERRUPTED.get_or_init(Arc::default));
        for signal in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|_| is_first) {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
        }
        Ok(Self { at: Instant::now() + timeout.saturating_sub(RESERVE), interrupted })
    }

    pub fn left(&self) -> Duration {
        self.at.saturating_duration_since(Instant::now())
    }

    /// The timeout that gives a part of the command this same deadline.
    pub fn as_timeout(&self) -> Duration {
        self.left() + RESERVE
    }

    pub fn stop(&self) -> Option<Stop> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Some(Stop::Interrupted);
        }
        self.left().is_zero().then_some(Stop::TimedOut)
    }
}

/// Sleeps between two looks at a child, and gives the time to hold against it. A long gap means that we were
/// suspended or starved too, and is not the child's fault.
pub fn pause() -> Duration {
    let start = Instant::now();
    std::thread::sleep(POLL);
    start.elapsed().min(POLL * 10)
}
