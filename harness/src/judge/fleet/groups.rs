//! The nodes that did not pass, by cause, and what the nodes of each cause have in common.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Entry;
use crate::report::fleet::{Fact, Group, Outcome, Shared};
use crate::stored::Check;
use crate::text::masked;

/// A value is shared when this much of a group has it, so that one stray node does not hide it.
const SHARED: f64 = 0.8;
/// It sets the group apart when it is at least this many times as common there as among the nodes that passed.
const APART: f64 = 3.0;

type Tally<'a> = BTreeMap<Fact, BTreeMap<&'a str, usize>>;

pub fn by_cause(nodes: &[Entry]) -> Vec<Group> {
    let passed = tally(nodes.iter().filter(|node| node.outcome == Outcome::Pass));
    let mut members = BTreeMap::<_, (Option<&Check>, Vec<&Entry>)>::new();
    for node in nodes.iter().filter(|node| node.outcome >= Outcome::Inconclusive) {
        let unexplained = node.reasons.is_empty().then_some(None);
        for check in node.reasons.iter().map(Some).chain(unexplained) {
            let cause = check.map_or("unknown", Check::cause);
            members.entry((node.outcome, cause)).or_insert((check, Vec::new())).1.push(node);
        }
    }
    let group = |((verdict, cause), (check, nodes)): ((_, &str), (Option<&Check>, Vec<&Entry>))| Group {
        cause: cause.into(),
        verdict,
        check: check.map(|check| check.id.clone()),
        observed: check.and_then(|check| check.observed.as_deref()).map(masked),
        fix: check.and_then(|check| check.fix.as_deref()).map(masked),
        shared: shared(&nodes, &passed),
        nodes: nodes.iter().map(|node| node.hostname.clone()).collect(),
    };
    let mut groups: Vec<_> = members.into_iter().map(group).collect();
    groups.sort_by_key(|group| Reverse((group.verdict, group.nodes.len())));
    groups
}

fn tally<'a>(nodes: impl Iterator<Item = &'a Entry>) -> Tally<'a> {
    let mut tally = Tally::new();
    for (fact, value) in nodes.flat_map(|node| &node.facts) {
        *tally.entry(*fact).or_default().entry(value).or_default() += 1;
    }
    tally
}

fn shared(group: &[&Entry], passed: &Tally) -> Vec<Shared> {
    let commonest = |(fact, values): (Fact, BTreeMap<&str, usize>)| {
        let (value, nodes) = values.into_iter().max_by_key(|(_, nodes)| *nodes)?;
        let share = nodes as f64 / group.len() as f64;
        let passed_with = passed.get(&fact).and_then(|values| values.get(value)).copied().unwrap_or(0);
        let passed_known = passed.get(&fact).map_or(0, |values| values.values().sum());
        let sets_apart = passed_known > 0 && share >= APART * passed_with as f64 / passed_known as f64;
        (share >= SHARED).then(|| Shared {
            fact,
            value: value.into(),
            nodes,
            passed_with,
            passed_known,
            sets_apart,
        })
    };
    let mut shared: Vec<_> = tally(group.iter().copied()).into_iter().filter_map(commonest).collect();
    shared.sort_by_key(|shared| if shared.sets_apart { shared.passed_with } else { usize::MAX });
    shared
}
