//! Whether a stored report speaks for its node, how much of the node it tried, and whether it still holds.

use std::time::{Duration, SystemTime};

use crate::report::command::Command;
use crate::stored::{Stored, StoredCommand, Unreadable};

/// A clock may be set back a little after a run.
const CLOCK_SLACK: Duration = Duration::from_secs(300);
/// These checks of `doctor` are about what it was shown, which may come from anywhere.
const OF_OTHER_THINGS: [&str; 3] = ["log.", "pods.", "process."];

/// How much of a node a command tries, from the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    NoProfiler,
    Cpu,
    /// A sweep passes if any rate holds, so it shows less than a run at a given rate.
    Sweep,
    Gpu,
    Policy,
}

/// What a report's verdict is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// It is about the node. The depth is `None` if the report does not name its command.
    Node(Option<Depth>),
    /// It names the host that made it, but judges a file, a log, pods, a process, a job or selftest itself.
    SomethingElse,
}

/// A command that this build does not know is an error, because its verdict could be about anything.
pub fn subject<R>(report: &Stored<R>) -> Result<Subject, Unreadable> {
    let command = match &report.command {
        None => return Ok(Subject::Node(None)),
        Some(StoredCommand::Unknown(name)) => return Err(Unreadable::UnknownCommand(name.clone())),
        Some(StoredCommand::Known(command)) => command,
    };
    let depth = match command {
        Command::Qualify => Depth::Policy,
        Command::Gpu => Depth::Gpu,
        Command::Sweep => Depth::Sweep,
        Command::Cpu => Depth::Cpu,
        Command::Doctor if report.checks.iter().any(|check| is_of_the_node(&check.id)) => Depth::NoProfiler,
        Command::Doctor
        | Command::Inspect
        | Command::Run
        | Command::Controls
        | Command::Fleet
        | Command::Diff => {
            return Ok(Subject::SomethingElse);
        }
    };
    Ok(Subject::Node(Some(depth)))
}

fn is_of_the_node(doctors_check: &str) -> bool {
    !OF_OTHER_THINGS.iter().any(|group| doctors_check.starts_with(group))
}

/// How long its policy lets a qualification stand.
pub fn valid_for<R>(report: &Stored<R>) -> Option<Duration> {
    report.policy()?.valid_for_seconds.map(Duration::from_secs)
}

/// Why a report's time rules it out.
#[derive(Debug, thiserror::Error)]
pub enum BadAge {
    #[error("the report has no time")]
    Undated,
    #[error("stale: the report is {} old, over {}", rounded(*.age), rounded(*.max_age))]
    Stale { age: Duration, max_age: Duration },
    #[error("the report is from {} in the future", rounded(*.0))]
    Future(Duration),
}

pub fn age(started: Option<SystemTime>, now: SystemTime, max_age: Duration) -> Result<Duration, BadAge> {
    let Some(started) = started else { return Err(BadAge::Undated) };
    match now.duration_since(started) {
        Ok(age) if age > max_age => Err(BadAge::Stale { age, max_age }),
        Ok(age) => Ok(age),
        Err(ahead) if ahead.duration() > CLOCK_SLACK => Err(BadAge::Future(ahead.duration())),
        Err(_) => Ok(Duration::ZERO),
    }
}

/// A time in the one unit that suits it, such as `3h`.
pub fn rounded(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..259_200 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
