//! What every driver call goes through: the check for `cuInit`, and the attached CUPTI.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::cupti::sys::{CUpti_ApiCallbackSite, CUpti_CallbackData};
use cudarc::driver::sys::CUresult;
use selftest_sim_core::hooks::ApiCall;

use crate::context::Context;
use crate::init;
use crate::status::{Status, code};
use crate::tool::tool;

/// Defines exported driver functions. The arguments, in order, are also the `_params` structure of the callback.
/// After `=>` a function may name its correlation id and give the kernel's name.
macro_rules! driver_api {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) $(=> ($correlation:ident, $symbol:expr))? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($arg: $type),*) -> cudarc::driver::sys::CUresult {
            #[repr(C)]
            struct Params { $($arg: $type),* }
            let id = pastey::paste!(cudarc::cupti::sys::CUpti_driver_api_trace_cbid::[<CUPTI_DRIVER_TRACE_CBID_ $name>]);
            let params = Params { $($arg),* };
            let call = $crate::api::Call {
                id: id as u32,
                name: concat!(stringify!($name), "\0"),
                params: (&raw const params).cast(),
                symbol: None $(.or($symbol))?,
            };
            call.run(|_correlation| {
                $(let $correlation = _correlation;)?
                $body
            })
        }
    )*};
}

pub struct Call {
    pub id: u32,
    /// With its terminator.
    pub name: &'static str,
    pub params: *const c_void,
    pub symbol: Option<&'static CStr>,
}

impl Call {
    pub fn run(self, body: impl FnOnce(u32) -> Status) -> CUresult {
        static CORRELATION: AtomicU32 = AtomicU32::new(1);

        if !init::is_done() {
            return CUresult::CUDA_ERROR_NOT_INITIALIZED;
        }
        let Some(tool) = tool() else { return code(body(0)) };

        let (mut result, mut scratch) = (CUresult::CUDA_SUCCESS, 0);
        let result_place = &raw mut result;
        let context = Context::current().ok();
        let data = CUpti_CallbackData {
            callbackSite: CUpti_ApiCallbackSite::CUPTI_API_ENTER,
            functionName: self.name.as_ptr().cast(),
            functionParams: self.params,
            functionReturnValue: result_place.cast(),
            symbolName: self.symbol.map_or(ptr::null(), CStr::as_ptr),
            context: context.map_or(0, Context::handle) as _,
            contextUid: context.map_or(0, Context::id),
            correlationData: &raw mut scratch,
            correlationId: CORRELATION.fetch_add(1, Ordering::Relaxed),
        };
        let mut call = ApiCall { id: self.id, data, entered_ns: 0 };
        (tool.api_call)(&mut call);
        let outcome = code(body(call.data.correlationId));
        // SAFETY: it points at `result`, which is alive and not otherwise borrowed.
        unsafe { result_place.write(outcome) };
        call.data.callbackSite = CUpti_ApiCallbackSite::CUPTI_API_EXIT;
        (tool.api_call)(&mut call);
        outcome
    }
}
