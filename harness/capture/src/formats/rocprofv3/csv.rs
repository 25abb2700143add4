//! rocprofv3's tables of kernels and of calls. Columns are found by name, since releases add to them.

use std::io::Read;
use std::path::Path;

use csv::{ErrorKind, ReaderBuilder, StringRecord};

use super::add_kernel;
use crate::limits::LINE;
use crate::trace_builder::{NO_PID, Named, TraceBuilder};
use crate::{Error, Trace, input};

pub fn read(path: &Path) -> Result<Trace, Error> {
    let mut rows = ReaderBuilder::new().has_headers(false).from_reader(input::text(path)?.take(0));
    let mut next_row = |row: &mut StringRecord| {
        rows.get_mut().set_limit(LINE.most as u64 + 1);
        let has_row = rows.read_record(row);
        LINE.check_bytes(LINE.most + 1 - rows.get_ref().limit() as usize)?;
        has_row.map_err(explain)
    };
    let mut heading = StringRecord::new();
    next_row(&mut heading)?;
    // The table of kernels has no pid, but the file's name starts with it by default.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let pid_of_file = name.split('_').next().and_then(|pid| pid.parse().ok()).unwrap_or(NO_PID);

    let mut builder = TraceBuilder::default();
    builder.trace.session.omits_kernels = heading.iter().all(|title| title != "Kernel_Name");
    let mut row = StringRecord::new();
    while next_row(&mut row)? {
        let cell = |column: &str| row.get(heading.iter().position(|title| title == column)?);
        let pid = cell("Process_Id").and_then(|pid| pid.parse().ok()).unwrap_or(pid_of_file);
        match (cell("Kernel_Name"), cell("Domain"), cell("Function")) {
            (Some(kernel), ..) => {
                add_kernel(
                    &mut builder,
                    pid,
                    kernel,
                    time(cell("Start_Timestamp"))?,
                    time(cell("End_Timestamp"))?,
                )?;
            }
            (_, Some(domain), Some(text)) if domain.starts_with("MARKER") => {
                builder.count(pid, Named::Range, text, 1)?
            }
            (_, Some(_), Some(function)) => builder.process(pid)?.add_gpu_calls(function, 1),
            _ => {
                return Err(Error::Malformed("it has no column Kernel_Name, nor Domain and Function".into()));
            }
        }
    }
    Ok(builder.finish())
}

fn time(cell: Option<&str>) -> Result<u64, Error> {
    let why = "a timestamp is not a whole number; a spreadsheet may have rounded it";
    cell.and_then(|cell| cell.trim().parse().ok()).ok_or_else(|| Error::Malformed(why.into()))
}

fn explain(error: csv::Error) -> Error {
    let why = error.to_string();
    match error.into_kind() {
        ErrorKind::Io(error) => error.into(),
        ErrorKind::UnequalLengths { expected_len, len, .. } if len < expected_len => Error::Truncated(why),
        _ => Error::Malformed(why),
    }
}
