//! Clocks as plain nanoseconds. `Instant`'s arithmetic costs as much as reading the clock, which shows in a launch.

use std::io;

/// `CLOCK_MONOTONIC`, which BPF programs read too.
#[inline]
pub fn now_ns() -> u64 {
    read_ns(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

#[inline]
pub fn read_ns(clock: libc::clockid_t) -> io::Result<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    if unsafe { libc::clock_gettime(clock, &raw mut time) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(time.tv_sec.cast_unsigned() * 1_000_000_000 + time.tv_nsec.cast_unsigned())
}

/// The shortest step of a spin that is a gap, in which the machine took the CPU: ten times as long as a reading of the
/// clock, and at least a microsecond.
pub fn shortest_gap_ns(reading_ns: u64) -> u64 {
    reading_ns.saturating_mul(10).max(1000)
}
