//! Reads what profilers deliver into one model of stacks. `docs/formats.md` has the formats and the limits.
//!
//! Every reader returns at least one sample, or an error.

#![forbid(unsafe_code)]

mod folded;
mod grpc;
mod input;
mod limits;
mod model;
mod otlp;
mod perf;
mod pprof;
mod receiver;
mod symbols;
mod table;
mod tally;
mod trace;
mod weight;
mod wire;

pub use folded::read_folded;
pub use model::{Address, Capture, Error, Frame, Stack};
pub use otlp::read_otlp;
pub use perf::{PERF_SCRIPT_ARGUMENTS, read_perf_script};
pub use pprof::read_pprof;
pub use receiver::{Received, Receiver};
pub use symbols::Symbols;
pub use trace::{Diagnostic, Severity, Trace, Traced};
