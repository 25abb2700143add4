//! `selftest doctor`

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;

use super::description::read_description;
use super::listing::{self, ListingOptions, steps};
use super::output::OutputOptions;
use super::require::RequireOptions;
use super::{Error, Switch, parse_path, parse_pid, parse_timeout};
use crate::host::examine;
use crate::host::examine::workload::ProcessGone;
use crate::plan::doctor::NodePlan;
use crate::profiler::candidates::{Candidate, CandidateProfilers};
use crate::profiler::description::Description;
use crate::profiler::reference;
use crate::record::command::{CommandRecord, Record};
use crate::record::doctor::{DoctorEvidence, DoctorRecord, ExaminedAgent};
use crate::report::Verdict;
use crate::stored::search::STANDARD_INPUT;
use crate::{campaign, judge, text};

#[derive(Args)]
pub struct Options {
    /// Whose needs count: a built-in name or a description [default: reference for the node, and otherwise any]
    #[arg(long, value_name = "NAME|FILE.toml")]
    profiler: Option<String>,

    /// Its executable, when that is not on PATH
    #[arg(long, value_name = "FILE", value_parser = parse_path, requires = "profiler")]
    profiler_path: Option<PathBuf>,

    /// Whether PC sampling must be possible too
    #[arg(
        long,
        value_name = "on|off",
        default_value = "off",
        hide_possible_values = true,
        ignore_case = true
    )]
    pc_sampling: Switch,

    /// Ask the stand-in driver in place of the node's
    #[arg(long)]
    simulate: bool,

    /// How long the driver may take to answer
    #[arg(long, value_name = "T", default_value = "30s", value_parser = parse_timeout)]
    timeout: Duration,

    #[command(flatten)]
    require: RequireOptions,

    #[command(flatten)]
    listing: ListingOptions,

    #[command(flatten, next_help_heading = "In place of the node")]
    subjects: Subjects,

    #[command(flatten, next_help_heading = "Output")]
    output: OutputOptions,
}

#[derive(Args, Default, PartialEq)]
struct Subjects {
    /// Say why this process has no GPU profile
    #[arg(long, value_name = "N", value_parser = parse_pid)]
    pid: Option<u32>,

    /// Examine an agent that is running
    #[arg(long, value_name = "N", value_parser = parse_pid)]
    agent_pid: Option<u32>,

    /// Read a log of zymtrace, the OpenTelemetry agent, nsys or rocprof-sys, or the output of nsys status
    #[arg(long, value_name = "FILE|-")]
    log: Option<PathBuf>,

    /// Read the output of kubectl get pods,events, as JSON or YAML
    #[arg(long, value_name = "FILE|-")]
    pods: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<Verdict, Error> {
    let named = match options.profiler.as_deref() {
        Some(reference::NAME) => Some(reference_description()),
        Some(name) => Some(read_description(name).map_err(Error::usage)?),
        None => None,
    };
    let node = NodePlan {
        description: named.clone().unwrap_or_else(reference_description),
        program: options.profiler_path.clone(),
        simulate: options.simulate,
        pc_sampling: options.pc_sampling == Switch::On,
        driver_timeout: options.timeout,
    };
    let is_of_node = options.subjects == Subjects::default();
    if options.listing.plan {
        let step = if is_of_node { steps::of_doctor(&node) } else { steps::of_reading() };
        return listing::show(vec![step], options.simulate, &options.output);
    }
    let mut output = options.output.open()?;
    let record = if is_of_node {
        campaign::doctor::examine_node(&node)?
    } else {
        output = output.with_diagnosis(node);
        examine_subjects(options, named)?
    };
    let record = Record::new(CommandRecord::Doctor(record.into()));
    Ok(output.conclude(options.require.added_to(record))?.verdict)
}

fn reference_description() -> Description {
    reference::description("selftest", &[])
}

fn examine_subjects(options: &Options, named: Option<Description>) -> Result<DoctorRecord, Error> {
    let simulate = options.simulate;
    let pc_sampling = options.pc_sampling == Switch::On;
    let end = campaign::begin();
    let candidates = CandidateProfilers::new(named.as_ref().map(Candidate::from));
    let evidence = options.subjects.examine(&candidates).map_err(|error| Error::Usage(error.to_string()))?;
    Ok(DoctorRecord { run: end(None), profiler: candidates.named, simulate, pc_sampling, evidence })
}

/// Why something that the user named could not be examined.
#[derive(Debug, thiserror::Error)]
enum SubjectError {
    #[error("only one of --log and --pods can be standard input")]
    TwoStandardInputs,
    #[error(transparent)]
    Process(#[from] ProcessGone),
    #[error("cannot read {flag} {}: {error}", path.display())]
    Unreadable { flag: &'static str, path: PathBuf, error: Box<dyn std::error::Error> },
}

impl Subjects {
    fn examine(&self, candidates: &CandidateProfilers) -> Result<DoctorEvidence, SubjectError> {
        if [&self.log, &self.pods].iter().all(|path| path.as_deref() == Some(Path::new(STANDARD_INPUT))) {
            return Err(SubjectError::TwoStandardInputs);
        }
        let mut evidence = DoctorEvidence::default();
        if let Some(pid) = self.pid {
            evidence.process = Some(examine::workload::examine(pid, candidates)?);
        }
        if let Some(pid) = self.agent_pid {
            evidence.agent = Some(match examine::agent::examine(pid, candidates) {
                Some(agent) => ExaminedAgent::Running(Box::new(agent)),
                None => ExaminedAgent::Gone { pid },
            });
        }
        if let Some(path) = &self.log {
            evidence.log = Some(read("--log", path, judge::doctor::log::read)?);
        }
        if let Some(path) = &self.pods {
            evidence.pods = Some(read("--pods", path, |input| examine::pods::read(input, candidates))?);
        }
        Ok(evidence)
    }
}

fn read<T, E: std::error::Error + 'static>(
    flag: &'static str,
    path: &Path,
    parse: impl FnOnce(Box<dyn Read>) -> Result<T, E>,
) -> Result<T, SubjectError> {
    log::info!("reading {flag} {}", path.display());
    let parsed: Result<T, Box<dyn std::error::Error>> = match open(path) {
        Ok(input) => parse(input).map_err(Into::into),
        Err(error) => Err(error.into()),
    };
    parsed.map_err(|error| SubjectError::Unreadable { flag, path: path.into(), error })
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    if path.as_os_str() == STANDARD_INPUT {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(text::file::open(path)?))
}
