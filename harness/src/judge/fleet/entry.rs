//! The little that is kept of each report, and which of a node's reports counts.

use std::cmp::Reverse;
use std::time::SystemTime;

use crate::judge::facts::{self, Facts};
use crate::judge::gauges::COSTS;
use crate::report::fleet::{Fact, Outcome};
use crate::report::metrics::Metric;
use crate::stored::{Brief, Check, Verdict};

pub struct Entry {
    pub hostname: String,
    pub source: String,
    pub outcome: Outcome,
    pub simulated: bool,
    pub command: Option<String>,
    pub started: Option<SystemTime>,
    gpu: Option<u32>,
    /// One check for each cause.
    pub reasons: Vec<Check>,
    pub facts: Facts,
    /// The same for nodes whose costs should be alike.
    pub kind: String,
    pub costs: [Option<Metric>; COSTS.len()],
}

impl Entry {
    pub fn new(report: Brief, allow_simulated: bool) -> Self {
        let mut reasons: Vec<Check> = match report.verdict {
            Verdict::Pass => Vec::new(),
            Verdict::Fail => report.failed().cloned().collect(),
            Verdict::Inconclusive => report.decisive().cloned().into_iter().collect(),
        };
        reasons.sort_by(|one, other| one.cause().cmp(other.cause()));
        reasons.dedup_by(|one, other| one.cause() == other.cause());
        let facts = facts::of(&report);
        let alike = [Fact::Gpu, Fact::Profiler, Fact::Arch].map(|fact| facts.get(&fact));
        let samples_pcs = report.profiler.as_ref().and_then(|profiler| profiler.pc_sampling);
        Self {
            outcome: match report.verdict {
                Verdict::Pass if allow_simulated || report.counts_as_real() => Outcome::Pass,
                Verdict::Pass => Outcome::Simulated,
                Verdict::Fail => Outcome::Fail,
                Verdict::Inconclusive => Outcome::Inconclusive,
            },
            kind: format!(
                "{:?}",
                (&report.command, report.simulated, alike, samples_pcs, facts::workload(&report))
            ),
            costs: COSTS.each_ref().map(|gauge| gauge.read(&report)),
            gpu: report.gpu.as_ref().and_then(|gpu| gpu.index).filter(|_| !report.is("qualify")),
            hostname: report.node.hostname.trim().into(),
            source: String::new(),
            simulated: report.simulated,
            command: report.command,
            started: report.started_at,
            reasons,
            facts,
        }
    }

    /// How much of a node its command tries.
    fn depth(&self) -> Option<u8> {
        self.command.as_deref().map(|command| match command {
            "qualify" => 3,
            "gpu" | "sweep" => 2,
            "cpu" => 1,
            _ => 0,
        })
    }

    /// Whether this run would have met whatever the other did.
    fn covers(&self, other: &Self) -> bool {
        self.depth().zip(other.depth()).is_none_or(|(ours, theirs)| ours >= theirs)
            && self.gpu.zip(other.gpu).is_none_or(|(ours, theirs)| ours == theirs)
            && (other.simulated || !self.simulated)
    }
}

/// The worst of the reports that no newer one covers, and whether it was kept in spite of a newer one.
/// Of two that began in the same second, the worse is taken for the newer.
pub fn counting(mut entries: Vec<Entry>) -> Option<(Entry, bool)> {
    entries.sort_by_key(|entry| Reverse((entry.started, entry.outcome)));
    let newest = entries.first().map(|entry| (entry.started, entry.outcome))?;
    let mut standing: Vec<Entry> = Vec::new();
    for entry in entries {
        if !standing.iter().any(|newer| newer.covers(&entry)) {
            standing.push(entry);
        }
    }
    let worst = standing.into_iter().max_by_key(|entry| (entry.outcome, entry.depth(), entry.started))?;
    let held_over = worst.started < newest.0 && worst.outcome > newest.1;
    Some((worst, held_over))
}
