//! `cpu.delivered`

use std::cmp::Ordering;
use std::time::Duration;

use super::probed::{self, ENOUGH_SAMPLES, WHOLE_SHARE};
use super::stacks::{self, SortedStacks};
use super::{CpuCase, rate};
use crate::judge::launcher::Gpu;
use crate::judge::launcher::symptom::fault;
use crate::judge::stats::Estimate;
use crate::judge::{causes, query};
use crate::profiler::description::SampleClock;
use crate::profiler::vendor;
use crate::record::output::OutputError;
use crate::record::query::{Found, QueryRecord};
use crate::record::trial::TrialRecord;
use crate::record::truth::{Code, KnownStacks};
use crate::report::check::{Finding, Status};
use crate::text::last_lines;
use crate::units::count;

/// The output may differ from the probes' count by this share, and by a few samples at the ends of the trial.
const TICKS_TOLERANCE: f64 = 0.1;
const TICKS_AT_THE_ENDS: f64 = 5.0;
/// A workload uses no more CPU time than this before the probes are set on it.
const STARTS_WITHIN: Duration = Duration::from_millis(100);
/// An unwinder may go wrong now and then in a prologue. Beyond this share of the stacks it is a habit.
const MOST_INVENTED_SHARE: f64 = 0.01;
/// A sampler by the clock sees a thread that waits for a CPU at the same place again and again. So this many of its samples
/// count as one in the error of a share.
const WALL_CLOCK_REPEATS: f64 = 4.0;
/// A leaf's share may be off by this many standard errors, and by a little more for the time between leaves.
const SHARE_SIGMAS: f64 = 4.0;
const SHARE_SLACK: f64 = 0.02;

pub fn delivered(case: CpuCase) -> Option<Finding> {
    if !case.trials?.output_readable {
        return Some(causes::NOT_APPLICABLE.skip("its output cannot be read from the node"));
    }
    let trial = case.trial()?;
    if let Some(asked) = case.query() {
        return by_query(case, asked);
    }
    let finding = match trial.trace()? {
        Ok(_) => of_stacks(case, case.known_stacks()?, &stacks::sort(case)?),
        Err(error) => unread(trial, error),
    };
    // A launcher promises more than stacks.
    if finding.status != Status::Fail
        && let Some(fault) = trial.launches().iter().find_map(|launch| fault(launch, Gpu::Real))
    {
        return Some(fault.finding);
    }
    Some(finding)
}

fn by_query(case: CpuCase, asked: &QueryRecord) -> Option<Finding> {
    if let Some(finding) = query::unanswered(asked) {
        return Some(finding);
    }
    let finding = match (asked.found?, stacks::sort(case)) {
        (Found::Total(total), _) if total > 0 => of_total(case, total, asked.warm_up),
        // Stacks that are not known to be this run's may still show what is wrong with them.
        (found, Some(stacks)) if !found.is_nothing() || stacks.foreign > 0 => {
            of_stacks(case, case.known_stacks()?, &stacks)
        }
        _ => return query::nothing(asked),
    };
    Some(query::with_arrival(asked, finding))
}

