//! The file system as a process sees it, and where its loader would look.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use nix::errno::Errno;

const DEFAULT_FOLDERS: [&str; 5] = ["/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib"];

pub struct Root(PathBuf);

impl Root {
    pub fn ours() -> Self {
        Self("/".into())
    }

    pub fn of(process: &Path) -> Self {
        Self(process.join("root"))
    }

    /// How we reach a path that [`Self::resolve`] gave.
    pub fn reach(&self, path: &Path) -> PathBuf {
        self.0.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Follows links by hand, since the kernel would follow an absolute one into our root.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let backwards = |path: &Path| -> Vec<OsString> {
            let parts = path.components().filter(|part| *part != Component::CurDir);
            parts.rev().map(|part| part.as_os_str().to_owned()).collect()
        };
        let (mut ahead, mut here, mut links) = (backwards(path), PathBuf::from("/"), 0);
        while let Some(part) = ahead.pop() {
            if part == ".." {
                here.pop();
                continue;
            }
            here.push(&part);
            if part != "/" && self.reach(&here).symlink_metadata()?.is_symlink() {
                links += 1;
                if links > 40 {
                    return Err(Errno::ELOOP.into());
                }
                ahead.extend(backwards(&fs::read_link(self.reach(&here))?));
                here.pop();
            }
        }
        Ok(here)
    }

    /// Where the loader would find a bare name: in these folders, its cache, or the default ones.
    pub fn find_library(&self, name: &str, folders: &[String]) -> Option<PathBuf> {
        let multiarch = ["/lib", "/usr/lib"].map(|lib| format!("{lib}/{}-linux-gnu", std::env::consts::ARCH));
        let exists = |path: PathBuf| self.resolve(&path).ok();
        let inside = |folder: &str| exists(Path::new(folder).join(name));
        let given = folders.iter().find_map(|folder| inside(folder));
        given
            .or_else(|| self.cached(name).into_iter().find_map(exists))
            .or_else(|| multiarch.iter().map(String::as_str).chain(DEFAULT_FOLDERS).find_map(inside))
    }

    /// Every format of the cache holds whole paths as C strings.
    fn cached(&self, name: &str) -> Vec<PathBuf> {
        let file = self.resolve(Path::new("/etc/ld.so.cache")).map(|path| self.reach(&path)).ok();
        let file =
            file.filter(|file| file.metadata().is_ok_and(|file| file.is_file() && file.size() < 16 << 20));
        let cache = file.and_then(|file| fs::read(file).ok()).unwrap_or_default();
        let ending = format!("/{name}\0");
        let path = |at: usize| {
            let start = memchr::memrchr(0, cache.get(..at)?).map_or(0, |zero| zero + 1);
            Some(Path::new(str::from_utf8(cache.get(start..at)?).ok()?).join(name))
        };
        memchr::memmem::find_iter(&cache, &ending).filter_map(path).collect()
    }
}
