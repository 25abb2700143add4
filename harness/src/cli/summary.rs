//! Where the output of `fleet` and `diff` goes: standard output, and a folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::output::{JsonOptions, PLAIN_WIDTH, draft, print, screen_width};
use crate::report::json;
use crate::stored::{self, Pipes, Run, Unreadable};

#[derive(Args)]
pub struct SummaryOptions {
    #[command(flatten)]
    json: JsonOptions,

    /// Save the result in every format in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Options whose folder is known to be writable, and to hold no node's report that would be lost.
pub struct Output<'a>(&'a SummaryOptions);

/// A path within the folder, and its text.
pub type File = (PathBuf, String);

impl SummaryOptions {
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
    let earlier: Result<Run, _> = stored::one(folder, Pipes::Refuse);
    match earlier {
        Err(Unreadable::Summary) => {}
        Err(Unreadable::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
        _ => return Err(io::Error::other("its report.json would be lost: give another folder")),
    }
    draft(folder, "\n").map(drop)
}

impl Output<'_> {
    pub fn folder(&self) -> Option<&Path> {
        self.0.out.as_deref()
    }

    /// Tries both places, so that one that fails does not cost the other its result.
    pub fn write<T: Serialize>(
        &self,
        result: &T,
        render: fn(&T, usize) -> String,
        mut files: Vec<File>,
    ) -> io::Result<()> {
        let text =
            self.0.json.render(&json::value(result)?).unwrap_or_else(|| render(result, screen_width()));
        let saved = self.folder().map_or(Ok(()), |folder| {
            let plain = anstream::adapter::strip_str(&render(result, PLAIN_WIDTH)).to_string();
            files.extend([("report.txt".into(), plain), ("report.json".into(), json::render(result)?)]);
            save(folder, &files)
                .map_err(|error| io::Error::other(format!("saving in {}: {error}", folder.display())))
        });
        print(&text).and(saved)
    }
}

/// Every file is written whole before any replaces an earlier one.
fn save(folder: &Path, files: &[File]) -> io::Result<()> {
    let drafts = files.iter().map(|(_, text)| Ok(draft(folder, text)?.into_temp_path()));
    for (draft, (name, _)) in drafts.collect::<io::Result<Vec<_>>>()?.into_iter().zip(files) {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        draft.persist(path)?;
    }
    Ok(())
}
