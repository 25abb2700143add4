//! What the device can run: `cuda/kernels/kernels.cu`, compiled for the host.

use std::ffi::{CStr, CString, c_void};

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
    /// A kernel is known by the start of its name, since a module may give it a longer one. Like the driver's, the
    /// name is never freed.
    pub fn named(name: &str) -> Option<&'static Self> {
        let known =
            FUNCTIONS.iter().find(|function| name.as_bytes().starts_with(function.name.to_bytes()))?;
        let name = Box::leak(CString::new(name).ok()?.into_boxed_c_str());
        Some(Box::leak(Box::new(Self { name, ..*known })))
    }

    /// Copies the arguments, so that the caller may reuse its own at once.
    ///
    /// # Safety
    /// `pointers` is null, or has a pointer to a value for each of the kernel's parameters.
    #[inline]
    pub unsafe fn read_arguments(&self, pointers: *const *const c_void) -> Option<Arguments> {
        if pointers.is_null() {
            return None;
        }
        let mut arguments = Arguments::default();
        for (index, argument) in arguments.iter_mut().enumerate().take(self.parameters) {
            // SAFETY: the caller's promise.
            *argument = unsafe { pointers.add(index).read().cast::<u64>().read_unaligned() };
        }
        Some(arguments)
    }

    #[inline]
    pub(crate) fn call(&self, arguments: Arguments) {
        // SAFETY: device pointers are host pointers here, and the launcher answers for their validity.
        unsafe { (self.body)(arguments) }
    }
}
