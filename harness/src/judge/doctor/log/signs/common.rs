//! Lines that any program may print: those of logging libraries, gRPC, the kernel and Kubernetes.

use super::Meaning::{Error, Names, Unexplained};
use super::Topic::{Backend, Output, Sampling, Start};
use super::{Sign, sign};
use crate::judge::causes;

#[rustfmt::skip]
pub const SIGNS: &[Sign] = &[
    sign(110, Start, Names(causes::AGENT_OOM_KILLED), &["oomkilled"]),
    sign(130, Backend, Names(causes::AUTH_TOKEN), &[
        "unauthorized", "unauthenticated", "forbidden", "code = permissiondenied",
    ]),
    sign(150, Backend, Names(causes::BACKEND_UNREACHABLE), &[
        "connection refused", "dns lookup failed", "no such host", "no route to host", "dial tcp",
        "handshake failed", "not look like a tls handshake", "name resolver error",
        "failed to setup grpc connection",
    ]),
    sign(160, Start, Names(causes::WRONG_WORKLOAD), &[
        "failed to find python version from target process", "failed to find a python interpreter",
        "no python processes found",
    ]),
    sign(338, Sampling, Names(causes::MEMLOCK), &["permission error mapping pages"]),
    sign(339, Sampling, Names(causes::PERF_PARANOID), &["perf_event_paranoid' is currently set to"]),
    sign(340, Sampling, Names(causes::PERF_PARANOID), &[
        "perf_event_paranoid setting is 3", "perf_event_paranoid setting is 4",
    ]),
    sign(401, Start, Unexplained, &["level=fatal", "\"level\":\"fatal\"", "fata["]),
    sign(411, Output, Unexplained, &["terminate called after throwing"]),
    sign(420, Start, Error, &[
        "level=error", "\"level\":\"error\"", "\"level\": \"error\"", "erro[", "[error]", "[critical]",
        "panic: ",
    ]),
];
