//! Catches the signals that are meant for a user's job, and tells which of them were sent to its whole process group.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use signal_hook::SigId;

use crate::host::deadline::LentSignals;
use crate::host::inheritance::is_ignored;

/// Schedulers warn a job of its end with the last two.
pub const RELAYED: [Signal; 6] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGUSR1, Signal::SIGUSR2];
/// A signal to the whole group reaches us and the job's parent within this time of each other.
const TOGETHER: Duration = Duration::from_millis(150);

/// The signals that have come while the job runs.
pub struct JobSignals {
    watched: Vec<Watched>,
    _lent: LentSignals,
}

struct Watched {
    signal: Signal,
    handler: SigId,
    has_come: Arc<AtomicBool>,
    reached_us: Option<Instant>,
    reached_parent: Option<Instant>,
}

/// A signal, and who got it.
pub struct Arrival {
    pub signal: Signal,
    /// If so, every process in our group has had it, and a second would look like a second Ctrl-C.
    pub went_to_group: bool,
}

impl JobSignals {
    pub fn catch() -> io::Result<Self> {
        let mut watched = Vec::new();
        for signal in RELAYED.into_iter().filter(|signal| !is_ignored(*signal)) {
            let has_come = Arc::default();
            let handler = signal_hook::flag::register(signal as i32, Arc::clone(&has_come))?;
            watched.push(Watched { signal, handler, has_come, reached_us: None, reached_parent: None });
        }
        Ok(Self { watched, _lent: LentSignals::begin() })
    }

    pub fn note_reached_parent(&mut self, number: i32) {
        if let Some(watched) = self.watched.iter_mut().find(|watched| watched.signal as i32 == number) {
            watched.reached_parent = Some(Instant::now());
        }
    }

    /// The signals of which it is known by now who got them.
    pub fn arrivals(&mut self) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        for watched in &mut self.watched {
            if watched.has_come.swap(false, Ordering::Relaxed) {
                watched.reached_us.get_or_insert_with(Instant::now);
            }
            let went_to_group = watched.reached_parent.is_some_and(|at| at.elapsed() < TOGETHER * 2);
            if watched.reached_us.is_some_and(|at| went_to_group || at.elapsed() >= TOGETHER) {
                watched.reached_us = None;
                watched.reached_parent = None;
                arrivals.push(Arrival { signal: watched.signal, went_to_group });
            }
        }
        arrivals
    }

    /// Whether a signal has come that [`Self::arrivals`] has not given yet.
    pub fn has_pending(&self) -> bool {
        let is_pending =
            |watched: &Watched| watched.reached_us.is_some() || watched.has_come.load(Ordering::Relaxed);
        self.watched.iter().any(is_pending)
    }
}

impl Drop for JobSignals {
    fn drop(&mut self) {
        for watched in &self.watched {
            signal_hook::low_level::unregister(watched.handler);
        }
    }
}
