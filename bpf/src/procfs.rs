//! What `/proc` says of a process and its descriptors.

use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fs, io};

use crate::error::{During, Error};

/// The inode number of our PID namespace.
pub fn pid_namespace() -> Result<u32, Error> {
    Ok(fs::metadata("/proc/self/ns/pid").during("read /proc/self/ns/pid")?.ino() as u32)
}

pub fn in_initial_pid_namespace() -> bool {
    matches!(pid_namespace(), Ok(0xEFFF_FFFC))
}

pub fn threads(pid: u32) -> Result<Vec<u32>, Error> {
    Ok(list(pid, "task")?.iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect())
}

#[derive(PartialEq)]
pub enum Held {
    PerfEvent,
    Program(Info),
    Link(Info),
    Map(Info),
}

/// Those of a process's descriptors that a profiler samples with.
pub fn held(pid: u32) -> Result<Vec<Held>, Error> {
    let describe = |path: &PathBuf| {
        let info = || Info::read(&Path::new(&format!("/proc/{pid}/fdinfo")).join(path.file_name()?));
        match fs::read_link(path).ok()?.to_str()?.strip_prefix("anon_inode:")? {
            "[perf_event]" => Some(Held::PerfEvent),
            "bpf-prog" => info().map(Held::Program),
            "bpf_link" | "bpf-link" => info().map(Held::Link),
            "bpf-map" => info().map(Held::Map),
            _ => None,
        }
    };
    Ok(list(pid, "fd")?.iter().filter_map(describe).collect())
}

fn list(pid: u32, folder: &str) -> Result<Vec<PathBuf>, Error> {
    let path = format!("/proc/{pid}/{folder}");
    let call = format!("read {path}");
    if fs::read_link("/proc/self").during(&call)? != Path::new(&std::process::id().to_string()) {
        return Err(Error::new(&call, None, "/proc belongs to another PID namespace"));
    }
    let entries = fs::read_dir(&path).during(&call)?;
    entries.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>().during(&call)
}

/// The text of an `fdinfo` file.
#[derive(PartialEq)]
pub struct Info(String);

impl Info {
    pub fn of_our(descriptor: impl AsFd) -> Option<Self> {
        Self::read(Path::new(&format!("/proc/self/fdinfo/{}", descriptor.as_fd().as_raw_fd())))
    }

    fn read(path: &Path) -> Option<Self> {
        Some(Self(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned()))
    }

    pub fn get<T: FromStr>(&self, key: &str) -> Option<T> {
        self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?.trim().parse().ok()
    }
}
