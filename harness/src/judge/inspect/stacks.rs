//! `file.stacks` and `file.python`: whether the stacks say who called.

use selftest_capture::Stack;

use super::{InspectedFile, fail_if};
use crate::judge::causes;
use crate::report::check::Finding;
use crate::report::words::counted;
use crate::units::count;

/// Fewer samples than this show too little to judge by.
const ENOUGH_SAMPLES: u64 = 20;
/// A thread begins in one of these, or in a function whose name starts with one.
const ROOT_FUNCTIONS: [&str; 9] = [
    "_start",
    "__libc_start",
    "start_thread",
    "clone",
    "__clone",
    "__GI___clone",
    "_dl_start",
    "runtime.goexit",
    "runtime.mstart",
];
/// The C library and the loader start every thread, and may have no symbols to say so.
const ROOT_FILES: [&str; 3] = ["libc.so", "libpthread", "ld-"];

pub fn reaches_root(stack: &Stack) -> bool {
    let mut names = stack.frames.iter().filter_map(|frame| frame.function.as_deref());
    if names.any(|name| name == "main" || ROOT_FUNCTIONS.iter().any(|root| name.starts_with(root))) {
        return true;
    }
    let [_, .., outermost] = stack.frames.as_slice() else { return false };
    let file = outermost.file.as_deref().and_then(|file| file.rsplit('/').next()).unwrap_or_default();
    outermost.function.is_none() && ROOT_FILES.iter().any(|root| file.starts_with(root))
}

pub fn whole(file: &InspectedFile) -> Option<Finding> {
    let summary = file.summary;
    let stacks = summary.total(|process| process.samples.in_user_code);
    if !summary.session.has_call_chains || stacks < ENOUGH_SAMPLES {
        return None;
    }
    let reached = summary.total(|process| process.samples.reached_root);
    let observed = format!(
        "{} of {} reach main, or the start of their thread",
        count(reached as f64),
        counted(stacks, "stack")
    );
    if reached >= stacks / 2 {
        return Some(Finding::pass(observed));
    }
    // Even then a few reach it, from the program's first moments.
    Some(fail_if(reached < stacks / 10, causes::TRUNCATED_STACKS, observed))
}

pub fn python(file: &InspectedFile) -> Option<Finding> {
    let processes = &file.summary.processes;
    let unnamed = processes.iter().find(|process| {
        let samples = &process.samples;
        samples.in_interpreter >= ENOUGH_SAMPLES.max(samples.all / 10)
            && samples.in_python < samples.in_interpreter / 10
    });
    if let Some(process) = unnamed {
        return Some(causes::NO_PYTHON_FRAMES.warn(format!(
            "{} of {} are in the Python interpreter, and {} name a Python function",
            file.summary.amount(process.samples.in_interpreter),
            process.title(),
            count(process.samples.in_python as f64)
        )));
    }
    match file.summary.total(|process| process.samples.in_python) {
        0 => None,
        samples => Some(Finding::pass(format!("{} with Python functions", file.summary.amount(samples)))),
    }
}
