//! The door through which the stand-in CUPTI attaches.

use cudarc::driver::sys::CUresult;
use selftest_sim_core::Out;
use selftest_sim_core::hooks::{EXPORT_TABLE_ID, ExportTable, Handle};

use crate::context::Context;
use crate::init;
use crate::status::{INVALID_VALUE, code};
use crate::tool::attach;

#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable(table: Out<&'static ExportTable>, id: Option<&[u8; 16]>) -> CUresult {
    extern "C" fn context_id(handle: Handle) -> u32 {
        Context::live(handle).map_or(0, Context::id)
    }
    extern "C" fn device_count() -> u32 {
        init::gpus().len() as u32
    }
    static TABLE: ExportTable = ExportTable { attach, context_id, device_count };

    if id == Some(&EXPORT_TABLE_ID) { code(table.set(&TABLE, INVALID_VALUE)) } else { INVALID_VALUE }
}
