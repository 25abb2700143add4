//! Device memory, which is host memory with its bounds checked. Only what is written becomes resident, so that
//! an allocation on the device does not show as the process's memory too.

use std::collections::BTreeMap;
use std::sync::Mutex;

use memmap2::{MmapMut, MmapOptions};
use selftest_sim_core::lock;
use selftest_sim_core::node::GPU_MEMORY_BYTES;

/// New memory is not cleared, and a caller must not get away with assuming so.
const SOILED_BYTES: usize = 4096;

struct Allocation {
    device: u32,
    storage: MmapMut,
}

type Allocations = BTreeMap<u64, Allocation>;

static ALLOCATIONS: Mutex<Allocations> = Mutex::new(BTreeMap::new());

fn left(allocations: &Allocations, device: u32) -> u64 {
    let on_device = allocations.values().filter(|allocation| allocation.device == device);
    GPU_MEMORY_BYTES - on_device.map(|allocation| allocation.storage.len() as u64).sum::<u64>()
}

pub fn free_bytes(device: u32) -> u64 {
    left(&lock(&ALLOCATIONS), device)
}

/// The address, or `None` if there is no room.
pub fn allocate(device: u32, bytes: usize) -> Option<u64> {
    let mut allocations = lock(&ALLOCATIONS);
    if bytes as u64 > left(&allocations, device) {
        return None;
    }
    let mut storage = MmapOptions::new().len(bytes).no_reserve_swap().map_anon().ok()?;
    storage.iter_mut().take(SOILED_BYTES).for_each(|byte| *byte = 0xde);
    let address = storage.as_mut_ptr() as u64;
    allocations.insert(address, Allocation { device, storage });
    Some(address)
}

/// `None` if no allocation starts there.
pub fn free(address: u64) -> Option<()> {
    lock(&ALLOCATIONS).remove(&address).map(drop)
}

/// `None` if the range is not within one allocation.
pub fn fill(address: u64, value: u8, bytes: usize) -> Option<()> {
    // SAFETY: the range is within a live allocation.
    with_range(address, bytes, |device| unsafe { device.write_bytes(value, bytes) })
}

/// `None` if `host` is null, or the range is not within one allocation.
///
/// # Safety
/// `host` is null, or has room for `bytes`.
pub unsafe fn copy_to_host(host: *mut u8, address: u64, bytes: usize) -> Option<()> {
    if host.is_null() {
        return None;
    }
    // SAFETY: the range is within a live allocation, and the rest is the caller's promise.
    with_range(address, bytes, |device| unsafe { device.copy_to(host, bytes) })
}

fn with_range(address: u64, bytes: usize, access: impl FnOnce(*mut u8)) -> Option<()> {
    let allocations = lock(&ALLOCATIONS);
    let (start, allocation) = allocations.range(..=address).next_back()?;
    let fits = (address - start).saturating_add(bytes as u64) <= allocation.storage.len() as u64;
    fits.then(|| access(address as *mut u8))
}
