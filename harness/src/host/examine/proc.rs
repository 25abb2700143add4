//! What `doctor` and `run` read in `/proc`. It never stops, signals or traces a process.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs::process::StatFlags;
use selftest_protocol::INJECTION_VARIABLE;

use crate::host::processes::{from_ticks, listed_pids, stat};
use crate::host::system_files::{entries, read_text};
use crate::profiler::candidates::{CandidateProfilers, is_called};
use crate::text::{masked, masked_with};

/// A pid that is used again could make a loop of parents, so a walk up them needs a bound.
pub const MOST_ANCESTORS: usize = 64;

/// A live process, with what anybody may read of it.
#[derive(Debug, Clone)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    pub parent: u32,
    /// It forked, and did not exec.
    pub forked: bool,
    pub stopped: bool,
    pub started_after_boot: Duration,
    pub resident_pages: u64,
}

pub fn folder(pid: u32) -> PathBuf {
    format!("/proc/{pid}").into()
}

impl Process {
    /// Gives `None` if it has ended, or is ending and may have let go of its memory and its root.
    pub fn of(pid: u32) -> Option<Self> {
        let stat = stat(pid)?;
        let flags = StatFlags::from_bits_retain(stat.flags);
        if flags.contains(StatFlags::PF_EXITING) {
            return None;
        }
        Some(Self {
            pid,
            name: stat.comm,
            parent: stat.ppid.cast_unsigned(),
            forked: flags.contains(StatFlags::PF_FORKNOEXEC),
            stopped: stat.state == 'T',
            started_after_boot: from_ticks(stat.starttime),
            resident_pages: stat.rss,
        })
    }

    pub fn is_still_there(&self) -> bool {
        Self::of(self.pid).is_some_and(|now| now.started_after_boot == self.started_after_boot)
    }

    /// Its parent comes first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::of(self.parent), |process| Self::of(process.parent)).take(MOST_ANCESTORS)
    }

    /// Its name, less the secrets of its own environment, or of ours where that cannot be read.
    pub fn masked_name(&self, environment: Option<&Environment>) -> String {
        match environment {
            Some(environment) => environment.mask(&self.name),
            None => masked(&self.name),
        }
    }
}

pub fn all_processes() -> Vec<Process> {
    listed_pids().filter_map(Process::of).collect()
}

/// The pids of those that run this program.
pub fn running(processes: &[Process], program: &str) -> Vec<u32> {
    processes.iter().filter(|process| is_called(&process.name, program)).map(|process| process.pid).collect()
}

/// The variables that a process was started with.
pub struct Environment {
    variables: BTreeMap<String, String>,
    /// The process has written over them, as `setproctitle` does.
    pub overwritten: bool,
}

impl Environment {
    pub fn of(pid: u32) -> Option<Self> {
        let bytes = fs::read(folder(pid).join("environ")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let mut variables = BTreeMap::new();
        for (name, value) in text.split('\0').filter_map(|entry| entry.split_once('=')) {
            // Of two with the same name, getenv takes the first.
            variables.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
        let overwritten = bytes.ends_with(b"\0\0") || variables.is_empty() && !bytes.is_empty();
        Some(Self { variables, overwritten })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().map(String::as_str).filter(|name| self.get(name).is_some())
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn get_masked(&self, name: &str) -> Option<String> {
        Some(self.mask(self.get(name)?))
    }

    /// Hides what looks like a credential, and this environment's own secrets.
    pub fn mask(&self, text: &str) -> String {
        masked_with(text, self.variables.clone().into_iter())
    }

    /// The injection variable and the switches for PC sampling, masked.
    pub fn profiler_variables(&self, candidates: &CandidateProfilers) -> BTreeMap<String, String> {
        let names = [INJECTION_VARIABLE].into_iter().chain(candidates.pc_switches());
        names.filter_map(|name| Some((name.into(), self.get_masked(name)?))).collect()
    }
}

/// The files that a process maps, each once.
pub fn mapped_files(pid: u32) -> Option<Vec<String>> {
    let maps = read_text(folder(pid).join("maps"))?;
    let paths = maps.lines().filter_map(|line| line.get(line.find('/')?..));
    let mut files: Vec<_> = paths.map(|path| path.trim_end_matches(" (deleted)")).collect();
    files.sort_unstable();
    files.dedup();
    Some(files.into_iter().map(Into::into).collect())
}

pub fn has_gpu_driver() -> bool {
    ["/sys/module/nvidia", "/sys/class/kfd"].iter().any(|driver| Path::new(driver).exists())
}

/// A driver opens its device when it is initialised. Where the kernel has no such driver, a mapping is all there is to go by.
pub fn has_touched_gpu(pid: u32) -> bool {
    const MOST_DESCRIPTORS: usize = 1024;
    if has_gpu_driver() {
        let descriptors = entries(folder(pid).join("fd")).take(MOST_DESCRIPTORS);
        let mut files = descriptors.filter_map(|descriptor| fs::read_link(descriptor).ok());
        // Monitors that use only NVML open the other devices.
        return files.any(|file| file == Path::new("/dev/nvidia-uvm") || file == Path::new("/dev/kfd"));
    }
    let files = mapped_files(pid).unwrap_or_default();
    files.iter().any(|file| file.contains("/libcuda.so") || file.contains("/libamdhip64.so"))
}
