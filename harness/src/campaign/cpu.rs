//! `selftest cpu`, which is also the first phase of `selftest gpu`.

use std::io;
use std::time::Duration;

use selftest_bpf::Probes;

use super::Watcher;
use crate::evidence::cpu::{CpuEvidence, CpuObstacle};
use crate::evidence::{Ending, Run};
use crate::host::deadline::Deadline;
use crate::host::run_folder::RunFolder;
use crate::plan::cpu::CpuPlan;
use crate::profiler::{AgentRole, Profiler};
use crate::trial::agent::Source;
use crate::trial::cpu::CpuRunner;

pub fn run(
    profiler: &Profiler,
    plan: &CpuPlan,
    timeout: Duration,
    watcher: Watcher,
) -> io::Result<(Run, CpuEvidence)> {
    let (end, deadline) = (super::begin(), Deadline::after(timeout)?);
    let evidence = match RunFolder::create(false) {
        Ok(folder) => {
            let runner = CpuRunner { profiler, plan, folder: &folder, deadline: &deadline, watcher };
            phase(runner, &Source::find(&plan.agent), &mut Probes::load())?
        }
        Err(refusals) => {
            CpuEvidence { obstacle: Some(CpuObstacle::NoRunFolder(refusals)), ..CpuEvidence::default() }
        }
    };
    Ok((end(evidence.stopped()), evidence))
}

pub fn phase(
    mut runner: CpuRunner,
    source: &Result<Source, CpuObstacle>,
    probes: &mut Result<Probes, selftest_bpf::Error>,
) -> io::Result<CpuEvidence> {
    let agent = &runner.plan.agent;
    let mut evidence = CpuEvidence {
        probes_refused: probes.as_ref().err().cloned(),
        hardware_counters: selftest_bpf::has_hardware_counters(),
        output_readable: source
            .as_ref()
            .map_or(agent.output.is_some(), |source| source.output(agent).is_some()),
        ..CpuEvidence::default()
    };
    match source {
        Err(obstacle) => evidence.obstacle = Some(obstacle.clone()),
        Ok(_) if probes.is_err() && agent.role != AgentRole::Foreign => {
            evidence.obstacle = Some(CpuObstacle::NoBpf)
        }
        Ok(source) => {
            if evidence.baseline.insert(runner.baseline()?).ending == Ending::Clean {
                evidence.profiled = Some(runner.profiled(source, probes.as_mut().ok())?);
            }
        }
    }
    Ok(evidence)
}
