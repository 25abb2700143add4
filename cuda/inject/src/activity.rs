//! The kernel records in an activity buffer.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::cupti::sys::{CUpti_ActivityKernel9, CUpti_ActivityKind};
use selftest_protocol::counters::{Counter, SharedCounters};
use selftest_protocol::injection::Recording;
use selftest_protocol::workload::{SPIN_KERNEL, TICK_KERNEL};

use crate::cupti::Cupti;
use crate::faults;

/// # Safety
/// `name` is null or a C string.
pub unsafe fn is_known_kernel(name: *const c_char) -> bool {
    if name.is_null() {
        return false;
    }
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    [TICK_KERNEL, SPIN_KERNEL].iter().any(|known| name.starts_with(known.as_bytes()))
}

/// Gives the number of our kernels that it kept.
///
/// # Safety
/// CUPTI has filled `buffer` with `valid` bytes of records.
pub unsafe fn count_records(
    cupti: &Cupti,
    counters: &SharedCounters,
    recording: &Recording,
    buffer: *mut u8,
    valid: usize,
) -> u64 {
    static SEEN: AtomicU64 = AtomicU64::new(0);

    let (mut record, mut known, mut bad_times) = (ptr::null_mut(), 0, 0);
    let mut first_untimed = None;
    // SAFETY: the caller's promise. Every version of the kernel record has these fields at these offsets.
    unsafe {
        while valid > 0 && cupti.cuptiActivityGetNextRecord(buffer, valid, &raw mut record).is_ok() {
            let kernel = record.cast::<CUpti_ActivityKernel9>();
            let is_kernel = record.cast::<u32>().read()
                == CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL as u32;
            if is_kernel && (recording.counts_any_kernel || is_known_kernel((*kernel).name)) {
                known += 1;
                bad_times += u64::from((*kernel).start == 0 || (*kernel).end < (*kernel).start);
                if (*kernel).start == 0 && (*kernel).end == 0 {
                    first_untimed.get_or_insert(known);
                }
            }
        }
    }
    let earlier = SEEN.fetch_add(known, Ordering::Relaxed);
    if let Some(position) = first_untimed
        && counters.get(Counter::FirstUntimedRecord) == 0
    {
        counters.set(Counter::FirstUntimedRecord, earlier + position);
    }
    let kept = known.saturating_sub(faults::records_to_drop(&recording.faults, earlier, known));
    faults::on_records(&recording.faults, known);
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
