//! The top of a screen: which profiler was tested, for how long, and what was not proven; and then the result.

use super::page::Page;
use crate::profiler::reference;
use crate::report::check::{CheckId, Status, decisive};
use crate::report::command::Command;
use crate::report::words::{counted, profiler_in_words};
use crate::report::{Report, Verdict, meaning};
use crate::units::seconds;

/// `doctor` has this for a profiler's name when it was given none.
const ANY: &str = "any";

impl Page {
    pub fn heading(&self, report: &Report) -> Vec<String> {
        let mut below = vec![result(report), setting(report)];
        below.extend_from_slice(&report.notes);
        let first = format!("{}; {}", what_was_done(report), what_is_open(report));
        self.verdict(report.verdict, report.simulated, &first, &below)
    }
}

fn profilers(report: &Report) -> String {
    let mut names = Vec::new();
    for run in [report].into_iter().chain(report.scenarios()) {
        let mut name = profiler_in_words(&run.profiler.name).to_owned();
        if let Some(version) = report
            .launcher
            .as_ref()
            .filter(|_| run.profiler.name == report.profiler.name)
            .and_then(|it| it.version.as_ref())
        {
            name += &format!(" {version}");
        }
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.join(" and ")
}

fn what_was_done(report: &Report) -> String {
    let profilers = profilers(report);
    match report.command {
        Command::Doctor if report.profiler.name == ANY => "no profiler was run".into(),
        Command::Doctor => format!("{profilers} was not run"),
        Command::Inspect | Command::Fleet | Command::Diff => "no profiler was run".into(),
        Command::Cpu
        | Command::Gpu
        | Command::Run
        | Command::Sweep
        | Command::Qualify
        | Command::Controls => {
            if !has_begun(report) {
                return format!("{profilers} was not tested");
            }
            format!("{profilers} tested for {}", seconds(seconds_tested(report)))
        }
    }
}

/// Whether the run got as far as to start a workload.
fn has_begun(report: &Report) -> bool {
    if let Some(first) = report.controls.as_ref().and_then(|controls| controls.first()) {
        return first.check != Some(CheckId::HostReady.name());
    }
    if report.is(Command::Qualify) {
        let mut checks = report.scenarios().iter().flat_map(|run| &run.checks);
        return checks.any(|check| check.id == CheckId::WorkloadRan && check.finding.status != Status::Skip);
    }
    report.checks.iter().all(|check| check.id != CheckId::HostReady || check.finding.holds())
}

/// The length of the work under the profiler, where that ran to its end, and otherwise of the whole command.
fn seconds_tested(report: &Report) -> f64 {
    let has_run = report.checks.iter().any(|check| check.id == CheckId::WorkloadRan && check.finding.holds());
    let milliseconds = match (report.command, &report.workload, &report.cpu_workload) {
        (Command::Gpu, Some(load), _) if load.long_trials > 0 => load.duration_ms * load.long_trials as u64,
        (Command::Cpu, _, Some(load)) if has_run => load.duration_ms,
        _ => report.elapsed_ms,
    };
    match report.job.as_ref().and_then(|job| job.seconds) {
        Some(of_job) => of_job.0,
        None => milliseconds as f64 / 1e3,
    }
}

fn what_is_open(report: &Report) -> String {
    match decisive(&report.checks).filter(|_| report.verdict != Verdict::Pass) {
        Some(check) if check.finding.status == Status::Fail => format!("{} failed", check.id.name()),
        // What else such a run leaves unproven is mostly what it did not reach.
        Some(check) => format!("not proven: {}", check.id.name()),
        None if report.unproven.is_empty() => "nothing unproven".into(),
        None => format!("not proven: {}", report.unproven.join(", ")),
    }
}

fn result(report: &Report) -> String {
    match decisive(&report.checks) {
        Some(check) if report.verdict != Verdict::Pass => meaning::sentence(check),
        _ => format!("Result: {}", report.summary),
    }
}

fn setting(report: &Report) -> String {
    let mut setting = vec![format!("Node {}", report.node.hostname)];
    if let Some(gpu) = &report.gpu {
        let of_policy = report.qualification.as_ref().map(|qualification| qualification.gpus.len());
        let of_sweep = report.sweep.as_ref().and_then(|sweep| Some(sweep.points.first()?.gpus? as usize));
        setting.push(match report.gpus.as_ref().map(Vec::len).or(of_policy).or(of_sweep) {
            Some(gpus @ 2..) => format!("{}: {}", counted(gpus, "GPU"), gpu.name),
            _ => format!("GPU {}: {}", gpu.index, gpu.name),
        });
        if let Some(version) = gpu.driver_version.as_ref().filter(|_| !report.simulated) {
            setting.push(format!("driver {version}"));
        }
    }
    if !report.profiler.planted.is_empty() {
        setting.push(format!("planted {}", report.profiler.planted.join(" ")));
    }
    let is_only_ours =
        [report].into_iter().chain(report.scenarios()).all(|run| run.profiler.name == reference::NAME);
    let hint = match report.command {
        _ if !is_only_ours || report.verdict != Verdict::Pass => "",
        Command::Qualify => " To test your profiler, name it in a policy.",
        Command::Cpu | Command::Gpu | Command::Run | Command::Sweep | Command::Doctor => {
            " To test yours, add --profiler NAME."
        }
        Command::Controls | Command::Inspect | Command::Fleet | Command::Diff => "",
    };
    format!("{}.{hint}", setting.join(", "))
}
