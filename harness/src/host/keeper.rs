//! A process between us and a launcher. It adopts whatever the launcher daemonises, and ends all of it when the
//! launcher ends, when it is asked to, or when the harness dies.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill, killpg, raise};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use super::deadline::pause;
use super::processes::family;

pub const COMMAND: &str = "keep";
/// For a daemon to remove its sockets and semaphores, once its launcher has ended.
const GRACE: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(30);

/// Runs the commands one after another, until one fails. The keeper ends as the last one did.
pub fn command(commands: &[Vec<String>]) -> io::Result<Command> {
    let mut keeper = Command::new(std::env::current_exe()?);
    keeper.arg(COMMAND).arg(serde_json::to_string(commands)?);
    Ok(keeper)
}

/// The keeper's own life.
pub fn keep(commands: &str) -> ! {
    let outcome = run_all(commands);
    let was_asked = outcome.as_ref().is_ok_and(|status| status.signal() == Some(Signal::SIGTERM as i32));
    end_descendants(if was_asked { Duration::ZERO } else { GRACE });
    let status = outcome.unwrap_or_else(|error| {
        let _ = io::Write::write_all(&mut io::stderr(), format!("{error}\n").as_bytes());
        ExitStatus::from_raw(127 << 8)
    });
    if let Some(signal) = status.signal().and_then(|number| Signal::try_from(number).ok()) {
        // SAFETY: the default action runs no code of ours. Rust has handlers for some fatal signals.
        let _ = unsafe { nix::sys::signal::signal(signal, nix::sys::signal::SigHandler::SigDfl) };
        let _ = SigSet::all().thread_unblock().and_then(|()| raise(signal));
    }
    process::exit(status.code().unwrap_or(1))
}

fn run_all(commands: &str) -> io::Result<ExitStatus> {
    let awaited = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM]);
    awaited.thread_block()?;
    prctl::set_child_subreaper(true)?;
    prctl::set_pdeathsig(Signal::SIGTERM)?;

    let mut status = ExitStatus::default();
    for words in serde_json::from_str::<Vec<Vec<String>>>(commands)? {
        let Some((program, arguments)) = words.split_first().filter(|_| status.success()) else { break };
        let mut command = Command::new(program);
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(move || Ok(awaited.thread_unblock()?)) };
        // In a group of its own, so that what it signals there does not reach us.
        let child = command.args(arguments).process_group(0).spawn();
        let child = child.map_err(|error| io::Error::other(format!("cannot start {program}: {error}")))?;
        status = wait_for(Pid::from_raw(child.id().cast_signed()), awaited)?;
    }
    Ok(status)
}

fn wait_for(child: Pid, awaited: SigSet) -> io::Result<ExitStatus> {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG))? {
            WaitStatus::Exited(pid, code) if pid == child => return Ok(ExitStatus::from_raw(code << 8)),
            WaitStatus::Signaled(pid, signal, _) if pid == child => {
                return Ok(ExitStatus::from_raw(signal as i32));
            }
            WaitStatus::StillAlive if awaited.wait()? == Signal::SIGTERM => {
                let _ = killpg(child, Signal::SIGKILL);
                return Ok(ExitStatus::from_raw(Signal::SIGTERM as i32));
            }
            _ => {}
        }
    }
}

/// The orphans of each that dies come to us, so there are none left when we have no child.
fn end_descendants(grace: Duration) {
    // A process that is stuck in a driver cannot die.
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(_) => return,
            Ok(WaitStatus::StillAlive) if began.elapsed() < grace => _ = pause(),
            Ok(WaitStatus::StillAlive) => {
                for pid in family(process::id()).into_iter().skip(1) {
                    let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL);
                }
                pause();
            }
            Ok(_) => {}
        }
    }
}
