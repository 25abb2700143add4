//! Reads what an agent delivered.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use selftest_capture::{Capture, PERF_SCRIPT_ARGUMENTS, Symbols};

use super::agent::{Setting, Source};
use crate::evidence::cpu::OutputError;
use crate::host::child::{Child, describe};
use crate::host::deadline::{Deadline, pause};
use crate::host::processes::find_program;
use crate::profiler::description::{Format, Output};

/// `programs` are the workload's own files, by which frames that have only an address are named.
pub fn read(
    output: &Output,
    source: &Source,
    setting: &Setting,
    programs: &[PathBuf],
    deadline: &Deadline,
) -> Result<Capture, OutputError> {
    let mut capture = match (&output.path, &setting.receiver) {
        (Some(path), _) => {
            from_file(Path::new(&setting.fill(path)), output.format, source, setting.out, deadline)?
        }
        (None, receiver) => {
            let received = receiver.as_ref().map(selftest_capture::Receiver::received).unwrap_or_default();
            match received.refused {
                Some(error) => return Err(OutputError::Unreadable(error)),
                None if received.requests == 0 => {
                    return Err(OutputError::Missing("no request came to our OTLP receiver".into()));
                }
                None => received.capture,
            }
        }
    };
    Symbols::of(programs).map_err(|error| OutputError::Converter(error.to_string()))?.resolve(&mut capture);
    Ok(capture)
}

fn from_file(
    path: &Path,
    format: Format,
    source: &Source,
    scratch: &Path,
    deadline: &Deadline,
) -> Result<Capture, OutputError> {
    let missing = |error: io::Error| OutputError::Missing(format!("{}: {error}", path.display()));
    let open = |path: &Path| File::open(path).map(BufReader::new).map_err(missing);
    // Opening a pipe would wait for a writer.
    match path.metadata().map_err(missing)? {
        file if !file.is_file() => return Err(missing(io::Error::other("not a regular file"))),
        file if file.len() == 0 => return Err(OutputError::Unreadable(selftest_capture::Error::Empty)),
        _ => {}
    }
    match format {
        Format::Folded => selftest_capture::read_folded(open(path)?),
        Format::Pprof => selftest_capture::read_pprof(open(path)?),
        Format::Otlp => selftest_capture::read_otlp(open(path)?),
        Format::Nsys | Format::Rocpd | Format::Timemory => {
            let reading = crate::host::output::read(path, format, None, scratch, deadline);
            return reading.map(|reading| reading.trace.capture);
        }
        Format::Perf => {
            selftest_capture::read_perf_script(open(&perf_script(path, source, scratch, deadline)?)?)
        }
    }
    .map_err(OutputError::Unreadable)
}

/// Only perf can read its own files, and the one that wrote this one is the best choice.
fn perf_script(
    data: &Path,
    source: &Source,
    scratch: &Path,
    deadline: &Deadline,
) -> Result<PathBuf, OutputError> {
    let perf = match source {
        Source::Start { program, .. }
            if program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("perf")) =>
        {
            Some(program.clone())
        }
        _ => find_program("perf"),
    };
    let perf = perf.ok_or_else(|| OutputError::Converter("perf is not on PATH".into()))?;
    let text = scratch.with_extension("perf-script");
    let run = || {
        let mut command = Command::new(perf);
        command.args(PERF_SCRIPT_ARGUMENTS).arg("-i").arg(data).env("DEBUGINFOD_URLS", "");
        let mut child =
            Child::spawn_into(&mut command, File::create(&text)?, &scratch.with_extension("perf-log"))?;
        while child.status()?.is_none() && deadline.stop().is_none() {
            pause();
        }
        Ok((child.status()?, child.log_tail()?))
    };
    match run().map_err(|error: io::Error| OutputError::Converter(format!("perf script: {error}")))? {
        (Some(status), _) if status.success() => Ok(text),
        (Some(status), log) => {
            let complaint = format!(
                "perf script ended with {}: {}",
                describe(status),
                log.lines().next().unwrap_or_default()
            );
            Err(OutputError::Unreadable(selftest_capture::Error::Malformed(complaint)))
        }
        (None, _) => Err(OutputError::Converter("perf script did not finish".into())),
    }
}
