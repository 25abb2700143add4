//! Holds what the profile has of each process to what that process did.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use selftest_protocol::counters::{Counter, Counts};

use super::{RunCase, missing, reach};
use crate::plan::cpu::ASSUMED_RATE;
use crate::profiler::KernelSource;
use crate::profiler::launcher::Feature;
use crate::record::inspect::ProcessSummary;
use crate::record::job::{JobProcess, JobTruth};
use crate::record::output::OutputError;
use crate::report::check::Finding;
use crate::report::words::percent;
use crate::units::duration;

/// A process did a real share of the work if it has this much of all the CPU time, or this much of the busiest one's.
/// The second is for a job of many equal ranks.
const REAL_SHARE: f64 = 0.05;
const SHARE_OF_BUSIEST: f64 = 0.25;
/// A process must have this much of the samples that are due. The rest is for a late start and for chance.
const LEAST_SHARE_OF_DUE: f64 = 0.6;
/// With less than this of them, it is missing.
const MISSING_BELOW: f64 = 0.1;
const MOST_TIMES_DUE: f64 = 1.5;
/// A count must also be off by this many standard errors of a count that is left to chance.
const SIGMAS: f64 = 4.0;
/// Fewer samples than this may be missed by chance, and prove little if they are there.
pub const FEWEST_TO_JUDGE: f64 = 10.0;
/// An agent may take this long to notice a new process.
const NOTICES_WITHIN: Duration = Duration::from_millis(100);
/// A stretch with no samples in which the process must have been busy is a fault from this length on.
const SHORTEST_GAP: Duration = Duration::from_millis(500);

/// The processes of a job, each with what the profile has of it.
pub struct Coverage<'a> {
    pub job: &'a JobTruth,
    pub rows: Vec<Row<'a>>,
    /// It is `None` where the profile does not say which process a sample is of, or there is none.
    pub parts: Option<Vec<Part>>,
    /// The samples that name no process.
    pub anonymous_samples: u64,
    /// The samples a second of CPU time that a process is held to.
    pub rate: f64,
    /// The CPU time of the job, less that of the bystanders, which are not meant to be in the profile.
    pub work: Duration,
    bystanders: BTreeSet<u32>,
    pub samples_every_thread: bool,
}

/// One process.
pub struct Row<'a> {
    pub process: &'a JobProcess,
    pub in_profile: Option<&'a ProcessSummary>,
    /// What our own library counted in it.
    pub counts: Option<Counts>,
    pub samples: Option<u64>,
    pub kernels: Option<u64>,
    pub problem: Option<Finding>,
}

/// A real share of the work: one process, or all the small ones of one name.
pub struct Part {
    /// These are positions in the rows.
    pub members: Vec<usize>,
    pub cpu: Duration,
    pub samples: u64,
    /// The samples that it must have had at least, had none been lost.
    pub due: f64,
    pub outcome: Outcome,
}

/// How a part's samples compare with its work.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Covered,
    Missing,
    TooFew,
    /// It has none for this long, though it was busy.
    Gap(Duration),
    TooMany,
    /// It ran too briefly, or too much in the kernel, to be sure of any sample.
    Undecided,
}

