//! The private folder that holds a run's programs and journals.

use std::env;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;

use crate::parts::Parts;

const PREFIX: &str = "selftest-run-";
/// So many letters follow the prefix. No folder that a person made, as for `--out`, has a name like that.
const RANDOM_LETTERS: usize = 20;
const PRIVATE: u32 = 0o700;
/// With less room than this, a write of the workload's or of the profiler's may have failed.
const LEAST_ROOM_BYTES: u64 = 256 << 10;

/// The folder of one run, which is removed when this is dropped.
pub struct RunFolder {
    pub parts: Parts,
    folder: TempDir,
    /// A folder that nobody has locked belongs to a dead run.
    _lock: File,
    unusable: OnceLock<String>,
}

/// A trial's folder, which is removed when this is dropped.
pub struct Scratch<'a> {
    folder: TempDir,
    within: &'a RunFolder,
}

impl Scratch<'_> {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch<'_> {
    /// It looks while the trial's files still take their room.
    fn drop(&mut self) {
        self.within.unusable();
    }
}

impl RunFolder {
    /// Takes the first place from which programs can run, or says what was wrong with each.
    pub fn create(stand_ins: bool) -> Result<Self, Vec<String>> {
        super::cgroup::CgroupParent::tidy();
        let mut refusals = Vec::new();
        for parent in candidates() {
            match Self::create_in(&parent, stand_ins) {
                Ok(folder) => {
                    log::info!("the run's folder is {}", folder.folder.path().display());
                    return Ok(folder);
                }
                Err(error) => {
                    log::info!("no run folder in {}: {error}", parent.display());
                    refusals.push(format!("{}: {error}", parent.display()));
                }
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
        let (folder, _lock) = claim(&parent)?;
        let parts = Parts::unpack(folder.path(), stand_ins)?;
        try_room(folder.path())?;
        Ok(Self { parts, folder, _lock, unusable: OnceLock::new() })
    }

    /// A new, empty folder inside this one.
    pub fn scratch(&self) -> io::Result<Scratch<'_>> {
        if let Some(why) = self.unusable.get() {
            return Err(io::Error::other(why.clone()));
        }
        let folder = tempfile::Builder::new().prefix("trial-").tempdir_in(self.folder.path())?;
        Ok(Scratch { folder, within: self })
    }

    /// Says so if it is full, read-only or gone, or was at the end of a trial. Nothing that the run saw counts then.
    pub fn unusable(&self) -> Option<String> {
        let path = self.folder.path();
        if let Err(error) = try_room(path) {
            let place = path.parent().unwrap_or(path).display();
            let _ = self.unusable.set(format!("{place} became unusable during the run: {error}"));
        }
        self.unusable.get().cloned()
    }
}

/// Makes a new folder and locks it. Until it is locked, another run may take it for a dead one's.
fn claim(parent: &Path) -> io::Result<(TempDir, File)> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_LETTERS).permissions(Permissions::from_mode(PRIVATE));
    for _ in 0..10 {
        let folder = builder.tempdir_in(parent)?;
        // Where the file system has no locks, nobody can take the folder either.
        let lock = File::open(folder.path()).inspect(|lock| _ = lock.lock_shared());
        if folder.path().exists() {
            return Ok((folder, lock?));
        }
    }
    Err(io::Error::other("new folders vanish from it"))
}

/// It tries by writing, since the count of free blocks knows nothing of quotas, inodes or root's reserve.
fn try_room(folder: &Path) -> io::Result<()> {
    let written = tempfile::tempfile_in(folder)
        .and_then(|mut file| io::copy(&mut io::repeat(1).take(LEAST_ROOM_BYTES), &mut file));
    // The crate's errors name its own file, which says nothing.
    written.map(drop).map_err(|error| error.kind().into())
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
    let mut places: Vec<_> = places.into_iter().flatten().collect();
    // perf stops reading a running process's mappings at the first byte that is not ASCII, and then names no frame.
    places.sort_by_key(|place| !place.canonicalize().unwrap_or_default().as_os_str().is_ascii());
    places
}

fn remove_dead_runs(parent: &Path) {
    let Ok(entries) = fs::read_dir(parent) else { return };
    for entry in entries.flatten().filter(is_one_of_our_runs) {
        if let Ok(folder) = File::open(entry.path())
            && folder.try_lock().is_ok()
        {
            log::info!("removing {}, which a dead run left", entry.path().display());
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn is_one_of_our_runs(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    let Some(letters) = name.to_str().and_then(|name| name.strip_prefix(PREFIX)) else { return false };
    let Ok(metadata) = entry.metadata() else { return false };
    letters.len() == RANDOM_LETTERS
        && letters.bytes().all(|letter| letter.is_ascii_alphanumeric())
        && metadata.is_dir()
        && metadata.mode() & 0o777 == PRIVATE
        && metadata.uid() == nix::unistd::geteuid().as_raw()
}
