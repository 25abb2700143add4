//! Activity buffers, and the kernel records in them.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};

use cudarc::cupti::sys::{CUpti_ActivityKernel9, CUpti_ActivityKind};
use memmap2::MmapOptions;
use selftest_protocol::counters::{Counter, SharedCounters};
use selftest_protocol::injection::Fault;
use selftest_protocol::workload::{SPIN_KERNEL, TICK_KERNEL};

use crate::cupti::Cupti;
use crate::faults;

const BUFFER_BYTES: usize = 1 << 20;
/// CUPTI keeps a buffer for each thread. Past this many, a request is declined and the loss is counted.
const MOST_BUFFERS: usize = 256;
const BUFFERS_AT_START: usize = 4;

#[derive(Default)]
struct Slot {
    lent: AtomicBool,
    memory: AtomicPtr<u8>,
}

impl Slot {
    /// Mapped at the first use, resident at once so that filling it does not look like growth, and never unmapped.
    fn memory(&self) -> *mut u8 {
        if self.memory.load(Ordering::Relaxed).is_null()
            && let Ok(mut map) = MmapOptions::new().len(BUFFER_BYTES).populate().map_anon()
        {
            self.memory.store(map.as_mut_ptr(), Ordering::Relaxed);
            std::mem::forget(map);
        }
        self.memory.load(Ordering::Relaxed)
    }
}

/// Buffers that are used again and again, without a lock.
pub struct BufferPool(Vec<Slot>);

impl BufferPool {
    pub fn new() -> Self {
        let slots: Vec<Slot> = (0..MOST_BUFFERS).map(|_| Slot::default()).collect();
        for slot in slots.iter().take(BUFFERS_AT_START) {
            slot.memory();
        }
        Self(slots)
    }

    /// A buffer and its size, or null and 0.
    pub fn lend(&self) -> (*mut u8, usize) {
        let free = self.0.iter().find(|slot| !slot.lent.swap(true, Ordering::Acquire));
        let memory = free.map_or(ptr::null_mut(), Slot::memory);
        (memory, if memory.is_null() { 0 } else { BUFFER_BYTES })
    }

    pub fn take_back(&self, buffer: *mut u8) {
        if let Some(slot) = self.0.iter().find(|slot| slot.memory.load(Ordering::Relaxed) == buffer) {
            slot.lent.store(false, Ordering::Release);
        }
    }
}

/// # Safety
/// `name` is null or a C string.
pub unsafe fn is_known_kernel(name: *const c_char) -> bool {
    // SAFETY: the caller's promise.
    !name.is_null() && [TICK_KERNEL, SPIN_KERNEL].contains(&unsafe { CStr::from_ptr(name) })
}

/// Gives the number of our kernels that it kept.
///
/// # Safety
/// CUPTI has filled `buffer` with `valid` bytes of records.
pub unsafe fn count_records(
    cupti: &Cupti,
    counters: &SharedCounters,
    faults: &[Fault],
    buffer: *mut u8,
    valid: usize,
) -> u64 {
    static SEEN: AtomicU64 = AtomicU64::new(0);

    let (mut record, mut known, mut bad_times) = (ptr::null_mut(), 0, 0);
    // SAFETY: the caller's promise. Every version of the kernel record has these fields at these offsets.
    unsafe {
        while valid > 0 && cupti.cuptiActivityGetNextRecord(buffer, valid, &raw mut record).is_ok() {
            let kernel = record.cast::<CUpti_ActivityKernel9>();
            let is_kernel = record.cast::<u32>().read()
                == CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL as u32;
            if is_kernel && is_known_kernel((*kernel).name) {
                known += 1;
                bad_times += u64::from((*kernel).start == 0 || (*kernel).end < (*kernel).start);
            }
        }
    }
    let earlier = SEEN.fetch_add(known, Ordering::Relaxed);
    let kept = known.saturating_sub(faults::records_to_drop(faults, earlier, known));
    faults::on_records(faults, known);
    counters.add(Counter::KernelRecords, kept);
    counters.add(Counter::BadTimestamps, bad_times);
    kept
}

pub fn count_dropped(cupti: &Cupti, counters: &SharedCounters) {
    let mut dropped = 0;
    // SAFETY: `dropped` is a valid place for the result, and a null context names the global queue.
    if unsafe { cupti.cuptiActivityGetNumDroppedRecords(ptr::null_mut(), 0, &raw mut dropped) }.is_ok() {
        counters.add(Counter::DroppedRecords, dropped as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pool_reuses_buffers_and_declines_when_all_are_out() {
        let pool = BufferPool(vec![Slot::default(), Slot::default()]);
        let (first, second) = (pool.lend(), pool.lend());
        assert_ne!(first.0, second.0);
        assert_eq!(pool.lend(), (ptr::null_mut(), 0));
        pool.take_back(second.0);
        assert_eq!(pool.lend(), second);
    }
}
