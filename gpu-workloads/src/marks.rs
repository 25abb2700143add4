//! Leaves NVTX ranges and OS runtime calls for a tracer. With no tracer, NVTX does nothing.

use selftest_protocol::marks::{COUNT, RANGE};

pub fn leave() {
    // nsys leaves out calls that take under a microsecond.
    let pause = libc::timespec { tv_sec: 0, tv_nsec: 20_000 };
    for _ in 0..COUNT {
        nvtx::range_push!("{RANGE}");
        // SAFETY: `pause` is valid, and the time left is not asked for.
        unsafe { libc::nanosleep(&raw const pause, std::ptr::null_mut()) };
        nvtx::range_pop!();
    }
}
