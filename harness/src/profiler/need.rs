//! What a profiler needs of the node.

use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    /// `perf_event_open` on one's own children, and its mapping.
    PerfEvents,
    /// `TMPDIR`, or `/tmp` where that is not set.
    Tmpdir,
    /// `/tmp` itself, whatever `TMPDIR` says.
    Tmp,
    Shm,
    Loopback,
    /// `/dev/kfd`, a render node and the topology, for an AMD GPU.
    Kfd,
    AmdSmi,
}
