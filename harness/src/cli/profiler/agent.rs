//! The agent that a description and the options make together.

use std::num::NonZeroU32;
use std::time::Duration;

use super::{Maker, ProfilerOptions};
use crate::cli::Mistake;
use crate::cli::plant::Site;
use crate::profiler::Agent;
use crate::profiler::description::{Description, FLUSH_WITHIN, Kind};
use crate::profiler::reference::Collector;
use crate::profiler::template::{Template, Variable};

const AGENT_READY_WITHIN: Duration = Duration::from_secs(15);
const LAUNCHER_READY_WITHIN: Duration = Duration::from_secs(60);
/// Agents promise to stay under this share of a CPU when there are no kernels.
const IDLE_CPU_SHARE: f64 = 0.01;

impl ProfilerOptions {
    /// Gives `None` for a profiler that is only a library.
    pub(super) fn agent(&self, description: &Description, maker: Maker) -> Result<Option<Agent>, Mistake> {
        if description.kind == Kind::Launcher && self.agent_pid.is_some() {
            return Err(Mistake::LauncherCannotAttach(description.name.clone()));
        }
        let command = self.command(description, maker)?;
        self.check_rate(description)?;
        if self.agent_pid.is_none() && !description.has_agent() {
            return Ok(None);
        }

        let (launcher, ready_within) = match description.kind {
            Kind::Agent => (None, AGENT_READY_WITHIN),
            Kind::Launcher => (Some(description.dialect), LAUNCHER_READY_WITHIN),
        };
        let agent = Agent {
            pid: self.agent_pid,
            command,
            // A path says that this executable is meant, and not one that is running.
            process_names: if self.profiler_path.is_some() {
                Vec::new()
            } else {
                description.process_names.clone()
            },
            unwinds: description.unwinds,
            samples_per_sec: self.samples_per_sec.or(description.samples_per_sec.map(NonZeroU32::get)),
            samples_by: description.samples_by,
            only_python: description.only_python,
            python_fix: description.python_fix.clone(),
            ready_within: description.ready_within.unwrap_or(ready_within),
            flush_within: description.flush_within.unwrap_or(FLUSH_WITHIN),
            output: description.output.clone(),
            launcher,
            ..Agent::default()
        };
        Ok(Some(match maker {
            Maker::Us => Agent {
                collector: Some(self.collector()),
                is_optional: true,
                has_planted_fault: self.plant.iter().any(|plant| plant.site == Site::Sampler),
                ..agent
            },
            Maker::Other => Agent { idle_cpu_share: IDLE_CPU_SHARE, ..agent },
        }))
    }

    /// The description's command, with the program that `--profiler-path` gives.
    fn command(&self, description: &Description, maker: Maker) -> Result<Option<Vec<Template>>, Mistake> {
        let mut command = description.command.clone();
        let Some(given) = &self.profiler_path else { return Ok(command) };
        let (Maker::Other, Some([program, ..])) = (maker, command.as_deref_mut()) else {
            return Err(Mistake::NotStartedFromFile(description.name.clone()));
        };
        let described = program.fill(|_| String::new());
        let path = if given.is_dir() {
            given.join(described)
        } else {
            description.dialect.vendor().program_for(given, &described, &description.name)
        };
        *program = Template::literal(path.to_string_lossy());
        Ok(command)
    }

    /// An agent that we start must have a way to be told its rate. For any other, the option says what its rate is.
    fn check_rate(&self, description: &Description) -> Result<(), Mistake> {
        let is_started = self.agent_pid.is_none() && description.command.is_some();
        let takes_rate =
            description.dialect.vendor().sets_output() || description.command_uses(Variable::Rate);
        if self.samples_per_sec.is_some() && is_started && !takes_rate {
            return Err(Mistake::CommandHasNoRate(description.name.clone()));
        }
        Ok(())
    }

    fn collector(&self) -> Collector {
        let mut collector =
            Collector { samples_stacks: self.samples_per_sec.is_some(), ..Collector::default() };
        for plant in &self.plant {
            match plant.site {
                Site::Service(cost) => collector.service += cost,
                Site::SampleCost(cost) => {
                    collector.sample_cost = cost;
                    collector.samples_stacks = true;
                }
                Site::Library(_) | Site::Sampler => {}
            }
        }
        collector
    }
}