impl<'a> Coverage<'a> {
    pub fn of(case: RunCase<'a>, job: &'a JobTruth) -> Self {
        let summaries = case.evidence.profile.as_ref().map(|profile| profile.summary.processes.as_slice());
        let anonymous = summaries.unwrap_or_default().iter().find(|summary| summary.pid.is_none());
        let rows = rows(case, job, summaries.unwrap_or_default());
        let bystanders = reach::bystanders(case, job);
        let of_bystanders =
            job.processes.iter().filter(|it| bystanders.contains(&it.pid)).map(|it| it.cpu).sum();
        let mut coverage = Self {
            work: job.cpu().saturating_sub(of_bystanders),
            bystanders,
            samples_every_thread: case
                .launcher()
                .is_some_and(|it| it.install.vendor().samples_every_thread()),
            job,
            rows,
            parts: None,
            anonymous_samples: anonymous.map(|summary| summary.samples.all).unwrap_or_default(),
            rate: case.agent().and_then(|agent| agent.samples_per_sec).unwrap_or(ASSUMED_RATE).into(),
        };
        if case.attaching().is_some() {
            return coverage;
        }
        if let Some(Err(OutputError::Missing(_))) = case.trial().and_then(|trial| trial.trace()) {
            coverage.explain_missing_output(case);
        }
        if summaries.is_some() && is_sampling(case) {
            if coverage.attribute_samples(anonymous) {
                coverage.judge_parts(case);
            } else {
                let problems: Vec<_> =
                    job.processes.iter().map(|it| missing::among_anonymous(&coverage, it)).collect();
                for (row, problem) in coverage.rows.iter_mut().zip(problems) {
                    row.problem = problem;
                }
            }
        }
        for row in coverage.rows.iter_mut().filter(|row| !coverage.bystanders.contains(&row.process.pid)) {
            if let Some(finding) = missing::kernels(case, row) {
                row.problem = Some(finding);
            }
        }
        coverage
    }

    /// A profiler that was lost at an exec may write nothing at all.
    fn explain_missing_output(&mut self, case: RunCase) {
        for group in self.real_shares() {
            let [index] = group[..] else { continue };
            let Some(process) = self.job.processes.get(index).filter(|it| self.due(it) >= FEWEST_TO_JUDGE)
            else {
                continue;
            };
            let observed = format!(
                "{} used {} of CPU, and no profile was written",
                process.title(),
                duration(process.cpu)
            );
            if let Some(row) = self.rows.get_mut(index) {
                row.problem = reach::lost_at_exec(case, self.job, process, &observed);
            }
        }
    }

    /// Tells whether it could. Samples with no pid can be given to a process only if no other ran for long enough.
    fn attribute_samples(&mut self, anonymous: Option<&'a ProcessSummary>) -> bool {
        if self.anonymous_samples > 0 && self.rows.iter().all(|row| row.in_profile.is_none()) {
            let rate = self.rate;
            let mut lasting =
                self.rows.iter_mut().filter(|row| row.process.lasted.as_secs_f64() * rate >= FEWEST_TO_JUDGE);
            match (lasting.next(), lasting.next()) {
                (Some(only), None) => only.in_profile = anonymous,
                _ => return false,
            }
        }
        for row in &mut self.rows {
            row.samples = Some(row.in_profile.map(|summary| summary.samples.all).unwrap_or_default());
        }
        true
    }

    fn judge_parts(&mut self, case: RunCase) {
        let groups = self.real_shares();
        let sampled = groups
            .iter()
            .flatten()
            .filter_map(|&index| self.rows.get(index))
            .filter(|row| row.samples > Some(0));
        let (samples, cpu) = sampled.fold((0.0, 0.0), |(samples, cpu), row| {
            (samples + row.samples.unwrap_or_default() as f64, cpu + row.process.cpu.as_secs_f64())
        });
        // A running agent may be set to another rate than its description has, so then only the shares are judged.
        let is_promised = case.agent().is_some_and(|agent| agent.samples_per_sec.is_some())
            && case.trial().and_then(|trial| trial.agent()).is_none_or(|agent| agent.started_by_us);
        let launcher = case.evidence.setup.launcher.as_ref();
        let most_rate =
            self.rate * launcher.map_or(1.0, |launcher| launcher.install.vendor().most_times_the_rate());
        if samples >= FEWEST_TO_JUDGE && cpu > 0.0 {
            self.rate = if is_promised { (samples / cpu).clamp(self.rate, most_rate) } else { samples / cpu };
        }

        let most_rate = if is_promised { most_rate } else { f64::INFINITY };
        let parts: Vec<Part> = groups.into_iter().map(|members| self.part(members, most_rate)).collect();
        for part in &parts {
            let problems: Vec<_> =
                part.members.iter().map(|&index| missing::samples(case, self, part, index)).collect();
            for (&index, problem) in part.members.iter().zip(problems) {
                if let Some(row) = self.rows.get_mut(index) {
                    row.problem = problem;
                }
            }
        }
        self.parts = Some(parts);
    }

