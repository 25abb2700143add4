//! eBPF probes that watch a profiler from outside, a listing of what it holds, and a small stack sampler.
//!
//! Every pid and tid is in the caller's PID namespace. Dropping a value detaches all that it attached.
//! The programs are in `c/`; `ci/bpf` compiles them.

pub mod access;
mod canary;
mod error;
mod family;
mod inventory;
mod kinds;
mod life;
mod object;
mod otel;
mod probes;
mod procfs;
mod returns;
mod sampler;
mod sys;
mod ticks;

pub use access::has_hardware_counters;
pub use error::Error;
pub use family::{EndedThread, FamilyChange, FamilyEvent, FamilyProbes};
pub use inventory::{Inventory, Link, Map, Program, RunTimeStats, inventory, perf_events_held};
pub use life::{LifeEvent, LifeKind};
pub use probes::Probes;
pub use returns::{Output, ReturnWatch, Returns};
pub use sampler::{Sample, Sampler};
pub use ticks::Ticks;

/// The first release that has all that the probes and the sampler need. An older one may have it as backports.
pub const OLDEST_LINUX: (u32, u32) = (5, 10);
