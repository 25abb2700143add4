//! When the whole command must stop: at `--timeout`, or at a signal.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::inheritance::is_ignored;
use crate::record::Stop;

/// This is kept back from the timeout for killing, cleaning up and reporting.
const RESERVE: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// A workload that ends itself does so at least this long after the deadline.
pub const OUTLIVED_BY: Duration = Duration::from_secs(1);

/// The first deadline that is made is that of the whole command.
static COMMAND_ENDS_AT: OnceLock<Instant> = OnceLock::new();

/// There is one for the process, so that a signal between two runs of a command stops the second.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static SIGNALS_ARE_LENT: AtomicBool = AtomicBool::new(false);

/// The moment at which a command stops. Making one starts the catching of signals.
pub struct Deadline {
    at: Instant,
}

impl Deadline {
    pub fn after(timeout: Duration) -> io::Result<Self> {
        static CATCHING: AtomicBool = AtomicBool::new(false);
        if !CATCHING.swap(true, Ordering::Relaxed) {
            // Under nohup, SIGHUP stays ignored.
            let signals: &[i32] =
                if is_ignored(Signal::SIGHUP) { &[SIGINT, SIGTERM] } else { &[SIGINT, SIGTERM, SIGHUP] };
            for &signal in signals {
                signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
            }
        }
        let at = Instant::now() + timeout.saturating_sub(RESERVE);
        COMMAND_ENDS_AT.get_or_init(|| at);
        Ok(Self { at })
    }

    /// Whether we were kept from running for so long that a workload may have ended itself.
    pub fn was_overslept(&self) -> bool {
        Instant::now() > self.at + OUTLIVED_BY
    }

    pub fn left(&self) -> Duration {
        self.at.saturating_duration_since(Instant::now())
    }

    /// The timeout that gives a part of the command this same deadline.
    pub fn as_timeout(&self) -> Duration {
        self.left() + RESERVE
    }

    pub fn stop(&self) -> Option<Stop> {
        if is_interrupted() {
            Some(Stop::Interrupted)
        } else if self.left().is_zero() {
            Some(Stop::TimedOut)
        } else {
            None
        }
    }
}

/// Whether the whole command has had its time, or a signal.
pub fn command_must_end() -> bool {
    is_interrupted() || COMMAND_ENDS_AT.get().is_some_and(|at| Instant::now() >= *at)
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed) && !SIGNALS_ARE_LENT.load(Ordering::Relaxed)
}

/// Stops the command as a signal would, after one that went to a user's job.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// While this lives, a signal is meant for a user's job, and does not interrupt the command.
pub struct LentSignals(());

impl LentSignals {
    pub fn begin() -> Self {
        SIGNALS_ARE_LENT.store(true, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for LentSignals {
    fn drop(&mut self) {
        INTERRUPTED.store(false, Ordering::Relaxed);
        SIGNALS_ARE_LENT.store(false, Ordering::Relaxed);
    }
}

/// Sleeps between two looks at a child, and gives the time to hold against it. A long gap means that we were
/// suspended or starved too, and is not the child's fault.
pub fn pause() -> Duration {
    let start = Instant::now();
    std::thread::sleep(POLL);
    start.elapsed().min(LONGEST_PAUSE)
}
