//! The command line.

mod baseline;
mod bundle;
mod collector;
mod controls;
mod cpu;
mod description;
mod diff;
mod doctor;
mod explain;
mod files;
mod fleet;
mod generate;
mod gpu;
mod inspect;
mod launches;
mod list;
mod listing;
mod mistake;
mod output;
mod plant;
mod profiler;
mod progress;
mod qualify;
mod replay;
mod require;
mod run;
mod sampler;
mod scenario;
mod schema;
mod streams;
mod summary;
mod sweep;
mod verbose;
mod verdict;
mod workload;

use std::ffi::OsString;
use std::fmt::Display;
use std::io;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

use self::mistake::{Mistake, PathError, PidError};
use crate::host::{inheritance, job, limits, reaper};
use crate::profiler::reference::{COLLECTOR_COMMAND, SAMPLER_COMMAND};
use crate::report::Verdict;
use crate::text::printable;
use crate::units::{QuantityError, parse_duration};

const DAY: Duration = Duration::from_secs(86_400);

const EXIT_CODES: &str = "\
Exit status:
  0  pass, perhaps with warnings
  1  the profiler or the node failed a check
  2  bad usage or a bad input file
  3  could not measure: no GPU, busy, too noisy, or a required check was skipped
  4  selftest itself failed";

/// Tells whether a profiler works on this node, whether its report is true, and what it costs.
#[derive(Parser)]
#[command(name = "selftest", version, after_help = EXIT_CODES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Say on standard error what is being done, step by step
    #[arg(short, long, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Launch known kernels under a profiler, and check that it sees them all, and at what cost
    #[command(after_help = EXIT_CODES)]
    Gpu(gpu::Options),
    /// Run known CPU call stacks under a profiler, and check that it reports them truly
    #[command(after_help = EXIT_CODES)]
    Cpu(cpu::Options),
    /// Run your own command under a profiler, once, and say whether the profile covers its work
    #[command(after_help = EXIT_CODES, override_usage = "selftest run [OPTIONS] -- COMMAND...")]
    Run(run::Options),
    /// Find the highest launch rate that a profiler sustains, and recommend its CPU and memory
    #[command(after_help = EXIT_CODES)]
    Sweep(sweep::Options),
    /// Diagnose this node, a process, an agent, a log or pods, and change nothing
    #[command(after_help = EXIT_CODES)]
    Doctor(doctor::Options),
    /// Show what a profiler's output holds for each process, and what is missing
    #[command(after_help = EXIT_CODES)]
    Inspect(inspect::Options),
    /// Plant each fault in the reference profiler, and show that it is caught
    #[command(after_help = controls::EXIT_CODES)]
    Controls(controls::Options),
    /// Run a policy on every GPU that is allotted to us, and give the node one verdict
    #[command(after_help = EXIT_CODES)]
    Qualify(qualify::Options),
    /// Judge a run that --out or --bundle saved again, on any machine
    #[command(after_help = EXIT_CODES)]
    Replay(replay::Options),
    /// Summarise the reports of many nodes, and list those to leave out
    #[command(after_help = fleet::EXIT_CODES)]
    Fleet(fleet::Options),
    /// Show what changed from one report to another, and fail on a regression
    #[command(after_help = diff::EXIT_CODES)]
    Diff(diff::Options),
    /// Give this node's stored verdict in one line, for a health check
    #[command(after_help = verdict::EXIT_CODES)]
    Verdict(verdict::Options),
    /// Say what a check or a cause means, or list the causes
    Explain(explain::Options),
    /// Print the JSON Schema of the reports
    Schema,
    /// Write the manual pages and the shell completions
    #[command(hide = true)]
    Generate(generate::Options),
    #[command(name = SAMPLER_COMMAND, hide = true)]
    Sampler(sampler::Options),
    #[command(name = COLLECTOR_COMMAND, hide = true)]
    Collector(collector::Options),
    #[command(name = reaper::COMMAND, hide = true)]
    Reaper { orders: String },
    #[command(name = job::parent::COMMAND, hide = true)]
    JobParent { folder: PathBuf },
    #[command(name = job::gate::COMMAND, hide = true)]
    JobGate {
        folder: PathBuf,
        #[arg(last = true)]
        words: Vec<OsString>,
    },
}

/// Why there is no verdict.
enum Error {
    /// It holds the whole message for the user.
    Usage(String),
    Internal(io::Error),
}

impl Error {
    fn usage(why: impl Display) -> Self {
        Self::Usage(why.to_string())
    }
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        Self::usage(mistake)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Internal(error)
    }
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    inheritance::undo();
    let code = match std::panic::catch_unwind(|| run(Cli::parse())) {
        Ok(Ok(Verdict::Pass)) => 0,
        Ok(Ok(Verdict::Fail)) => 1,
        Ok(Err(Error::Usage(message))) => {
            complain(&message);
            2
        }
        Ok(Ok(Verdict::Inconclusive)) => 3,
        Ok(Err(Error::Internal(error))) => match limits::behind(&error) {
            Some(limit) => {
                complain(&format!("a limit of this node was reached: {limit}"));
                3
            }
            None => {
                complain(&format!("selftest itself failed: {error}"));
                4
            }
        },
        Err(_) => {
            complain("selftest itself failed: this is a bug");
            4
        }
    };
    ExitCode::from(code)
}

fn run(cli: Cli) -> Result<Verdict, Error> {
    if cli.verbose {
        verbose::enable();
    }
    match cli.command {
        Command::Gpu(options) => gpu::run(&options),
        Command::Cpu(options) => cpu::run(&options),
        Command::Run(options) => run::run(&options),
        Command::Sweep(options) => sweep::run(&options),
        Command::Doctor(options) => doctor::run(&options),
        Command::Inspect(options) => inspect::run(&options),
        Command::Controls(options) => controls::run(&options),
        Command::Qualify(options) => qualify::run(&options),
        Command::Replay(options) => replay::run(&options),
        Command::Fleet(options) => fleet::run(&options),
        Command::Diff(options) => diff::run(&options),
        Command::Verdict(options) => verdict::run(&options),
        Command::Schema => schema::run(),
        Command::Explain(options) => explain::run(&options),
        Command::Generate(options) => generate::run(&options, &Cli::command()),
        Command::Collector(options) => Ok(collector::run(&options).map(|()| Verdict::Pass)?),
        Command::Sampler(options) => Ok(sampler::run(&options).map(|()| Verdict::Pass)?),
        Command::Reaper { orders } => reaper::run(&orders),
        Command::JobParent { folder } => job::parent::run(&folder),
        Command::JobGate { folder, words } => job::gate::run(&folder, &words),
    }
}

fn complain(message: &str) {
    streams::say(&format!("error: {}", printable(message)));
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Switch {
    On,
    Off,
}

/// The workload gets an absolute path, so that the loader does not search for it.
fn parse_path(text: &str) -> Result<PathBuf, PathError> {
    let path = std::path::absolute(text)?;
    if path.to_str().is_none() {
        return Err(PathError::FolderNotUtf8);
    }
    Ok(path)
}

fn parse_pid(text: &str) -> Result<u32, PidError> {
    match text.split_whitespace().collect::<Vec<_>>().as_slice() {
        [] => Err(PidError::Empty),
        [word] => word.parse().map(NonZeroU32::get).map_err(|_| PidError::NotAPid),
        _ => Err(PidError::Several),
    }
}

fn parse_timeout(text: &str) -> Result<Duration, QuantityError> {
    parse_duration(text, Duration::from_secs(1)..=DAY * 365)
}
