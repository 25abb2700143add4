//! An agent that is running.

use selftest_bpf::Inventory;
use selftest_protocol::INJECTION_VARIABLE;

use super::{Findings, unreadable};
use crate::judge::causes;
use crate::judge::node::access::lacks;
use crate::judge::node::kernel;
use crate::profiler::candidates::{Candidate, CandidateProfilers, is_called};
use crate::profiler::need::Need;
use crate::record::doctor::process::{AgentFlags, RunningAgent};
use crate::record::node::Capability;
use crate::report::check::{Finding, Status};
use crate::units::Bytes;

/// What is asked of an agent that we have no description of.
const ANY_AGENT: [Need; 2] = [Need::Bpf, Need::InitialPidNamespace];
/// zymtrace's guide names this rate as a cause of OOM kills. Its default is 19.
const HIGH_RATE: u32 = 99;

pub fn judge(findings: &mut Findings, candidates: &CandidateProfilers, agent: &RunningAgent) {
    let profiler = match &candidates.named {
        Some(named) => Some(named),
        None => candidates.built_in.iter().find(|candidate| is_agent_of(agent, candidate)),
    };
    let needs: &[Need] = match profiler {
        Some(profiler) => &profiler.needs,
        None => &ANY_AGENT,
    };
    let is_attached = is_seen_attached(agent);

    findings.if_passed.push(format!("agent {} is attached", agent.pid));
    findings.require("agent.running", running(agent));
    if let Some(finding) = kernel::known_bad(&agent.kernel) {
        findings.require_if(needs.contains(&Need::Bpf), "agent.kernel", finding);
    }
    findings.require_if(needs.contains(&Need::Bpf), "agent.capabilities", capabilities(agent));
    findings.require("agent.confinement", confinement(agent));
    findings.require_if(
        needs.contains(&Need::InitialPidNamespace),
        "agent.pid-namespace",
        pid_namespace(agent),
    );
    let tracefs = tracefs(agent);
    if profiler.is_none() && agent.inventory.is_some() && !is_attached && !tracefs.holds() {
        // An agent that we do not know may need tracefs, and it has attached nothing.
        findings.optional("agent.tracefs", tracefs.with_status(Status::Warn));
    } else {
        findings.require_if(needs.contains(&Need::Tracefs), "agent.tracefs", tracefs);
    }
    // An agent reads these two when it starts, so one that is attached has had them.
    findings.require_if(needs.contains(&Need::Btf) && !is_attached, "agent.btf", btf(agent));
    findings.require_if(needs.contains(&Need::Kallsyms) && !is_attached, "agent.kallsyms", kallsyms(agent));
    findings.require("agent.memory", memory(agent));
    findings.require("agent.attached", attached(agent));
    findings.optional("agent.settings", settings(agent));
    if let Some(finding) = flags(&agent.flags) {
        findings.optional("agent.flags", finding);
    }
    if let Some(profiler) = profiler
        && profiler.extracts_library
        && !profiler.library_places.is_empty()
    {
        findings.optional("agent.gpu", extracted_library(agent, profiler));
    }
}

fn is_agent_of(agent: &RunningAgent, profiler: &Candidate) -> bool {
    profiler.process_names.iter().chain(&profiler.program).any(|name| is_called(&agent.name, name))
}

fn running(RunningAgent { pid, name, stopped, .. }: &RunningAgent) -> Finding {
    if *stopped {
        causes::AGENT_NOT_RUNNING
            .fail(format!("pid {pid}, {name}, was stopped by a signal"))
            .with_fix(format!("If nobody meant to stop it, run: kill -CONT {pid}"))
    } else {
        Finding::pass(format!("pid {pid}, {name}"))
    }
}

/// A sampler's program is joined to a perf event, and often has no link.
fn is_seen_attached(agent: &RunningAgent) -> bool {
    agent.inventory.as_ref().is_some_and(|held| held.perf_events > 0 || !held.links.is_empty())
}

fn capabilities(agent: &RunningAgent) -> Finding {
    if agent.credentials.may_load_samplers() {
        Finding::pass("it may load and attach BPF programs")
    } else if is_seen_attached(agent) {
        Finding::pass("it has few capabilities now, and is attached")
    } else {
        causes::NO_PRIVILEGES.fail(lacks(&agent.credentials, "CAP_BPF and CAP_PERFMON"))
    }
}

/// What a filter or a policy allows cannot be read from outside, so they are blamed only for an agent that holds nothing.
fn confinement(agent: &RunningAgent) -> Finding {
    let who = &agent.credentials;
    let is_attached = is_seen_attached(agent);
    if agent.kernel.lockdown.as_deref() == Some("confidentiality") && !is_attached {
        return causes::LOCKDOWN.fail("the kernel is in confidentiality lockdown");
    }
    let holds_nothing = agent.inventory == Some(Inventory::default());
    let status = if holds_nothing && who.may_load_samplers() { Status::Fail } else { Status::Warn };
    match &who.confined_as {
        None if !who.seccomp_filter => Finding::pass("no seccomp filter and no security label"),
        _ if is_attached => Finding::pass("it is confined, and attached all the same"),
        Some(label) if !who.seccomp_filter => {
            causes::LSM.finding(status, format!("it is confined as {label}, and was not seen to attach"))
        }
        _ => {
            causes::SECCOMP.finding(status, "it has a seccomp filter, and was not seen to attach").inferred()
        }
    }
}

