//! `cuInit`, and the injection protocol inside it.

use std::cell::Cell;
use std::ffi::{c_int, c_uint};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

use cudarc::cupti::sys::CUpti_CallbackIdResource::CUPTI_CBID_RESOURCE_CU_INIT_FINISHED;
use cudarc::driver::sys::CUresult;
use libloading::os::unix::{Library, RTLD_NOW};
use selftest_sim_core::node::{CUDA_VERSION, Gpu};
use selftest_sim_core::{Out, lock};

use crate::status::{INVALID_VALUE, code};
use crate::tool::announce;

static DONE: AtomicBool = AtomicBool::new(false);

pub fn is_done() -> bool {
    DONE.load(Ordering::Acquire)
}

/// The devices, by ordinal.
pub fn gpus() -> &'static [Gpu] {
    static GPUS: LazyLock<Vec<Gpu>> = LazyLock::new(Gpu::visible);
    &GPUS
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: c_uint) -> CUresult {
    if flags != 0 {
        return INVALID_VALUE;
    }
    inject();
    if gpus().is_empty() {
        return CUresult::CUDA_ERROR_NO_DEVICE;
    }
    if !DONE.swap(true, Ordering::AcqRel) {
        announce(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, 0, 0, ptr::null_mut());
    }
    CUresult::CUDA_SUCCESS
}

/// A library that initialises stays loaded. Any other is unloaded in silence, and tried again at the next `cuInit`.
fn inject() {
    static INJECTED: Mutex<Option<Library>> = Mutex::new(None);
    thread_local!(static INJECTING: Cell<bool> = const { Cell::new(false) });

    // The library may call cuInit itself.
    if INJECTING.replace(true) {
        return;
    }
    let mut injected = lock(&INJECTED);
    if injected.is_none() {
        *injected = load_and_initialise();
    }
    INJECTING.set(false);
}

fn load_and_initialise() -> Option<Library> {
    let path = std::env::var_os("CUDA_INJECTION64_PATH").filter(|path| !path.is_empty())?;
    // SAFETY: running this library is what the variable asks for, and NVIDIA gives the entry point this type.
    unsafe {
        let library = Library::open(Some(path), RTLD_NOW).ok()?;
        let initialise = library.get::<unsafe extern "C" fn() -> c_int>(c"InitializeInjection").ok()?;
        (initialise() != 0).then_some(library)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<c_int>) -> CUresult {
    code(version.set(CUDA_VERSION, INVALID_VALUE))
}
