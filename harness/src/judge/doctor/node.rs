//! The node. Only what the profiler needs can fail.

use selftest_bpf::OLDEST_LINUX;

use super::{Findings, PcSampling, nvidia, profiler};
use crate::judge::causes::{self, Cause};
use crate::judge::node::finding;
use crate::plan::doctor::needs_looked_at;
use crate::profiler::candidates::Candidate;
use crate::profiler::need::Need;
use crate::record::doctor::node::ExaminedNode;
use crate::record::node::{Capability, NodeFacts};
use crate::report::check::{Finding, Status};

pub fn judge(findings: &mut Findings, profiler: &Candidate, node: &ExaminedNode, pc_sampling: PcSampling) {
    findings.if_passed.push(format!("the node has what {} needs", profiler.name));
    for need in needs_looked_at(&profiler.needs) {
        judge_need(findings, profiler, &node.facts, need);
    }
    judge_our_own_sampler(findings, profiler, &node.facts);
    nvidia::judge(findings, profiler, node, pc_sampling);
    if let Some(chosen) = &node.chosen {
        profiler::judge(findings, profiler, node, chosen);
    }
}

fn judge_need(findings: &mut Findings, profiler: &Candidate, facts: &NodeFacts, need: Need) {
    let Some(name) = check_name(need) else { return };
    let needed = profiler.needs.contains(&need);
    let finding = match finding(facts, need) {
        Some(finding) => finding,
        None => causes::UNKNOWN.inconclusive("not checked: it could not be tried"),
    };
    let has_no_amd_gpu = facts.kfd.as_ref().is_some_and(|kfd| !kfd.has_gpu);
    match need {
        // ROCm's profiler works on a CPU too, and most nodes have no AMD GPU.
        Need::Kfd | Need::AmdSmi if has_no_amd_gpu && !needed => {}
        Need::Kfd if has_no_amd_gpu => {
            findings.if_passed.push("on the CPU only: it has no AMD GPU".into());
            findings.optional(name, finding.with_status(Status::Skip));
        }
        Need::AmdSmi if has_no_amd_gpu => findings.unrelated(name, &finding),
        _ if is_for_lack_of_root(facts, need, &finding) => {
            if needed {
                findings.require(name, not_checked_without_root(causes::NO_PRIVILEGES, &finding));
            }
        }
        Need::PerfEvents
            if needed && finding.is(causes::PERF_PARANOID) && has_more_rights_than_us(profiler, facts) =>
        {
            findings.require(name, not_checked_without_root(causes::PERF_PARANOID, &finding));
        }
        _ => findings.require_if(needed, name, finding),
    }
}

fn not_checked_without_root(cause: Cause, refusal: &Finding) -> Finding {
    cause.inconclusive(format!("not checked without root: {}", refusal.observed))
}

/// A profiler that needs BPF is run with privileges, and the paranoid level does not bind those.
fn has_more_rights_than_us(profiler: &Candidate, facts: &NodeFacts) -> bool {
    profiler.needs.contains(&Need::Bpf) && facts.caller.uid != 0 && !facts.caller.may_load_samplers()
}

/// That the kernel is too old for our own sampler is no fault of the node.
fn judge_our_own_sampler(findings: &mut Findings, profiler: &Candidate, facts: &NodeFacts) {
    let (major, minor) = OLDEST_LINUX;
    if profiler.is_embedded && facts.kernel.is_before(major, minor) {
        let release = &facts.kernel.release;
        let observed = format!("Linux {release} is before {major}.{minor}: our own sampler may not load");
        findings.require("node.kernel", causes::KERNEL_TOO_OLD.inconclusive(observed));
    }
}

/// An agent runs as root, so what a plain user is refused says nothing about the node.
fn is_for_lack_of_root(facts: &NodeFacts, need: Need, finding: &Finding) -> bool {
    let hidden_from_us = need == Need::Kallsyms
        && finding.is(causes::KALLSYMS_HIDDEN)
        && facts.kernel.kptr_restrict < Some(2)
        && !facts.caller.has(Capability::Syslog);
    facts.caller.uid != 0 && (finding.is(causes::NO_PRIVILEGES) || hidden_from_us)
}

/// The driver and CUPTI have no check here, since [`nvidia`] judges them.
fn check_name(need: Need) -> Option<&'static str> {
    Some(match need {
        Need::Linux(..) => "node.kernel",
        Need::Bpf => "node.bpf",
        Need::PerfEvents => "node.perf-events",
        Need::CpuPerfEvents => "node.cpu-perf-events",
        Need::Btf => "node.btf",
        Need::Tracefs => "node.tracefs",
        Need::Kallsyms => "node.kallsyms",
        Need::InitialPidNamespace => "node.pid-namespace",
        Need::Tmpdir => "node.tmpdir",
        Need::Tmp => "node.tmp",
        Need::Shm => "node.shm",
        Need::SelinuxPermissive => "node.selinux",
        Need::Loopback => "node.loopback",
        Need::Kfd => "gpu.kfd",
        Need::AmdSmi => "gpu.amd-smi",
        Need::CudaDriver | Need::Cupti => return None,
    })
}
