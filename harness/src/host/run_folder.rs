//! The private folder that holds a run's programs and journals.

use std::env;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;

use crate::parts::Parts;

const PREFIX: &str = "selftest-run-";
/// Written once the folder is locked. A folder with this file and no lock belongs to a dead run.
const CLAIMED: &str = "claimed";

/// Removed when dropped.
pub struct RunFolder {
    pub parts: Parts,
    folder: TempDir,
    _lock: File,
}

impl RunFolder {
    /// Takes the first place from which programs can run, or says what was wrong with each.
    pub fn create(stand_ins: bool) -> Result<Self, Vec<String>> {
        super::cgroup::Nursery::tidy();
        let mut refusals = Vec::new();
        for parent in candidates() {
            match Self::create_in(&parent, stand_ins) {
                Ok(folder) => return Ok(folder),
                Err(error) => refusals.push(format!("{}: {error}", parent.display())),
            }
        }
        Err(refusals)
    }

    fn create_in(parent: &Path, stand_ins: bool) -> io::Result<Self> {
        let parent = parent.canonicalize()?;
        if parent.to_str().is_none_or(|path| path.contains([':', ';', '$'])) {
            return Err(io::Error::other("its name cannot go on a library path"));
        }
        if statvfs(&parent)?.flags().contains(FsFlags::ST_NOEXEC) {
            return Err(io::Error::other("mounted noexec"));
        }
        remove_dead_runs(&parent);
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        if lock.try_lock().is_ok() {
            File::create(folder.path().join(CLAIMED))?;
        }
        Ok(Self { parts: Parts::unpack(folder.path(), stand_ins)?, folder, _lock: lock })
    }

    /// A new, empty folder inside this one.
    pub fn scratch(&self) -> io::Result<TempDir> {
        tempfile::Builder::new().prefix("trial-").tempdir_in(self.folder.path())
    }
}

fn candidates() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let beside_us = env::current_exe().ok().and_then(|path| path.parent().map(PathBuf::from));
    let places = [
        variable("TMPDIR"),
        Some("/tmp".into()),
        variable("XDG_RUNTIME_DIR"),
        Some("/var/tmp".into()),
        Some("/dev/shm".into()),
        variable("HOME"),
        beside_us,
    ];
    places.into_iter().flatten().collect()
}

fn remove_dead_runs(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let dead = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry
                .metadata()
                .is_ok_and(|meta| meta.is_dir() && meta.uid() == nix::unistd::geteuid().as_raw())
            && entry.path().join(CLAIMED).exists()
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok());
        if dead {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
