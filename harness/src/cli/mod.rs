//! The command line.

mod gpu;
mod output;
mod plant;
mod progress;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::report::Verdict;
use crate::text::printable;

const EXIT_CODES: &str = "\
Exit status:
  0  pass, perhaps with warnings
  1  the profiler or the node failed a check
  2  bad usage
  3  could not measure: no GPU, busy, too noisy, or a required check was skipped
  4  selftest itself failed";

/// Tells whether a profiler works on this node, whether its report is true, and what it costs.
#[derive(Parser)]
#[command(name = "selftest", version, after_help = EXIT_CODES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Launch kernels at one rate under a profiler, and climb the ladder
    #[command(after_help = EXIT_CODES)]
    Gpu(gpu::Options),
}

/// Why there is no verdict.
enum Error {
    Usage(String),
    Internal(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Internal(error)
    }
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let outcome = std::panic::catch_unwind(|| match Cli::parse().command {
        Command::Gpu(options) => gpu::run(&options),
    });
    let complain = |code, message: String| {
        let _ = writeln!(io::stderr(), "error: {}", printable(&message));
        code
    };
    ExitCode::from(match outcome {
        Ok(Ok(Verdict::Pass)) => 0,
        Ok(Ok(Verdict::Fail)) => 1,
        Ok(Err(Error::Usage(message))) => complain(2, message),
        Ok(Ok(Verdict::Inconclusive)) => 3,
        Ok(Err(Error::Internal(error))) => complain(4, format!("selftest itself failed: {error}")),
        Err(_) => complain(4, "selftest itself failed: this is a bug".into()),
    })
}
