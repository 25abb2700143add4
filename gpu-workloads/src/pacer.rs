//! The open-loop schedule: beat `n` is due at `start + n / rate`, however late the beats before it were.

use std::thread;
use std::time::Duration;

use selftest_protocol::clock::{now_ns, shortest_gap_ns};
use selftest_protocol::workload::Wait;

use crate::absence::AbsenceClock;

/// A spinning thread sleeps through a long gap, but wakes this early.
const SPIN_MARGIN_NS: u64 = 2_000_000;

pub struct Pacer {
    start_ns: u64,
    period_ns: f64,
    wait: Wait,
    shortest_gap_ns: u64,
}

/// One wait for a beat.
#[derive(Default)]
pub struct Waited {
    /// When it ended.
    pub until_ns: u64,
    /// The time that it spun for on its CPU.
    pub spun_ns: u64,
    /// The part of that which went to interrupts or to a hypervisor, and which no clock of the kernel's tells apart.
    pub interrupted_ns: u64,
    pub longest_interruption_ns: u64,
}

impl Pacer {
    pub fn new(start_ns: u64, beats_per_sec: f64, wait: Wait) -> Self {
        // Without this the kernel may add 50 µs to each sleep of this thread.
        // SAFETY: the call takes only numbers.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) };
        Self {
            start_ns,
            period_ns: 1e9 / beats_per_sec,
            wait,
            shortest_gap_ns: shortest_gap_ns(reading_ns()),
        }
    }

    pub fn due_ns(&self, beat: u64) -> u64 {
        self.start_ns + (beat as f64 * self.period_ns) as u64
    }

    pub fn period_ns(&self) -> u64 {
        self.period_ns as u64
    }

    /// A spin does nothing but read the clock, so each gap in it is time that the machine took.
    pub fn wait_until(&self, due_ns: u64, absences: &mut AbsenceClock) -> Waited {
        let mut waited = Waited { until_ns: now_ns(), ..Waited::default() };
        while waited.until_ns < due_ns {
            let left_ns = due_ns - waited.until_ns;
            let sleep_ns = match self.wait {
                Wait::Sleep => left_ns,
                Wait::Spin => left_ns.saturating_sub(SPIN_MARGIN_NS),
            };
            if sleep_ns > 0 {
                thread::sleep(Duration::from_nanos(sleep_ns));
                absences.read();
                waited.until_ns = now_ns();
            } else {
                self.spin_once(&mut waited, absences);
            }
        }
        waited
    }

    /// It has no pause instruction, because a hypervisor takes a loop of those as a cue to run someone else.
    #[inline]
    fn spin_once(&self, waited: &mut Waited, absences: &mut AbsenceClock) {
        let step_ns = now_ns().saturating_sub(waited.until_ns);
        if step_ns < self.shortest_gap_ns {
            waited.spun_ns += step_ns;
            waited.until_ns += step_ns;
            return;
        }
        let interrupted_ns = step_ns.saturating_sub(absences.read().total_ns());
        waited.spun_ns += interrupted_ns;
        waited.interrupted_ns += interrupted_ns;
        waited.longest_interruption_ns = waited.longest_interruption_ns.max(interrupted_ns);
        waited.until_ns = now_ns();
    }
}

/// How long it takes to read the clock.
fn reading_ns() -> u64 {
    const READINGS: u64 = 16;
    let time_readings = |_| {
        let began = now_ns();
        let ended = (0..READINGS).map(|_| now_ns()).max().unwrap_or(began);
        ended.saturating_sub(began) / READINGS
    };
    (0..4).map(time_readings).min().unwrap_or(0)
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
                pacer.wait_until(due_ns, &mut AbsenceClock::start());
                assert!(now_ns() >= due_ns);
            }
        }
    }
}
