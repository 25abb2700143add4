//! The screen of `selftest gpu` and `selftest cpu`: the verdict, the checks, the cost, and what to do.

use anstyle::Style;

use super::page::{BOLD, LABEL, Page, colour};
use crate::report::beside::Meeting;
use crate::report::check::{Check, CheckId, Status};
use crate::report::metrics::{Metric, Metrics};
use crate::report::words::{cell, percent};
use crate::report::{Report, Verdict};
use crate::units::{bytes, count, nanoseconds, seconds};

pub fn sections(page: &Page, report: &Report) -> Vec<Vec<String>> {
    let metrics = &report.metrics;
    let rows = [
        ("Launch call", launch_cost(metrics)),
        ("CPU", cpu_cost(metrics)),
        ("Flat out", flat_out_cost(metrics)),
        ("Memory", memory_cost(metrics)),
        (if report.launcher.is_some() { "Profiler" } else { "Agent" }, agent_cost(report)),
        ("Bisect", super::bisect::in_words(report)),
    ];
    let mut figures = Vec::new();
    for (label, text) in rows {
        if let Some(text) = text {
            figures.extend(page.labelled(label, Style::new(), LABEL, &text));
        }
    }
    for (index, meeting) in report.meetings.iter().flatten().enumerate() {
        figures.extend(page.labelled(
            if index == 0 { "Beside" } else { "" },
            Style::new(),
            LABEL,
            &in_words(meeting),
        ));
    }
    vec![
        page.heading(report),
        checks(page, report),
        each_gpu(page, report),
        figures,
        page.advice(report, &report.checks),
    ]
}

fn checks(page: &Page, report: &Report) -> Vec<String> {
    let shown = report.checks.iter().filter(|check| is_shown(check, report.verdict));
    let (not_reached, shown): (Vec<_>, Vec<_>) =
        shown.partition(|check| check.finding.cause_id() == "check.not-reached");
    let status_width = shown.iter().map(|check| check.finding.status.name().len()).max().unwrap_or(0);
    let id_width = shown.iter().map(|check| check.id.name().len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    let mut group_above = "";
    for Check { id, finding, .. } in shown {
        let group = if id.group() == group_above { "" } else { id.group() };
        group_above = id.group();
        let style = colour(finding.status);
        let status = finding.status.name();
        let start = format!("{group:LABEL$}{style}{status:status_width$}{style:#} {:id_width$} ", id.name());
        lines.extend(page.row(&start, LABEL + status_width + id_width + 2, &finding.observed));
    }
    if !not_reached.is_empty() {
        let ids: Vec<_> = not_reached.iter().map(|check| check.id.name()).collect();
        lines.extend(page.labelled("Not reached", Style::new(), LABEL, &ids.join(", ")));
    }
    lines
}

/// With `--gpu all`, a row for each GPU.
fn each_gpu(page: &Page, report: &Report) -> Vec<String> {
    let measured: Vec<_> =
        report.gpus.iter().flatten().filter(|gpu| gpu.metrics.kernels_per_sec.is_some()).collect();
    if measured.is_empty() {
        return Vec::new();
    }
    let titles = ["Kernels/s", "Recorded", "In a launch", "CPU/kernel", "Memory", "GPU memory"];
    let aligned = |name: &str, cells: [String; 6]| {
        format!("{name:6}{}", cells.map(|cell| format!("{cell:>12}")).concat())
    };
    let row = |name: &str, metrics: &Metrics| {
        let cells = [
            cell(metrics.kernels_per_sec, count),
            cell(metrics.kernels_recorded, count),
            cell(metrics.launch_overhead_ns, nanoseconds),
            cell(metrics.cpu_per_kernel_ns, nanoseconds),
            cell(metrics.total_memory_peak_bytes, bytes),
            cell(metrics.gpu_memory_added_bytes, bytes),
        ];
        aligned(name, cells)
    };
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}", aligned("", titles.map(String::from)))];
    lines.extend(measured.iter().map(|gpu| row(&format!("GPU {}", gpu.gpu.index), &gpu.metrics)));
    lines.push(row("Node", &report.metrics));
    lines.extend(
        page.wrapped("Only the node's row has the agent in it. Its GPU memory is that of the fullest GPU."),
    );
    lines
}

/// An optional check that was skipped is left out, unless a reader would wonder why. The JSON has them all.
fn is_shown(check: &Check, verdict: Verdict) -> bool {
    if check.required || check.finding.status != Status::Skip {
        return true;
    }
    match check.id {
        CheckId::GpuDelivered => true,
        CheckId::CpuAttached | CheckId::CpuUnwound | CheckId::CostMemory | CheckId::CostGpuMemory => {
            let cause = check.finding.cause_id();
            verdict == Verdict::Pass && cause == "check.not-observable" || !cause.starts_with("check.not-")
        }
        _ => false,
    }
}

