//! The programs under the profiler, and the survey that comes before them.

mod absence;
mod backend;
mod chain;
mod code_pages;
pub mod cpu;
mod cuda;
mod exit;
mod hip;
mod kernel_names;
mod lane;
mod listening;
mod marks;
mod meter;
mod nvml;
mod own_session;
mod pacer;
pub mod process;
pub mod survey;
