//! Output that an agent writes to a file.

use std::path::{Path, PathBuf};

use selftest_capture::formats::folded::NO_NEWLINE;
use selftest_capture::{Error, Format};

use super::source::{Source, TrialContext, with_names};
use super::weights::as_samples;
use crate::profiler::template::Template;
use crate::record::output::OutputError;
use crate::record::profiler::Delivered;

/// The file that a description names.
pub struct WrittenFile {
    pub path: Template,
    pub format: Format,
    /// The agent's executable, if we start it. It may be the tool that converts the file.
    pub started_program: Option<PathBuf>,
}

impl Source for WrittenFile {
    /// An agent of ours writes when we stop it. One that keeps running gives no sign, so it gets all of its time.
    fn is_complete(&mut self) -> bool {
        self.started_program.is_some()
    }

    fn read(&mut self, trial: &TrialContext) -> Result<Delivered, OutputError> {
        let path = trial.values.fill(&self.path);
        log::info!("reading the agent's output from {path}");
        // The folder is removed with the trial's own.
        let scratch = tempfile::tempdir_in(&trial.values.scratch)
            .map_err(|error| OutputError::Converter(error.to_string()))?
            .keep();
        let tool = self.started_program.as_deref();
        let reading = super::file::read(Path::new(&path), self.format, tool, &scratch, trial.deadline)?;
        // An agent ends its lines, so this one was cut off.
        if reading.trace.diagnostics.iter().any(|message| message.text == NO_NEWLINE) {
            return Err(OutputError::Unreadable(Error::Truncated(NO_NEWLINE.into())));
        }
        let trace = as_samples(reading.trace, trial.values.samples_per_sec)?;
        Ok(Delivered::Trace(with_names(trace, trial.programs)?.into()))
    }
}