/// A total has the samples of the warm-up too, if the profiler was ready by then.
fn of_total(case: CpuCase, total: u64, warm_up: Duration) -> Finding {
    let delivered = format!("{} samples by its total", count(total as f64));
    let total = total as f64;
    if let Some(ticks) = probed::own_ticks(case).filter(|ticks| ticks.count > 0) {
        let observed = format!("{delivered}, of {} that the kernel took", count(ticks.since_start as f64));
        let allowed = ticks.count as f64 * TICKS_TOLERANCE + TICKS_AT_THE_ENDS;
        // An agent that was running may have sampled the workload before the probes were set.
        let unseen = case.plan.agent.samples_per_sec.map_or(0.0, f64::from) * STARTS_WITHIN.as_secs_f64();
        return if total < ticks.count as f64 - allowed {
            causes::DATA_LOST.fail(observed)
        } else if total > ticks.since_start as f64 + allowed + unseen {
            causes::DATA_EXCESS.fail(observed)
        } else if total < ticks.since_start as f64 - allowed * 2.0 || total < ENOUGH_SAMPLES as f64 {
            causes::TOO_SHORT.inconclusive(observed)
        } else {
            Finding::pass(observed)
        };
    }
    let (Some(rate), Some(promised)) = (case.plan.agent.samples_per_sec, case.samples_promised()) else {
        return causes::NOT_OBSERVABLE
            .inconclusive(format!("{delivered}, and nothing says how many were due"))
            .with_fix("Give the agent's rate with --samples-per-sec, or run as root so that its samples are counted.");
    };
    let observed = format!("{delivered}, of {} that its rate promises", count(promised));
    let without_warm_up = (total - f64::from(rate) * warm_up.as_secs_f64()).max(0.0);
    match (rate::against_promise(case, total as u64), rate::against_promise(case, without_warm_up as u64)) {
        (Some(Ordering::Less), _) => rate::held_to_promise(case, causes::DATA_LOST.fail(observed)),
        (_, Some(Ordering::Greater)) => rate::held_to_promise(case, causes::DATA_EXCESS.fail(observed)),
        (_, Some(Ordering::Less)) => {
            causes::TOO_SHORT.inconclusive(format!("{observed}; they may be of the warm-up"))
        }
        _ if total < ENOUGH_SAMPLES as f64 => causes::TOO_SHORT.inconclusive(observed),
        _ => Finding::pass(observed),
    }
}

fn unread(trial: &TrialRecord, error: &OutputError) -> Finding {
    let mut more = String::new();
    if let Some(agent) = trial.agent() {
        if agent.killed {
            more += "; it was still running flush_within after SIGINT";
        }
        more += &last_lines(&agent.log);
    }
    crate::judge::unread(error, &more)
}

fn of_stacks(case: CpuCase, known: &KnownStacks, stacks: &SortedStacks) -> Finding {
    if let Some(finding) = lacks_python(case, stacks) {
        return finding;
    }
    let Some(share) = Estimate::share(stacks.whole, stacks.ours) else {
        let foreign = count(stacks.foreign as f64);
        return causes::DATA_EMPTY
            .fail(format!("no samples of this run's workload, and {foreign} of something else"));
    };
    let observed = format!(
        "{} of {} stacks hold every known frame",
        count(stacks.whole as f64),
        count(stacks.ours as f64)
    );

    if share.high < WHOLE_SHARE {
        let unnamed = stacks.ours.saturating_sub(stacks.whole).saturating_sub(stacks.truncated);
        if unnamed > stacks.truncated {
            return causes::UNRESOLVED
                .fail(format!("{observed}, and {} name no known function", count(unnamed as f64)));
        }
        if let Some(said) = refusal_of_stacks(case) {
            return causes::NO_PRIVILEGES.fail(format!("{observed}; without root, it said: {said}"));
        }
        let finding = causes::TRUNCATED_STACKS.fail(observed);
        return if known.code == Code::Native { finding } else { with_python_fix(case, finding) };
    }
    let faults = [invented(stacks), gap(case, stacks), miscounted(case, stacks), skewed(case, known, stacks)];
    let (failures, warnings): (Vec<_>, Vec<_>) =
        faults.into_iter().flatten().partition(|fault| fault.status == Status::Fail);
    if let Some(failure) = failures.into_iter().next() {
        return failure;
    }
    if share.value < WHOLE_SHARE || stacks.ours < ENOUGH_SAMPLES {
        return causes::TOO_SHORT.inconclusive(observed);
    }
    warnings.into_iter().next().unwrap_or(Finding::pass(observed))
}

/// Some kernels let a user without privileges sample, and refuse the stacks unless the profiler asks for the user's
/// part alone. No way of unwinding helps then. Gives the profiler's own words on that.
fn refusal_of_stacks<'a>(case: CpuCase<'a>) -> Option<&'a str> {
    if !case.setup.probes_refused.as_ref()?.is_denied() {
        return None;
    }
    let phrases: Vec<_> = vendor::all().flat_map(|vendor| vendor.phrases().stacks_refused).collect();
    let mut texts = case.trial()?.trace()?.ok()?.diagnostics.iter().map(|said| said.text.as_str());
    texts.find(|text| phrases.iter().any(|phrase| text.contains(*phrase)))
}

