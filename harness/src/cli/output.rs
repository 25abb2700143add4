//! Where a report goes: standard output, and a folder.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Args;
use tempfile::NamedTempFile;

use crate::report::{Report, html, json, log, terminal};

const REPORT_FILES: [&str; 4] = ["trials.log", "report.txt", "report.html", "report.json"];
const PLAIN_WIDTH: usize = 80;

#[derive(Args)]
pub struct OutputOptions {
    /// Print the report as JSON, alone on standard output
    #[arg(long)]
    json: bool,

    /// Save the report in every format, and the masked logs, in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Options whose folder is known to be writable.
pub struct Output<'a>(&'a OutputOptions);

impl OutputOptions {
    pub fn open(&self) -> Result<Output<'_>, String> {
        if let Some(folder) = &self.out {
            try_out(folder)
                .map_err(|error| format!("cannot write to --out {}: {error}", folder.display()))?;
        }
        Ok(Output(self))
    }
}

fn try_out(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    match REPORT_FILES.iter().find(|name| folder.join(name).is_dir()) {
        Some(name) => Err(io::Error::other(format!("{name} is a folder"))),
        None => draft(folder, "\n").map(drop),
    }
}

impl Output<'_> {
    /// For a report that is not the last.
    pub fn save(&self, report: &Report) -> io::Result<()> {
        self.0.out.as_deref().map_or(Ok(()), |folder| save(folder, report))
    }

    /// Puts a file that only one command has beside its report.
    pub fn attach(&self, name: &str, text: &str) -> io::Result<()> {
        let Some(folder) = &self.0.out else { return Ok(()) };
        let saved = draft(folder, text).and_then(|draft| Ok(draft.persist(folder.join(name)).map(drop)?));
        saved.map_err(|error| io::Error::other(format!("saving {name} in {}: {error}", folder.display())))
    }

    /// Tries both places, so that one that fails does not cost the other its report.
    pub fn write(&self, report: &Report) -> io::Result<()> {
        let saved = self.save(report);
        let text = if self.0.json { json::render(report)? } else { terminal::render(report, screen_width()) };
        // This stream drops the colours off a terminal and under NO_COLOR.
        let mut stdout = anstream::stdout();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => saved,
        }
    }
}

fn screen_width() -> usize {
    let size = terminal_size::terminal_size_of(io::stdout());
    size.map_or(PLAIN_WIDTH, |(width, _)| usize::from(width.0).clamp(60, 120))
}

/// Every file is written whole before any replaces an earlier report.
fn save(folder: &Path, report: &Report) -> io::Result<()> {
    let plain = anstream::adapter::strip_str(&terminal::render(report, PLAIN_WIDTH)).to_string();
    let texts = [log::render(report), plain, html::render(report), json::render(report)?];
    let drafts = texts.iter().map(|text| draft(folder, text)).collect::<io::Result<Vec<_>>>();
    let replace = |(draft, name): (NamedTempFile, &str)| Ok(draft.persist(folder.join(name)).map(drop)?);
    drafts.and_then(|drafts| drafts.into_iter().zip(REPORT_FILES).try_for_each(replace)).map_err(
        |error: io::Error| io::Error::other(format!("saving the report in {}: {error}", folder.display())),
    )
}

fn draft(folder: &Path, text: &str) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
}
