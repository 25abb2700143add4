//! What NVML knows about a GPU.

use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::Clock;
use selftest_protocol::loader::explain;
use selftest_protocol::survey::NvmlFacts;

/// The reasons that slow a working GPU. Being idle, or held at a clock that an operator chose, is not among them.
const THROTTLES: [(ThrottleReasons, &str); 5] = [
    (ThrottleReasons::SW_POWER_CAP, "power cap"),
    (ThrottleReasons::HW_SLOWDOWN, "hardware slowdown"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN, "software thermal slowdown"),
    (ThrottleReasons::HW_THERMAL_SLOWDOWN, "hardware thermal slowdown"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "power brake"),
];

pub fn open() -> Result<Nvml, String> {
    Nvml::init().map_err(|error| explain(&error))
}

/// Looks the GPU up by UUID, because CUDA and NVML number devices differently.
pub fn facts(nvml: &Result<Nvml, String>, uuid: &str) -> Result<NvmlFacts, String> {
    let nvml = nvml.as_ref()?;
    let device =
        nvml.device_by_uuid(format!("GPU-{uuid}")).or_else(|_| nvml.device_by_uuid(format!("MIG-{uuid}")));
    let device = device.map_err(|error| explain(&error))?;
    let memory = device.memory_info().ok();
    let throttles = |active: ThrottleReasons| {
        THROTTLES
            .iter()
            .filter(|(reason, _)| active.contains(*reason))
            .map(|(_, name)| (*name).to_owned())
            .collect()
    };
    Ok(NvmlFacts {
        name: device.name().ok(),
        driver_version: nvml.sys_driver_version().ok(),
        memory_total_bytes: memory.as_ref().map(|memory| memory.total),
        memory_used_bytes: memory.as_ref().map(|memory| memory.used),
        sm_clock_mhz: device.clock_info(Clock::SM).ok(),
        throttled_by: device.current_throttle_reasons().ok().map(throttles),
        users: device
            .running_compute_processes()
            .ok()
            .map(|users| users.iter().map(|user| user.pid).collect()),
    })
}
