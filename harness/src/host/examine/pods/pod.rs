//! Draws the facts that the checks need from one pod.

use std::collections::{BTreeMap, HashMap};

use selftest_protocol::INJECTION_VARIABLE;
use serde_json::Value;

use super::fields::{list, lowercase, lowercase_list, object, text, time};
use super::messages;
use crate::profiler::candidates::{CandidateProfilers, is_on};
use crate::record::doctor::pods::{
    Container, ContainerStatus, InjectionVariable, Mount, Pod, Termination, Waiting,
};
use crate::text::masked;

pub fn read(pod: &Value, candidates: &CandidateProfilers) -> Pod {
    let volumes = Volumes::of(pod);
    let containers = list(pod, "/spec/containers").iter();
    let statuses =
        list(pod, "/status/initcontainerstatuses").iter().chain(list(pod, "/status/containerstatuses"));
    Pod {
        name: lowercase(pod, "/metadata/name"),
        namespace: lowercase(pod, "/metadata/namespace"),
        node: lowercase(pod, "/spec/nodename"),
        // Either label may be there, and a missing one is empty.
        component: lowercase(pod, "/metadata/labels/component")
            .max(lowercase(pod, "/metadata/labels/app.kubernetes.io~1component")),
        phase: lowercase(pod, "/status/phase"),
        started: time(pod, "/status/starttime"),
        host_pid: lowercase(pod, "/spec/hostpid") == "true",
        containers: containers.map(|each| container(each, pod, &volumes, candidates)).collect(),
        statuses: statuses.map(status).collect(),
    }
}

fn container(
    container: &Value,
    pod: &Value,
    volumes: &Volumes,
    candidates: &CandidateProfilers,
) -> Container {
    let command =
        [lowercase_list(container, "/command"), lowercase_list(container, "/args")].concat().join(" ");
    let program = command.split(' ').next().unwrap_or_default();
    let image = lowercase(container, "/image");
    let user = text(container, "/securitycontext/runasuser").or(text(pod, "/spec/securitycontext/runasuser"));
    let capabilities = lowercase_list(container, "/securitycontext/capabilities/add");
    let claims = gpu_claims(container, pod);
    let gpu_is_amd = asks_for(container, "amd.com/") || claims.iter().any(|claim| claim.contains("amd"));
    Container {
        name: lowercase(container, "/name"),
        runs_an_agent: candidates.names_an_agent(&image) || candidates.names_an_agent(program),
        injection_variable: injection_variable(container),
        command_mentions_injection: command.contains(&INJECTION_VARIABLE.to_lowercase()),
        pc_switches: pc_switches(container, candidates),
        has_env_from: !list(container, "/envfrom").is_empty(),
        asks_for_gpu: gpu_is_amd || asks_for(container, "nvidia.com/") || !claims.is_empty(),
        gpu_is_amd,
        privileged: lowercase(container, "/securitycontext/privileged") == "true",
        runs_as_other_than_root: user.is_some_and(|user| user != "0"),
        capabilities: capabilities
            .iter()
            .map(|name| name.trim_start_matches("cap_").to_uppercase())
            .collect(),
        mounts: list(container, "/volumemounts").iter().map(|each| volumes.mount(each)).collect(),
    }
}

/// The container's entry for a variable. Of two with the same name, Kubernetes takes the last.
fn variable<'a>(container: &'a Value, name: &str) -> Option<&'a Value> {
    list(container, "/env").iter().rfind(|entry| lowercase(entry, "/name").to_uppercase() == name)
}

fn injection_variable(container: &Value) -> Option<InjectionVariable> {
    let entry = variable(container, INJECTION_VARIABLE)?;
    if entry.get("valuefrom").is_some() {
        return Some(InjectionVariable::ValueFrom);
    }
    Some(InjectionVariable::Value(masked(text(entry, "/value").unwrap_or_default())))
}

fn pc_switches(container: &Value, candidates: &CandidateProfilers) -> BTreeMap<String, bool> {
    let mut switches = BTreeMap::new();
    for name in candidates.pc_switches() {
        if let Some(entry) = variable(container, name) {
            let may_be_on =
                entry.get("valuefrom").is_some() || is_on(text(entry, "/value").unwrap_or_default());
            switches.insert(name.to_owned(), may_be_on);
        }
    }
    switches
}

fn asks_for(container: &Value, maker: &str) -> bool {
    let lists = ["/resources/limits", "/resources/requests"].map(|path| container.pointer(path)?.as_object());
    lists.into_iter().flatten().flatten().any(|(name, count)| name.starts_with(maker) && count != "0")
}

/// The names of its claims under Dynamic Resource Allocation. A pod does not say what kind of device a claim is for, so
/// each counts unless its names speak of a network.
fn gpu_claims(container: &Value, pod: &Value) -> Vec<String> {
    let mut claims = Vec::new();
    for claim in list(container, "/resources/claims") {
        let mut names = lowercase(claim, "/name");
        if let Some(of_pod) =
            list(pod, "/spec/resourceclaims").iter().find(|it| lowercase(it, "/name") == names)
        {
            names += &format!(
                "-{}-{}",
                lowercase(of_pod, "/resourceclaimname"),
                lowercase(of_pod, "/resourceclaimtemplatename")
            );
        }
        if !names.split('-').any(|word| ["nic", "net", "network", "rdma", "imex", "domain"].contains(&word)) {
            claims.push(names);
        }
    }
    claims
}

/// A pod's volumes, by name.
struct Volumes<'a>(HashMap<String, Volume<'a>>);

struct Volume<'a> {
    source: &'a Value,
    mounts: usize,
}

impl<'a> Volumes<'a> {
    fn of(pod: &'a Value) -> Self {
        let mut volumes = HashMap::new();
        for source in list(pod, "/spec/volumes") {
            volumes.entry(lowercase(source, "/name")).or_insert(Volume { source, mounts: 0 });
        }
        let containers = list(pod, "/spec/initcontainers").iter().chain(list(pod, "/spec/containers"));
        for mount in containers.flat_map(|container| list(container, "/volumemounts")) {
            if let Some(volume) = volumes.get_mut(&lowercase(mount, "/name")) {
                volume.mounts += 1;
            }
        }
        Self(volumes)
    }

    fn mount(&self, mount: &Value) -> Mount {
        let at = text(mount, "/mountpath").unwrap_or_default().into();
        let Some(volume) = self.0.get(&lowercase(mount, "/name")) else {
            return Mount { at, host_path: None, stays_empty: false };
        };
        let sub_path = text(mount, "/subpath").unwrap_or_default();
        Mount {
            at,
            host_path: text(volume.source, "/hostpath/path").map(|path| format!("{path}/{sub_path}")),
            stays_empty: volume.source.get("emptydir").is_some() && volume.mounts == 1,
        }
    }
}

fn status(status: &Value) -> ContainerStatus {
    let ended = object(status, "/state/terminated").or(object(status, "/laststate/terminated"));
    ContainerStatus {
        name: lowercase(status, "/name"),
        restarts: lowercase(status, "/restartcount").parse().unwrap_or(0),
        running: object(status, "/state/running").is_some(),
        started: time(status, "/state/running/startedat"),
        waiting: object(status, "/state/waiting").map(|waiting| Waiting {
            reason: lowercase(waiting, "/reason"),
            pull_failure: messages::pull_failure(&lowercase(waiting, "/message")),
        }),
        ended: ended.map(|ended| Termination {
            reason: lowercase(ended, "/reason"),
            exit_code: lowercase(ended, "/exitcode").parse().unwrap_or(0),
        }),
    }
}
