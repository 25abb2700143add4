//! Whether the node has what a profiler needs.

pub mod access;
mod amd;
mod folder;
pub mod kernel;
#[cfg(test)]
mod tests;

use crate::judge::causes;
use crate::profiler::need::Need;
use crate::record::node::{NodeFacts, Tried};
use crate::report::check::{Finding, Status};

/// A failure for the first of these needs that the node does not meet.
pub fn unmet(facts: &NodeFacts, needs: &[Need]) -> Option<Finding> {
    needs.iter().filter_map(|need| finding(facts, *need)).find(|finding| finding.status == Status::Fail)
}

/// Gives `None` where the facts do not cover the need.
pub fn finding(facts: &NodeFacts, need: Need) -> Option<Finding> {
    Some(match need {
        Need::Linux(major, minor) => kernel::at_least(facts, major, minor),
        Need::Bpf => match kernel::known_bad(&facts.kernel) {
            Some(finding) => finding,
            None => access::bpf(facts)?,
        },
        Need::PerfEvents => access::perf_events(facts)?,
        Need::CpuPerfEvents => access::cpu_perf_events(facts)?,
        Need::Btf => kernel::btf(facts.btf?),
        Need::Tracefs => kernel::tracefs(facts.tracefs.as_ref()?),
        Need::Kallsyms => kernel::kallsyms(facts)?,
        Need::InitialPidNamespace => kernel::pid_namespace(facts.initial_pid_namespace?),
        Need::Tmpdir => folder::tmpdir(facts.tmpdir.as_ref()?),
        Need::Tmp => folder::tmp(facts.tmp.as_ref()?),
        Need::Shm => folder::shm(facts.shm.as_ref()?),
        Need::Loopback => match facts.loopback.as_ref()? {
            Tried::Worked => Finding::pass("127.0.0.1 takes connections"),
            Tried::Failed(error) => causes::LOOPBACK.fail(format!("no connection to 127.0.0.1: {error}")),
        },
        Need::SelinuxPermissive if facts.selinux_enforcing? => causes::SELINUX.fail("SELinux is enforcing"),
        Need::SelinuxPermissive => Finding::pass("SELinux is not enforcing"),
        Need::Kfd => amd::kfd(facts.kfd.as_ref()?),
        Need::AmdSmi => amd::smi(facts.amd_smi.as_ref()?),
        Need::CudaDriver | Need::Cupti => return None,
    })
}