fn in_words(meeting: &Meeting) -> String {
    let mut sides = Vec::new();
    for side in &meeting.sides {
        let mut words = match side.works {
            Some(true) => format!("{} works", side.profiler),
            Some(false) => format!("{} does not work", side.profiler),
            None => format!("{} is unproven", side.profiler),
        };
        match (side.launch_ns, side.launch_alone_ns, side.cpu_share, side.cpu_alone_share) {
            _ if side.works != Some(true) => {}
            (Some(now), Some(alone), ..) => {
                words += &format!(" at {} a launch ({} alone)", nanoseconds(now.0), nanoseconds(alone.0));
            }
            (.., Some(now), Some(alone)) => {
                words += &format!(" on {} of a CPU ({} alone)", percent(now.0), percent(alone.0))
            }
            _ => {}
        }
        sides.push(words);
    }
    format!("{}, {} first: {}", meeting.workload.to_uppercase(), meeting.started_first, sides.join("; "))
}

fn launch_cost(metrics: &Metrics) -> Option<String> {
    let added = estimate(metrics.launch_overhead_ns?, nanoseconds, "added")?;
    let median = in_brief(metrics.launch_overhead_median_ns?, nanoseconds);
    let p99 = in_brief(metrics.launch_overhead_p99_ns?, nanoseconds);
    Some(format!("{added}; median {median}, p99 {p99}"))
}

fn cpu_cost(metrics: &Metrics) -> Option<String> {
    let each = estimate(metrics.cpu_per_kernel_ns?, nanoseconds, "a kernel")?;
    let background = in_brief(metrics.background_cpu_per_kernel_ns?, nanoseconds);
    Some(format!("{each}; {background} in the background"))
}

fn flat_out_cost(metrics: &Metrics) -> Option<String> {
    let lost =
        estimate(metrics.throughput_lost_share?, |share| format!("{}%", count(share * 100.0)), "lost")?;
    let profiled = count(metrics.flat_out_profiled_per_sec?.value.0);
    let baseline = count(metrics.flat_out_baseline_per_sec?.value.0);
    Some(format!("{lost}; {profiled}/s of {baseline}/s"))
}

fn memory_cost(metrics: &Metrics) -> Option<String> {
    let each = estimate(metrics.memory_bytes_per_kernel?, bytes, "a kernel")?;
    let peak = bytes(metrics.memory_peak_bytes?.value.0);
    let baseline = bytes(metrics.memory_baseline_bytes?.value.0);
    Some(format!("{each}; peak {peak}, unprofiled {baseline}"))
}

/// A figure, what it is of, and its interval unless it is a bound. Returns `None` if it has no interval.
fn estimate(metric: Metric, unit: fn(f64) -> String, what: &str) -> Option<String> {
    let interval = format!(" ({} to {})", unit(metric.low?.0), unit(metric.high?.0));
    let interval = if metric.bound().is_some() { "" } else { &interval };
    Some(format!("{} {what}{interval}", in_brief(metric, unit)))
}

fn in_brief(metric: Metric, unit: fn(f64) -> String) -> String {
    match metric.bound() {
        Some(bound) if unit(bound.0) == unit(0.0) => unit(0.0),
        Some(bound) => format!("at most {}", unit(bound.0)),
        None => unit(metric.value.0),
    }
}

fn agent_cost(report: &Report) -> Option<String> {
    let metrics = &report.metrics;
    let mut parts = Vec::new();
    if let Some(share) = metrics.agent_cpu_share {
        parts.push(format!("{} of a CPU", percent(share.value.0)));
    }
    if let Some(peak) = metrics.agent_memory_peak_bytes {
        parts.push(bytes(peak.value.0));
    }
    if let Some(added) = metrics.gpu_memory_added_bytes
        && added.value.0 > 0.0
    {
        parts.push(format!("{} on the GPU", bytes(added.value.0)));
    }
    if let Some(time) = metrics.export_seconds {
        parts.push(format!("export {}", seconds(time.value.0)));
    }
    // What the agent holds in the kernel is shown only where there is no GPU workload.
    if report.workload.is_none()
        && let Some(agent) = &report.agent
        && let Some(held) = &agent.holds
    {
        parts.push(format!("perf events {}", held.perf_events));
        if let Some(memory) = metrics.agent_bpf_memory_bytes {
            parts.push(format!(
                "BPF programs {}, links {}, maps {}, in {}",
                held.programs.len(),
                held.links.len(),
                held.maps.len(),
                bytes(memory.value.0)
            ));
        }
        if let Some(time) = metrics.agent_bpf_run_time_ns {
            parts.push(format!("BPF run time {}", nanoseconds(time.value.0)));
        }
    }
    if parts.is_empty() { None } else { Some(parts.join("; ")) }
}
