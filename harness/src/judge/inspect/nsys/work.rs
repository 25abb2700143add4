//! `file.work`: whether the program that nsys launched is the one that did the work.

use std::time::Duration;

use super::injection::is_shell;
use super::{CUT_OFF, ENOUGH_SAMPLES};
use crate::judge::causes;
use crate::judge::inspect::{ending, fail_if};
use crate::record::inspect::FileSummary;
use crate::report::check::Finding;
use crate::units::duration;

/// A program that was on a CPU for less of the session than this mostly waited.
const IDLE_SHARE: f64 = 0.05;
/// A pause this long is a wait of the program's own, and not just another's turn on the CPU.
const LONG_WAIT: Duration = Duration::from_millis(300);
/// More calls into the C library than this are work, even where they only wait.
const FEW_CALLS: u64 = 100;
/// Even a program that does nothing may be sampled this often in its own code.
const STRAY_SAMPLES: u64 = 2;

/// A program that waits may be just what the user wanted to see, so one that shows any work gets only a warning.
pub fn work(summary: &FileSummary) -> Option<Finding> {
    let session = summary.session.duration?;
    let on_cpu = time_on_cpu(summary);
    let times = format!("{} on a CPU in {}", duration(on_cpu), duration(session));
    let has_no_events = summary.total(|process| process.os_calls) < FEW_CALLS
        && summary.total(|process| process.ranges) == 0
        && !used_gpu(summary);
    if mostly_waited(summary) {
        let did_nothing = has_no_events && samples_of_work(summary) < ENOUGH_SAMPLES;
        let observed = format!(
            "what nsys launched did little but start and wait ({times}); any other work ran in a process that it did not launch"
        );
        return Some(fail_if(did_nothing, causes::NOT_PARENT, observed));
    }
    if on_cpu.is_zero() {
        return None;
    }
    if has_no_events && summary.samples() > 0 && samples_of_work(summary) <= STRAY_SAMPLES {
        let fix = "Profile a longer run, and let it exit normally. If a server does the work, launch that under nsys.";
        return Some(
            causes::DATA_EMPTY.fail("its samples show only the program's start under nsys").with_fix(fix),
        );
    }
    let on_sockets = Duration::from_nanos(summary.total(|process| process.socket_wait_ns));
    if on_sockets >= LONG_WAIT.max(on_cpu / 5) && !used_gpu(summary) {
        return Some(causes::NOT_PARENT.warn(format!(
            "what nsys launched waited {} for the other end of a socket ({times}); what was done there is not in the report",
            duration(on_sockets)
        )));
    }
    Some(Finding::pass(times))
}

/// `file.ended`. nsys ends a program in this way itself when its time is up, so one that had worked only warns.
pub fn cut_off(summary: &FileSummary) -> Option<Finding> {
    let pid = CUT_OFF.into_iter().find_map(|words| summary.message_with(words))?.pid;
    // A shell's subshells always end like that.
    let process = summary.processes.iter().find(|process| process.pid == pid && !is_shell(process))?;
    let observed = format!(
        "{} ended abruptly, by a crash, a signal or _exit; the report does not hold its exit status",
        process.title()
    );
    let did_nothing =
        summary.samples() > 0 && samples_of_work(summary) < ENOUGH_SAMPLES && !used_gpu(summary);
    let is_at_once = did_nothing && summary.session.longest_pause < Some(LONG_WAIT);
    Some(fail_if(is_at_once, causes::COMMAND_FAILED, observed).inferred().with_fix(ending::FIX))
}

/// Whether what nsys launched mostly waited, and used no GPU.
pub fn mostly_waited(summary: &FileSummary) -> bool {
    let Some(session) = summary.session.duration else { return false };
    let on_cpu = time_on_cpu(summary);
    let rarely_ran = !on_cpu.is_zero() && on_cpu < session.mul_f64(IDLE_SHARE);
    // A start under nsys can take over a second on a CPU, so in a short session only the samples can tell.
    let only_started = summary.session.longest_pause >= Some(LONG_WAIT)
        && summary.samples() > 0
        && samples_of_work(summary) < ENOUGH_SAMPLES;
    (rarely_ran || only_started) && !used_gpu(summary)
}

fn time_on_cpu(summary: &FileSummary) -> Duration {
    Duration::from_nanos(summary.total(|process| process.on_cpu_ns))
}

fn samples_of_work(summary: &FileSummary) -> u64 {
    summary.total(|process| process.samples.in_own_work)
}

fn used_gpu(summary: &FileSummary) -> bool {
    summary.kernels() > 0 || summary.gpu_calls() > 0
}
