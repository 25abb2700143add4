//! A stand-in for `libnvidia-ml`. Like the real one, it ignores `CUDA_VISIBLE_DEVICES`.

#![allow(non_snake_case, reason = "the names are NVIDIA's")]

use std::ffi::{CStr, c_char, c_uint};
use std::sync::atomic::{AtomicU32, Ordering};

use nvml_wrapper_sys::bindings::{
    nvmlClocksThrottleReasonHwThermalSlowdown as HW_THERMAL_SLOWDOWN, nvmlMemory_v2_t, nvmlProcessInfo_t,
    nvmlReturn_enum_NVML_ERROR_ARGUMENT_VERSION_MISMATCH as VERSION_MISMATCH,
    nvmlReturn_enum_NVML_ERROR_DRIVER_NOT_LOADED as DRIVER_NOT_LOADED,
    nvmlReturn_enum_NVML_ERROR_INSUFFICIENT_SIZE as INSUFFICIENT_SIZE,
    nvmlReturn_enum_NVML_ERROR_INVALID_ARGUMENT as INVALID_ARGUMENT,
    nvmlReturn_enum_NVML_ERROR_NOT_FOUND as NOT_FOUND,
    nvmlReturn_enum_NVML_ERROR_UNINITIALIZED as UNINITIALIZED, nvmlReturn_enum_NVML_SUCCESS as SUCCESS,
    nvmlReturn_t,
};
use selftest_sim_core::Out;
use selftest_sim_core::node::{Condition, GPU_CLOCK_MHZ, GPU_MEMORY_BYTES, GPU_NAME, Gpu};

type Status<T = ()> = Result<T, nvmlReturn_t>;

/// The GPU's position plus one, so that null is no device.
type Device = usize;

const DRIVER_VERSION: &str = "simulated";
/// What the other process holds on a busy GPU.
const BUSY_BYTES: u64 = 1 << 30;

static INITIALISED: AtomicU32 = AtomicU32::new(0);

/// Defines exported functions that refuse to work before `nvmlInit`.
macro_rules! nvml_api {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($arg: $type),*) -> nvmlReturn_t {
            fn body($($arg: $type),*) -> Status $body
            if INITIALISED.load(Ordering::Relaxed) == 0 { UNINITIALIZED } else { body($($arg),*).err().unwrap_or(SUCCESS) }
        }
    )*};
}

fn gpu(device: Device) -> Status<Gpu> {
    Gpu::all().get(device.wrapping_sub(1)).copied().ok_or(INVALID_ARGUMENT)
}

/// # Safety
/// The caller gave room for `length` bytes.
unsafe fn set_text(place: Out<c_char>, text: &str, length: c_uint) -> Status {
    if text.len() >= length as usize {
        return Err(INSUFFICIENT_SIZE);
    }
    // SAFETY: the caller's promise.
    unsafe { place.set_text(text, length as usize, INVALID_ARGUMENT) }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlInit_v2() -> nvmlReturn_t {
    if Condition::NoNvml.holds() {
        return DRIVER_NOT_LOADED;
    }
    INITIALISED.fetch_add(1, Ordering::Relaxed);
    SUCCESS
}

nvml_api! {
    fn nvmlShutdown() {
        INITIALISED.fetch_sub(1, Ordering::Relaxed);
        Ok(())
    }

    fn nvmlSystemGetDriverVersion(version: Out<c_char>, length: c_uint) {
        // SAFETY: `length` is the room that the caller gave.
        unsafe { set_text(version, DRIVER_VERSION, length) }
    }

    fn nvmlDeviceGetCount_v2(count: Out<c_uint>) {
        count.set(Gpu::all().len() as c_uint, INVALID_ARGUMENT)
    }

    fn nvmlDeviceGetHandleByIndex_v2(index: c_uint, device: Out<Device>) {
        let handle = index as Device + 1;
        gpu(handle)?;
        device.set(handle, INVALID_ARGUMENT)
    }

    fn nvmlDeviceGetHandleByUUID(uuid: *const c_char, device: Out<Device>) {
        if uuid.is_null() {
            return Err(INVALID_ARGUMENT);
        }
        // SAFETY: the UUID is a C string.
        let uuid = unsafe { CStr::from_ptr(uuid) }.to_string_lossy();
        let position = Gpu::all().iter().position(|gpu| gpu.uuid_text() == uuid).ok_or(NOT_FOUND)?;
        device.set(position + 1, INVALID_ARGUMENT)
    }

    fn nvmlDeviceGetName(device: Device, name: Out<c_char>, length: c_uint) {
        gpu(device)?;
        // SAFETY: `length` is the room that the caller gave.
        unsafe { set_text(name, GPU_NAME, length) }
    }

    fn nvmlDeviceGetUUID(device: Device, uuid: Out<c_char>, length: c_uint) {
        let text = gpu(device)?.uuid_text();
        // SAFETY: `length` is the room that the caller gave.
        unsafe { set_text(uuid, &text, length) }
    }

    fn nvmlDeviceGetMemoryInfo_v2(device: Device, memory: Option<&mut nvmlMemory_v2_t>) {
        gpu(device)?;
        let memory = memory.ok_or(INVALID_ARGUMENT)?;
        if memory.version != size_of::<nvmlMemory_v2_t>() as c_uint | 2 << 24 {
            return Err(VERSION_MISMATCH);
        }
        let used = if Condition::Busy.holds() { BUSY_BYTES } else { 0 };
        (memory.total, memory.reserved, memory.used, memory.free) = (GPU_MEMORY_BYTES, 0, used, GPU_MEMORY_BYTES - used);
        Ok(())
    }

    fn nvmlDeviceGetClockInfo(device: Device, _clock: c_uint, megahertz: Out<c_uint>) {
        gpu(device)?;
        megahertz.set(GPU_CLOCK_MHZ, INVALID_ARGUMENT)
    }

    fn nvmlDeviceGetCurrentClocksThrottleReasons(device: Device, reasons: Out<u64>) {
        gpu(device)?;
        reasons.set(if Condition::Throttled.holds() { HW_THERMAL_SLOWDOWN.into() } else { 0 }, INVALID_ARGUMENT)
    }

    fn nvmlDeviceGetComputeRunningProcesses_v3(device: Device, count: Option<&mut c_uint>, list: Out<nvmlProcessInfo_t>) {
        gpu(device)?;
        let busy = Condition::Busy.holds();
        let room = std::mem::replace(count.ok_or(INVALID_ARGUMENT)?, busy.into());
        let outside_mig = c_uint::MAX;
        let other = nvmlProcessInfo_t {
            pid: 1,
            usedGpuMemory: BUSY_BYTES,
            gpuInstanceId: outside_mig,
            computeInstanceId: outside_mig,
        };
        match (busy, room) {
            (false, _) => Ok(()),
            (true, 0) => Err(INSUFFICIENT_SIZE),
            (true, _) => list.set(other, INVALID_ARGUMENT),
        }
    }
}
