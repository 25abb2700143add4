//! Other processes, as `/proc` shows them.

use std::fmt::Display;
use std::fs;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs::FromRead;
use procfs::process::Stat;

use super::system_files::{entries, numbers, read_text};

/// A pid with its start time, which tells the process from a later one with the same pid.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Identity {
    pub pid: u32,
    started: u64,
    parent: u32,
}

impl Identity {
    /// Gives `None` if there is no such process, or it has ended.
    pub fn of(pid: u32) -> Option<Self> {
        let stat = stat(pid)?;
        if stat.state == 'Z' {
            return None;
        }
        Some(Self { pid, started: stat.starttime, parent: stat.ppid.cast_unsigned() })
    }

    pub fn is_alive(self) -> bool {
        Self::of(self.pid).is_some_and(|now| now.started == self.started)
    }
}

/// `process` is a pid, or `self`. This runs during measurements, so it opens one file where `procfs::Process` opens two.
pub fn stat(process: impl Display) -> Option<Stat> {
    Stat::from_file(format!("/proc/{process}/stat")).ok()
}

/// Converts one of the times in a [`Stat`].
pub fn from_ticks(ticks: u64) -> Duration {
    Duration::from_millis(ticks.saturating_mul(1000) / procfs::ticks_per_second().max(1))
}

/// The CPU time of the children that a process has waited for.
pub fn reaped_cpu(pid: u32) -> Duration {
    match stat(pid) {
        Some(stat) => from_ticks(stat.cutime.saturating_add(stat.cstime).try_into().unwrap_or(0)),
        None => Duration::ZERO,
    }
}

/// The pids that `/proc` lists.
pub fn listed_pids() -> impl Iterator<Item = u32> {
    entries("/proc").filter_map(|path| path.file_name()?.to_str()?.parse().ok())
}

fn live_processes() -> Vec<Identity> {
    // The /proc of another PID namespace has other processes under our numbers.
    let our_pid = std::process::id().to_string();
    if !fs::read_link("/proc/self").is_ok_and(|own| own == Path::new(&our_pid)) {
        return Vec::new();
    }
    listed_pids().filter_map(Identity::of).collect()
}

/// A process's pid in each namespace, from that of `/proc` down to its own.
pub fn pids_by_namespace(process: impl Display) -> Vec<u32> {
    let status = read_text(format!("/proc/{process}/status")).unwrap_or_default();
    let pids = numbers(&status, "NSpid:");
    if pids.is_empty() { numbers(&status, "Pid:") } else { pids }
}

/// Our children, by the pids that we know them by, even where `/proc` is that of a PID namespace above ours.
pub fn our_children() -> Vec<u32> {
    let our_pids = pids_by_namespace("self");
    let Some(&us) = our_pids.first() else { return Vec::new() };
    let our_depth = our_pids.len() - 1;
    listed_pids()
        .filter(|pid| stat(pid).is_some_and(|stat| stat.ppid.cast_unsigned() == us))
        .filter_map(|pid| pids_by_namespace(pid).get(our_depth).copied())
        .collect()
}

/// A process and its descendants.
pub fn family(pid: u32) -> Vec<u32> {
    family_without(&[pid], &[])
}

/// These processes and their descendants, less the branches that start at `left_out`.
pub fn family_without(roots: &[u32], left_out: &[u32]) -> Vec<u32> {
    let mut others = live_processes();
    others.retain(|process| !left_out.contains(&process.pid) && !roots.contains(&process.pid));
    let mut family = roots.to_vec();
    let mut next = 0;
    while let Some(&parent) = family.get(next) {
        family.extend(others.iter().filter(|process| process.parent == parent).map(|process| process.pid));
        next += 1;
    }
    family
}

/// The words of a process's command line. It has none once the process has ended.
pub fn command_line(pid: u32) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
}

pub fn executable_name(pid: u32) -> Option<String> {
    // The link is only for the process's owner to read, and the command line is for everyone.
    let executable = match fs::read_link(format!("/proc/{pid}/exe")) {
        Ok(path) => path,
        Err(_) => command_line(pid).first()?.into(),
    };
    Some(executable.file_name()?.to_str()?.trim_end_matches(" (deleted)").into())
}

/// The processes that run an executable of this name, less those that such a process started.
pub fn named(name: &str) -> Vec<Identity> {
    let mut matches = live_processes();
    matches.retain(|process| executable_name(process.pid).as_deref() == Some(name));
    let pids: Vec<u32> = matches.iter().map(|process| process.pid).collect();
    matches.retain(|process| !pids.contains(&process.parent));
    matches
}

