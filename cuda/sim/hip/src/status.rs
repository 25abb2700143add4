//! How a runtime call ends.

use std::ffi::c_char;

pub type Status<T = ()> = Result<T, Error>;

macro_rules! errors {
    ($($name:ident = $code:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Error {
            $($name = $code,)*
        }

        #[unsafe(no_mangle)]
        extern "C" fn hipGetErrorName(code: u32) -> *const c_char {
            let name = match code {
                0 => "hipSuccess\0",
                $($code => concat!("hipError", stringify!($name), "\0"),)*
                _ => "hipErrorUnknown\0",
            };
            name.as_ptr().cast()
        }
    };
}

errors! {
    InvalidValue = 1,
    OutOfMemory = 2,
    InvalidConfiguration = 9,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidImage = 200,
    NoBinaryForGpu = 209,
    InvalidHandle = 400,
    IllegalState = 401,
    NotFound = 500,
    NotSupported = 801,
    StreamCaptureUnsupported = 900,
}

pub fn code(status: Status) -> u32 {
    status.map_or_else(|error| error as u32, |()| 0)
}
