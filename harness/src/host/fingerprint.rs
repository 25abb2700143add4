//! Tells one build of a program or a library from another, without running it.

use std::fs::OpenOptions;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::fcntl::OFlag;

const LARGEST: u64 = 2 << 30;

/// The CRC-32 of its content. That tells an upgrade, and is no defence against forgery.
pub fn of(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= LARGEST)?;
    let mut file =
        OpenOptions::new().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path).ok()?.take(LARGEST);
    let (mut sum, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer).ok()? {
            0 => return Some(format!("{:08x}", sum.finalize())),
            length => sum.update(buffer.get(..length)?),
        }
    }
}
