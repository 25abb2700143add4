//! The parent of a user's job. It adopts the job's orphans and says how each child ended. Unlike a reaper it ends nothing,
//! and it stays if the harness dies.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::time::{TimeVal, TimeValLike};
use nix::unistd::getpgrp;
use selftest_protocol::clock::now_ns;
use selftest_protocol::journal::Writer;
use serde::{Deserialize, Serialize};

use super::signals::RELAYED;
use crate::record::job::Exit;

pub const COMMAND: &str = "job-parent";
/// These two files are in the trial's folder.
pub const JOURNAL: &str = "job.jsonl";
const ORDERS: &str = "job-orders.json";
/// At this signal it exits, and leaves what is still running to the node.
pub const DISMISSAL: Signal = Signal::SIGALRM;
/// A shell exits with this when it cannot start a command.
const COULD_NOT_START: i32 = 127;

/// What the parent is to run.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    /// They run one after another, until one fails.
    pub commands: Vec<Vec<OsString>>,
    /// A value of `None` takes the variable away. They must not act on the parent itself.
    pub variables: BTreeMap<String, Option<OsString>>,
}

/// What the parent writes in its journal.
#[derive(Serialize, Deserialize)]
pub enum News {
    Began {
        pid: u32,
    },
    /// It is in the harness's process group, so a signal that reaches both was sent to the whole group.
    Signalled(i32),
    Reaped(Reaped),
}

/// A child or an orphan that has ended.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Reaped {
    pub pid: u32,
    pub exit: Exit,
    /// Its CPU time, with that of all the descendants that were waited for.
    pub cpu: Duration,
    pub at_ns: u64,
    /// It is the last of the parent's commands that is run.
    pub is_outermost: bool,
}

impl Orders {
    /// The orders go in a file in the trial's folder, because a command may be as long as the kernel allows.
    pub fn command(&self, folder: &Path) -> io::Result<Command> {
        fs::write(folder.join(ORDERS), serde_json::to_vec(self)?)?;
        let mut parent = Command::new(std::env::current_exe()?);
        parent.arg(COMMAND).arg(folder);
        Ok(parent)
    }
}

/// This is the whole life of the parent. It exits as its last command did.
pub fn run(folder: &Path) -> ! {
    match obey(folder) {
        Ok(exit) => process::exit(exit.as_code()),
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error}");
            process::exit(COULD_NOT_START)
        }
    }
}

fn awaited() -> SigSet {
    RELAYED.into_iter().chain([Signal::SIGCHLD, DISMISSAL]).collect()
}

fn obey(folder: &Path) -> io::Result<Exit> {
    awaited().thread_block()?;
    prctl::set_child_subreaper(true)?;
    // Whoever kills the harness by its name must not take the parent with it.
    prctl::set_name(c"st-job-parent")?;
    let orders: Orders = serde_json::from_slice(&fs::read(folder.join(ORDERS))?)?;
    fs::remove_file(folder.join(ORDERS))?;
    // The job may need our library and write its profile in the run's folder, so no later run may clear that away.
    let run_folder = File::open(folder.join(".."))?;
    let _ = run_folder.lock_shared();
    let journal = Writer::open(&folder.join(JOURNAL))?;
    journal.append(&News::Began { pid: process::id() })?;

    let mut commands = orders.commands.iter();
    let mut child = start(commands.next().ok_or(io::ErrorKind::InvalidInput)?, &orders)?;
    let mut exit = Exit::Code(COULD_NOT_START);
    loop {
        let news = match reap() {
            Err(_) => return Ok(exit),
            Ok(Some(mut reaped)) if reaped.pid == child => {
                exit = reaped.exit;
                match commands.next() {
                    Some(next) if exit.is_success() => child = start(next, &orders)?,
                    _ => {
                        reaped.is_outermost = true;
                        // An orphan may get that pid later.
                        child = 0;
                    }
                }
                News::Reaped(reaped)
            }
            Ok(Some(orphan)) => News::Reaped(orphan),
            Ok(None) => match awaited().wait()? {
                DISMISSAL => return Ok(exit),
                Signal::SIGCHLD => continue,
                signal => News::Signalled(signal as i32),
            },
        };
        // A full disk must not cost the job its parent.
        let _ = journal.append(&news);
    }
}

fn start(words: &[OsString], orders: &Orders) -> io::Result<u32> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    for (name, value) in &orders.variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    // A launcher that got Ctrl-C itself might kill the job. The gate goes back into our group, which it can do only if
    // that group has a number in this PID namespace.
    if getpgrp().as_raw() != 0 {
        command.process_group(0);
    }
    let awaited = awaited();
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || Ok(awaited.thread_unblock()?)) };
    match command.args(arguments).spawn() {
        Ok(child) => Ok(child.id()),
        Err(error) => Err(io::Error::other(format!("cannot start {}: {error}", program.display()))),
    }
}

/// Gives a child that has ended. It is an error to have no child.
fn reap() -> nix::Result<Option<Reaped>> {
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to values that outlive the call.
    let pid = Errno::result(unsafe { libc::wait4(-1, &raw mut status, libc::WNOHANG, &raw mut usage) })?;
    if pid == 0 {
        return Ok(None);
    }
    let cpu = TimeVal::from(usage.ru_utime) + TimeVal::from(usage.ru_stime);
    Ok(Some(Reaped {
        pid: pid.cast_unsigned(),
        exit: Exit::from_wait_status(status),
        cpu: Duration::from_micros(cpu.num_microseconds().cast_unsigned()),
        at_ns: now_ns(),
        is_outermost: false,
    }))
}
