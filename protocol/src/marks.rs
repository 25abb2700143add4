//! What each workload process does for a tracer to find, before its work.

pub const RANGE: &str = "selftest_mark";
/// The C library's function that is called inside each range.
pub const OS_CALL: &str = "nanosleep";
pub const COUNT: u64 = 5;
