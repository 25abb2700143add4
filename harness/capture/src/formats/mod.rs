//! The table of formats. To add one, write a file with its reader and its `SPEC`, and list it here.

pub mod bpftrace;
pub mod chrome;
pub mod counts;
pub mod folded;
pub mod nsys;
pub mod otlp;
pub mod perf;
pub mod perfetto;
pub mod pprof;
pub mod rocpd;
pub mod rocprofv3;
pub mod speedscope;
pub mod timemory;

use serde::{Deserialize, Serialize};

use crate::FormatSpec;

macro_rules! formats {
    ($($name:ident => $spec:path,)*) => {
        /// A format of a profiler's output. A description names it in kebab case.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Format {
            $($name,)*
        }

        impl Format {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn spec(self) -> &'static FormatSpec {
                match self {
                    $(Self::$name => &$spec,)*
                }
            }
        }
    };
}

formats! {
    Folded => folded::SPEC,
    Pprof => pprof::SPEC,
    Perf => perf::SPEC,
    Otlp => otlp::SPEC,
    Nsys => nsys::SPEC,
    Rocpd => rocpd::SPEC,
    Timemory => timemory::SPEC,
    Counts => counts::SPEC,
    Rocprofv3 => rocprofv3::SPEC,
    Perfetto => perfetto::SPEC,
    Chrome => chrome::SPEC,
    PerfScript => perf::script::SPEC,
    Speedscope => speedscope::SPEC,
    Bpftrace => bpftrace::SPEC,
}
