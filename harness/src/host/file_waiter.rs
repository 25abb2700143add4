//! Sleeps until a file is written to. Waking hundreds of times a second would be most of what metering costs.

use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

const LONGEST_MS: u8 = 100;

/// A watch on one file.
pub struct FileWaiter(Inotify);

impl FileWaiter {
    /// Gives `None` if the user has no inotify instance left.
    pub fn on(file: &Path) -> Option<Self> {
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok()?;
        inotify.add_watch(file, AddWatchFlags::IN_MODIFY | AddWatchFlags::IN_CLOSE_WRITE).ok()?;
        Some(Self(inotify))
    }

    /// Gives the time to hold against a child, as [`super::deadline::pause`] does.
    pub fn wait(&self) -> Duration {
        let start = Instant::now();
        if poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], LONGEST_MS)
            .is_ok_and(|ready| ready > 0)
        {
            let _ = self.0.read_events();
        }
        start.elapsed().min(Duration::from_millis(LONGEST_MS.into()) * 2)
    }
}
