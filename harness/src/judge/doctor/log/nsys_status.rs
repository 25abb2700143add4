//! `nsys status` says that it cannot sample, and not why. The cause comes from two of its lines together.

use super::clue::Clue;
use super::signs::Meaning;
use crate::judge::causes;
use crate::report::check::Finding;

/// `nsys profile` turns sampling off where it cannot have it, and still makes a report.
pub fn went_on_without_sampling(clues: &[Clue]) -> bool {
    let has = |text| clues.iter().any(|clue| clue.found.text == text);
    has("backtrace sampling not supported") && has(".nsys-rep")
}

pub fn refused_sampling(clues: &[Clue]) -> Option<Finding> {
    let refused = clues.iter().find(|clue| matches!(clue.meaning, Meaning::SamplingRefused))?;
    let quote = refused.quote();
    if let Some(level) = clues.iter().find(|clue| matches!(clue.meaning, Meaning::Paranoid)) {
        return Some(causes::PERF_PARANOID.fail(format!("{quote}, and {}", level.quote())).inferred());
    }
    if went_on_without_sampling(clues) {
        let observed =
            format!("{quote}; it traced without samples, as it does under perf_event_paranoid or seccomp");
        let fix =
            "If you want CPU samples, find out which it is, where nsys runs: selftest doctor --profiler nsys";
        return Some(causes::PERF_PARANOID.warn(observed).inferred().with_fix(fix));
    }
    let gives_another_level = clues.iter().any(|clue| clue.found.text == "paranoid level");
    if gives_another_level && refused.found.text.starts_with("perf_event_open") {
        let observed = format!("{quote}, at a paranoid level that allows the call");
        return Some(causes::SECCOMP.fail(observed).inferred());
    }
    Some(
        causes::UNKNOWN
            .fail(quote)
            .with_fix("Find out why, where nsys runs: selftest doctor --profiler nsys"),
    )
}
