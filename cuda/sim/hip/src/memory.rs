//! Device memory.

use std::ffi::c_int;

use selftest_sim_core::Out;
use selftest_sim_core::node::GPU_MEMORY_BYTES;
use selftest_sim_device::memory;

use crate::runtime::Device;
use crate::status::Error::{InvalidValue, OutOfMemory};

hip_api! {
    fn hipMalloc(address: Out<u64>, bytes: usize) {
        // Unlike CUDA's driver, HIP answers a request for nothing with null.
        address.set(0, InvalidValue)?;
        if bytes == 0 {
            return Ok(());
        }
        address.set(memory::allocate(Device::current()?.ordinal, bytes).ok_or(OutOfMemory)?, InvalidValue)
    }

    fn hipFree(address: u64) {
        Device::current()?.engine.run_all();
        if address == 0 { Ok(()) } else { memory::free(address).ok_or(InvalidValue) }
    }

    fn hipMemGetInfo(free: Out<u64>, total: Out<u64>) {
        // Either may be null.
        let _ = free.set(memory::free_bytes(Device::current()?.ordinal), ());
        let _ = total.set(GPU_MEMORY_BYTES, ());
        Ok(())
    }

    fn hipMemset(address: u64, value: c_int, bytes: usize) {
        Device::current()?.engine.run_all();
        memory::fill(address, value as u8, bytes).ok_or(InvalidValue)
    }

    fn hipMemcpyDtoH(host: *mut u8, address: u64, bytes: usize) {
        Device::current()?.engine.run_all();
        // SAFETY: the caller gave room for as many bytes.
        unsafe { memory::copy_to_host(host, address, bytes) }.ok_or(InvalidValue)
    }
}
