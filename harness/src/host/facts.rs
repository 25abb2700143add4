//! What the kernel says about the node and about one process.

use std::ffi::OsStr;
use std::fs;

use crate::evidence::Node;
use crate::units::Bytes;

pub fn node() -> Node {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    let Ok(names) = nix::sys::utsname::uname() else { return Node { cpus, ..Node::default() } };
    let text = |name: &OsStr| name.to_string_lossy().into_owned();
    Node {
        hostname: text(names.nodename()),
        kernel: text(names.release()),
        arch: text(names.machine()),
        cpus,
    }
}

pub fn available_memory() -> Option<Bytes> {
    let meminfo = fs::read_to_string("/proc/meminfo").ok()?;
    let value = meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.strip_suffix("kB"))?;
    Some(Bytes(value.trim().parse::<u64>().ok()?.saturating_mul(1024)))
}

/// Each distinct thread of a process, by name, and the kernel function in which it waits.
pub fn thread_waits(pid: u32) -> Vec<String> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let mut waits = Vec::new();
    for task in tasks {
        let read = |file| fs::read_to_string(task.path().join(file)).unwrap_or_default().trim().to_owned();
        let wait = match read("wchan").as_str() {
            "" | "0" => read("comm"),
            function => format!("{} in {function}", read("comm")),
        };
        if !waits.contains(&wait) {
            waits.push(wait);
        }
    }
    waits
}
