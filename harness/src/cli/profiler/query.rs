//! `--backend` and `--flush-within`, and the query that they or a description make.

use std::time::Duration;

use clap::Args;
use selftest_capture::Format;

use super::Maker;
use crate::cli::Mistake;
use crate::profiler::backend::Backend;
use crate::profiler::description::{Description, FLUSH_WITHIN, Kind, TIME_LIMITS};
use crate::profiler::query::{Place, Query, Subject};
use crate::profiler::template::Variable;
use crate::units::parse_duration;

#[derive(Args, Clone, Default)]
pub struct BackendOptions {
    /// Look for the run in this backend: parca, pyroscope or zymtrace. Credentials come from SELFTEST_BACKEND_TOKEN,
    /// or from SELFTEST_BACKEND_USER and SELFTEST_BACKEND_PASSWORD
    // It is read later, because clap would repeat a bad value, which may hold a password.
    #[arg(long, value_name = "KIND=URL")]
    pub backend: Option<String>,

    /// How long the output may take to arrive [default: its description's, 60s for a backend, or 3m for zymtrace's]
    #[arg(long, value_name = "T", value_parser = |text: &str| parse_duration(text, TIME_LIMITS))]
    pub flush_within: Option<Duration>,
}

impl BackendOptions {
    /// Takes the query out of a description, or puts the backend in the place of its output.
    pub(super) fn take_query(
        &self,
        description: &mut Description,
        maker: Maker,
        has_agent_pid: bool,
    ) -> Result<Option<Query>, Mistake> {
        let mut subjects = vec![Subject::Samples, Subject::Kernels];
        let (place, within) = if let Some(text) = &self.backend {
            let backend: Backend = text.parse()?;
            send_to_backend(description, maker)?;
            let within = description.flush_within.unwrap_or_default().max(backend.kind.usual_flush_within());
            (Place::Backend(backend), within)
        } else if let Some(output) = description.output.take_if(|output| output.query.is_some()) {
            match output.only {
                Some(only) => subjects = vec![only],
                None if may_have_kernels(description, output.format) => {}
                None => subjects = vec![Subject::Samples],
            }
            let place = Place::Command { words: output.query.unwrap_or_default(), format: output.format };
            (place, description.flush_within.unwrap_or(FLUSH_WITHIN))
        } else {
            description.flush_within = self.flush_within.or(description.flush_within);
            return Ok(None);
        };
        if !has_agent_pid && !description.has_agent() {
            subjects.retain(|subject| *subject != Subject::Samples);
        }
        Ok(Some(Query { place, subjects, within: self.flush_within.unwrap_or(within) }))
    }
}

/// A library that `--inject` gives to an agent with none of its own has no part in that agent's stacks.
fn may_have_kernels(description: &Description, format: Format) -> bool {
    format.has_kernels() || description.has_gpu_half() || !description.has_agent()
}

/// A command that keeps its output on this node sends nothing to a backend, so the agent that runs here is meant.
fn send_to_backend(description: &mut Description, maker: Maker) -> Result<(), Mistake> {
    let is_local = description.command_uses(Variable::Out) || description.command_uses(Variable::Otlp);
    if is_local && !description.process_names.is_empty() {
        description.command = None;
    }
    if maker == Maker::Us || description.kind == Kind::Launcher || description.command_uses(Variable::Otlp) {
        return Err(Mistake::SendsToNoBackend(description.name.clone()));
    }
    description.output = None;
    Ok(())
}
