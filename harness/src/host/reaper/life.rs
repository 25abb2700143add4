//! What a reaper does, in its own process.

use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill, killpg, raise};
use nix::unistd::Pid;

use super::{News, Orders, Variables, WORKLOAD_VARIABLES};
use crate::host::cgroup;
use crate::host::child::tie_to_us;
use crate::host::deadline::pause;
use crate::host::processes::our_children;
use crate::host::system_files::read_text;

/// A shell exits with this when it cannot start a command.
const COULD_NOT_START: i32 = 127;
/// A daemon gets this long to remove its sockets and semaphores, once its launcher or its workload has ended.
const GRACE: Duration = Duration::from_millis(500);
/// A process that is stuck in a driver cannot die, so the reaper gives up on its descendants after this long.
const TIMEOUT: Duration = Duration::from_secs(30);

/// This is the whole life of a reaper.
pub fn run(orders: &str) -> ! {
    let orders = serde_json::from_str(orders);
    let is_agent = matches!(orders, Ok(Orders::Agent { .. }));
    let is_workload = matches!(orders, Ok(Orders::Workload { .. }));
    let status = match orders.map_err(io::Error::from).and_then(obey) {
        Ok(status) => status,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error}");
            ExitStatus::from_raw(COULD_NOT_START << 8)
        }
    };
    let was_asked_to_end = status.signal() == Some(Signal::SIGTERM as i32);
    let has_orphans = await_orphans(if is_agent || was_asked_to_end { Duration::ZERO } else { GRACE });
    if is_workload {
        let orphans = if has_orphans { our_children() } else { Vec::new() };
        let _ = tell(&News::LeftRunning(orphans.into_iter().map(describe_process).collect()));
    }
    end_descendants();
    if let Some(signal) = status.signal().and_then(|number| Signal::try_from(number).ok()) {
        // SAFETY: the default action runs no code of ours. Rust has handlers for some fatal signals.
        let _ = unsafe { nix::sys::signal::signal(signal, nix::sys::signal::SigHandler::SigDfl) };
        let _ = SigSet::from(signal).thread_unblock().and_then(|()| raise(signal));
    }
    process::exit(status.code().unwrap_or(1))
}

fn awaited() -> SigSet {
    SigSet::from_iter([Signal::SIGCHLD, Signal::SIGINT, Signal::SIGTERM])
}

fn obey(orders: Orders) -> io::Result<ExitStatus> {
    awaited().thread_block()?;
    match prctl::set_child_subreaper(true) {
        // Linux never refuses this. QEMU's emulation of another CPU does, and there a daemon goes to init.
        Ok(()) | Err(Errno::EINVAL) => {}
        Err(error) => return Err(error.into()),
    }
    prctl::set_pdeathsig(Signal::SIGTERM)?;
    // Whoever kills the harness by its name must not take the reaper with it.
    prctl::set_name(c"st-reaper")?;

    match orders {
        Orders::Agent { words, cgroups } => {
            tell_and_wait(start(&words, &cgroups, Variables::new(), io::stderr().into()))
        }
        Orders::Workload { words, cgroups } => {
            let mut variables: Variables =
                serde_json::from_str(&std::env::var(WORKLOAD_VARIABLES).unwrap_or_default())?;
            variables.insert(WORKLOAD_VARIABLES.into(), None);
            tell_and_wait(start(&words, &cgroups, variables, io::stderr().into()))
        }
        Orders::Launcher(commands) => run_in_turn(&commands),
        Orders::Printer(words) => run_to_end(&words, io::stdout().into()),
    }
}

fn tell(news: &News) -> io::Result<()> {
    writeln!(io::stdout(), "\n{}", serde_json::to_string(news)?)
}

fn tell_and_wait(child: io::Result<u32>) -> io::Result<ExitStatus> {
    tell(&match &child {
        Ok(pid) => News::Started(*pid),
        Err(error) if error.kind() == io::ErrorKind::OutOfMemory => News::OutOfMemory,
        Err(error) => News::Failed(error.to_string()),
    })?;
    wait_for(child?)
}

fn describe_process(pid: u32) -> String {
    let name = read_text(format!("/proc/{pid}/comm")).unwrap_or_default();
    format!("{name} (pid {pid})")
}

fn run_in_turn(commands: &[Vec<String>]) -> io::Result<ExitStatus> {
    for words in commands {
        let status = run_to_end(words, io::stderr().into())?;
        if !status.success() {
            return Ok(status);
        }
    }
    Ok(ExitStatus::default())
}

fn run_to_end(words: &[String], output: Stdio) -> io::Result<ExitStatus> {
    let program = words.first().map(String::as_str).unwrap_or_default();
    let child = start(words, &[], Variables::new(), output)
        .map_err(|error| io::Error::other(format!("cannot start {program}: {error}")))?;
    wait_for(child)
}

fn start(words: &[String], cgroups: &[PathBuf], variables: Variables, output: Stdio) -> io::Result<u32> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    cgroup::admit(cgroups, &mut command)?;
    let awaited = awaited();
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || Ok(awaited.thread_unblock()?)) };
    Ok(tie_to_us(&mut command).args(arguments).stdout(output).spawn()?.id())
}

fn wait_for(child: u32) -> io::Result<ExitStatus> {
    let child = Pid::from_raw(child.cast_signed());
    loop {
        match reap()? {
            Some((pid, status)) if pid == child => return Ok(status),
            Some(_) => {}
            None => match awaited().wait()? {
                Signal::SIGINT => _ = killpg(child, Signal::SIGINT),
                Signal::SIGTERM => {
                    let _ = killpg(child, Signal::SIGKILL);
                    return Ok(ExitStatus::from_raw(Signal::SIGTERM as i32));
                }
                _ => {}
            },
        }
    }
}

/// Gives a child that has ended. It is an error to have no child. nix's own call fails on a death by a real-time signal.
fn reap() -> nix::Result<Option<(Pid, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: the pointer is to a number that outlives the call.
    let pid = Errno::result(unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) })?;
    Ok(if pid > 0 { Some((Pid::from_raw(pid), ExitStatus::from_raw(status))) } else { None })
}

/// Gives our other children so long to end by themselves, and tells whether any is left.
fn await_orphans(grace: Duration) -> bool {
    let began = Instant::now();
    loop {
        match reap() {
            Err(_) => return false,
            Ok(_) if began.elapsed() >= grace => return true,
            Ok(None) => _ = pause(),
            Ok(Some(_)) => {}
        }
    }
}

/// The orphans of each that dies come to us, so there are none left when we have no child.
fn end_descendants() {
    let began = Instant::now();
    while began.elapsed() < TIMEOUT {
        match reap() {
            Err(_) => return,
            Ok(None) => {
                for pid in our_children() {
                    let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL);
                }
                pause();
            }
            Ok(Some(_)) => {}
        }
    }
}
