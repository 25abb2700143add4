//! Modules and their functions. The device runs `cuda/kernels/kernels.cu` compiled for the host, not the PTX.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::cupti::sys::CUpti_CallbackIdResource::{
    self, CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
};
use cudarc::cupti::sys::CUpti_ModuleResourceData;
use cudarc::driver::sys::CUresult;
use selftest_sim_core::Out;
use selftest_sim_core::hooks::Handle;

use crate::api::{Held, INVALID_HANDLE, INVALID_VALUE, Status, announce, into_handle};
use crate::context::Context;

unsafe extern "C" {
    fn selftest_tick(executed: *mut u64);
    fn selftest_spin(executed: *mut u64, length_ns: u64);
}

/// Every parameter of every kernel is 64 bits wide.
pub type Arguments = [u64; 2];

pub struct Function {
    pub name: &'static CStr,
    pub index: u32,
    parameters: usize,
    body: unsafe fn(Arguments),
}

static FUNCTIONS: [Function; 2] = [
    Function { name: c"selftest_tick", index: 0, parameters: 1, body: tick },
    Function { name: c"selftest_spin", index: 1, parameters: 2, body: spin },
];

unsafe fn tick([executed, _]: Arguments) {
    // SAFETY: as for `Function::call`.
    unsafe { selftest_tick(executed as *mut u64) }
}

unsafe fn spin([executed, length_ns]: Arguments) {
    // SAFETY: as for `Function::call`.
    unsafe { selftest_spin(executed as *mut u64, length_ns) }
}

impl Function {
    /// Copies the arguments, so that the caller may reuse its own at once.
    ///
    /// # Safety
    /// `pointers` is null, or has a pointer to a value for each of the kernel's parameters.
    pub unsafe fn read_arguments(&self, pointers: *const *const c_void) -> Status<Arguments> {
        if pointers.is_null() {
            return Err(INVALID_VALUE);
        }
        let mut arguments = Arguments::default();
        for (index, argument) in arguments.iter_mut().enumerate().take(self.parameters) {
            // SAFETY: the caller's promise.
            *argument = unsafe { pointers.add(index).read().cast::<u64>().read_unaligned() };
        }
        Ok(arguments)
    }

    pub fn call(&self, arguments: Arguments) {
        // SAFETY: device pointers are host pointers here, and CUDA makes the launcher answer for their validity.
        unsafe { (self.body)(arguments) }
    }
}

struct Module {
    id: u32,
    ptx: String,
}

impl Module {
    fn announce(&self, event: CUpti_CallbackIdResource, context: &Context) {
        let mut detail = CUpti_ModuleResourceData {
            moduleId: self.id,
            cubinSize: self.ptx.len(),
            pCubin: self.ptx.as_ptr().cast(),
        };
        announce(event, context.handle(), 0, (&raw mut detail).cast());
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn read_text(text: *const c_char) -> Status<String> {
    // SAFETY: the caller's promise.
    (!text.is_null())
        .then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
        .ok_or(INVALID_VALUE)
}

driver_api! {
    fn cuModuleLoadData(handle: Out<Handle>, image: *const c_char) {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let context = Context::current()?;
        // SAFETY: PTX is a C string, and the header of a binary image has a zero byte.
        let ptx = unsafe { read_text(image) }?;
        if !ptx.contains(".version") {
            return Err(CUresult::CUDA_ERROR_INVALID_IMAGE);
        }
        let module = Module { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), ptx };
        module.announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, context);
        handle.set(into_handle(module), INVALID_VALUE)
    }

    fn cuModuleUnload(module: Held<Module>) {
        module.get().ok_or(INVALID_HANDLE)?.announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, Context::current()?);
        module.destroy()
    }

    fn cuModuleGetFunction(function: Out<&'static Function>, module: Held<Module>, name: *const c_char) {
        // SAFETY: the name is a C string.
        let name = unsafe { read_text(name) }?;
        if !module.get().ok_or(INVALID_HANDLE)?.ptx.contains(&format!(".entry {name}(")) {
            return Err(CUresult::CUDA_ERROR_NOT_FOUND);
        }
        let compiled = FUNCTIONS.iter().find(|function| function.name.to_bytes() == name.as_bytes());
        function.set(compiled.ok_or(CUresult::CUDA_ERROR_NOT_SUPPORTED)?, INVALID_VALUE)
    }
}
