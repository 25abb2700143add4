//! Finds an agent on this node: a program to start, or a process that is already running.

use std::path::{Path, PathBuf};

use super::processes::{self, Identity};
use crate::profiler::Agent;
use crate::profiler::template::Template;
use crate::record::profiler::ProfilerObstacle;

/// Which of the ways to come by an agent works on this node.
#[derive(Clone)]
pub enum FoundAgent {
    ToStart { program: PathBuf, arguments: Vec<Template> },
    Running(Identity),
}

impl FoundAgent {
    pub fn find(agent: &Agent) -> Result<Self, ProfilerObstacle> {
        if let Some(pid) = agent.pid {
            return match Identity::of(pid) {
                Some(process) => Ok(Self::Running(process)),
                None => Err(ProfilerObstacle::NotRunning(format!("pid {pid}"))),
            };
        }

        let mut not_installed = None;
        if let Some([name, arguments @ ..]) = agent.command.as_deref() {
            let name = name.fill(|_| String::new());
            match processes::find_program(&name) {
                Some(program) => return Ok(Self::ToStart { program, arguments: arguments.to_vec() }),
                None => not_installed = Some(name),
            }
        }

        let running: Vec<_> = agent.process_names.iter().flat_map(|name| processes::named(name)).collect();
        match (running.as_slice(), not_installed) {
            ([one], _) => Ok(Self::Running(*one)),
            ([], Some(program)) => Err(ProfilerObstacle::NotInstalled {
                program,
                path: std::env::var("PATH").unwrap_or_default(),
            }),
            ([], None) => Err(ProfilerObstacle::NotRunning(agent.process_names.join(" or "))),
            (several, _) => {
                Err(ProfilerObstacle::SeveralRunning(several.iter().map(|process| process.pid).collect()))
            }
        }
    }

    /// The executable, if we start it.
    pub fn program(&self) -> Option<&Path> {
        match self {
            Self::ToStart { program, .. } => Some(program),
            Self::Running(_) => None,
        }
    }
}
