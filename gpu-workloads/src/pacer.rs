//! The open-loop schedule: beat `n` is due at `start + n / rate`, however late the beats before it were.

use std::thread;
use std::time::Duration;

use selftest_protocol::clock::now_ns;
use selftest_protocol::workload::Wait;

/// A spinning thread sleeps through a long gap, but wakes this early.
const SPIN_MARGIN_NS: u64 = 2_000_000;

pub struct Pacer {
    start_ns: u64,
    period_ns: f64,
    wait: Wait,
}

impl Pacer {
    pub fn new(start_ns: u64, beats_per_sec: f64, wait: Wait) -> Self {
        // Without this the kernel may add 50 µs to each sleep of this thread.
        // SAFETY: the call takes only numbers.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) };
        Self { start_ns, period_ns: 1e9 / beats_per_sec, wait }
    }

    pub fn due_ns(&self, beat: u64) -> u64 {
        self.start_ns + (beat as f64 * self.period_ns) as u64
    }

    pub fn period_ns(&self) -> u64 {
        self.period_ns as u64
    }

    /// Returns the time at which the wait ended.
    pub fn wait_until(&self, due_ns: u64) -> u64 {
        loop {
            let now_ns = now_ns();
            match (self.wait, due_ns.saturating_sub(now_ns)) {
                (_, 0) => return now_ns,
                (Wait::Sleep, left) => thread::sleep(Duration::from_nanos(left)),
                (Wait::Spin, left) if left > SPIN_MARGIN_NS => {
                    thread::sleep(Duration::from_nanos(left - SPIN_MARGIN_NS))
                }
                // No pause instruction: a hypervisor takes a loop of those as a cue to run someone else.
                (Wait::Spin, _) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_that_is_no_whole_number_of_nanoseconds_does_not_drift() {
        let after_an_hour = Pacer::new(0, 300_000.0, Wait::Spin).due_ns(300_000 * 3600);
        assert!(after_an_hour.abs_diff(3_600_000_000_000) <= 1);
    }

    #[test]
    fn no_beat_is_early() {
        for wait in [Wait::Spin, Wait::Sleep] {
            let pacer = Pacer::new(now_ns(), 400.0, wait);
            for due_ns in (0..4).map(|beat| pacer.due_ns(beat)) {
                pacer.wait_until(due_ns);
                assert!(now_ns() >= due_ns);
            }
        }
    }
}
