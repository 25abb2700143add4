//! Which build of somebody's profiler a run is about to meet.

use std::path::PathBuf;

use crate::host::fingerprint;
use crate::profiler::Profiler;
use crate::trial::agent::Source;

/// The reference profiler is part of selftest, and has its version.
pub fn of(profiler: &Profiler) -> Option<String> {
    let agent = profiler.agent.as_ref().filter(|agent| !agent.is_reference());
    let executable = agent.and_then(|agent| Source::find(agent).ok()).map(|source| match source {
        Source::Start { program, .. } => program,
        // This is the build that runs, even after an upgrade has replaced its file.
        Source::Running(process) => PathBuf::from(format!("/proc/{}/exe", process.pid)),
    });
    let parts = [("executable", executable.as_deref()), ("library", profiler.foreign_library())];
    let parts =
        parts.into_iter().filter_map(|(name, path)| Some(format!("{name} {}", fingerprint::of(path?)?)));
    parts.reduce(|first, second| format!("{first}, {second}"))
}
