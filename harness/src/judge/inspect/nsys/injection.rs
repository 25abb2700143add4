//! `file.injected`: whether nsys got into the program.

use super::{ENOUGH_SAMPLES, work};
use crate::judge::causes;
use crate::judge::inspect::fail_if;
use crate::record::inspect::{FileSummary, ProcessSummary};
use crate::report::check::{Finding, Status};
use crate::report::words::counted;

/// nsys leaves shells and a few small tools alone.
const NEVER_INJECTED: [&str; 10] = ["sh", "bash", "dash", "csh", "tcsh", "ksh", "zsh", "cut", "grep", "lsof"];

/// How a program is linked, as far as its samples show.
#[derive(PartialEq)]
enum Linking {
    Static,
    Dynamic,
    Unknown,
}

/// It warns if some processes were traced and others not, and fails if none was.
pub fn injected(summary: &FileSummary) -> Option<Finding> {
    let injected = summary.processes.iter().filter(|process| process.is_injected).count();
    if injected > 0 {
        return match untraced_process(summary, Status::Warn) {
            Some(finding) => Some(finding),
            None => Some(Finding::pass(format!("nsys's library was in {injected} of the processes"))),
        };
    }
    // A program that crashed as it started has no library either, and `file.ended` says why.
    let has_crashed = summary.processes.iter().any(|process| process.crash_line.is_some());
    if summary.session.traced.is_empty() || has_crashed {
        return None;
    }
    let process = summary.processes.iter().find(|process| lacks_library(process))?;
    Some(never_started(summary, process))
}

fn never_started(summary: &FileSummary, process: &ProcessSummary) -> Finding {
    let absent =
        format!("nsys's library never started in {}, so no calls or kernels were traced", process.title());
    let linking = linking(process);
    if linking == Linking::Static {
        return causes::STATIC_BINARY.fail(format!("{absent}; its samples have no shared library"));
    }
    // If the program only waited, tracing it would have shown nothing either.
    let matters = !work::mostly_waited(summary);
    if linking == Linking::Unknown
        && let Some(program) = &summary.origin.static_program
        && program.rsplit('/').next() == process.program()
    {
        return fail_if(matters, causes::STATIC_BINARY, format!("{absent}; {program} is linked statically"));
    }
    if let Some(library) = &summary.origin.missing_library {
        return causes::INCOMPLETE_INSTALL.fail(format!("{absent}; {library} is missing"));
    }
    if linking == Linking::Dynamic {
        let observed =
            format!("{absent}; it is linked dynamically, so libToolsInjection64.so was probably missing");
        return causes::INCOMPLETE_INSTALL.fail(observed).inferred();
    }
    let fix = "Check the program with ldd, and that libToolsInjection64.so lies beside nsys.\n\
               Or run selftest inspect on the node that made the report.";
    fail_if(
        matters,
        causes::UNKNOWN,
        format!("{absent}; a static program and an incomplete nsys both do this"),
    )
    .with_fix(fix)
}

/// A finding about the busiest process that nsys sampled and did not trace, if there is one.
pub fn untraced_process(summary: &FileSummary, status: Status) -> Option<Finding> {
    if summary.session.system_wide {
        return None;
    }
    let processes = &summary.processes;
    let process = processes
        .iter()
        .find(|process| lacks_library(process) && process.samples.in_own_work >= ENOUGH_SAMPLES)?;
    let observed =
        format!("{} has {} and was not traced", process.title(), counted(process.samples.all, "sample"));
    let is_its_parent = |other: &&ProcessSummary| {
        let has_its_name = process.program().is_some() && other.program() == process.program();
        other.is_injected
            && (has_its_name || process.main_thread.is_some() && other.main_thread == process.main_thread)
    };
    if let Some(parent) = processes.iter().find(is_its_parent) {
        return Some(causes::FORK.finding(status, format!("{observed}, like a fork of {}", parent.title())));
    }
    // This comes second, because stacks that were cut short have no shared library either.
    if linking(process) == Linking::Static {
        return Some(
            causes::STATIC_BINARY.finding(status, format!("{observed}; they have no shared library")),
        );
    }
    let fix = "Have it exec if it only forked, and have its parent pass LD_PRELOAD and the rest of the environment on.";
    Some(causes::UNKNOWN.finding(status, observed).with_fix(fix))
}

fn lacks_library(process: &ProcessSummary) -> bool {
    !process.is_injected && !is_shell(process)
}

pub fn is_shell(process: &ProcessSummary) -> bool {
    process.program().is_some_and(|program| NEVER_INJECTED.contains(&program))
}

/// A dynamic program has the C library at the root of each backtrace, and one sample in four has a backtrace.
/// A static one may have a sample or two of nsys's launcher, from before the exec.
fn linking(process: &ProcessSummary) -> Linking {
    let samples = &process.samples;
    if samples.in_known_files < ENOUGH_SAMPLES {
        return if samples.in_shared_libraries >= 4 { Linking::Dynamic } else { Linking::Unknown };
    }
    if samples.in_shared_libraries.saturating_mul(20) < samples.in_known_files {
        Linking::Static
    } else {
        Linking::Dynamic
    }
}
