//! `selftest inspect`: tell the format, convert if need be, read, and sum up.

use std::io;
use std::path::Path;
use std::time::Duration;

use selftest_capture::{Error, FileType, Folder, Trace, recognise};

use crate::delivery::file::{ConvertibleInput, Input, Reading};
use crate::host::deadline::Deadline;
use crate::host::nsys_origin;
use crate::host::processes::find_program;
use crate::host::run_folder::RunFolder;
use crate::judge::inspect::summarise;
use crate::record::command::InspectRecord;
use crate::record::inspect::{InspectEvidence, NotRead};
use crate::record::output::OutputError;
use crate::text::masked;

/// Why there is no evidence.
#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    /// The text says what is wrong with the file.
    #[error("{0}")]
    BadFile(String),
    #[error(transparent)]
    Internal(#[from] io::Error),
}

/// A trace, or else the reason why there is none, which the judge makes a finding of.
type Outcome = Result<Trace, NotRead>;

pub fn run(file: &Path, tool: Option<&Path>, timeout: Duration) -> Result<InspectRecord, InspectError> {
    let end = super::begin();
    let file_type = file_type(file)?;
    log::info!("{} is in the format {}", file.display(), file_type.name);
    let deadline = Deadline::after(timeout)?;
    let outcome = read(file, file_type, tool, &deadline)?;
    let run = end(deadline.stop());
    let summary = outcome.map(|trace| {
        let origin = nsys_origin::look(&trace.session, &run.node.hostname);
        summarise(&trace, file_type.format, origin)
    });
    Ok(InspectRecord {
        run,
        evidence: InspectEvidence { file: file.display().to_string(), file_type, summary },
    })
}

/// Lists the file types that can be read, with `conjunction` before the last.
pub fn readable_file_types(conjunction: &str) -> String {
    let titles: Vec<_> = FileType::readable().iter().map(|file_type| file_type.title).collect();
    match titles.split_last() {
        Some((last, others)) => format!("{} {conjunction} {last}", others.join(", ")),
        None => String::new(),
    }
}

fn file_type(file: &Path) -> Result<FileType, InspectError> {
    let why = match recognise(file) {
        Ok(Some(file_type)) => return Ok(file_type),
        Ok(None) if file.is_dir() => {
            let titles: Vec<_> = Folder::all().iter().map(|folder| folder.title).collect();
            format!("a folder with no {} file", titles.join(" or "))
        }
        Ok(None) => format!("unknown format; we read {} stacks", readable_file_types("and")),
        Err(Error::Empty) => {
            "the file is empty; its profiler may have been killed while it wrote, so give it time to finish"
                .into()
        }
        Err(_) if matches!(file.try_exists(), Ok(false)) => "no such file".into(),
        Err(error) => masked(&error.to_string()),
    };
    Err(InspectError::BadFile(why))
}

fn read(
    file: &Path,
    file_type: FileType,
    tool: Option<&Path>,
    deadline: &Deadline,
) -> Result<Outcome, InspectError> {
    if file_type.unfinished.is_some() {
        return Ok(Err(NotRead::Unfinished));
    }
    match Input::find(file, file_type.format) {
        Ok(Input::Direct(input)) => outcome(file, input.read(deadline)),
        Ok(Input::NeedsConverter(input)) => convert_and_read(file, &input, tool, deadline),
        Err(error) => outcome(file, Err(error)),
    }
}

fn convert_and_read(
    file: &Path,
    input: &ConvertibleInput,
    tool: Option<&Path>,
    deadline: &Deadline,
) -> Result<Outcome, InspectError> {
    let name = tool.unwrap_or(Path::new(input.tool_name())).to_string_lossy();
    let Some(program) = find_program(&name) else {
        let why = match tool {
            Some(_) => format!("{name} is not an executable file"),
            None => format!("{name} is not in {}", std::env::var_os("PATH").unwrap_or_default().display()),
        };
        return Ok(Err(NotRead::NoConverter(why)));
    };
    match RunFolder::create(false) {
        Ok(folder) => outcome(file, input.read(&program, folder.scratch()?.path(), deadline)),
        Err(refusals) => Ok(Err(NotRead::NoRunFolder(refusals))),
    }
}

/// Tells bad input, which is the user's mistake, from what the judge is to explain.
fn outcome(file: &Path, reading: Result<Reading, OutputError>) -> Result<Outcome, InspectError> {
    let why = match reading {
        Ok(reading) => return Ok(Ok(reading.trace)),
        Err(OutputError::Converter(why)) => return Ok(Err(NotRead::ConverterFailed(why))),
        // The file is well formed and has no samples, which is the profiler's fault and not the user's.
        Err(OutputError::Unreadable(Error::Empty)) if !file.is_dir() => return Ok(Ok(Trace::default())),
        Err(OutputError::Unreadable(Error::Empty)) => "a file in it is empty".into(),
        Err(OutputError::Unreadable(error)) => masked(&error.to_string()),
        Err(OutputError::Missing(why)) => why,
    };
    Err(InspectError::BadFile(why))
}
