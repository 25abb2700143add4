//! How one profiler gets to the workload in one trial.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::injection::{SETTINGS_VARIABLE, Settings, Task};

pub use super::queries::AttachedQuery;
use crate::delivery;
use crate::delivery::source::Source;
use crate::host::found_agent::FoundAgent;
use crate::profiler::launcher::LauncherConfig;
use crate::profiler::{Agent, Profiler};

/// One profiler's part in a trial. Any of its parts may be absent.
#[derive(Default)]
pub struct Attachment<'a> {
    /// The workload gets these variables.
    pub variables: BTreeMap<String, OsString>,
    pub library: Option<Injection>,
    pub launcher: Option<LauncherConfig>,
    pub agent: Option<AttachedAgent<'a>>,
    pub query: Option<AttachedQuery<'a>>,
    /// Whether its output is waited for and read.
    pub reads_output: bool,
    /// An empty folder for its output, where that is to outlast the trial.
    pub output_folder: Option<PathBuf>,
}

/// A library for the driver to load.
pub struct Injection {
    pub file: PathBuf,
    /// What our own library is to do. It is `None` for anybody else's.
    pub task: Option<Task>,
}

/// An agent that runs beside the workload.
pub struct AttachedAgent<'a> {
    pub agent: &'a Agent,
    pub found: FoundAgent,
    pub source: Option<Box<dyn Source>>,
    /// Whether the kernel is asked to time BPF programs while it runs.
    pub times_bpf: bool,
}

impl<'a> AttachedAgent<'a> {
    /// The agent with the source that its description names.
    pub fn described(agent: &'a Agent, found: &FoundAgent) -> Self {
        let source = agent.output.as_ref().and_then(|output| delivery::source_for(output, found.program()));
        Self { agent, found: found.clone(), source, times_bpf: true }
    }
}

impl Attachment<'_> {
    /// An attachment that only gives the workload the variables that the profiler's description asks for.
    pub fn of(profiler: &Profiler) -> Self {
        let variables = profiler.workload_env.iter().map(|(name, value)| (name.clone(), value.into()));
        Self { variables: variables.collect(), ..Self::default() }
    }

    /// Gives a process of the workload its variables. Our library leaves its files in `folder`.
    pub(super) fn set_variables(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        command.envs(&self.variables);
        let Some(library) = &self.library else { return Ok(()) };
        log::debug!("the driver is to load {}", library.file.display());
        command.env(INJECTION_VARIABLE, &library.file);
        if let Some(task) = library.task.clone() {
            command.env(SETTINGS_VARIABLE, serde_json::to_string(&Settings { folder: folder.into(), task })?);
        }
        Ok(())
    }
}
