//! Finds a run in a backend that keeps profiles by type and by label, as Parca and Pyroscope do.

use selftest_capture::{Capture, Weighed, read_weighed_pprof};

use super::{Answer, Bounds, NODE_SEEN_WITHIN_SECONDS, Question, Sought};
use crate::profiler::query::Subject;
use crate::record::query::AskError;
use crate::stored::node_list::same_host;

/// The labels in which agents put a process's name, and those in which they put a path that ends in it.
const NAME_LABELS: [&str; 5] =
    ["comm", "process_executable_name", "process_name", "thread_name", "thread_comm"];
const PATH_LABELS: [&str; 4] = ["exe", "executable", "process_executable_path", "service_name"];
const NODE_LABELS: [&str; 7] =
    ["node", "node_name", "k8s_node_name", "kubernetes_node", "host", "hostname", "host_name"];
/// With these, one ask is a bounded number of requests whatever the backend holds.
const MOST_TYPES: usize = 3;
const MOST_LABELS: usize = 3;

/// A time in Unix seconds.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

/// The requests that such a backend takes.
pub trait Store {
    /// Each is `name:sample type:sample unit:period type:period unit`, and may have more after that.
    fn types(&self, span: Span, bounds: Bounds) -> Result<Vec<String>, AskError>;
    fn labels(&self, span: Span, bounds: Bounds) -> Result<Vec<String>, AskError>;
    fn values(&self, label: &str, span: Span, bounds: Bounds) -> Result<Vec<String>, AskError>;
    /// Gives one pprof of all that matches. It has no bytes if nothing does.
    fn merge(
        &self,
        profile_type: &str,
        selector: &str,
        span: Span,
        bounds: Bounds,
    ) -> Result<Vec<u8>, AskError>;
}

/// A question to such a backend.
pub struct Labelled<S> {
    store: S,
    /// The type and the label under which the run was found. Later asks go straight there.
    place: Option<(String, &'static str)>,
    node: NodeMatch,
}

/// How the backend's labels relate to this node.
#[derive(PartialEq)]
enum NodeMatch {
    /// It holds the matcher that picks this node.
    Matched(String),
    OnlyOthers,
    NoLabel,
}

impl<S: Store> Labelled<S> {
    pub fn new(store: S) -> Self {
        Self { store, place: None, node: NodeMatch::NoLabel }
    }

    fn find_node(
        &self,
        labels: &[String],
        node: &str,
        span: Span,
        bounds: Bounds,
    ) -> Result<NodeMatch, AskError> {
        let mut outcome = NodeMatch::NoLabel;
        for label in among(&NODE_LABELS, labels).take(MOST_LABELS) {
            let values = self.store.values(label, span, bounds)?;
            match values.iter().find(|value| same_host(value, node)) {
                Some(value) => return Ok(NodeMatch::Matched(format!("{label}={}", quoted(value)))),
                None if values.is_empty() => {}
                None => outcome = NodeMatch::OnlyOthers,
            }
        }
        Ok(outcome)
    }

    /// The places in which the run may be, from the likeliest.
    fn places(
        &mut self,
        sought: &Sought,
        span: Span,
        bounds: Bounds,
    ) -> Result<Vec<(String, &'static str)>, AskError> {
        let labels = self.store.labels(span, bounds)?;
        let mut types = self.store.types(span, bounds)?;
        types.retain(|id| holds(id, sought.subject));
        // A count can be held to the truth as it is, and a time cannot.
        types.sort_by_key(|id| (!is_of_gpu(id), id.split(':').nth(2) != Some("count")));
        let naming: Vec<_> = among(&NAME_LABELS, &labels).chain(among(&PATH_LABELS, &labels)).collect();
        if naming.is_empty() && !types.is_empty() && labels.iter().any(|label| !label.starts_with("__")) {
            let why = format!("no label names a process, as {} would", NAME_LABELS.join(" or "));
            return Err(AskError::UnknownLayout(why));
        }
        if sought.has_common_names() {
            self.node = self.find_node(&labels, &sought.node, span, bounds)?;
        }
        let mut places = Vec::new();
        for id in types.iter().take(MOST_TYPES) {
            places.extend(naming.iter().take(MOST_LABELS).map(|label| (id.clone(), *label)));
        }
        Ok(places)
    }

