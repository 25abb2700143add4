//! The profiler under test: how it gets into the workload, and what it promises.

use std::path::{Path, PathBuf};

use selftest_protocol::injection::{Recording, Task};

#[derive(Debug, Clone)]
pub struct Profiler {
    pub name: String,
    pub library: Library,
    /// Its memory does not grow with the kernels that it has seen.
    pub promises_flat_memory: bool,
}

#[derive(Debug, Clone)]
pub enum Library {
    /// Our own, whose counts we can read.
    Reference(Recording),
    /// Anybody's, whose output we cannot.
    Foreign(PathBuf),
}

/// What a profiled workload is started with.
pub struct Injection<'a> {
    pub library: &'a Path,
    /// `None` where our library is not in the process.
    pub task: Option<Task>,
}

impl Profiler {
    pub fn reference(recording: Recording) -> Self {
        Self { name: "reference".into(), library: Library::Reference(recording), promises_flat_memory: true }
    }

    pub fn injected(path: PathBuf) -> Self {
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        Self { name, library: Library::Foreign(path), promises_flat_memory: false }
    }

    pub fn recording(&self) -> Option<&Recording> {
        match &self.library {
            Library::Reference(recording) => Some(recording),
            Library::Foreign(_) => None,
        }
    }

    pub fn samples_pcs(&self) -> bool {
        self.recording().is_some_and(|recording| recording.pc_sampling)
    }

    /// A foreign library goes through our forwarder only while it is `witnessed`. It is timed as production loads it.
    pub fn injection<'a>(&'a self, our_library: &'a Path, witnessed: bool) -> Injection<'a> {
        let ours = |task| Injection { library: our_library, task: Some(task) };
        match &self.library {
            Library::Reference(recording) => ours(Task::Record(recording.clone())),
            Library::Foreign(path) if witnessed => ours(Task::Forward(path.clone())),
            Library::Foreign(path) => Injection { library: path, task: None },
        }
    }
}
