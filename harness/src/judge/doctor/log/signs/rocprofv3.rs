//! Lines of rocprofv3.

use super::Meaning::{Caveat, Names, Suggests, Symptom, Works};
use super::Topic::{Gpu, Output, Start};
use super::{Sign, sign};
use crate::judge::causes;

#[rustfmt::skip]
pub const SIGNS: &[Sign] = &[
    sign(212, Start, Names(causes::BAD_SETTINGS), &[
        "no tracing options were enabled", "fatal error: no application provided", "does not have a recognized extension",
    ]),
    sign(213, Output, Names(causes::NO_REPORT), &["already exists and is not a directory"]),
    sign(214, Gpu, Suggests(causes::SUBSCRIBER_CONFLICT, "another tool was loaded before it"), &[
        "not primary tool", "rocprofiler_force_configure failed",
    ]),
    sign(329, Gpu, Caveat(causes::DATA_LOST, "some counters are missing"), &["exceeded maximum counter capacity"]),
    sign(391, Output, Symptom(causes::CRASHED, causes::CRASHED.fix), &["rocprofv3 caught signal"]),
    sign(476, Output, Works, &["opened result file: "]),
];
