//! How a driver call ends.

use cudarc::driver::sys::CUresult;

pub type Status<T = ()> = Result<T, CUresult>;
pub const INVALID_VALUE: CUresult = CUresult::CUDA_ERROR_INVALID_VALUE;
pub const INVALID_HANDLE: CUresult = CUresult::CUDA_ERROR_INVALID_HANDLE;
pub const OUT_OF_MEMORY: CUresult = CUresult::CUDA_ERROR_OUT_OF_MEMORY;

pub fn code(status: Status) -> CUresult {
    status.err().unwrap_or(CUresult::CUDA_SUCCESS)
}
