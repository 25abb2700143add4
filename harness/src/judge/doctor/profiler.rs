//! Whether the profiler is installed, whole and recent enough.

use super::Findings;
use crate::judge::causes;
use crate::profiler::candidates::Candidate;
use crate::profiler::launcher::Version;
use crate::record::doctor::node::{ChosenProfiler, ExaminedNode};
use crate::record::node::Answer;
use crate::report::check::Finding;
use crate::text::last_line;

pub fn judge(findings: &mut Findings, profiler: &Candidate, node: &ExaminedNode, chosen: &ChosenProfiler) {
    findings.require("profiler.installed", installed(profiler, chosen));
    if let Some(answer) = &chosen.version_answer {
        findings.require("profiler.version", version(answer, node, chosen));
    }
    if let Some(pid) = chosen.stale_daemons.first() {
        let finding = causes::STALE_DAEMON.warn(format!("pid {pid} is a daemon of a run that has ended"));
        findings.require(
            "profiler.daemon",
            finding.with_fix(format!("If nobody is using it, run: kill -KILL {pid}")),
        );
    }
}

fn installed(profiler: &Candidate, chosen: &ChosenProfiler) -> Finding {
    let program = &chosen.installed.program;
    if program.is_some() && !chosen.missing_files.is_empty() {
        let files: Vec<_> = chosen.missing_files.iter().map(|file| file.display().to_string()).collect();
        return causes::INCOMPLETE_INSTALL.fail(format!("it lacks {}", files.join(", ")));
    }
    if program.is_none() && chosen.was_given_a_path {
        let sought = chosen.sought.as_deref().unwrap_or_default();
        return causes::NOT_FOUND.fail(format!("{sought} is not an executable file"));
    }
    if let Some(pid) = chosen.installed.pids.first() {
        return Finding::pass(format!("it runs; to examine it: selftest doctor --agent-pid {pid}"));
    }
    if let Some(program) = program {
        return Finding::pass(program.display().to_string());
    }
    // An agent comes in an image, and a node is often examined before it is deployed.
    if !profiler.process_names.is_empty() {
        let name = profiler.process_names.join(" or ");
        return causes::AGENT_NOT_RUNNING
            .warn(format!("no {name} runs, and none is on PATH"))
            .with_fix("Deploy the agent, and then run: selftest doctor --agent-pid N");
    }
    match &chosen.sought {
        Some(sought) => causes::NOT_FOUND.fail(format!("{sought} is not on PATH")),
        None => Finding::pass("it has no program to look for"),
    }
}

fn version(answer: &Answer, node: &ExaminedNode, chosen: &ChosenProfiler) -> Finding {
    match answer {
        Answer::NotFound => causes::NOT_FOUND.fail("it is gone"),
        Answer::None(why) => causes::FAILED_TO_START.fail(format!("--version: {why}")),
        Answer::Interrupted => causes::INTERRUPTED.inconclusive("the run was interrupted"),
        Answer::Ended { output, .. } if output.contains("error while loading shared libraries") => {
            causes::INCOMPLETE_INSTALL.fail(last_line(output).unwrap_or_default())
        }
        Answer::Ended { failure, output } => match (Version::find(output), failure) {
            (Some(version), _) => suits_the_driver(version, node, chosen),
            (None, Some(status)) => {
                let last = last_line(output).unwrap_or("no output");
                causes::FAILED_TO_START.fail(format!("--version ended with {status}: {last}"))
            }
            (None, None) => causes::UNKNOWN.warn("--version gave no version"),
        },
    }
}

fn suits_the_driver(version: Version, node: &ExaminedNode, chosen: &ChosenProfiler) -> Finding {
    if let Some(own) = chosen.newest_cuda
        && let Some(Ok(device)) = &node.nvidia.device
        && own < device.cuda_major()
    {
        let driver = device.cuda_major();
        return causes::VERSION
            .warn(format!("{version} has CUPTI for CUDA {own} at most, and the driver is for {driver}"));
    }
    Finding::pass(version.to_string())
}
