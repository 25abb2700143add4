//! Reads this process's CPU time and memory.

use std::fs;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use selftest_protocol::clock;
use selftest_protocol::memory::Memory;
use selftest_protocol::sample::Sample;
use selftest_protocol::small_file;

use crate::lane::Progress;

/// A thread of this process, as another thread can watch it.
#[derive(Clone)]
pub struct WatchedThread {
    cpu_clock: libc::clockid_t,
    schedstat: String,
}

impl WatchedThread {
    pub fn current() -> Self {
        let mut cpu_clock = 0;
        // SAFETY: the thread is this one, and `cpu_clock` is a valid place for the result.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut cpu_clock) };
        let task = fs::read_link("/proc/thread-self").unwrap_or_default();
        Self { cpu_clock, schedstat: format!("/proc/{}/schedstat", task.display()) }
    }

    /// Zero on a kernel that does not keep the figure.
    fn cpu_wait(&self) -> Duration {
        let text = small_file::read(&self.schedstat).unwrap_or_default();
        Duration::from_nanos(text.split(' ').nth(1).and_then(|field| field.parse().ok()).unwrap_or(0))
    }
}

/// Call it from the one thread of ours that is not a lane.
pub fn sample(lanes: &[WatchedThread], progress: &[Progress], memory: Memory) -> io::Result<Sample> {
    // Reading a thread's clock brings its share of the process's clock up to date, so the threads come first.
    let lanes_cpu = lanes.iter().map(|lane| cpu_time(lane.cpu_clock)).sum::<io::Result<Duration>>()?;
    let metering_cpu = cpu_time(libc::CLOCK_THREAD_CPUTIME_ID)?;
    let total = |field: fn(&Progress) -> &AtomicU64| -> u64 {
        progress.iter().map(|lane| field(lane).load(Ordering::Relaxed)).sum()
    };
    Ok(Sample {
        metering_cpu,
        background_cpu: cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID)?.saturating_sub(lanes_cpu + metering_cpu),
        kernels: total(|lane| &lane.kernels),
        in_launch: Duration::from_nanos(total(|lane| &lane.in_launch_ns)),
        asleep_in_launch: Duration::from_nanos(total(|lane| &lane.asleep_ns)),
        spun: Duration::from_nanos(total(|lane| &lane.spun_ns)),
        interrupted: Duration::from_nanos(total(|lane| &lane.interrupted_ns)),
        cpu_wait: lanes.iter().map(WatchedThread::cpu_wait).sum(),
        memory,
        ..Sample::default()
    })
}

fn cpu_time(clock: libc::clockid_t) -> io::Result<Duration> {
    clock::read_ns(clock).map(Duration::from_nanos)
}