    fn real_shares(&self) -> Vec<Vec<usize>> {
        let total = self.work;
        let workers =
            self.job.processes.iter().enumerate().filter(|(_, it)| !self.bystanders.contains(&it.pid));
        let busiest = workers.clone().map(|(_, process)| process.cpu).max().unwrap_or_default();
        let mut groups = Vec::new();
        let mut small = BTreeMap::<&str, (Duration, Vec<usize>)>::new();
        for (index, process) in workers {
            let is_like_busiest = process.cpu >= busiest.mul_f64(SHARE_OF_BUSIEST)
                && process.cpu.as_secs_f64() * self.rate >= FEWEST_TO_JUDGE;
            if process.cpu >= total.mul_f64(REAL_SHARE) || is_like_busiest {
                groups.push(vec![index]);
            } else {
                let (cpu, members) = small.entry(&process.name).or_default();
                *cpu += process.cpu;
                members.push(index);
            }
        }
        groups.extend(
            small
                .into_values()
                .filter(|(cpu, _)| *cpu >= total.mul_f64(REAL_SHARE))
                .map(|(_, members)| members),
        );
        groups
    }

    fn part(&self, members: Vec<usize>, most_rate: f64) -> Part {
        let rows: Vec<&Row> = members.iter().filter_map(|&index| self.rows.get(index)).collect();
        let sum = |seconds: fn(&JobProcess) -> Duration| {
            rows.iter().map(|row| seconds(row.process).as_secs_f64()).sum::<f64>()
        };
        let samples = rows.iter().filter_map(|row| row.samples).fold(0, u64::saturating_add);
        let taken = samples as f64;
        let at_full_rate = self.rate * sum(|process| process.user_cpu.min(process.lasted));
        let due: f64 = rows.iter().map(|row| self.due(row.process)).sum();
        // Some samplers sample every thread, even while it waits.
        let most = most_rate
            * sum(|process| process.cpu.max((process.lasted + NOTICES_WITHIN) * process.most_threads.max(1)));

        let outcome = if due >= FEWEST_TO_JUDGE && taken < due * MISSING_BELOW {
            Outcome::Missing
        } else if is_short(samples, due) {
            Outcome::TooFew
        } else if taken > most * MOST_TIMES_DUE && is_beyond_chance(taken, most) {
            Outcome::TooMany
        } else if let [row] = rows.as_slice()
            && let Some(gap) = self.gap(row)
        {
            Outcome::Gap(gap)
        } else if taken < FEWEST_TO_JUDGE || is_short(samples, at_full_rate) {
            Outcome::Undecided
        } else {
            Outcome::Covered
        };
        Part { cpu: rows.iter().map(|row| row.process.cpu).sum(), members, samples, due, outcome }
    }

    /// The samples that a process must have had at least. Some samplers take none in the kernel, and some sample only
    /// one of many threads.
    pub fn due(&self, process: &JobProcess) -> f64 {
        let sampled =
            if self.samples_every_thread { process.user_cpu } else { process.user_cpu.min(process.lasted) };
        self.rate * sampled.saturating_sub(NOTICES_WITHIN).as_secs_f64()
    }

    /// The longest stretch with no samples, less all the time for which the process can have been idle.
    fn gap(&self, row: &Row) -> Option<Duration> {
        let times = row.in_profile?.times?;
        let process = row.process;
        let silent = times.longest_gap.max(process.lasted.saturating_sub(times.span));
        let idle = process.lasted.saturating_sub(process.user_cpu / process.most_threads.max(1));
        let busy = silent.saturating_sub(idle);
        let is_fault = busy >= SHORTEST_GAP.max(process.lasted / 10)
            && busy.as_secs_f64() * self.rate >= FEWEST_TO_JUDGE * 2.0;
        if is_fault { Some(silent) } else { None }
    }

