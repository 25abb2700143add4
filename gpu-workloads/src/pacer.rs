//! The open-loop schedule: beat `n` is due at `start + n / rate`, however late the beats before it were.

use std::thread;
use std::time::{Duration, Instant};

use selftest_protocol::workload::Wait;

/// A spinning thread sleeps through a long gap, but wakes this early.
const SPIN_MARGIN: Duration = Duration::from_millis(2);

pub struct Pacer {
    start: Instant,
    period_ns: f64,
    wait: Wait,
}

impl Pacer {
    pub fn new(start: Instant, beats_per_sec: f64, wait: Wait) -> Self {
        // Without this the kernel may add 50 µs to each sleep of this thread.
        // SAFETY: the call takes only numbers.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) };
        Self { start, period_ns: 1e9 / beats_per_sec, wait }
    }

    pub fn due(&self, beat: u64) -> Instant {
        self.start + Duration::from_nanos((beat as f64 * self.period_ns) as u64)
    }

    pub fn period(&self) -> Duration {
        self.due(1) - self.start
    }

    /// Returns the time at which the wait ended.
    pub fn wait_until(&self, due: Instant) -> Instant {
        loop {
            let now = Instant::now();
            let Some(left) = due.checked_duration_since(now) else { return now };
            match self.wait {
                Wait::Sleep => thread::sleep(left),
                Wait::Spin if left > SPIN_MARGIN => thread::sleep(left - SPIN_MARGIN),
                // No pause instruction: a hypervisor takes a loop of those as a cue to run someone else.
                Wait::Spin => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_that_is_no_whole_number_of_nanoseconds_does_not_drift() {
        let start = Instant::now();
        let after_an_hour = Pacer::new(start, 300_000.0, Wait::Spin).due(300_000 * 3600) - start;
        assert!(after_an_hour.abs_diff(Duration::from_secs(3600)) <= Duration::from_nanos(1));
    }

    #[test]
    fn no_beat_is_early() {
        for wait in [Wait::Spin, Wait::Sleep] {
            let pacer = Pacer::new(Instant::now(), 400.0, wait);
            assert!((0..4).all(|beat| pacer.wait_until(pacer.due(beat)) >= pacer.due(beat)));
        }
    }
}
