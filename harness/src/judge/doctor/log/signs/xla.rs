//! Lines of XLA's profiler, as TensorFlow and JAX print them.

use super::Meaning::{Caveat, Names, Symptom, Works};
use super::Topic::Gpu;
use super::{Sign, sign};
use crate::judge::causes;

#[rustfmt::skip]
pub const SIGNS: &[Sign] = &[
    sign(291, Gpu, Names(causes::CUPTI_MISSING), &["cupti could not be loaded or symbol could not be found"]),
    sign(302, Gpu, Names(causes::SUBSCRIBER_CONFLICT), &["another profiler session active", "only one profile may be run at a time"]),
    sign(326, Gpu, Caveat(causes::DATA_LOST, "some kernels are missing"), &["dropped & activity records"]),
    sign(373, Gpu, Symptom(causes::CUPTI_ERROR, causes::CUPTI_ERROR.fix), &["cupti & ignored due to a previous error"]),
    sign(374, Gpu, Symptom(causes::DATA_EMPTY, "Check that the program uses the GPU while the profiler is on."), &[
        "collected 0 callback api events and 0 activity events",
    ]),
    sign(473, Gpu, Works, &["gputracer has collected"]),
];
