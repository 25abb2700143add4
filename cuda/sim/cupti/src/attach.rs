//! The link to the stand-in driver, and what arrives over it.

use std::sync::OnceLock;

use cudarc::cupti::sys::{CUpti_ActivityKind, CUptiResult};
use libloading::Library;
use selftest_sim_core::Out;
use selftest_sim_core::hooks::{ApiCall, EXPORT_TABLE_ID, ExportTable, Handle, Interest, KernelRun, Tool};

use crate::api::{INVALID_PARAMETER, Status};
use crate::{activity, callbacks, sampler};

/// Attaches to the driver at the first call that needs it.
pub fn driver() -> Status<&'static ExportTable> {
    static DRIVER: OnceLock<Option<&'static ExportTable>> = OnceLock::new();
    DRIVER.get_or_init(attach).ok_or(CUptiResult::CUPTI_ERROR_NOT_INITIALIZED)
}

fn attach() -> Option<&'static ExportTable> {
    static TOOL: Tool = Tool { api_call, resource: callbacks::resource, interest, kernel_ran };
    type GetExportTable = unsafe extern "C" fn(&mut Option<&'static ExportTable>, &[u8; 16]) -> u32;

    let mut table = None;
    // SAFETY: this is the function's type in every driver. Only the stand-in knows the id, and it is never unloaded.
    unsafe {
        let library = Library::new("libcuda.so.1").ok()?;
        library.get::<GetExportTable>(c"cuGetExportTable").ok()?(&mut table, &EXPORT_TABLE_ID);
    }
    table.inspect(|table| (table.attach)(&TOOL))
}

pub fn context_id(context: Handle) -> Status<u32> {
    Some((driver()?.context_id)(context))
        .filter(|&id| id != 0)
        .ok_or(CUptiResult::CUPTI_ERROR_INVALID_CONTEXT)
}

extern "C" fn api_call(call: &mut ApiCall) {
    callbacks::api_call(call);
    activity::api_call(call);
}

extern "C" fn interest(context_id: u32) -> Interest {
    let kind = activity::kernel_kind();
    let sampling = sampler::activity_on(context_id);
    Interest {
        record_kind: kind.map_or(0, |kind| kind as u32),
        sampled: sampling.is_some(),
        serialised: kind == Some(CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_KERNEL)
            || sampling == Some(sampler::Mode::Serialised),
    }
}

extern "C" fn kernel_ran(run: &KernelRun) {
    if run.interest.record_kind != 0 {
        activity::kernel_ran(run);
    }
    if run.interest.sampled {
        sampler::kernel_ran(run);
    }
}

cupti_api! {
    fn cuptiGetContextId(context: Handle, id: Out<u32>) {
        id.set(context_id(context)?, INVALID_PARAMETER)
    }

    fn cuptiFinalize() {
        callbacks::detach();
        activity::detach();
        Ok(())
    }
}