fn lacks_python(case: CpuCase, stacks: &SortedStacks) -> Option<Finding> {
    let unnamed = stacks::without_python(case)?;
    let named = stacks.whole.saturating_add(stacks.truncated);
    if unnamed < ENOUGH_SAMPLES || named > unnamed / 10 {
        return None;
    }
    let observed = format!(
        "{} samples have only the interpreter's native frames, and {} name a Python function of the workload",
        count(unnamed as f64),
        count(named as f64)
    );
    Some(with_python_fix(case, causes::NO_PYTHON_FRAMES.fail(observed)))
}

/// A sampler with no Python unwinder may still run beside one that has. It must then deliver the samples that it takes.
pub fn of_native_frames(case: CpuCase) -> Option<Finding> {
    let samples = stacks::without_python(case)?;
    Some(of_total(case, samples, Duration::ZERO))
}

fn with_python_fix(case: CpuCase, finding: Finding) -> Finding {
    match &case.plan.agent.python_fix {
        Some(fix) => finding.with_fix(fix),
        None => finding,
    }
}

fn invented(stacks: &SortedStacks) -> Option<Finding> {
    if Estimate::share(stacks.invented, stacks.ours)?.low <= MOST_INVENTED_SHARE {
        return None;
    }
    Some(causes::INVENTED_FRAMES.fail(format!(
        "{} of {} stacks have a frame that never ran, such as {}",
        count(stacks.invented as f64),
        count(stacks.ours as f64),
        stacks.invented_name.as_ref()?
    )))
}

fn gap(case: CpuCase, stacks: &SortedStacks) -> Option<Finding> {
    let in_leaves = stacks.in_leaf.iter().copied().fold(0, u64::saturating_add);
    let times = stacks.times.as_ref().filter(|times| times.count() == in_leaves)?;
    Some(causes::DATA_LOST.fail(rate::gap_in_output(case, times)?))
}

/// The probes' count is the better measure. The promised rate is held against that count by `cpu.attached`.
fn miscounted(case: CpuCase, stacks: &SortedStacks) -> Option<Finding> {
    let delivered = count(stacks.ours as f64);
    if let Some(ticks) = probed::own_ticks(case).filter(|ticks| ticks.count > 0) {
        let taken = ticks.count as f64;
        let allowed = taken * TICKS_TOLERANCE + TICKS_AT_THE_ENDS;
        let observed = format!("{delivered} samples delivered, of {} that the kernel took", count(taken));
        // Stacks that are not whole may be from the warm-up.
        return if (stacks.ours as f64) < taken - allowed {
            Some(causes::DATA_LOST.fail(observed))
        } else if stacks.whole as f64 > taken + allowed {
            Some(causes::DATA_EXCESS.fail(observed))
        } else {
            None
        };
    }
    let cause = match rate::against_promise(case, stacks.ours)? {
        Ordering::Less => causes::DATA_LOST,
        Ordering::Greater => causes::DATA_EXCESS,
        Ordering::Equal => return None,
    };
    let promised = count(case.samples_promised()?);
    let finding = cause.fail(format!("{delivered} samples delivered, of {promised} that its rate promises"));
    Some(rate::held_to_promise(case, finding))
}

/// Every call of a leaf takes as long as any other, so the calls that the workload counted are the true shares.
fn skewed(case: CpuCase, known: &KnownStacks, stacks: &SortedStacks) -> Option<Finding> {
    let calls: f64 = known.leaves.iter().map(|leaf| leaf.calls as f64).sum();
    let samples = stacks.ours as f64;
    let independent = match case.plan.agent.samples_by {
        SampleClock::CpuTime => samples,
        SampleClock::WallClock => samples / WALL_CLOCK_REPEATS,
    };
    for (leaf, &leaf_samples) in known.leaves.iter().zip(&stacks.in_leaf) {
        let truth = leaf.calls as f64 / calls;
        let reported = leaf_samples as f64 / samples;
        let allowed = SHARE_SIGMAS * (truth * (1.0 - truth) / independent).sqrt() + SHARE_SLACK;
        if (reported - truth).abs() > allowed {
            return Some(causes::WRONG_SHARES.fail(format!(
                "the {} leaf has {:.0}% of the samples and {:.0}% of the time",
                leaf.role,
                reported * 100.0,
                truth * 100.0
            )));
        }
    }
    None
}
