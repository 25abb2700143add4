//! What the harness and the programs that it embeds tell each other.
//!
//! They are always built together, so nothing here is a stable format.

pub mod clock;
pub mod counters;
pub mod cpu;
pub mod injection;
pub mod journal;
pub mod loader;
pub mod locate;
pub mod marks;
pub mod memory;
pub mod queue;
pub mod sample;
pub mod small_file;
pub mod survey;
pub mod throttled_cache;
pub mod workload;

/// The variable through which the CUDA driver loads a profiler's library.
pub const INJECTION_VARIABLE: &str = "CUDA_INJECTION64_PATH";
