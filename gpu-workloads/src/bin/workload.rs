use std::io::Write;
use std::process::ExitCode;

use selftest_protocol::workload::{Failure, Job};

fn main() -> ExitCode {
    let job = serde_json::from_str::<Job>(&std::env::args().nth(1).unwrap_or_default());
    let job = job.map_err(|error| Failure::new(format!("selftest starts this program with a job: {error}")));
    match job.and_then(|job| selftest_workload::process::run(&job)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            let _ = writeln!(std::io::stderr(), "{}", failure.message);
            ExitCode::FAILURE
        }
    }
}
