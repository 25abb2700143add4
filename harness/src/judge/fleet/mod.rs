//! From the reports of many nodes to one verdict, and the nodes to leave out.

mod entry;
mod groups;
mod outliers;
mod roll;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

pub use self::entry::Entry;
use crate::judge::facts::timestamp;
use crate::report::fleet::{Counts, Fleet, Node, Outcome, Unread, counted};
use crate::report::{SCHEMA, Verdict};
use crate::stored::node_list::canonical;
use crate::stored::search::Found;
use crate::text::masked;
use crate::units::count;

pub fn summarise(found: Vec<Found<Entry>>, expected: Option<&[String]>, now: SystemTime) -> Fleet {
    let (mut by_host, mut unreadable, mut reports) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), 0);
    for Found { source, report } in found {
        match report {
            Ok(mut entry) => {
                entry.source = source;
                by_host
                    .entry(canonical(&entry.hostname))
                    .or_insert_with(|| Vec::with_capacity(1))
                    .push(entry);
                reports += 1;
            }
            Err(why) => unreadable.push(Unread { source, reason: masked(&why.to_string()) }),
        }
    }
    let (nodes, held_over): (Vec<_>, Vec<_>) = by_host.into_values().filter_map(entry::counting).unzip();
    let hostnames: Vec<_> = nodes.iter().map(|node| &*node.hostname).collect();
    let (missing, unexpected) = expected.map(|expected| roll::call(expected, &hostnames)).unwrap_or_default();
    let with = |outcome| nodes.iter().filter(|node| node.outcome == outcome).count();
    let counts = Counts {
        nodes: nodes.len() + missing.len(),
        pass: with(Outcome::Pass),
        fail: with(Outcome::Fail),
        inconclusive: with(Outcome::Inconclusive),
        simulated: with(Outcome::Simulated),
        missing: expected.map(|_| missing.len()),
        unreadable: unreadable.len(),
        superseded: reports - nodes.len(),
    };
    Fleet {
        schema: SCHEMA,
        command: "fleet",
        verdict: match counts {
            Counts { fail: 1.., .. } => Verdict::Fail,
            Counts { pass: pass @ 1.., nodes, unreadable: 0, .. } if pass == nodes => Verdict::Pass,
            _ => Verdict::Inconclusive,
        },
        summary: summary(&counts),
        simulated: nodes.iter().any(|node| node.simulated),
        notes: notes(&nodes, &held_over, &counts, now),
        groups: groups::by_cause(&nodes),
        outliers: outliers::among_like(&nodes),
        nodes: nodes.into_iter().map(node).collect(),
        counts,
        missing,
        unexpected,
        unreadable,
    }
}

fn summary(counts: &Counts) -> String {
    let passed = match counts.nodes {
        0 => "no report was read".into(),
        nodes => format!("{} of {} passed", count(counts.pass as f64), counted(nodes, "node")),
    };
    let others = [
        (counts.fail, "failed"),
        (counts.inconclusive, "inconclusive"),
        (counts.simulated, "only simulated"),
        (counts.missing.unwrap_or(0), "never reported"),
        (counts.unreadable, "unreadable"),
    ];
    let others = others.iter().filter(|(number, _)| *number > 0);
    others.fold(passed, |text, (number, what)| format!("{text}, {} {what}", count(*number as f64)))
}

fn notes(nodes: &[Entry], held_over: &[bool], counts: &Counts, now: SystemTime) -> Vec<String> {
    let note = |number: usize, text: &str| (number > 0).then(|| text.replace("{}", &counted(number, "node")));
    let those = |which: &dyn Fn(&Entry) -> bool| nodes.iter().filter(|node| which(node)).count();
    let tomorrow = now + Duration::from_secs(86_400);
    let commands: BTreeSet<_> = nodes.iter().filter_map(|node| node.command.as_deref()).collect();
    let notes = [
        note(counts.simulated, "A simulated pass qualifies nothing ({}). --allow-simulated accepts it."),
        note(
            those(&|node| node.simulated && node.outcome != Outcome::Simulated),
            "The result of {} is simulated.",
        ),
        note(
            held_over.iter().filter(|held| **held).count(),
            "For {}, an older report stands, because the newer did not try what it found.",
        ),
        note(
            those(&|node| node.started > Some(tomorrow)),
            "The report of {} is from the future, and hides later ones.",
        ),
        (commands.len() > 1)
            .then(|| format!("The nodes ran different commands: {}.", Vec::from_iter(commands).join(", "))),
        (counts.superseded > 0).then(|| {
            format!("{} gave way to another from the same node.", counted(counts.superseded, "report"))
        }),
    ];
    notes.into_iter().flatten().collect()
}

fn node(entry: Entry) -> Node {
    Node {
        causes: entry.reasons.iter().map(|check| check.cause().into()).collect(),
        started_at: entry.started.and_then(timestamp),
        hostname: entry.hostname,
        verdict: entry.outcome,
        simulated: entry.simulated,
        command: entry.command,
        source: entry.source,
        facts: entry.facts,
    }
}
