//! The screen of `selftest inspect`: the verdict, a line for each process, the checks, and what to do.

use anstyle::Style;

use super::page::{BOLD, Page, colour, shortened};
use crate::report::Report;
use crate::report::check::{Check, Status};
use crate::report::inspection::{InspectedProcess, Inspection};
use crate::units::count;

const SHOWN_PROCESSES: usize = 8;
const ID_WIDTH: usize = 15;
const ABSENT: &str = "-";

pub fn sections(page: &Page, report: &Report) -> Vec<Vec<String>> {
    let mut heading = page.heading(report);
    let mut table = Vec::new();
    if let Some(inspection) = &report.inspection {
        heading.extend(page.labelled("", Style::new(), 0, &about(inspection)));
        table = processes(page, inspection.processes.as_deref().unwrap_or_default());
    }
    vec![heading, table, checks(page, &report.checks), page.advice(&report.checks)]
}

fn about(inspection: &Inspection) -> String {
    let mut about = format!("{}: {}", inspection.file, inspection.format);
    if let Some(version) = &inspection.tool_version {
        about += &format!(", from version {}", shortened(version, 20));
    }
    if let Some(unit) = &inspection.unit {
        about += &format!(", weighed in {unit}");
    }
    about
}

fn processes(page: &Page, processes: &[InspectedProcess]) -> Vec<String> {
    if processes.is_empty() {
        return Vec::new();
    }
    let stacks = if processes.iter().any(|process| process.weight.is_some()) { "Weight" } else { "Samples" };
    let titles = table_line(page, ["Pid", "Process", "Kernels", stacks, "Unresolved", "Most often"]);
    let mut lines = vec![format!("{BOLD}{titles}{BOLD:#}")];
    lines.extend(processes.iter().take(SHOWN_PROCESSES).map(|process| process_line(page, process)));
    if processes.len() > SHOWN_PROCESSES {
        let more = processes.len() - SHOWN_PROCESSES;
        lines.push(format!("and {} more, which --json lists", count(more as f64)));
    }
    lines
}

fn process_line(page: &Page, process: &InspectedProcess) -> String {
    let pid = process.pid.map(|pid| pid.to_string());
    let program = process.name.as_deref().and_then(|name| name.rsplit('/').next());
    let kernels = process.kernels.map(|kernels| count(kernels as f64));
    let unresolved = process.unresolved_share.map(|share| format!("{:.0}%", share.0 * 100.0));
    let most_often = match (process.top_kernels.as_deref(), process.top_functions.as_slice()) {
        (Some([top, ..]), _) | (_, [top, ..]) => top.name.as_str(),
        _ => "",
    };
    let cells = [
        pid.as_deref().unwrap_or(ABSENT),
        program.unwrap_or(ABSENT),
        kernels.as_deref().unwrap_or(ABSENT),
        &count(process.weight.unwrap_or(process.samples) as f64),
        unresolved.as_deref().unwrap_or(ABSENT),
        most_often,
    ];
    table_line(page, cells)
}

fn table_line(page: &Page, [pid, name, kernels, samples, unresolved, most_often]: [&str; 6]) -> String {
    let start =
        format!("{pid:>7}  {:15} {kernels:>10} {samples:>10} {unresolved:>10}  ", shortened(name, 15));
    let most_often = shortened(most_often, page.width.saturating_sub(start.chars().count()));
    format!("{start}{most_often}").trim_end().to_owned()
}

/// Checks that do not apply to the file are left out. The JSON has them all.
fn checks(page: &Page, checks: &[Check]) -> Vec<String> {
    let shown: Vec<_> = checks.iter().filter(|check| check.finding.status != Status::Skip).collect();
    let status_width = shown.iter().map(|check| check.finding.status.name().len()).max().unwrap_or(0);
    shown.iter().map(|check| check_line(page, check, status_width)).collect()
}

fn check_line(page: &Page, check: &Check, status_width: usize) -> String {
    let finding = &check.finding;
    let text = match &finding.diagnosis {
        Some(diagnosis) => format!("{}: {}", diagnosis.cause, finding.observed),
        None => finding.observed.clone(),
    };
    let text = shortened(&text, page.width.saturating_sub(status_width + ID_WIDTH + 2));
    let style = colour(finding.status);
    format!("{style}{:status_width$}{style:#} {:ID_WIDTH$} {text}", finding.status.name(), check.id.name())
}
