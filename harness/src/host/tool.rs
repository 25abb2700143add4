//! Runs another party's program to its end, and leaves nothing of it behind.

use std::io::{self, Read};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::child::{Child, describe};
use super::deadline::{Deadline, pause};
use super::processes::family_waits;
use crate::evidence::launcher::Answer;
use crate::evidence::{Ending, Stage, Stop};
use crate::text::masked;

const MOST_OUTPUT_BYTES: u64 = 1 << 20;
/// When `--timeout` cuts the wait short, a launcher is hung only if it has been silent for this long.
pub const SILENCE_AT_DEADLINE: Duration = Duration::from_secs(3);

/// `keeper` comes from [`super::keeper::command`].
pub fn run(keeper: &mut Command, log: &Path, patience: Duration, deadline: &Deadline) -> io::Result<Answer> {
    let ending = await_end(&mut Child::spawn(keeper, log)?.keeping(), patience, deadline)?;
    let mut output = Vec::new();
    std::fs::File::open(log)?.take(MOST_OUTPUT_BYTES).read_to_end(&mut output)?;
    Ok(Answer { ending, output: masked(&String::from_utf8_lossy(&output)) })
}

pub fn await_end(child: &mut Child, patience: Duration, deadline: &Deadline) -> io::Result<Ending> {
    child.open_gate();
    let (stage, mut silent_for) = (Stage::Starting, Duration::ZERO);
    Ok(loop {
        let hung = || Ending::Hung { stage, silent_for, threads: family_waits(child.pid()) };
        match deadline.stop() {
            Some(Stop::TimedOut) if silent_for > SILENCE_AT_DEADLINE => break hung(),
            Some(stop) => break Ending::Stopped(stop),
            None if silent_for > patience => break hung(),
            None => silent_for += pause(),
        }
        match child.status()? {
            Some(status) if status.success() => break Ending::Clean,
            Some(status) => break Ending::Died { stage, status: describe(status) },
            None => {}
        }
    })
}
