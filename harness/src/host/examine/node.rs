//! Looks at the whole node, for one profiler.

use std::io;
use std::process::Command;
use std::time::Duration;

use super::nvidia;
use super::proc::{self, Process};
use crate::host::node;
use crate::host::node::ask::ask;
use crate::host::processes::{find_program, stale_daemons};
use crate::host::system_files::read_text;
use crate::plan::doctor::{NodePlan, needs_looked_at};
use crate::profiler::candidates::{Candidate, CandidateProfilers};
use crate::record::doctor::node::{ChosenProfiler, ExaminedNode, InstalledProfiler};

const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

pub fn examine(plan: &NodePlan, profiler: &Candidate) -> io::Result<ExaminedNode> {
    log::info!("examining the node for {}", profiler.name);
    let processes = proc::all_processes();
    Ok(ExaminedNode {
        facts: node::examine(&needs_looked_at(&profiler.needs)),
        cgroup_version: cgroup_version(),
        nvidia: nvidia::examine(&processes, plan)?,
        installed: installed_built_ins(&processes),
        chosen: if profiler.is_embedded { None } else { Some(chosen(plan, profiler, &processes)) },
    })
}

/// Only a hierarchy of v1 lists its controllers there.
fn cgroup_version() -> Option<u8> {
    Some(if read_text("/proc/self/cgroup")?.contains("memory:") { 1 } else { 2 })
}

fn installed_built_ins(processes: &[Process]) -> Vec<InstalledProfiler> {
    CandidateProfilers::new(None)
        .built_in
        .iter()
        .map(|profiler| installed(profiler, profiler.program.as_deref(), processes))
        .filter(|found| found.program.is_some() || found.library.is_some() || !found.pids.is_empty())
        .collect()
}

fn installed(profiler: &Candidate, program: Option<&str>, processes: &[Process]) -> InstalledProfiler {
    InstalledProfiler {
        name: profiler.name.clone(),
        program: match program {
            Some(program) => find_program(program),
            None => profiler.process_names.iter().find_map(|name| find_program(name)),
        },
        library: profiler.library_places.iter().find(|path| path.exists()).cloned(),
        pids: profiler.process_names.iter().flat_map(|name| proc::running(processes, name)).collect(),
    }
}

fn chosen(plan: &NodePlan, profiler: &Candidate, processes: &[Process]) -> ChosenProfiler {
    let vendor = profiler.dialect.vendor();
    let sought = program_to_seek(plan, profiler);
    let mut chosen = ChosenProfiler {
        installed: installed(profiler, sought.as_deref(), processes),
        sought,
        was_given_a_path: plan.program.is_some(),
        version_answer: None,
        missing_files: Vec::new(),
        stale_daemons: stale_daemons(|command_line| vendor.owner_of_daemon(command_line)),
        newest_cuda: None,
    };
    // Only a tool that we know is run: another might take any argument as the order to start profiling.
    if let Some(program) = &chosen.installed.program
        && profiler.is_known_launcher()
    {
        chosen.version_answer = Some(ask(Command::new(program).arg("--version"), VERSION_TIMEOUT));
        chosen.missing_files = vendor.missing_files(program);
        chosen.missing_files.extend(vendor.missing_importer(program));
        chosen.newest_cuda = vendor.newest_cuda(program);
    }
    chosen
}

/// `--profiler-path` may name the program, or the folder that it is in.
fn program_to_seek(plan: &NodePlan, profiler: &Candidate) -> Option<String> {
    let Some(given) = &plan.program else { return profiler.program.clone() };
    let path = match &profiler.program {
        Some(name) if given.is_dir() => given.join(name),
        _ => given.clone(),
    };
    Some(path.to_string_lossy().into_owned())
}
