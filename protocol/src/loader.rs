//! Questions to the dynamic loader about this process. None of them loads anything.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Every shared library in the process, by the name that it was loaded under.
pub fn loaded_libraries() -> Vec<PathBuf> {
    unsafe extern "C" fn collect(info: *mut libc::dl_phdr_info, _size: usize, list: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, whose name is a C string, and the list given below.
        let (name, list) = unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *list.cast::<Vec<PathBuf>>()) };
        if !name.is_empty() {
            list.push(OsStr::from_bytes(name.to_bytes()).into());
        }
        0
    }

    let mut list = Vec::<PathBuf>::new();
    // SAFETY: `collect` runs only during this call, while `list` is alive.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut list).cast()) };
    list
}

/// The file that holds an address, with links resolved.
pub fn file_of(address: usize) -> Option<PathBuf> {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: dladdr accepts any address, and fills `info` with a C string for a name when it returns non-zero.
    let name = unsafe {
        if libc::dladdr(address as *const c_void, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    let path = PathBuf::from(OsStr::from_bytes(name.to_bytes()));
    Some(path.canonicalize().unwrap_or(path))
}

/// An error with its causes. libloading keeps the loader's own message in the cause.
pub fn explain(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), explain)
}
