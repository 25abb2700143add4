//! What one profiler's output is asked about in a trial, and how much of it is due.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::delivery::query::Sought;
use crate::delivery::query::polling::{Due, Polling, unix_seconds};
use crate::host::facts;
use crate::host::processes::{from_ticks, listed_pids, stat};
use crate::plan::cpu::ASSUMED_RATE;
use crate::profiler::query::{Place, Query, Subject};
use crate::profiler::template::{Values, Variable};
use crate::record::job::JobTruth;
use crate::record::query::{AgentStop, Doubt};
use crate::record::truth::Truth;

/// The output is complete with this share of the samples. The checks allow for more loss than that.
const COMPLETE_SHARE: f64 = 0.95;
/// A user's job may have this much less than its CPU time promises.
const RATE_TOLERANCE: f64 = 0.2;
/// So few samples of a user's job are not waited for.
const FEWEST_AWAITED: f64 = 5.0;
/// A job is asked about by the names of its busiest processes, and a namesake counts from this share of its CPU time.
const MOST_NAMES: usize = 8;
const REAL_SHARE: f64 = 0.05;
/// An agent dates a batch by its start, which may be this long before ours. Our marker makes a wide span harmless.
const BATCH_SECONDS: u64 = 60;

/// A query as one trial is to make it.
pub struct AttachedQuery<'a> {
    pub query: &'a Query,
    pub subjects: Vec<Subject>,
    /// The fewest kernels that will do, from a profiler that samples its launches.
    pub fewest_kernels: Option<f64>,
    pub agent_stop: AgentStop,
}

impl<'a> AttachedQuery<'a> {
    pub fn about(subject: Subject, query: &'a Query, agent_stop: AgentStop) -> Self {
        Self { query, subjects: vec![subject], fewest_kernels: None, agent_stop }
    }
}

/// What the workload did, once its work is over.
pub struct WorkDone {
    /// There is one for each process that the runner started.
    pub truths: Vec<Truth>,
    pub pids: Vec<u32>,
    pub programs: Vec<PathBuf>,
    pub ended: Instant,
    pub warm_up: Duration,
}

/// What is known of how often one profiler sampled.
pub struct Sampling {
    pub promised_per_sec: Option<u32>,
    /// The rate that its timer was set to, as the probes saw it.
    pub timer_per_sec: Option<f64>,
    /// The probes' count of its samples, before the measured work and in it.
    pub ticks_before: u64,
    pub ticks: u64,
}

/// The moment before the workload starts.
pub struct Start {
    unix_seconds: u64,
    /// The CPU time of every process on the node, where a user's job must be told from its namesakes.
    cpu: BTreeMap<u32, Duration>,
}

impl Start {
    pub fn now(is_users_job: bool) -> Self {
        let mut cpu = BTreeMap::new();
        if is_users_job {
            cpu.extend(listed_pids().filter_map(|pid| Some((pid, name_and_cpu(pid)?.1))));
        }
        Self { unix_seconds: unix_seconds(), cpu }
    }
}

fn name_and_cpu(pid: u32) -> Option<(String, Duration)> {
    let stat = stat(pid)?;
    Some((stat.comm, from_ticks(stat.utime + stat.stime)))
}

impl AttachedQuery<'_> {
    pub fn pollings(
        &self,
        work: &WorkDone,
        sampling: &Sampling,
        start: &Start,
        values: &Values,
    ) -> Vec<Polling> {
        let Some(truth) = work.truths.first() else { return Vec::new() };
        let job = truth.job.as_deref();
        let mut pids = work.pids.clone();
        for process in job.iter().flat_map(|job| &job.processes) {
            pids.extend([process.pid].into_iter().chain(process.node_pid));
        }
        let names = job.map_or(Vec::from_iter(truth.marker.clone()), busiest_names);
        let (goes_by_name, lead) = match &self.query.place {
            Place::Backend(_) => (true, if job.is_some() { 0 } else { BATCH_SECONDS }),
            Place::Command { words, .. } => (!words.iter().any(|word| word.uses(Variable::Pid)), 0),
        };
        let values = Values {
            marker: names.first().cloned().unwrap_or_default(),
            start: start.unix_seconds.saturating_sub(lead),
            ..values.clone()
        };

        let mut pollings = Vec::new();
        for &subject in &self.subjects {
            let due = match subject {
                Subject::Samples => samples_due(truth, sampling),
                Subject::Kernels if job.is_some_and(|job| !job.uses_gpu()) => continue,
                Subject::Kernels => self.kernels_due(work),
            };
            let sought = Sought {
                subject,
                names: names.clone(),
                pids: pids.clone(),
                truth: Truth { job: None, ..truth.clone() },
                programs: work.programs.clone(),
                node: facts::node().hostname,
                values: values.clone(),
            };
            let mut polling = Polling::new(self.query, sought, due, work.ended);
            polling.record.warm_up = work.warm_up;
            if let Some(job) = job.filter(|_| goes_by_name) {
                polling.record.doubt = namesake(job, &names, start);
            }
            pollings.push(polling);
        }
        pollings
    }

    /// How many kernels a user's job ran is not known, so one is enough to stop asking.
    fn kernels_due(&self, work: &WorkDone) -> Due {
        let totals = work.truths.iter().filter_map(Truth::kernel_totals);
        let (executed, calls) = totals.fold((0.0, 0.0), |(executed, calls), it| {
            (executed + it.executed as f64, calls + it.calls as f64)
        });
        let due = self.fewest_kernels.map_or(executed, |fewest| fewest.min(calls));
        Due { of_measured_work: Some(due.max(1.0)), of_warm_up: 0.0, samples_per_sec: ASSUMED_RATE.into() }
    }
}

