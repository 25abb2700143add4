//! Lines of parca-agent, beyond those of the OpenTelemetry agent inside it.

use super::Meaning::{Caveat, Names, Unexplained};
use super::Topic::{Output, Start};
use super::{Sign, sign};
use crate::judge::causes;

#[rustfmt::skip]
pub const SIGNS: &[Sign] = &[
    sign(31, Start, Names(causes::NO_TRACEFS), &["check that debugfs is mounted"]),
    sign(107, Start, Names(causes::BAD_SETTINGS), &[
        "failed to parse flags", "failed to parse the included tracers", "failed to read config:",
    ]),
    sign(336, Output, Caveat(causes::UNRESOLVED, "the backend may lack the symbols"), &["running symbol uploader failed"]),
    sign(337, Output, Caveat(causes::DATA_LOST, "its offline file may be damaged"), &["error producing offline mode file"]),
    sign(404, Start, Unexplained, &["failed to load bpf object", "failed to start reporting"]),
];
