//! Undoes what a parent may have left set in this process, where no run could work with it. A user's own command gets
//! it all back.

use std::sync::OnceLock;

use nix::libc;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::stat::{Mode, umask};
use serde::{Deserialize, Serialize};

static FOUND: OnceLock<Inherited> = OnceLock::new();

/// What this process was started with.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inherited {
    umask: libc::mode_t,
    ignored_signals: Vec<i32>,
}

pub fn undo() {
    let inherited = umask(Mode::empty());
    // We must be able to use our own files. What others may do with them stays as it was asked.
    umask(inherited - Mode::S_IRWXU);
    // Rust has ignored SIGPIPE by now, whatever our parent did.
    let ignored = Signal::iterator().filter(|signal| *signal != Signal::SIGPIPE && is_ignored(*signal));
    let ignored_signals = ignored.map(|signal| signal as i32).collect();
    FOUND.get_or_init(|| Inherited { umask: inherited.bits(), ignored_signals });
    // With SIGCHLD ignored, the kernel throws away how each child ended.
    if is_ignored(Signal::SIGCHLD) {
        // SAFETY: the default action runs no code of ours.
        let _ = unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) };
    }
}

/// What [`undo`] found.
pub fn found() -> Inherited {
    FOUND.get().cloned().unwrap_or_default()
}

impl Inherited {
    pub fn restore(&self) {
        umask(Mode::from_bits_truncate(self.umask));
        for ignored in self.ignored_signals.iter().filter_map(|number| Signal::try_from(*number).ok()) {
            // SAFETY: to ignore a signal runs no code of ours.
            let _ = unsafe { signal(ignored, SigHandler::SigIgn) };
        }
    }
}

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
