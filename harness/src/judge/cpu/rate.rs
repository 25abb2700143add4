//! Holds a sampler to its rate from both sides, over the whole trial and in each part of it.

use std::cmp::Ordering;
use std::time::Duration;

use selftest_capture::Timeline;

use super::CpuCase;
use super::probed::OwnTicks;
use crate::judge::causes;
use crate::profiler::description::SampleClock;
use crate::record::probes::TickReading;
use crate::report::check::{Finding, Status};
use crate::units::{count, duration};

/// A rate may be off by this share.
const RATE_TOLERANCE: f64 = 0.2;
/// A count must also be off by this many standard errors of a count that is left to chance. A trial has hundreds of
/// parts, each with its own chance, so they are given more.
const WHOLE_SIGMAS: f64 = 4.0;
const PART_SIGMAS: f64 = 5.0;
/// A part in which fewer samples are due than this is too short to judge.
const LEAST_DUE: f64 = 15.0;

/// Whether `taken` is too few for what was due, or too many. Each thread's timer may lose up to one period, and
/// `threads` says how many there were.
fn compare(taken: f64, due: f64, threads: u32, sigmas: f64) -> Ordering {
    let least = (due - f64::from(threads)).max(0.0);
    // The square root of a count that is left to chance has a standard error of a half, whatever its size.
    let is_beyond_chance = |expected: f64| 2.0 * (taken.sqrt() - expected.sqrt()).abs() > sigmas;
    if least >= LEAST_DUE && taken < least * (1.0 - RATE_TOLERANCE) && is_beyond_chance(least) {
        Ordering::Less
    } else if taken > due * (1.0 + RATE_TOLERANCE) && is_beyond_chance(due) {
        Ordering::Greater
    } else {
        Ordering::Equal
    }
}

/// How the samples of the whole trial compare with the promised rate. `Equal` is within what that allows.
pub fn against_promise(case: CpuCase, samples: u64) -> Option<Ordering> {
    let known = case.known_stacks()?;
    let against = |due| compare(samples as f64, due, known.threads, WHOLE_SIGMAS);
    let promised = case.samples_promised()?;
    Some(match against(promised) {
        Ordering::Greater => {
            against(most_allowed(case, case.plan.duration)?.max(promised)).max(Ordering::Equal)
        }
        ordering => ordering,
    })
}

/// The most samples that its rate allows in this much of the trial. A timer runs on while a hypervisor has the CPU, and a
/// CPU clock does not, so only the time on the wall bounds them from above.
fn most_allowed(case: CpuCase, length: Duration) -> Option<f64> {
    let agent = &case.plan.agent;
    let threads = f64::from(case.known_stacks()?.threads.max(1));
    let at_once = match agent.samples_by {
        SampleClock::CpuTime => threads.min(case.run.node.cpus.max(1) as f64),
        SampleClock::WallClock => threads,
    };
    let times =
        case.setup.launcher.as_ref().map_or(1.0, |launcher| launcher.install.vendor().most_times_the_rate());
    Some(f64::from(agent.samples_per_sec?) * times * at_once * length.as_secs_f64())
}

/// An agent that was running may have been set to another rate than its description has, which is no fault.
pub fn held_to_promise(case: CpuCase, finding: Finding) -> Finding {
    let is_running = case.trial().and_then(|trial| trial.agent()).is_some_and(|agent| !agent.started_by_us);
    if is_running { finding.with_status(Status::Warn) } else { finding }
}

/// What is wrong with the ticks that the probes counted.
pub fn fault_in_ticks(case: CpuCase, ticks: &OwnTicks) -> Option<Finding> {
    if let Some(finding) = uneven(case) {
        return Some(finding);
    }
    if against_promise(case, ticks.count)?.is_eq() {
        return None;
    }
    let observed = format!(
        "{} samples at {}/s, and it promises {}/s",
        count(ticks.count as f64),
        count(super::probed::rate(case, ticks)?),
        case.plan.agent.samples_per_sec?
    );
    Some(held_to_promise(case, causes::WRONG_RATE.fail(observed)))
}

/// The time between two readings.
#[derive(Clone, Copy)]
struct Part {
    from: Duration,
    until: Duration,
    cpu_seconds: f64,
    ticks: f64,
}

impl Part {
    fn length(self) -> Duration {
        self.until.saturating_sub(self.from)
    }
}

