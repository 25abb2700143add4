//! The kernels' names in one job, and source that defines the kernels by those names.

use std::ffi::CString;

use selftest_protocol::workload::{Failure, SPIN_KERNEL, TICK_KERNEL, marked};

pub struct KernelNames {
    pub tick: CString,
    pub spin: CString,
}

impl KernelNames {
    pub fn new(marker: Option<&str>) -> Result<Self, Failure> {
        Ok(Self { tick: for_c(marked(TICK_KERNEL, marker))?, spin: for_c(marked(SPIN_KERNEL, marker))? })
    }

    /// `source` is PTX or HIP.
    pub fn put_into(&self, source: &str) -> Result<CString, Failure> {
        let source = source.replace(TICK_KERNEL, &self.tick.to_string_lossy());
        for_c(source.replace(SPIN_KERNEL, &self.spin.to_string_lossy()))
    }
}

fn for_c(text: String) -> Result<CString, Failure> {
    CString::new(text).map_err(|error| Failure::new(error.to_string()))
}