    /// Gives the stacks of every name, each labelled with its name, or `None` if there are none.
    fn merged(
        &self,
        (profile_type, label): &(String, &'static str),
        sought: &Sought,
        span: Span,
        bounds: Bounds,
    ) -> Result<Option<Answer>, AskError> {
        let mut all = Capture::default();
        let mut is_time = false;
        for name in &sought.names {
            let mut matchers = vec![matcher(label, name)];
            if let NodeMatch::Matched(node) = &self.node {
                matchers.push(node.clone());
            }
            let pprof =
                self.store.merge(profile_type, &format!("{{{}}}", matchers.join(",")), span, bounds)?;
            let profile = read_weighed_pprof(pprof.as_slice());
            is_time |= matches!(profile, Ok(Weighed::Nanoseconds(_)));
            let stacks = match Answer::of_pprof(profile)? {
                Answer::Trace(trace) => trace.capture.stacks,
                Answer::Timed(capture) => capture.stacks,
                Answer::Total(_) => Vec::new(),
            };
            for mut stack in stacks {
                stack.labels.process = Some(name.clone());
                all.stacks.push(stack);
            }
        }
        all.merge_equal_stacks();
        if all.stacks.is_empty() {
            return Ok(None);
        }
        let answer = if is_time { Answer::Timed(all) } else { Answer::Trace(Box::new(all.into())) };
        Ok(Some(answer))
    }
}

impl<S: Store> Question for Labelled<S> {
    fn ask(&mut self, sought: &Sought, bounds: Bounds) -> Result<Answer, AskError> {
        let span = Span { start: sought.values.start, end: sought.values.end };
        let places = match &self.place {
            Some(place) => vec![place.clone()],
            None => self.places(sought, span, bounds)?,
        };
        if self.node == NodeMatch::OnlyOthers {
            return Ok(Answer::nothing());
        }
        for place in places {
            if let Some(answer) = self.merged(&place, sought, span, bounds)? {
                // The stacks of the CPU may come before the first of the GPU, which are kept under another type.
                if sought.subject == Subject::Samples || is_of_gpu(&place.0) {
                    self.place = Some(place);
                }
                return Ok(answer);
            }
        }
        Ok(Answer::nothing())
    }

    fn knows_node(&mut self, sought: &Sought, bounds: Bounds) -> Option<bool> {
        let span = Span {
            start: sought.values.start.saturating_sub(NODE_SEEN_WITHIN_SECONDS),
            end: sought.values.end,
        };
        let labels = self.store.labels(span, bounds).ok()?;
        match self.find_node(&labels, &sought.node, span, bounds).ok()? {
            NodeMatch::Matched(_) => Some(true),
            NodeMatch::OnlyOthers => Some(false),
            NodeMatch::NoLabel if labels.is_empty() => Some(false),
            NodeMatch::NoLabel => None,
        }
    }

    fn keeps_nodes_apart(&self) -> bool {
        self.node != NodeMatch::NoLabel
    }
}

fn among(known: &'static [&'static str], labels: &[String]) -> impl Iterator<Item = &'static str> {
    known.iter().copied().filter(|known| labels.iter().any(|label| label == known))
}

fn is_of_gpu(profile_type: &str) -> bool {
    profile_type.contains("cuda") || profile_type.contains("gpu")
}

/// A profiler may keep its kernels as the leaves of ordinary stacks. A type's id goes into a query, so it must be plain.
fn holds(profile_type: &str, subject: Subject) -> bool {
    let parts: Vec<&str> = profile_type.split(':').collect();
    let is_plain =
        profile_type.chars().all(|letter| letter.is_ascii_alphanumeric() || "_:.-".contains(letter));
    let is_waiting = profile_type.contains("wall") || profile_type.contains("off");
    let [_, sample_type, "count" | "nanoseconds", ..] = parts.as_slice() else { return false };
    let is_of_cpu = ["cpu", "samples"].contains(sample_type) && !is_waiting && !is_of_gpu(profile_type);
    is_plain && (is_of_cpu || subject == Subject::Kernels && is_of_gpu(profile_type))
}

fn matcher(label: &str, name: &str) -> String {
    if NAME_LABELS.contains(&label) {
        format!("{label}={}", quoted(name))
    } else {
        format!("{label}=~{}", quoted(&format!("(.*/)?{}", regex_lite::escape(name))))
    }
}

/// A selector's strings have the escapes of JSON's.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text_in_a_selector() {
        assert_eq!(matcher("comm", r#"a"},b\"#), r#"comm="a\"},b\\""#);
        assert_eq!(matcher("exe", "c++"), r#"exe=~"(.*/)?c\\+\\+""#);
    }

    #[test]
    fn only_types_of_time_on_a_cpu_or_a_gpu_are_asked() {
        let cuda = "parca_agent:cuda:nanoseconds:cuda:nanoseconds:delta";
        assert!(holds("parca_agent:samples:count:cpu:nanoseconds:delta", Subject::Samples));
        assert!(holds(cuda, Subject::Kernels) && !holds(cuda, Subject::Samples));
        for other in [
            "memory:alloc_objects:count:space:bytes",
            "parca_agent:wallclock:nanoseconds:samples:count:delta",
            "x{a=1} or y:cpu:nanoseconds:cpu:nanoseconds",
        ] {
            assert!(!holds(other, Subject::Samples) && !holds(other, Subject::Kernels), "{other}");
        }
    }
}
