//! Lines of the zymtrace agent and its CUDA library.

use super::Meaning::{Identifies, Names, Works};
use super::Topic::{Backend, Gpu, License, Start};
use super::{Sign, sign};
use crate::judge::causes;

#[rustfmt::skip]
pub const SIGNS: &[Sign] = &[
    sign(120, License, Names(causes::LICENSE), &[
        "license expired", "license has expired", "license is expired", "expired license", "license invalid",
        "license is invalid", "invalid license", "license is not valid", "licence expired",
        "license key & expired", "license key & invalid",
    ]),
    sign(440, License, Works, &["license is valid until", "enabling features from license"]),
    sign(450, Backend, Works, &["streaming connection established"]),
    sign(460, Gpu, Works, &["intercepted zymtrace implant"]),
    sign(511, Start, Identifies("it shows a start, and nothing of how that went"), &[
        "loaded zymtrace cuda profiler", "connecting to ingest at",
    ]),
    sign(441, License, Works, &["license is valid"]),
    sign(451, Backend, Works, &["established & connection"]),
];
