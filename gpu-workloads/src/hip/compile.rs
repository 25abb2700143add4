//! Compiles the kernels for the GPU at hand. AMD has no portable form like PTX.

use std::ffi::{CStr, CString, c_int};
use std::ptr;

use selftest_protocol::workload::Failure;

use super::library::{Compiler, Handle, text};
use crate::kernel_names::KernelNames;

const SOURCE: &str = include_str!("../../../cuda/kernels/kernels.cu");
const HEADER: &str = concat!(include_str!("../../../cuda/kernels/device.h"), "\0");

/// The architecture is named because hiprtc can find it only where the development files are installed.
pub fn code_object(
    compiler: &Compiler,
    names: &KernelNames,
    architecture: &str,
    wall_clock_khz: c_int,
) -> Result<Vec<u8>, Failure> {
    let source = names.put_into(SOURCE)?;
    let options = [format!("--offload-arch={architecture}"), format!("-DWALL_CLOCK_KHZ={wall_clock_khz}")]
        .map(|option| CString::new(option).unwrap_or_default());
    let options = options.each_ref().map(|option| option.as_ptr());
    let (headers, header_names) = ([HEADER.as_ptr().cast()], [c"device.h".as_ptr()]);
    let (mut program, mut size) = (ptr::null_mut(), 0);
    let check = |function: &str, result: u32, program: Handle| {
        if result == 0 {
            return Ok(());
        }
        // SAFETY: hiprtc has a name for every number.
        let name = unsafe { CStr::from_ptr((compiler.hiprtcGetErrorString)(result)) }.to_string_lossy();
        let why = first_error(compiler, program);
        let why = why.as_deref().unwrap_or("its log is empty, as it is when TMPDIR cannot be written");
        Err(Failure::new(format!(
            "{function} in {} returned {name} for {architecture}: {why}",
            compiler.file.display()
        )))
    };

    // SAFETY: every text ends in a zero byte, each count is that of its list, and `code` has the size that was given.
    unsafe {
        let (source, name) = (source.as_ptr(), c"kernels.cu".as_ptr());
        let created = (compiler.hiprtcCreateProgram)(
            &raw mut program,
            source,
            name,
            1,
            headers.as_ptr(),
            header_names.as_ptr(),
        );
        check("hiprtcCreateProgram", created, ptr::null_mut())?;
        let compiled = (compiler.hiprtcCompileProgram)(program, options.len() as c_int, options.as_ptr());
        check("hiprtcCompileProgram", compiled, program)?;
        check("hiprtcGetCodeSize", (compiler.hiprtcGetCodeSize)(program, &raw mut size), program)?;
        let mut code = vec![0; size];
        check("hiprtcGetCode", (compiler.hiprtcGetCode)(program, code.as_mut_ptr()), program)?;
        (compiler.hiprtcDestroyProgram)(&raw mut program);
        Ok(code)
    }
}

/// From the log.
fn first_error(compiler: &Compiler, program: Handle) -> Option<String> {
    let (mut size, mut log) = (0, Vec::new());
    // SAFETY: a program that is not null is live, and `log` has room for the size that was given and a terminator.
    unsafe {
        if !program.is_null() && (compiler.hiprtcGetProgramLogSize)(program, &raw mut size) == 0 {
            log.resize(size + 1, 0);
            (compiler.hiprtcGetProgramLog)(program, log.as_mut_ptr());
        }
    }
    let log = text(&log);
    let line = log.lines().find(|line| line.to_lowercase().contains("error")).or(log.lines().next());
    line.map(String::from)
}
