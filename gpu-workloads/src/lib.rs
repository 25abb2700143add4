//! The programs under the profiler, and the survey that comes before them.

mod chain;
pub mod cpu;
mod cuda;
mod lane;
mod marks;
mod meter;
mod nvml;
mod pacer;
pub mod process;
pub mod survey;
