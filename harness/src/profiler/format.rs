//! The formats of a profiler's output.

use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Folded,
    Pprof,
    Perf,
    Otlp,
    Nsys,
    Rocpd,
    Timemory,
}

impl Format {
    pub fn has_kernels(self) -> bool {
        matches!(self, Self::Nsys | Self::Rocpd | Self::Timemory)
    }
}
