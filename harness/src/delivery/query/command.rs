//! The command of a description's `[output] query`, which prints the output.

use std::fs::File;
use std::io::{self};
use std::path::Path;

use selftest_capture::{Error, Format, Trace, read_weighed_pprof};

use super::{Answer, Bounds, Question, Sought};
use crate::delivery::file;
use crate::host::child::{Child, describe, without_profiler};
use crate::host::reaper;
use crate::profiler::template::Template;
use crate::record::output::OutputError;
use crate::record::query::AskError;
use crate::text::{last_lines, masked};
use crate::units::{Bytes, duration};

const MOST_PRINTED: Bytes = Bytes(256 << 20);

/// The words of the command, and the format of what it prints.
pub struct QueryCommand {
    pub words: Vec<Template>,
    pub format: Format,
}

impl Question for QueryCommand {
    fn ask(&mut self, sought: &Sought, bounds: Bounds) -> Result<Answer, AskError> {
        let scratch = tempfile::tempdir_in(&sought.values.scratch).map_err(failed)?;
        let printed = scratch.path().join("printed");
        let words = self.words.iter().map(|word| sought.values.fill(word)).collect();
        run(words, &printed, bounds)?;

        let why = match file::read(&printed, self.format, None, scratch.path(), bounds.deadline) {
            Ok(reading) => return Ok(answer_of(reading.trace)),
            // A backend that merges profiles drops their period.
            Err(OutputError::Unreadable(_)) if self.format == Format::Pprof => {
                return Answer::of_pprof(read_weighed_pprof(File::open(&printed).map_err(failed)?));
            }
            Err(OutputError::Unreadable(Error::Empty)) => return Ok(Answer::nothing()),
            Err(OutputError::Unreadable(error)) => error.to_string(),
            Err(OutputError::Missing(why) | OutputError::Converter(why)) => why,
        };
        Err(AskError::Unreadable(masked(&why)))
    }
}

fn answer_of(mut trace: Trace) -> Answer {
    let Some(one) = trace.session.unit.time(1) else { return Answer::Trace(trace.into()) };
    for stack in &mut trace.capture.stacks {
        stack.count = stack.count.saturating_mul(one.as_nanos() as u64);
    }
    Answer::Timed(trace.capture)
}

fn failed(error: io::Error) -> AskError {
    AskError::Failed(error.to_string())
}

fn run(words: Vec<String>, printed: &Path, bounds: Bounds) -> Result<(), AskError> {
    let mut command = reaper::printing_command(words).map_err(failed)?;
    let output = File::create(printed).map_err(failed)?;
    let child = Child::spawn_into(without_profiler(&mut command), output, &printed.with_extension("log"));
    let mut child = child.map_err(failed)?.into_reaper();
    child.close_input();

    let is_too_large = || printed.metadata().is_ok_and(|file| file.len() > MOST_PRINTED.0);
    let may_go_on = |waited| waited < bounds.timeout && bounds.deadline.stop().is_none() && !is_too_large();
    let status = child.wait(may_go_on).map_err(failed)?;
    let log = last_lines(&child.log_tail().map_err(failed)?);
    match status {
        _ if is_too_large() => Err(AskError::Unreadable(format!("it printed more than {MOST_PRINTED}"))),
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(AskError::Failed(format!("it ended with {}{log}", describe(status)))),
        None => Err(AskError::Failed(format!("it did not end within {}{log}", duration(bounds.timeout)))),
    }
}
