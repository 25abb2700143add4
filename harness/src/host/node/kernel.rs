//! The kernel's release, its settings, and the files that agents read.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::str::FromStr;

use nix::errno::Errno;
use nix::sys::statfs::{DEBUGFS_MAGIC, TRACEFS_MAGIC, statfs};

use crate::host::system_files::read_text;
use crate::record::node::{Kallsyms, Kernel, Tracefs, release_numbers};

pub fn read() -> Kernel {
    let mut kernel = Kernel {
        perf_event_paranoid: setting("perf_event_paranoid"),
        kptr_restrict: setting("kptr_restrict"),
        lockdown: lockdown_mode(),
        security_modules: read_text("/sys/kernel/security/lsm"),
        ..Kernel::default()
    };
    if let Ok(names) = nix::sys::utsname::uname() {
        kernel.release = names.release().to_string_lossy().into_owned();
        let signature = read_text("/proc/version_signature");
        kernel.upstream = upstream(&kernel.release, &names.version().to_string_lossy(), signature.as_deref());
    }
    kernel
}

pub fn setting<T: FromStr>(name: &str) -> Option<T> {
    read_text(Path::new("/proc/sys/kernel").join(name))?.parse().ok()
}

/// The file lists every mode, with the present one in brackets.
fn lockdown_mode() -> Option<String> {
    let modes = read_text("/sys/kernel/security/lockdown")?;
    let (_, rest) = modes.split_once('[')?;
    let (mode, _) = rest.split_once(']')?;
    Some(mode.into())
}

/// Debian has the true patch level in the version string, and Ubuntu at the end of its signature.
fn upstream(release: &str, version: &str, signature: Option<&str>) -> Option<[u32; 3]> {
    let named = release_numbers(release)?;
    let end_of_signature = signature.unwrap_or_default().split_whitespace().last();
    let others = version.split_whitespace().chain(end_of_signature).filter_map(release_numbers);
    others.filter(|other| other.get(..2) == named.get(..2)).chain([named]).max()
}

pub fn has_btf(root: &Path) -> bool {
    const BTF_MAGIC: u16 = 0xeb9f;
    let Ok(mut file) = File::open(root.join("sys/kernel/btf/vmlinux")) else { return false };
    let mut magic = [0; 2];
    file.read_exact(&mut magic).is_ok() && u16::from_ne_bytes(magic) == BTF_MAGIC
}

/// Finds tracefs as the process with this folder in `/proc` sees it.
pub fn tracefs(process: &Path) -> Option<Tracefs> {
    for line in read_text(process.join("mounts"))?.lines() {
        let mut fields = line.split(' ').skip(1);
        if let Some(place) = fields.next()
            && let Some("tracefs" | "debugfs") = fields.next()
            && is_uncovered(&process.join("root").join(place.trim_start_matches('/')))
        {
            return Some(Tracefs::At(place.into()));
        }
    }
    Some(Tracefs::Unmounted)
}

/// A mount that another one covers is still listed. One that we may not look at is taken to be there.
fn is_uncovered(mount_point: &Path) -> bool {
    match statfs(mount_point) {
        Ok(found) => [TRACEFS_MAGIC, DEBUGFS_MAGIC].contains(&found.filesystem_type()),
        Err(errno) => errno == Errno::EACCES,
    }
}

/// It goes by the first function, since per-CPU symbols have small addresses in any case.
pub fn kallsyms() -> Kallsyms {
    let Ok(file) = File::open("/proc/kallsyms") else { return Kallsyms::Empty };
    let mut lines = BufReader::new(file).lines().map_while(Result::ok).take(20_000);
    match lines.find(|line| line.contains(" T ") || line.contains(" t ")) {
        Some(line) if line.trim_start_matches('0').starts_with(' ') => Kallsyms::Zeroed,
        Some(_) => Kallsyms::Shown,
        None => Kallsyms::Empty,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distribution_s_true_patch_level_is_found() {
        assert_eq!(
            upstream("6.1.0-37-amd64", "#1 SMP Debian 6.1.140-1 (2025-05-22)", None),
            Some([6, 1, 140])
        );
        let signature = Some("Ubuntu 6.2.0-39.40~22.04.1-generic 6.2.16");
        assert_eq!(upstream("6.2.0-39-generic", "#40~22.04.1-Ubuntu SMP", signature), Some([6, 2, 16]));
        assert_eq!(upstream("4.18.0-553.el8_10.x86_64", "#1 SMP 2024", None), Some([4, 18, 0]));
        assert_eq!(upstream("6.12-rc1", "", None), Some([6, 12, 0]));
        assert_eq!(upstream("custom", "", None), None);
    }
}
