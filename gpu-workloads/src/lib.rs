//! The program under the profiler, and the survey that comes before it.

mod chain;
mod cuda;
mod lane;
mod meter;
mod nvml;
mod pacer;
pub mod process;
pub mod survey;