fn samples_due(truth: &Truth, sampling: &Sampling) -> Due {
    let promised = sampling.promised_per_sec.map(f64::from);
    if let Some(job) = &truth.job {
        let samples_per_sec = promised.unwrap_or(ASSUMED_RATE.into());
        let busy: Duration = job.processes.iter().map(|process| process.user_cpu.min(process.lasted)).sum();
        let due = busy.as_secs_f64() * samples_per_sec * (1.0 - RATE_TOLERANCE);
        let due = if due < FEWEST_AWAITED { 0.0 } else { due };
        return Due { of_measured_work: Some(due), of_warm_up: 0.0, samples_per_sec };
    }
    let cpu_seconds = truth.stacks.as_ref().map(|stacks| stacks.cpu.as_secs_f64()).unwrap_or_default();
    if sampling.ticks == 0 || cpu_seconds == 0.0 {
        return Due {
            of_measured_work: promised.map(|rate| (rate * cpu_seconds * COMPLETE_SHARE).floor().max(1.0)),
            of_warm_up: 0.0,
            samples_per_sec: promised.unwrap_or(ASSUMED_RATE.into()),
        };
    }
    // A backend counts one period of the timer for each sample. The samples for each second of CPU time would not do
    // as the rate, since a timer runs on while a hypervisor has the CPU.
    let samples_per_sec = sampling.timer_per_sec.or(promised).unwrap_or(ASSUMED_RATE.into());
    Due {
        of_measured_work: Some((sampling.ticks as f64 * COMPLETE_SHARE).floor().max(1.0)),
        of_warm_up: (sampling.ticks_before as f64 * COMPLETE_SHARE).floor(),
        samples_per_sec,
    }
}

fn busiest_names(job: &JobTruth) -> Vec<String> {
    let mut cpu_by_name = BTreeMap::<&str, Duration>::new();
    for process in &job.processes {
        *cpu_by_name.entry(&process.name).or_default() += process.cpu;
    }
    let mut names = Vec::from_iter(cpu_by_name);
    names.sort_by_key(|(_, cpu)| std::cmp::Reverse(*cpu));
    let least = names.first().map(|(_, most)| most.mul_f64(REAL_SHARE)).unwrap_or_default();
    names.into_iter().filter(|(_, cpu)| *cpu >= least).take(MOST_NAMES).map(|(name, _)| name.into()).collect()
}

fn namesake(job: &JobTruth, names: &[String], start: &Start) -> Option<Doubt> {
    for pid in listed_pids().filter(|pid| job.processes.iter().all(|process| process.pid != *pid)) {
        let Some((name, cpu)) = name_and_cpu(pid) else { continue };
        let meanwhile = cpu.saturating_sub(start.cpu.get(&pid).copied().unwrap_or_default());
        if names.contains(&name) && meanwhile > job.cpu().mul_f64(REAL_SHARE) {
            return Some(Doubt::Namesake { pid, name });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::truth::{Code, KnownStacks};

    /// The rate for an agent that promises 20 a second, and took 195 samples in 8 s of CPU time.
    fn rate_with_timer(timer_per_sec: Option<f64>) -> f64 {
        let stacks = KnownStacks {
            marker: String::new(),
            callers: Vec::new(),
            leaves: Vec::new(),
            warm_up_leaf: None,
            cpu: Duration::from_secs(8),
            threads: 1,
            has_frame_pointers: false,
            difficulty: None,
            code: Code::Native,
        };
        let sampling = Sampling { promised_per_sec: Some(20), timer_per_sec, ticks_before: 0, ticks: 195 };
        samples_due(&Truth { stacks: Some(stacks), ..Truth::default() }, &sampling).samples_per_sec
    }

    #[test]
    fn time_becomes_samples_at_the_rate_of_the_timer_whatever_a_hypervisor_took() {
        assert_eq!([Some(20.0), Some(25.0), None].map(rate_with_timer), [20.0, 25.0, 20.0]);
    }
}