/// Finds the part that differs most from the rest of the trial. That needs no promised rate.
fn uneven(case: CpuCase) -> Option<Finding> {
    let trial = case.trial()?;
    let readings = &trial.samplers.as_ref()?.during;
    let part = |first: &TickReading, last: &TickReading| {
        let own = |reading: &TickReading| -> f64 {
            trial.profiler_pids().iter().filter_map(|pid| reading.ticks.get(pid)).map(|n| *n as f64).sum()
        };
        let cpu_seconds = last.workload_cpu.saturating_sub(first.workload_cpu).as_secs_f64();
        Part { from: first.at, until: last.at, cpu_seconds, ticks: (own(last) - own(first)).max(0.0) }
    };
    let whole = part(readings.first()?, readings.last()?);
    let threads = case.known_stacks()?.threads;

    let mut worst: Option<(f64, Part, f64)> = None;
    for (index, first) in readings.iter().enumerate() {
        for last in readings.iter().skip(index + 1) {
            let part = part(first, last);
            let ticks_elsewhere = whole.ticks - part.ticks;
            let mut rate_elsewhere = ticks_elsewhere / (whole.cpu_seconds - part.cpu_seconds);
            // What a hypervisor has added to the rate elsewhere is not asked of this part.
            let time_elsewhere = whole.length().saturating_sub(part.length());
            if let (Some(promised), Some(most)) =
                (case.plan.agent.samples_per_sec, most_allowed(case, time_elsewhere))
                && case.setup.launcher.is_none()
                && ticks_elsewhere <= most * (1.0 + RATE_TOLERANCE)
            {
                rate_elsewhere = rate_elsewhere.min(promised.into());
            }
            // The rate elsewhere is an estimate too, so no more is asked of a part than was seen elsewhere.
            let due = rate_elsewhere * part.cpu_seconds;
            let scale = (ticks_elsewhere / due).min(1.0);
            // A part with too many shows as the rest having too few, or as too many in all.
            let is_short = compare(part.ticks * scale, due * scale, threads, PART_SIGMAS).is_lt();
            let shortfall = 1.0 - part.ticks / due;
            let badness = shortfall * shortfall * part.cpu_seconds;
            if is_short && worst.is_none_or(|(most, ..)| badness > most) {
                worst = Some((badness, part, rate_elsewhere));
            }
        }
    }
    let (_, part, rate_elsewhere) = worst?;
    Some(causes::UNEVEN.fail(describe(part, whole, rate_elsewhere)))
}

fn describe(part: Part, whole: Part, rate_elsewhere: f64) -> String {
    let (from, until) = (duration(part.from), duration(part.until));
    let rate = part.ticks / part.cpu_seconds;
    if part.until == whole.until && rate < rate_elsewhere * RATE_TOLERANCE {
        return format!("its samples stopped about {from} into a trial of {until}");
    }
    format!(
        "from {from} to {until} it sampled at {}/s, and otherwise at {}/s",
        count(rate),
        count(rate_elsewhere)
    )
}

/// Describes the longest time in which the output has no sample, if the workload cannot have been idle for it.
pub fn gap_in_output(case: CpuCase, times: &Timeline) -> Option<String> {
    let length = case.plan.duration;
    let since_first = |ns: u64| Duration::from_nanos(ns.saturating_sub(times.first_ns()));
    let span = since_first(times.last_ns());
    let mut gap = length.saturating_sub(span);
    let mut words = format!("its samples cover only {} of a trial of {}", duration(span), duration(length));
    for (earlier, later) in times.buckets().iter().zip(times.buckets().iter().skip(1)) {
        let from = since_first(earlier.start_ns.saturating_add(times.bucket_ns()));
        let until = since_first(later.start_ns);
        if until.saturating_sub(from) > gap {
            gap = until - from;
            words = format!("it has no sample from {} to {} into the trial", duration(from), duration(until));
        }
    }
    let known = case.known_stacks()?;
    // Threads that start together may all sleep through their timers' first period.
    let lead = f64::from(known.threads);
    let busy = gap.saturating_sub(length.saturating_sub(known.cpu));
    let due = times.count() as f64 * busy.div_duration_f64(length.saturating_sub(gap).max(busy));
    if busy >= length / 10 && due >= LEAST_DUE + lead { Some(words) } else { None }
}
