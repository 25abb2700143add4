//! A process between us and a profiler that we start, or a workload that has a profiler's library in it. It adopts
//! whatever they daemonise, and ends all of it when its child ends, when it is asked to, or when the harness dies. It
//! passes SIGINT on to its child's group.

mod life;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeReader};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

use serde::{Deserialize, Serialize};

pub use self::life::run;
use super::cgroup::TrialCgroup;
use super::child::{Child, without_profiler};
use crate::text::masked;

pub const COMMAND: &str = "reap";
/// This holds a workload's own variables as JSON. They must not act on the reaper, nor show in its arguments.
const WORKLOAD_VARIABLES: &str = "SELFTEST_WORKLOAD_VARIABLES";

#[derive(Serialize, Deserialize)]
enum Orders {
    Launcher(Vec<Vec<String>>),
    /// What the command prints is its result, so it keeps the reaper's standard output.
    Printer(Vec<String>),
    /// Only the agent goes into the cgroup, so that the reaper takes none of its limit.
    Agent {
        words: Vec<String>,
        cgroups: Vec<PathBuf>,
    },
    Workload {
        words: Vec<String>,
        cgroups: Vec<PathBuf>,
    },
}

/// What became of an agent or a workload. Its reaper prints each as a line of JSON.
#[derive(Serialize, Deserialize)]
enum News {
    Started(u32),
    Failed(String),
    OutOfMemory,
    /// These processes outlived the workload by more than the grace, and are being ended.
    LeftRunning(Vec<String>),
}

/// A value of `None` takes the variable away.
type Variables = BTreeMap<String, Option<OsString>>;

/// A program that was started under a reaper of its own.
pub struct Reaped {
    /// It ends as the program does.
    pub reaper: Child,
    pub pid: u32,
    pub news: NewsReader,
}

/// What a reaper says after it has started its program.
pub struct NewsReader(BufReader<PipeReader>);

impl NewsReader {
    fn next(&mut self) -> Option<News> {
        // A preloaded library may have printed lines of its own.
        (&mut self.0).split(b'\n').map_while(Result::ok).find_map(|line| serde_json::from_slice(&line).ok())
    }

    /// Call it once the reaper has ended by itself.
    pub fn left_running(mut self) -> Vec<String> {
        match self.next() {
            Some(News::LeftRunning(processes)) => processes.iter().map(|process| masked(process)).collect(),
            _ => Vec::new(),
        }
    }
}

impl Orders {
    fn command(&self) -> io::Result<Command> {
        let mut reaper = Command::new(std::env::current_exe()?);
        reaper.arg(COMMAND).arg(serde_json::to_string(self)?);
        Ok(reaper)
    }
}

/// Runs the commands one after another, until one fails. The reaper ends as the last one did.
pub fn command(commands: &[Vec<String>]) -> io::Result<Command> {
    Orders::Launcher(commands.into()).command()
}

/// Runs a command whose standard output is wanted apart from its log.
pub fn printing_command(words: Vec<String>) -> io::Result<Command> {
    Orders::Printer(words).command()
}

pub fn start_agent(words: Vec<String>, cgroup: Option<&TrialCgroup>, log: &Path) -> io::Result<Reaped> {
    let orders = Orders::Agent { words, cgroups: cgroup.map(TrialCgroup::folders).unwrap_or_default() };
    start_reaper(without_profiler(&mut orders.command()?), log)
}

/// The workload gets the reaper's standard input.
pub fn start_workload(workload: &Command, cgroup: Option<&TrialCgroup>, log: &Path) -> io::Result<Reaped> {
    let words = [workload.get_program()].into_iter().chain(workload.get_args());
    let orders = Orders::Workload {
        words: words.map(|word| word.to_string_lossy().into_owned()).collect(),
        cgroups: cgroup.map(TrialCgroup::folders).unwrap_or_default(),
    };
    let variables: Variables = workload
        .get_envs()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.map(OsString::from)))
        .collect();
    start_reaper(orders.command()?.env(WORKLOAD_VARIABLES, serde_json::to_string(&variables)?), log)
}

fn start_reaper(command: &mut Command, log: &Path) -> io::Result<Reaped> {
    let (said, saying) = io::pipe()?;
    let reaper = Child::spawn_into(command, OwnedFd::from(saying).into(), log)?.into_reaper();
    // The command still has the pipe's other end, which would keep us waiting for a reaper that has died.
    command.stdout(process::Stdio::null());
    let mut news = NewsReader(BufReader::new(said));
    match news.next() {
        Some(News::Started(pid)) => Ok(Reaped { reaper, pid, news }),
        Some(News::Failed(why)) => Err(io::Error::other(why)),
        Some(News::OutOfMemory) => Err(io::ErrorKind::OutOfMemory.into()),
        Some(News::LeftRunning(_)) | None => Err(io::Error::other("its reaper ended first")),
    }
}
