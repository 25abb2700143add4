//! Stands for rocprofiler-register: a tool that is in the process when the runtime starts hears of every kernel.

use std::ffi::{c_char, c_void};

use selftest_sim_device::{Function, Watcher};

type Dispatched = extern "C" fn(kernel_name: *const c_char, start_ns: u64, end_ns: u64);

#[derive(Clone, Copy)]
pub struct Tracer(Option<Dispatched>);

impl Tracer {
    pub fn find() -> Self {
        // SAFETY: the name is a C string, and whoever defines it gives it this type. Null becomes `None`.
        Self(unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, c"selftest_sim_hip_dispatched".as_ptr());
            std::mem::transmute::<*mut c_void, Option<Dispatched>>(address)
        })
    }
}

impl Watcher for Tracer {
    fn is_watching(&self) -> bool {
        self.0.is_some()
    }

    fn kernel_ran(&self, function: &'static Function, start_ns: u64, end_ns: u64) {
        if let Some(dispatched) = self.0 {
            dispatched(function.name.as_ptr(), start_ns, end_ns);
        }
    }
}
