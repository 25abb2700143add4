//! What every driver call goes through: the check for `cuInit`, and the attached CUPTI.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::cupti::sys::{CUpti_ApiCallbackSite, CUpti_CallbackData, CUpti_CallbackIdResource};
use cudarc::driver::sys::CUresult;
use selftest_sim_core::Out;
use selftest_sim_core::hooks::{ApiCall, EXPORT_TABLE_ID, ExportTable, Handle, Tool};

use crate::context::Context;
use crate::init;

pub type Status<T = ()> = Result<T, CUresult>;
pub const INVALID_VALUE: CUresult = CUresult::CUDA_ERROR_INVALID_VALUE;
pub const INVALID_HANDLE: CUresult = CUresult::CUDA_ERROR_INVALID_HANDLE;

static TOOL: OnceLock<&'static Tool> = OnceLock::new();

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

pub fn code(status: Status) -> CUresult {
    status.err().unwrap_or(CUresult::CUDA_SUCCESS)
}

pub fn tool() -> Option<&'static Tool> {
    TOOL.get().copied()
}

pub fn announce(event: CUpti_CallbackIdResource, context: Handle, stream: Handle, detail: *mut c_void) {
    if let Some(tool) = tool() {
        (tool.resource)(event, context, stream, detail);
    }
}

/// Gives a value to the caller as a handle.
pub fn into_handle<T>(value: T) -> Handle {
    Box::into_raw(Box::new(value)) as Handle
}

/// A handle to a `T`, as a C caller passes it back: null, or from [`into_handle`] and not yet destroyed.
#[repr(transparent)]
pub struct Held<T>(*mut T);

impl<T> Clone for Held<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Held<T> {}

impl<T> Held<T> {
    pub fn get(&self) -> Option<&T> {
        // SAFETY: by this type's contract the pointer is null or live.
        unsafe { self.0.as_ref() }
    }

    pub fn handle(self) -> Handle {
        self.0 as Handle
    }

    pub fn destroy(self) -> Status {
        self.get().ok_or(INVALID_VALUE)?;
        // SAFETY: it came from `into_handle`, and a caller may not use a handle that it has destroyed.
        drop(unsafe { Box::from_raw(self.0) });
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable(table: Out<&'static ExportTable>, id: Option<&[u8; 16]>) -> CUresult {
    extern "C" fn attach(tool: &'static Tool) {
        TOOL.get_or_init(|| tool);
    }
    extern "C" fn context_id(handle: Handle) -> u32 {
        Context::live(handle).map_or(0, Context::id)
    }
    extern "C" fn device_count() -> u32 {
        init::gpus().len() as u32
    }
    static TABLE: ExportTable = ExportTable { attach, context_id, device_count };

    if id == Some(&EXPORT_TABLE_ID) { code(table.set(&TABLE, INVALID_VALUE)) } else { INVALID_VALUE }
}
