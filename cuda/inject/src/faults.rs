//! The faults that `--plant` asks for.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use memmap2::MmapOptions;
use selftest_protocol::clock::{now_ns, read_ns, shortest_gap_ns};
use selftest_protocol::injection::Fault;
use selftest_protocol::queue;

/// A hang or a crash comes at this launch call, so that there is something recorded to survive it.
const FATAL_LAUNCH: u64 = 3;
const STALL_EVERY: u64 = 1000;

/// A flat-out round leaves seconds of planted work undone, of which this much is done at exit.
const MOST_AT_EXIT_NS: u64 = 400_000_000;

/// By the process's CPU clock.
static GIVE_UP_AT_NS: AtomicU64 = AtomicU64::new(u64::MAX);

static AGENT_HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// Call it outside every callback. The agent makes its counters in the trial's folder as it starts.
pub fn look_for_agent(faults: &[Fault], folder: &Path) {
    if faults.iter().any(|fault| matches!(fault, Fault::Linger(_))) && queue::counters_path(folder).exists() {
        AGENT_HAS_STARTED.store(true, Ordering::Relaxed);
    }
}

pub fn on_exit() {
    GIVE_UP_AT_NS.store(process_cpu_ns().saturating_add(MOST_AT_EXIT_NS), Ordering::Relaxed);
}

fn process_cpu_ns() -> u64 {
    read_ns(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

/// `earlier` is the number of launch calls before this one.
#[inline]
pub fn on_launch(faults: &[Fault], earlier: u64) {
    for fault in faults {
        match *fault {
            Fault::Cost(cost) => burn(cost.as_nanos() as u64),
            Fault::Linger(cost) if AGENT_HAS_STARTED.load(Ordering::Relaxed) => burn(cost.as_nanos() as u64),
            Fault::Sleep(time) => std::thread::sleep(time),
            Fault::Stall(time) if earlier % STALL_EVERY == STALL_EVERY / 2 => std::thread::sleep(time),
            Fault::Leak { bytes } => leak(earlier, bytes),
            Fault::Hang if earlier + 1 >= FATAL_LAUNCH => loop {
                std::thread::park();
            },
            Fault::Crash if earlier + 1 >= FATAL_LAUNCH => std::process::abort(),
            _ => {}
        }
    }
}

/// Call it outside every callback, with the launch calls since the last time.
pub fn leak_on_gpu(faults: &[Fault], context: usize, launches: u64) {
    for fault in faults {
        if let Fault::GpuLeak { bytes } = fault
            && launches > 0
        {
            crate::driver::allocate(context, bytes.saturating_mul(launches));
        }
    }
}

/// This burns CPU time and not wall time, since the thread may have to share its CPU.
pub fn on_records(faults: &[Fault], count: u64) {
    let cpu_ns = || read_ns(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(u64::MAX);
    for fault in faults {
        if let Fault::Background(cost) = fault {
            let until = cpu_ns().saturating_add(cost.as_nanos() as u64 * count);
            while cpu_ns() < until && process_cpu_ns() < GIVE_UP_AT_NS.load(Ordering::Relaxed) {}
        }
    }
}

/// How many of `count` records to discard, after `earlier` ones. It rounds up, so that a small share still bites.
pub fn records_to_drop(faults: &[Fault], earlier: u64, count: u64) -> u64 {
    let dropped = |fault: &Fault| match *fault {
        Fault::Drop { share } => {
            let owed = |records: u64| (records as f64 * share).ceil() as u64;
            owed(earlier + count) - owed(earlier)
        }
        _ => 0,
    };
    faults.iter().map(dropped).sum()
}

/// Spends so much time on the CPU, as real work would: a gap in which the machine took the CPU does not count.
///
/// Reading the clock takes time too. One reading lies outside the measured span, and the loop overshoots by half of
/// another. Both count towards the cost.
fn burn(cost_ns: u64) {
    let mut now = now_ns();
    let mut reading_ns = u64::MAX;
    let mut spent_ns = 0;
    loop {
        let before = std::mem::replace(&mut now, now_ns());
        let step_ns = now - before;
        reading_ns = reading_ns.min(step_ns);
        if step_ns < shortest_gap_ns(reading_ns) {
            spent_ns += step_ns;
        }
        if spent_ns + reading_ns * 3 / 2 >= cost_ns {
            return;
        }
    }
}

/// Leaks whole pages as they fall due, so that no allocator's overhead is added to what was planted.
fn leak(earlier: u64, bytes: u64) {
    // SAFETY: the call takes only a number.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.max(1).cast_unsigned();
    let pages_due = (earlier + 1).saturating_mul(bytes) / page - earlier.saturating_mul(bytes) / page;
    if pages_due > 0 {
        std::mem::forget(MmapOptions::new().len((pages_due * page) as usize).populate().map_anon());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dropped_share_does_not_depend_on_how_records_are_batched() {
        let faults = [Fault::Drop { share: 0.05 }];
        assert_eq!(records_to_drop(&faults, 0, 700), 35);
        assert_eq!((0..100).map(|batch| records_to_drop(&faults, batch * 7, 7)).sum::<u64>(), 35);
        assert_eq!(records_to_drop(&[Fault::Hang], 0, 700), 0);
    }
}