    /// The share of the job's CPU time that is in parts with this outcome.
    pub fn share_that_is(&self, outcome: Outcome) -> f64 {
        let parts = self.parts.iter().flatten().filter(|part| part.outcome == outcome);
        self.share_of(parts.map(|part| part.cpu).sum())
    }

    pub fn share_of(&self, cpu: Duration) -> f64 {
        if self.work.is_zero() { 0.0 } else { cpu.div_duration_f64(self.work).min(1.0) }
    }

    pub fn has_kernels(&self) -> bool {
        self.rows.iter().any(|row| row.kernels > Some(0))
    }

    /// The summary of a pass.
    pub fn in_words(&self) -> String {
        let in_profile: Vec<_> = self.rows.iter().filter(|row| row.is_in_profile() == Some(true)).collect();
        let share = percent(self.share_of(in_profile.iter().map(|row| row.process.cpu).sum()));
        match self.rows.len() {
            1 => "the profile covers the command's one process".into(),
            all => format!(
                "the profile has {} of {all} processes, which did {share} of the work",
                in_profile.len()
            ),
        }
    }
}

impl Row<'_> {
    pub fn is_in_profile(&self) -> Option<bool> {
        if self.samples > Some(0) || self.kernels > Some(0) {
            Some(true)
        } else if self.samples.is_some() || self.problem.is_some() {
            Some(false)
        } else {
            None
        }
    }
}

pub fn is_short(samples: u64, due: f64) -> bool {
    let taken = samples as f64;
    due >= FEWEST_TO_JUDGE && taken < due * LEAST_SHARE_OF_DUE && is_beyond_chance(taken, due)
}

/// The square root of a count that is left to chance has a standard error of a half, whatever its size.
fn is_beyond_chance(taken: f64, due: f64) -> bool {
    2.0 * (taken.sqrt() - due.sqrt()).abs() > SIGMAS
}

/// A launcher that may not sample here is asked only for its other features.
fn is_sampling(case: RunCase) -> bool {
    let features = case.evidence.setup.launcher.as_ref().map(|launcher| launcher.features.as_slice());
    features.is_none_or(|features| features.is_empty() || features.contains(&Feature::Sampling))
}

fn rows<'a>(case: RunCase, job: &'a JobTruth, summaries: &'a [ProcessSummary]) -> Vec<Row<'a>> {
    let mut by_pid: BTreeMap<u32, &ProcessSummary> =
        summaries.iter().filter_map(|summary| Some((summary.pid?, summary))).collect();
    let counts = case.trial().and_then(|trial| trial.processes.first()).map(|process| &process.counts_in_job);
    let mut rows: Vec<Row> = Vec::new();
    for process in &job.processes {
        let counts = counts.and_then(|counts| counts.get(&process.pid)).copied();
        rows.push(Row { process, in_profile: None, counts, samples: None, kernels: None, problem: None });
    }
    // In a long job a pid is used more than once, and its samples go to the process that did the most.
    let mut busiest_first: Vec<&mut Row> = rows.iter_mut().collect();
    busiest_first.sort_by_key(|row| std::cmp::Reverse(row.process.cpu));
    for row in busiest_first {
        let mut pids = [Some(row.process.pid), row.process.node_pid].into_iter().flatten();
        row.in_profile = pids.find_map(|pid| by_pid.remove(&pid));
        row.kernels = match case.profiler.kernel_source() {
            KernelSource::LibraryCounts => Some(row.counts.unwrap_or_default().get(Counter::KernelRecords)),
            KernelSource::LauncherOutput if case.evidence.profile.is_some() => {
                Some(row.in_profile.map(|summary| summary.kernels).unwrap_or_default())
            }
            KernelSource::LauncherOutput | KernelSource::Query | KernelSource::None => None,
        };
    }
    rows
}
