//! Lines of Grafana Alloy's `pyroscope.ebpf` and `pyroscope.write`.

use super::Meaning::{Names, Symptom, Unexplained, Works};
use super::Topic::{Backend, Output, Start};
use super::{Sign, sign};
use crate::judge::causes;

#[rustfmt::skip]
pub const SIGNS: &[Sign] = &[
    sign(106, Start, Names(causes::BAD_SETTINGS), &["could not perform the initial load successfully"]),
    sign(128, Output, Names(causes::DATA_LOST), &["resource_exhausted & push", "ingestion rate limit"]),
    sign(385, Output, Symptom(causes::DATA_EMPTY, "Check that the component has targets, and that Alloy sees the node's pids."), &[
        "pprof report successful & count=0",
    ]),
    sign(403, Start, Unexplained, &["failed to start profiling session", "ebpf profiling session start:"]),
    sign(432, Backend, Works, &["pprof report successful"]),
];
