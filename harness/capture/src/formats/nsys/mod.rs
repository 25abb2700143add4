//! The files of Nsight Systems: its report, the stream that comes before a report, and the export that we read.

mod export;
mod session;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, absolute};

pub use self::export::read_nsys;
use crate::recognise::{Candidate, Certainty};
use crate::{
    ConvertError, Converted, Converter, ConverterCommand, Error, Event, FileType, Format, FormatSpec, GpuApi,
    RunConverter, Trace, Unfinished,
};

pub const REPORT: FileType = FileType::new(Format::Nsys, "nsys-rep", ".nsys-rep");
pub const EXPORT: FileType = FileType::new(Format::Nsys, "nsys-sqlite", "nsys SQLite");
/// What nsys collects, before its importer has made a report of it.
pub const STREAM: FileType = FileType {
    unfinished: Some(Unfinished {
        why: "nsys left this .qdstrm stream and made no report of it: it may have been killed while it exported, \
              or its importer is missing",
        fix: "Give it time to finish after the program has ended. If it had time, install the whole of Nsight Systems, \
              with its host folder.\n\
              To keep this run, use the importer of the same version: QdstrmImporter -i FILE.qdstrm",
    }),
    ..FileType::new(Format::Nsys, "qdstrm", ".qdstrm")
};

pub(super) static SPEC: FormatSpec = FormatSpec {
    profiler: Some("nsys"),
    converter: Some(Converter { program: "nsys", is_needed: needs_export, convert, read: read_exported }),
    events: &[Event::Kernels, Event::GpuCalls, Event::WholeGraphs, Event::Ranges, Event::OsCalls],
    gpu_api: Some(GpuApi::Cuda),
    // "Not all CUDA events might have been collected" is in neither list, because nsys says it of complete traces too.
    words_for_loss: &[
        "CUPTI dropped",
        "Couldn't allocate CUPTI buffers",
        "incomplete CUPTI events dropped",
        ") were lost",
        " and lost ",
    ],
    words_for_possible_loss: &["CUPTI events might be missing", "throttled the collection"],
    ..FormatSpec::new(&[REPORT, EXPORT, STREAM], Certainty::Signature, recognise, read_nsys)
};

const REPORT_SIGNATURE: &[u8] = b"NVIDIA Tegra Profiler Report";
/// It ends a report, and starts a stream.
const MARK: &[u8] = b"U3w[END]";
const OLD_STREAM: &[u8] = b"NVIDIA Nsight Systems Stream";

fn recognise(candidate: &Candidate) -> Result<Option<FileType>, Error> {
    if candidate.database()?.is_some_and(export::is_export) {
        return Ok(Some(EXPORT));
    }
    if candidate.head.starts_with(MARK)
        || candidate.head.get(8..).is_some_and(|rest| rest.starts_with(OLD_STREAM))
    {
        return Ok(Some(STREAM));
    }
    if !candidate.has_signature(REPORT_SIGNATURE) {
        return Ok(None);
    }
    let mut end = [0; MARK.len()];
    let read =
        File::open(candidate.path)?.read_exact_at(&mut end, candidate.size.saturating_sub(MARK.len() as u64));
    if read.is_err() || end != MARK {
        return Err(Error::Truncated("the nsys report has no end mark".into()));
    }
    Ok(Some(REPORT))
}

/// An export has the version of the nsys that exported it. That of the one that wrote the report follows its signature.
fn read_exported(report: &Path, export: &Converted) -> Result<Trace, Error> {
    let mut head = Vec::new();
    File::open(report)?.take(128).read_to_end(&mut head)?;
    let text =
        String::from_utf8_lossy(head.strip_prefix(REPORT_SIGNATURE).unwrap_or_default()).replace('@', ".");
    let version = text.trim_start().split(|letter: char| !letter.is_ascii_digit() && letter != '.').next();
    let version = match version.unwrap_or_default().trim_end_matches('.') {
        "" => None,
        release if release.contains('.') => Some(release.to_owned()),
        // Later releases give only the number of their build.
        build => Some(format!("build {build}")),
    };
    Ok(Trace { version, ..read_nsys(&export.file)? })
}

fn needs_export(file: &Path) -> io::Result<bool> {
    const SQLITE: &[u8] = b"SQLite";
    let mut start = Vec::new();
    File::open(file)?.take(SQLITE.len() as u64).read_to_end(&mut start)?;
    Ok(!SQLITE.starts_with(&start))
}

fn convert(report: &Path, scratch: &Path, run: RunConverter) -> Result<Converted, ConvertError> {
    let command = export_command(report, scratch)
        .map_err(|error| ConvertError::Failed(format!("nsys export: {error}")))?;
    let log = match run(&command) {
        Err(ConvertError::Refused { why, .. }) => return Err(ConvertError::BadFile(explain(report, why))),
        result => result?,
    };
    let file = scratch.join("report.sqlite");
    if !file.is_file() {
        return Err(ConvertError::Failed("nsys export succeeded, and wrote no file".into()));
    }
    Ok(Converted { file, log })
}

fn export_command(report: &Path, scratch: &Path) -> io::Result<ConverterCommand> {
    let scratch = absolute(scratch)?;
    // nsys goes by the extension, and expands % in a name, so it is given a link with a plain name.
    symlink(absolute(report)?, scratch.join("report.nsys-rep"))?;
    let arguments = ["export", "--type=sqlite", "--output=report.sqlite", "report.nsys-rep"];
    Ok(ConverterCommand {
        title: "nsys export",
        arguments: arguments.map(OsString::from).into(),
        output: scratch.join("nsys-export"),
        folder: Some(scratch),
    })
}

/// Says what is wrong with a report that nsys would not export.
fn explain(report: &Path, why: String) -> Error {
    if why.contains("Version not supported") {
        return Error::Newer(format!("a newer nsys wrote it; {why}"));
    }
    match crate::recognise(report) {
        Err(error) => error,
        Ok(_) => Error::Malformed(why),
    }
}