fn pid_namespace(agent: &RunningAgent) -> Finding {
    match agent.initial_pid_namespace {
        Some(is_initial) => kernel::pid_namespace(is_initial),
        None => unreadable("its namespace"),
    }
}

fn tracefs(agent: &RunningAgent) -> Finding {
    match &agent.tracefs {
        Some(tracefs) => kernel::tracefs(tracefs),
        None => unreadable("its mounts"),
    }
}

fn btf(agent: &RunningAgent) -> Finding {
    match agent.btf {
        Some(is_present) => kernel::btf(is_present),
        None => unreadable("its root"),
    }
}

fn kallsyms(agent: &RunningAgent) -> Finding {
    let open_to_all = agent.kernel.kptr_restrict == Some(0) && agent.kernel.perf_event_paranoid <= Some(1);
    match agent.kernel.kptr_restrict {
        Some(2..) => causes::KALLSYMS_HIDDEN.fail("kptr_restrict is 2"),
        _ if open_to_all || agent.credentials.has(Capability::Syslog) => {
            Finding::pass("it may read kernel addresses")
        }
        _ => causes::KALLSYMS_HIDDEN.fail("it lacks CAP_SYSLOG"),
    }
}

fn attached(agent: &RunningAgent) -> Finding {
    let Some(held) = &agent.inventory else { return unreadable("its descriptors") };
    let programs = held.programs.len();
    let links = held.links.len();
    let events = held.perf_events;
    let observed = format!("BPF programs {programs}, links {links}, perf events {events}");
    if is_seen_attached(agent) {
        Finding::pass(observed)
    } else {
        causes::NOT_SAMPLING.fail(format!("nothing is attached: {observed}"))
    }
}

/// BPF maps count against the limit and are not in the RSS, so the cgroup's own account decides.
fn memory(agent: &RunningAgent) -> Finding {
    let in_maps = agent
        .inventory
        .as_ref()
        .map(|held| held.maps.iter().map(|map| map.memory_bytes).fold(0, u64::saturating_add));
    let parts = [
        ("RSS", agent.resident_bytes),
        ("BPF maps", in_maps),
        ("limit", agent.limit_bytes),
        ("room", agent.room_bytes),
    ];
    let parts: Vec<_> =
        parts.iter().filter_map(|(name, size)| Some(format!("{name} {}", Bytes((*size)?)))).collect();
    let observed = parts.join(", ");
    if let Some(kills @ 1..) = agent.oom_kills {
        let has_limit = agent.limit_bytes.is_some() && agent.room_bytes.is_some();
        let status = if has_limit { Status::Fail } else { Status::Warn };
        let observed = format!("OOM kills in its cgroup: {kills}; {observed}");
        return causes::AGENT_OOM_KILLED.finding(status, observed).inferred();
    }
    match (agent.limit_bytes, agent.room_bytes) {
        (Some(limit), Some(room)) if room < limit / 10 => causes::NEAR_LIMIT.warn(observed),
        _ => Finding::pass(observed),
    }
}

fn settings(agent: &RunningAgent) -> Finding {
    let Some(variables) = &agent.variables else { return unreadable("its environment") };
    let names: Vec<&str> = variables.keys().map(String::as_str).collect();
    if names.is_empty() {
        Finding::pass("it has none of the workload's variables")
    } else {
        misplaced(&names)
    }
}

/// `names` are those of the workload's variables that an agent has.
pub fn misplaced(names: &[&str]) -> Finding {
    let cause = if names == [INJECTION_VARIABLE] { causes::UNSET } else { causes::NOT_REQUESTED };
    let list = names.join(" and ");
    cause
        .warn(format!("the agent has {list}, which only works on the workload"))
        .with_fix(format!("Set {list} on the workload, and restart the workload."))
}

fn flags(flags: &AgentFlags) -> Option<Finding> {
    let fix =
        "Give --nvml-path the driver's libnvidia-ml.so.1, as the agent sees it, or use --nvml-auto-scan.";
    if flags.has_nvml_file == Some(false) {
        return Some(
            causes::NVML_MISSING.warn("the file of its --nvml-path is not in its root").with_fix(fix),
        );
    }
    if flags.has_gpu_metrics && !flags.has_nvml_path && !flags.scans_for_nvml {
        let finding =
            causes::NVML_MISSING.warn("it has GPU metrics on, and neither --nvml-path nor --nvml-auto-scan");
        return Some(finding.inferred().with_fix(fix));
    }
    let rate = flags.samples_per_sec?;
    let observed = format!("it takes {rate} samples a second");
    if rate < HIGH_RATE {
        return Some(Finding::pass(observed));
    }
    Some(causes::WRONG_RATE.warn(observed).with_fix("Its memory and its uploads grow with the rate. If it is short of memory, lower --samples-per-second to about 20."))
}

fn extracted_library(agent: &RunningAgent, profiler: &Candidate) -> Finding {
    match profiler.library_places.iter().find(|path| agent.libraries.contains(path)) {
        Some(path) => Finding::pass(path.display().to_string()),
        None => {
            causes::GPU_DISABLED.warn("its CUDA library has not been extracted, so it profiles the CPU only")
        }
    }
}