/// Whether our pids are the ones that a node-wide agent sees.
pub fn in_initial_pid_namespace() -> bool {
    const PROC_PID_INIT_INO: u64 = 0xEFFF_FFFC;
    match fs::metadata("/proc/self/ns/pid") {
        Ok(namespace) => namespace.ino() == PROC_PID_INIT_INO,
        // A kernel that is built without PID namespaces has only the initial one.
        Err(_) => true,
    }
}

/// Finds a program as a shell would.
pub fn find_program(program: &str) -> Option<PathBuf> {
    let places = if program.contains('/') {
        vec![PathBuf::from(program)]
    } else {
        std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).collect()
    };
    places.into_iter().find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// A part of a file in a process's memory.
pub struct Mapping {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    pub file: PathBuf,
}

/// The parser of `procfs` is not used, because it panics on a file whose path is `/SYSV`.
pub fn executable_mappings(pid: u32) -> Vec<Mapping> {
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().filter_map(executable_mapping).collect()
}

/// A line has the addresses, the permissions, the offset, the device, the inode and the path.
fn executable_mapping(line: &str) -> Option<Mapping> {
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    if !fields.next()?.contains('x') {
        return None;
    }
    Some(Mapping {
        addresses: hexadecimal(start)?..hexadecimal(end)?,
        file_offset: hexadecimal(fields.next()?)?,
        file: fields.nth(2)?.trim().into(),
    })
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

/// Each distinct thread of a process, by name, and the kernel function in which it waits.
pub fn thread_waits(pid: u32) -> Vec<String> {
    distinct_waits(&[pid])
}

/// The same for all the processes below a reaper.
pub fn family_waits(reaper: u32) -> Vec<String> {
    distinct_waits(family(reaper).get(1..).unwrap_or_default())
}

fn distinct_waits(pids: &[u32]) -> Vec<String> {
    let mut waits = Vec::new();
    for thread in pids.iter().flat_map(|pid| entries(format!("/proc/{pid}/task"))) {
        let name = read_text(thread.join("comm")).unwrap_or_default();
        let wait = match read_text(thread.join("wchan")).as_deref() {
            None | Some("" | "0") => name,
            Some(function) => format!("{name} in {function}"),
        };
        if !waits.contains(&wait) {
            waits.push(wait);
        }
    }
    waits
}

/// The value that the process was started with.
pub fn variable_of(pid: u32, name: &str) -> Option<String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let text = String::from_utf8_lossy(&environment);
    text.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).map(Into::into)
}

/// The files that a process has open or mapped, or that one of its variables names.
pub fn files_in_use(pid: u32) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> =
        entries(format!("/proc/{pid}/fd")).filter_map(|descriptor| fs::read_link(descriptor).ok()).collect();
    let maps = read_text(format!("/proc/{pid}/maps")).unwrap_or_default();
    files.extend(maps.lines().filter_map(|line| line.splitn(6, ' ').nth(5)).map(|file| file.trim().into()));
    let variables = read_text(format!("/proc/{pid}/environ")).unwrap_or_default();
    files.extend(
        variables.split('\0').filter_map(|entry| entry.split_once('=')).map(|(_, value)| value.into()),
    );
    files.retain(|file| file.is_absolute());
    files.sort();
    files.dedup();
    files
}

/// The daemons that share our network, and whose owner is gone. `owner_of` tells a daemon's owner from its command
/// line.
pub fn stale_daemons(owner_of: impl Fn(&[String]) -> Option<u32>) -> Vec<u32> {
    let our_network = fs::read_link("/proc/self/ns/net").ok();
    let mut stale = Vec::new();
    for Identity { pid, .. } in live_processes() {
        if owner_of(&command_line(pid)).is_some_and(|owner| Identity::of(owner).is_none())
            && fs::read_link(format!("/proc/{pid}/ns/net")).ok() == our_network
        {
            stale.push(pid);
        }
    }
    stale
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::process::{Command, Stdio};

    use nix::sys::wait::{Id, WaitPidFlag, waitid};
    use nix::unistd::Pid;

    use super::*;

    #[test]
    fn a_process_with_any_name_is_found_until_it_is_a_zombie() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join(OsStr::from_bytes(b"a) Z 1 (\xff\n)"));
        std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
        let mut child = Command::new(&program).stdin(Stdio::piped()).spawn().unwrap();
        let pid = child.id();
        assert!(Identity::of(pid).unwrap().is_alive());
        assert!(family(std::process::id()).contains(&pid));

        child.kill().unwrap();
        waitid(Id::Pid(Pid::from_raw(pid.cast_signed())), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)
            .unwrap();
        assert_eq!(Identity::of(pid), None);
        assert!(our_children().contains(&pid), "a zombie is still to be reaped");
        child.wait().unwrap();
    }
}
