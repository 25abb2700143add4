//! A process of its own, because a sick driver can hang or crash whoever asks it anything.

use std::io;
use std::path::PathBuf;

use selftest_protocol::journal::Writer;

fn main() -> io::Result<()> {
    let journal = std::env::args_os().nth(1).map(PathBuf::from);
    let journal =
        journal.ok_or_else(|| io::Error::other("selftest starts this program with a file to write"))?;
    let api = std::env::args().nth(2).map(|api| serde_json::from_str(&api)).transpose()?;
    Writer::open(&journal)?.append(&selftest_workload::survey::take(api.unwrap_or_default()))
}
