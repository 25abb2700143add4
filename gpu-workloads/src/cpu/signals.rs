//! A program's own use of SIGPROF and SIGALRM, which some profilers take for themselves.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use selftest_protocol::cpu::Event;

const PERIOD_US: libc::suseconds_t = 10_000;

static PROFILING: AtomicU64 = AtomicU64::new(0);
static ALARM: AtomicU64 = AtomicU64::new(0);

extern "C" fn count(signal: c_int) {
    if signal == libc::SIGPROF { &PROFILING } else { &ALARM }.fetch_add(1, Ordering::Relaxed);
}

pub fn start() -> io::Result<()> {
    for signal in [libc::SIGPROF, libc::SIGALRM] {
        // SAFETY: the handler only adds to an atomic.
        unsafe { libc::signal(signal, count as *const () as libc::sighandler_t) };
    }
    set_timers(PERIOD_US)
}

pub fn stop() -> io::Result<Event> {
    set_timers(0)?;
    Ok(Event::Signalled {
        profiling: PROFILING.load(Ordering::Relaxed),
        alarm: ALARM.load(Ordering::Relaxed),
    })
}

fn set_timers(period_us: libc::suseconds_t) -> io::Result<()> {
    let period = libc::timeval { tv_sec: 0, tv_usec: period_us };
    let timer = libc::itimerval { it_interval: period, it_value: period };
    for which in [libc::ITIMER_PROF, libc::ITIMER_REAL] {
        // SAFETY: `timer` is valid, and the old value is not asked for.
        if unsafe { libc::setitimer(which, &raw const timer, std::ptr::null_mut()) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
