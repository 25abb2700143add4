//! What shows before an agent has any pod: its DaemonSet, its chart's output, and the kernels of the nodes.

use super::{AgentPod, about, agent, agent_in};
use crate::judge::causes;
use crate::judge::doctor::Findings;
use crate::judge::node::kernel::known_bad;
use crate::profiler::candidates::{Candidate, CandidateProfilers};
use crate::profiler::need::Need;
use crate::record::doctor::pods::{Cluster, Container, Node, Pod, Template};
use crate::record::node::{Kernel, release_numbers};
use crate::report::check::{Finding, Status};

pub fn judge(findings: &mut Findings, candidates: &CandidateProfilers, cluster: &Cluster) {
    for Template { pod, desired, ready } in &cluster.templates {
        let Some(container) = agent_in(candidates, pod) else { continue };
        if let Some(desired) = *desired {
            findings
                .require("pods.daemonset", about(&pod.title(), readiness(pod, desired, ready.unwrap_or(0))));
        }
        if cluster.pods.is_empty() {
            let not_seen = causes::AGENT_NOT_RUNNING.inconclusive("it has no pod");
            let finding = agent::spec(AgentPod { pod, container }, &not_seen);
            findings.require("pods.agent-spec", about(&pod.title(), finding));
            if let Some(finding) = no_place_for_library(candidates, pod, container) {
                findings.optional("pods.agent-gpu", about(&pod.title(), finding));
            }
        }
    }
}

pub fn judge_nodes(findings: &mut Findings, candidates: &CandidateProfilers, cluster: &Cluster) {
    let pods = cluster.pods.iter().chain(cluster.templates.iter().map(|template| &template.pod));
    let names: Vec<&str> =
        pods.filter(|pod| agent_in(candidates, pod).is_some()).map(|pod| &*pod.name).collect();
    let is_deployed = |candidate: &&Candidate| names.iter().any(|name| name.contains(&candidate.name));
    let profiler = candidates.named.as_ref().or(candidates.built_in.iter().find(is_deployed));
    for node in &cluster.nodes {
        findings.require("pods.node-kernel", about(&node.name, kernel(node, profiler)));
    }
}

fn readiness(pod: &Pod, desired: u64, ready: u64) -> Finding {
    if desired == 0 {
        causes::AGENT_NOT_RUNNING
            .fail("its DaemonSet selects no node")
            .with_fix("Compare its nodeSelector and tolerations with the nodes' labels and taints.")
    } else if ready < desired {
        causes::AGENT_NOT_RUNNING
            .fail(format!("{ready} of its {desired} pods are ready"))
            .with_fix(format!("See why: kubectl describe daemonset {}", pod.kubectl_arguments()))
    } else {
        Finding::pass(format!("all its {desired} pods are ready"))
    }
}

/// A chart with GPU profiling on gives the agent a folder of the node, into which it extracts its library.
fn no_place_for_library(
    candidates: &CandidateProfilers,
    pod: &Pod,
    container: &Container,
) -> Option<Finding> {
    let is_it =
        |it: &&Candidate| it.extracts_library && (candidates.named.is_some() || pod.name.contains(&it.name));
    let places = &candidates.all().iter().find(is_it)?.library_places;
    let mut folders = container.mounts.iter().filter_map(|mount| mount.host_path.as_ref());
    if folders.any(|folder| places.iter().any(|place| place.starts_with(folder))) {
        return None;
    }
    Some(
        causes::GPU_DISABLED
            .warn("it mounts no folder of the node for its CUDA library, so it profiles the CPU only"),
    )
}

/// A distribution may have backported what an agent needs, which only the node itself can show.
fn kernel(node: &Node, profiler: Option<&Candidate>) -> Finding {
    let upstream = release_numbers(&node.kernel);
    let kernel = Kernel { release: node.kernel.clone(), upstream, ..Kernel::default() };
    if let Some(finding) = known_bad(&kernel) {
        // Debian and Ubuntu write 0 for the patch level, whatever fixes they have.
        let status = if matches!(upstream, Some([_, _, 0])) { Status::Warn } else { Status::Fail };
        return finding.with_status(status).inferred();
    }
    for need in profiler.iter().flat_map(|profiler| &profiler.needs) {
        if let Need::Linux(major, minor) = *need
            && kernel.is_before(major, minor)
        {
            let observed = format!("its kernel is {}, and the agent needs {major}.{minor}", node.kernel);
            let has_backports = node.kernel.contains(".el");
            let finding = if has_backports {
                causes::KERNEL_TOO_OLD.warn(observed)
            } else {
                causes::KERNEL_TOO_OLD.fail(observed)
            };
            return finding.inferred();
        }
    }
    Finding::pass(format!("its kernel is {}", node.kernel))
}
