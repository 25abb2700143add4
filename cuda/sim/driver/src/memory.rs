//! Device memory, which is host memory with its bounds checked.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use cudarc::driver::sys::{CUdeviceptr, CUresult};
use selftest_sim_core::node::GPU_MEMORY_BYTES;
use selftest_sim_core::{Out, lock};

use crate::api::{INVALID_VALUE, Status};
use crate::context::Context;

struct Allocation {
    bytes: usize,
    _storage: Vec<AtomicU64>,
}

static ALLOCATIONS: Mutex<BTreeMap<CUdeviceptr, Allocation>> = Mutex::new(BTreeMap::new());

/// Waits for the device, and runs `access` on a range that lies within one allocation.
fn with_range(address: CUdeviceptr, bytes: usize, access: impl FnOnce(*mut u8)) -> Status {
    Context::current()?.engine.run_all();
    let allocations = lock(&ALLOCATIONS);
    let (start, allocation) = allocations.range(..=address).next_back().ok_or(INVALID_VALUE)?;
    if (address - start).saturating_add(bytes as u64) > allocation.bytes as u64 {
        return Err(INVALID_VALUE);
    }
    access(address as *mut u8);
    Ok(())
}

driver_api! {
    fn cuMemAlloc_v2(address: Out<CUdeviceptr>, bytes: usize) {
        Context::current()?;
        if bytes == 0 {
            return Err(INVALID_VALUE);
        }
        let (mut storage, words) = (Vec::new(), bytes.div_ceil(8));
        if bytes as u64 > GPU_MEMORY_BYTES || storage.try_reserve_exact(words).is_err() {
            return Err(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
        }
        // New memory is not cleared, and a caller must not get away with assuming so.
        storage.resize_with(words, || AtomicU64::new(0xdead_dead_dead_dead));
        let start = storage.as_ptr() as CUdeviceptr;
        address.set(start, INVALID_VALUE)?;
        lock(&ALLOCATIONS).insert(start, Allocation { bytes, _storage: storage });
        Ok(())
    }

    fn cuMemFree_v2(address: CUdeviceptr) {
        Context::current()?.engine.run_all();
        lock(&ALLOCATIONS).remove(&address).map(drop).ok_or(INVALID_VALUE)
    }

    fn cuMemsetD8_v2(address: CUdeviceptr, value: u8, bytes: usize) {
        // SAFETY: the range is within a live allocation.
        with_range(address, bytes, |device| unsafe { device.write_bytes(value, bytes) })
    }

    fn cuMemcpyDtoH_v2(host: *mut u8, address: CUdeviceptr, bytes: usize) {
        if host.is_null() {
            return Err(INVALID_VALUE);
        }
        // SAFETY: the range is within a live allocation, and the caller gave room for as many bytes.
        with_range(address, bytes, |device| unsafe { device.copy_to(host, bytes) })
    }
}
