//! Reads what `kubectl get pods,events` prints.

mod fields;
mod messages;
mod pod;
#[cfg(test)]
mod tests;

use std::io::Read;

use serde_json::Value;

use self::fields::lowercase;
use super::documents::{self, DocumentError};
use crate::profiler::candidates::CandidateProfilers;
use crate::record::doctor::pods::{Cluster, Event, Node, Pod, Template};

/// Why a file gave no pods. It never quotes the file, which may hold secrets.
#[derive(Debug, thiserror::Error)]
pub enum PodsError {
    #[error(transparent)]
    Document(#[from] DocumentError),
    #[error("it is cut off: a list has its items, and no kind after them")]
    CutOff,
    #[error("it has no Kubernetes object: give the output of kubectl get pods,events -o json")]
    NoObject,
}

pub fn read(input: impl Read, candidates: &CandidateProfilers) -> Result<Cluster, PodsError> {
    let documents = documents::read(input)?;
    if documents.iter().any(is_cut_off) {
        return Err(PodsError::CutOff);
    }
    let mut cluster = Cluster::default();
    if !collect_all(&documents, &mut cluster, candidates) {
        return Err(PodsError::NoObject);
    }
    log::info!("read {} pods and {} events", cluster.pods.len(), cluster.events.len());
    Ok(cluster)
}

/// kubectl sorts its keys, so a list's kind comes after its items.
fn is_cut_off(list: &Value) -> bool {
    list.get("apiversion").is_some() && list.get("items").is_some() && list.get("kind").is_none()
}

/// Says whether any of the values was a Kubernetes object or a list of them.
fn collect_all(values: &[Value], cluster: &mut Cluster, candidates: &CandidateProfilers) -> bool {
    let mut found_any = false;
    for value in values {
        found_any |= collect(value, cluster, candidates);
    }
    found_any
}

/// Objects are known by their fields, since the API's own lists leave out the kind of each item.
fn collect(value: &Value, cluster: &mut Cluster, candidates: &CandidateProfilers) -> bool {
    if let Value::Array(items) = value {
        return collect_all(items, cluster, candidates);
    }
    if let Some(Value::Array(items)) = value.get("items") {
        collect_all(items, cluster, candidates);
    } else if value.pointer("/spec/containers").is_some() {
        cluster.pods.push(pod::read(value, candidates));
    } else if let Some(template) =
        value.pointer("/spec/template").filter(|it| it.pointer("/spec/containers").is_some())
    {
        let number = |path| lowercase(value, path).parse().ok();
        let name = lowercase(value, "/metadata/name");
        let namespace = lowercase(value, "/metadata/namespace");
        cluster.templates.push(Template {
            pod: Pod { name, namespace, ..pod::read(template, candidates) },
            desired: number("/status/desirednumberscheduled"),
            ready: number("/status/numberready"),
        });
    } else if value.pointer("/status/nodeinfo").is_some() {
        let kernel = lowercase(value, "/status/nodeinfo/kernelversion");
        cluster.nodes.push(Node { name: lowercase(value, "/metadata/name"), kernel });
    } else if let Some(object) = value.get("involvedobject").or(value.get("regarding")) {
        cluster.events.push(event(value, object));
    } else {
        return value.get("kind").is_some();
    }
    true
}

fn event(event: &Value, object: &Value) -> Event {
    // The two versions of the API have different names for the message.
    let message = lowercase(event, "/message") + &lowercase(event, "/note");
    Event {
        object: lowercase(object, "/name"),
        namespace: lowercase(object, "/namespace"),
        reason: lowercase(event, "/reason"),
        refused_by: messages::refused_by(&message),
        pull_failure: messages::pull_failure(&message),
        mentions_probe: messages::mentions_probe(&message),
    }
}
