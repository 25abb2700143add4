//! Loads our probes, unless that could lock up the node or kill us.

use selftest_bpf::access::Outcome;
use selftest_bpf::{Error, FamilyProbes, OLDEST_LINUX, Probes};

use crate::profiler::need::Need;
use crate::record::node::{Attempt, NodeFacts};

/// Gathers the facts that explain a refusal of our probes, or of an agent that we start.
pub fn access() -> NodeFacts {
    super::examine(&[Need::Bpf, Need::PerfEvents, Need::CpuPerfEvents])
}

pub fn load() -> Result<Probes, Error> {
    load_if_safe(Probes::load)
}

/// Loads the probes that follow the processes of a user's job.
pub fn load_for_family() -> Result<FamilyProbes, Error> {
    load_if_safe(FamilyProbes::load)
}

fn load_if_safe<P>(load: fn() -> Result<P, Error>) -> Result<P, Error> {
    let facts = super::examine(&[Need::Bpf]);
    let release = &facts.kernel.release;
    if facts.kernel.locks_up() {
        return Err(refusal(format!("Linux {release} can lock up under eBPF sampling")));
    }
    if let Some(Attempt { outcome: Outcome::Killed(_), .. }) = facts.bpf {
        return Err(refusal("the call kills its caller".into()));
    }
    log::info!("loading the probes");
    let (major, minor) = OLDEST_LINUX;
    match load() {
        // The kernel's own words, such as "invalid func unknown#130", would tell nobody why.
        Err(error) if facts.kernel.is_before(major, minor) && !error.is_denied() => {
            let detail = format!("Linux {release} is before {major}.{minor}: {}", error.detail);
            Err(Error { detail, ..error })
        }
        loaded => loaded,
    }
}

fn refusal(detail: String) -> Error {
    Error { call: "load the probes".into(), errno: None, detail }
}
