//! A process that we started, and that does not outlive us.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::libc;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getpid, getppid};
use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::injection::SETTINGS_VARIABLE;

use super::deadline::{is_interrupted, pause};
use crate::parts::Parts;
use crate::text::masked;

const LOG_TAIL_BYTES: u64 = 16 << 10;

/// Keeps a profiler that our own environment names out of a command.
pub fn without_profiler(command: &mut Command) -> &mut Command {
    command.env_remove(INJECTION_VARIABLE).env_remove(SETTINGS_VARIABLE)
}

/// A command for one of our programs that use the GPU.
pub fn command(program: &Path, parts: &Parts) -> Command {
    with_our_libraries(Command::new(program), parts)
}

pub fn with_our_libraries(mut command: Command, parts: &Parts) -> Command {
    without_profiler(&mut command)
        .env("LD_LIBRARY_PATH", parts.library_path(std::env::var_os("LD_LIBRARY_PATH")));
    command
}

/// The command's process dies when we do. It leads a group of its own, so that what it signals there does not reach us.
pub fn tie_to_us(command: &mut Command) -> &mut Command {
    let us = getpid();
    let tie = move || {
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        leave_real_time_class();
        // We may have died before the death signal was asked for.
        if getppid() == us { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    unsafe { command.process_group(0).pre_exec(tie) }
}

/// A child in our real-time class would keep us, and the node's other work, from its CPU for as long as it spins.
fn leave_real_time_class() {
    // SAFETY: zeros are a valid `sched_param`, and the calls change only this process.
    unsafe {
        if [libc::SCHED_FIFO, libc::SCHED_RR].contains(&libc::sched_getscheduler(0)) {
            libc::sched_setscheduler(0, libc::SCHED_OTHER, &std::mem::zeroed());
        }
    }
}

/// A process that leads a group of its own. The group is killed when the leader ends or this is dropped.
pub struct Child {
    process: process::Child,
    status: Option<ExitStatus>,
    log: File,
    /// The signal that ends it, and all that it started. The parent of a user's job has none.
    last_signal: Option<Signal>,
}

impl Child {
    /// Its output goes to `log`, and its standard input stays open until [`Self::close_input`].
    pub fn spawn(command: &mut Command, log: &Path) -> io::Result<Self> {
        Self::spawn_into(command, File::options().append(true).create_new(true).open(log)?, log)
    }

    /// It is like [`Self::spawn`], with a file of its own for standard output.
    pub fn spawn_into(command: &mut Command, output: File, log: &Path) -> io::Result<Self> {
        let errors = File::options().append(true).create(true).open(log)?;
        let log = File::open(log)?;
        let process = tie_to_us(command).stdin(Stdio::piped()).stdout(output).stderr(errors).spawn()?;
        Ok(Self { process, status: None, log, last_signal: Some(Signal::SIGKILL) })
    }

    /// Starts the parent of a user's job. It stays in our process group, is never signalled, and may outlive us.
    pub fn spawn_untied(command: &mut Command, log: &Path) -> io::Result<Self> {
        let output = File::options().append(true).create_new(true).open(log)?;
        let log = File::open(log)?;
        let process = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn()?;
        Ok(Self { process, status: None, log, last_signal: None })
    }

    /// Call it for a [`super::reaper`], which must live to end the rest.
    #[must_use]
    pub fn into_reaper(mut self) -> Self {
        self.last_signal = Some(Signal::SIGTERM);
        self
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Sends a byte. If the process is gone, its status says so.
    pub fn send_byte(&mut self) {
        if let Some(stdin) = &mut self.process.stdin {
            let _ = stdin.write_all(b"\n");
        }
    }

    pub fn close_input(&mut self) {
        self.process.stdin = None;
    }

    /// Gives `None` while it runs, and once we are interrupted: systemd and Slurm signal every process of a job, so its
    /// end is then no evidence of anything.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.reap()?;
        Ok(if is_interrupted() { None } else { status })
    }

    /// Waits for it to end, for as long as `go_on` says so of the time waited.
    pub fn wait(&mut self, mut go_on: impl FnMut(Duration) -> bool) -> io::Result<Option<ExitStatus>> {
        let mut waited = Duration::ZERO;
        while self.reap()?.is_none() && go_on(waited) {
            waited += pause();
        }
        Ok(self.status)
    }

    fn reap(&mut self) -> io::Result<Option<ExitStatus>> {
        // It is left unreaped at first, so that its pid cannot name somebody else's group by the time of the kill.
        let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        if self.status.is_none() && waitid(Id::Pid(self.leader()), peek) != Ok(WaitStatus::StillAlive) {
            self.signal_group(Signal::SIGKILL);
            self.status = Some(self.process.wait()?);
        }
        Ok(self.status)
    }

    /// The end of what it has printed, from the start of a line, with credentials masked.
    pub fn log_tail(&mut self) -> io::Result<String> {
        let skipped =
            self.log.seek(SeekFrom::Start(self.log.metadata()?.len().saturating_sub(LOG_TAIL_BYTES)))?;
        let mut bytes = Vec::new();
        (&self.log).take(LOG_TAIL_BYTES).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        if skipped == 0 {
            return Ok(masked(&text));
        }
        let (_, whole_lines) = text.split_once('\n').unwrap_or_default();
        Ok(masked(whole_lines))
    }

    fn leader(&self) -> Pid {
        Pid::from_raw(self.pid().cast_signed())
    }

    pub fn signal_group(&self, signal: Signal) {
        if self.status.is_none() && self.last_signal.is_some() {
            let _ = killpg(self.leader(), signal);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // A process that is stuck in a driver cannot die, and must not take the report with it.
        const TIMEOUT: Duration = Duration::from_secs(2);
        if let Some(signal) = self.last_signal {
            self.signal_group(signal);
            let _ = self.wait(|waited| waited < TIMEOUT);
        }
    }
}

pub fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal().and_then(|number| Signal::try_from(number).ok())) {
        (Some(code), _) => format!("exit status {code}"),
        (None, Some(signal)) => signal.to_string(),
        (None, None) => status.to_string(),
    }
}
