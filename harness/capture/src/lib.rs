//! Reads what profilers deliver into one model of stacks and kernels. `docs/formats.md` has the formats and the limits.
//!
//! A reader of stacks returns at least one sample, or an error. A reader of traces may return an empty one.

#![forbid(unsafe_code)]

mod convert;
mod database;
mod error;
mod format;
pub mod formats;
mod grpc;
mod input;
mod json;
mod labels;
mod limits;
mod model;
mod protobuf;
mod receiver;
mod recognise;
mod stack_counter;
mod symbols;
mod timeline;
mod trace;
mod trace_builder;
mod unread;

pub use convert::{ConvertError, Converted, Converter, ConverterCommand, RunConverter};
pub use error::Error;
pub use format::{Event, FileType, Folder, FormatSpec, GpuApi, Unfinished};
pub use formats::Format;
pub use formats::counts::read_counts;
pub use formats::folded::{read_folded, write_folded};
pub use formats::nsys::read_nsys;
pub use formats::otlp::read_otlp;
pub use formats::perf::read_perf_script;
pub use formats::pprof::{Weighed, read_pprof, read_weighed_pprof};
pub use formats::rocpd::read_rocpd;
pub use formats::timemory::read_timemory;
pub use input::{files_under, gunzip};
pub use labels::Labels;
pub use model::{Address, Capture, Frame, Stack};
pub use receiver::{Received, Receiver};
pub use recognise::recognise;
pub use symbols::Symbols;
pub use timeline::{Bucket, Clock, Timeline};
pub use trace::{Diagnostic, Session, Severity, Totals, Trace, Traced, Unit};
