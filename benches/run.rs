//! Measures what `selftest run` itself adds to a job, and prints a table. Run it as root with `cargo bench --bench run`.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "a benchmark")]

mod shared;

use std::path::Path;
use std::process::Command;

use shared::common::{BINARY, compile, describe, isolated, run, scratch};
use shared::{TITLES, median, peak_mebibytes, row, spread, table, timed};

/// Pairs of runs, with and without `selftest`. A shared machine varies by more than the goal from one run to the next.
const PAIRS: usize = 15;
const CHILDREN: u64 = 10_000;

/// It does a fixed amount of work, or forks so many children, and prints how many seconds that took.
const JOB: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}
int main(int count, char **words) {
    double began = now();
    for (long children = atol(words[1]); children > 0; children--) {
        if (!fork()) _exit(0);
        wait(NULL);
    }
    unsigned long value = 1;
    for (long steps = atol(words[2]); steps > 0; steps--) {
        value = value * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(value));
    }
    fprintf(stderr, "%f\n", now() - began);
}"#;

/// The profiler is one that does nothing, so that all that is added is our own.
fn watched(folder: &Path, job: &Path, arguments: [&str; 2]) -> Command {
    let idle = describe(folder, &["sleep", "1d"], "ready_within = \"10ms\"");
    let mut command = isolated(BINARY);
    command.args(["run", "--json", "--profiler"]).arg(idle).arg("--").arg(job).args(arguments);
    command
}

fn own_seconds(errors: &str) -> f64 {
    errors.lines().find_map(|line| line.parse().ok()).unwrap()
}

fn main() {
    let folder = scratch();
    let job = folder.path().join("job");
    let children = CHILDREN.to_string();
    compile(JOB, job.clone(), &["-O1"]);

    let (mut slowdowns, mut around) = (Vec::new(), Vec::new());
    for _ in 0..PAIRS {
        let work = ["0", "1500000000"];
        let alone = own_seconds(&run(Command::new(&job).args(work)).stderr);
        let (watched, seconds) = timed(&mut watched(folder.path(), &job, work));
        slowdowns.push((own_seconds(&watched.stderr) / alone - 1.0) * 100.0);
        around.push(seconds - own_seconds(&watched.stderr));
    }
    let alone = own_seconds(&run(Command::new(&job).args([&children, "0"])).stderr);
    let crowd = run(&mut watched(folder.path(), &job, [&children, "0"]));
    let counted = crowd.json()["job"]["process_count"].as_u64().unwrap() - 1;
    let for_each_child = (own_seconds(&crowd.stderr) - alone) / CHILDREN as f64;

    let [least, middle, most] = spread(slowdowns);
    table(&TITLES);
    row(&["Added to a job's own time", "1%", &format!("{middle:.2}% ({least:.2} to {most:.2})")]);
    row(&["Added to its start and its end", "1 s", &format!("{:.2} s", median(around))]);
    row(&["Of 10,000 short-lived children, those counted", "All", &counted.to_string()]);
    row(&["Added for each of them", "", &format!("{:.0} µs", for_each_child * 1e6)]);
    row(&["Peak memory", "100 MiB", &format!("{:.1} MiB", peak_mebibytes())]);
}
