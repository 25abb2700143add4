//! Who may use the performance counters.

use cudarc::cupti::sys::CUpti_Profiler_Support_Level::CUPTI_PROFILER_CONFIGURATION_SUPPORTED as SUPPORTED;
use cudarc::cupti::sys::{
    CUpti_Profiler_DeInitialize_Params, CUpti_Profiler_DeviceSupported_Params,
    CUpti_Profiler_Initialize_Params, CUptiResult,
};
use selftest_sim_core::node::Condition;

use crate::api::{INVALID_PARAMETER, Status};
use crate::attach::driver;

/// The driver's default, `RmProfilingAdminOnly: 1`, admits a process with one of two capabilities.
pub fn check_privileges() -> Status {
    const CAP_SYS_ADMIN: u64 = 1 << 21;
    const CAP_PERFMON: u64 = 1 << 38;

    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
    let effective =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    let admitted =
        Condition::CountersOpen.holds() || effective.unwrap_or(0) & (CAP_SYS_ADMIN | CAP_PERFMON) != 0;
    admitted.then_some(()).ok_or(CUptiResult::CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
}

cupti_api! {
    fn cuptiProfilerInitialize(params: Option<&CUpti_Profiler_Initialize_Params>) {
        params.filter(|params| params.structSize >= size_of_val(*params)).ok_or(INVALID_PARAMETER)?;
        driver()?;
        check_privileges()
    }

    fn cuptiProfilerDeInitialize(params: Option<&CUpti_Profiler_DeInitialize_Params>) {
        params.map(drop).ok_or(INVALID_PARAMETER)
    }

    fn cuptiProfilerDeviceSupported(params: Option<&mut CUpti_Profiler_DeviceSupported_Params>) {
        let known = std::mem::offset_of!(CUpti_Profiler_DeviceSupported_Params, api) + size_of::<u32>();
        let params = params.filter(|params| params.structSize >= known).ok_or(INVALID_PARAMETER)?;
        if params.cuDevice.cast_unsigned() >= (driver()?.device_count)() {
            return Err(CUptiResult::CUPTI_ERROR_INVALID_DEVICE);
        }
        params.isSupported = SUPPORTED;
        [params.architecture, params.sli, params.vGpu] = [SUPPORTED; 3];
        [params.confidentialCompute, params.cmp, params.wsl] = [SUPPORTED; 3];
        Ok(())
    }
}
