use std::io;

fn main() -> io::Result<()> {
    let job = serde_json::from_str(&std::env::args().nth(1).unwrap_or_default())
        .map_err(|error| io::Error::other(format!("selftest starts this program with a job: {error}")))?;
    selftest_workload::cpu::run(&job)
}
