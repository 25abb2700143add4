//! The report on one screen: the verdict, the ladder, the cost, and what to do.

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSplitter};

use super::check::{Check, CheckId, Status, decisive};
use super::metrics::{Metric, Metrics};
use super::{Report, Verdict};
use crate::text::printable;
use crate::units::{bytes, count, nanoseconds};

/// The width of the first column.
const LABEL: usize = 12;
const SCREEN_LINES: usize = 24;
const BOLD: Style = Style::new().bold();

pub fn render(report: &Report, width: usize) -> String {
    let page = Page { width };
    let figures = if report.workload.is_some() { page.cost(report) } else { page.agent(report) };
    let mut sections = vec![page.heading(report), page.ladder(report), figures, page.advice(&report.checks)];
    sections.retain(|lines| !lines.is_empty());
    let fits_with_gaps = sections.iter().map(|lines| lines.len() + 1).sum::<usize>() <= SCREEN_LINES;
    let sections: Vec<_> = sections.iter().map(|lines| lines.join("\n") + "\n").collect();
    sections.join(if fits_with_gaps { "\n" } else { "" })
}

struct Page {
    width: usize,
}

impl Page {
    fn heading(&self, report: &Report) -> Vec<String> {
        let (word, status) = match report.verdict {
            Verdict::Pass => ("PASS", Status::Pass),
            Verdict::Fail => ("FAIL", Status::Fail),
            Verdict::Inconclusive => ("INCONCLUSIVE", Status::Inconclusive),
        };
        let label = if report.simulated { format!("{word} (simulated)") } else { word.into() };
        let mut setting = vec![report.node.hostname.clone()];
        if let Some(gpu) = &report.gpu {
            setting.push(format!("GPU {}: {}", gpu.index, gpu.name));
            setting.extend(
                gpu.driver_version
                    .iter()
                    .filter(|_| !report.simulated)
                    .map(|version| format!("driver {version}")),
            );
        }
        setting.push(format!("profiler {}", report.profiler.name));
        if !report.profiler.planted.is_empty() {
            setting.push(format!("planted {}", report.profiler.planted.join(" ")));
        }
        let mut lines = self.labelled(&label, colour(status).bold(), label.len() + 2, &report.summary);
        lines.extend(self.labelled("", Style::new(), 0, &setting.join(", ")));
        lines.extend(report.notes.iter().flat_map(|note| self.labelled("", Style::new(), 0, note)));
        lines
    }

    /// Optional checks that were skipped are left out, except one to say why the CPU rungs were. The JSON has all.
    fn ladder(&self, report: &Report) -> Vec<String> {
        let says_why = |check: &Check| {
            let cause = check.finding.diagnosis.as_ref().map_or("", |diagnosis| diagnosis.cause);
            matches!(check.id, CheckId::CpuAttached | CheckId::CpuUnwound | CheckId::CostMemory)
                && !cause.starts_with("check.not-")
                || check.id == CheckId::GpuDelivered
        };
        let shown = || {
            report
                .checks
                .iter()
                .filter(|check| check.required || check.finding.status != Status::Skip || says_why(check))
        };
        let word = |check: &Check| format!("{:?}", check.finding.status).to_lowercase();
        let status_width = shown().map(|check| word(check).len()).max().unwrap_or(0);
        let mut rung_above = "";
        let line = |check: &Check| {
            let rung = if std::mem::replace(&mut rung_above, check.id.rung()) == check.id.rung() {
                ""
            } else {
                check.id.rung()
            };
            let (style, status, id) = (colour(check.finding.status), word(check), check.id.name());
            let observed =
                shortened(&check.finding.observed, self.width.saturating_sub(LABEL + status_width + 17));
            format!("{rung:LABEL$}{style}{status:status_width$}{style:#} {id:15} {observed}")
        };
        shown().map(line).collect()
    }

    fn cost(&self, report: &Report) -> Vec<String> {
        let Metrics { launch_overhead_median_ns: median, launch_overhead_p99_ns: p99, .. } = report.metrics;
        let metrics = &report.metrics;
        let percent = |share: f64| format!("{}%", count(share * 100.0));
        let pair = |first: Option<Metric>, second: Option<Metric>, unit: fn(f64) -> String| {
            Some((unit(first?.value.0), unit(second?.value.0)))
        };
        let rows = [
            row("Launch call", metrics.launch_overhead_ns, nanoseconds, "added").zip(
                pair(median, p99, nanoseconds).map(|(median, p99)| format!("median {median}, p99 {p99}")),
            ),
            row("CPU", metrics.cpu_per_kernel_ns, nanoseconds, "a kernel").zip(
                metrics
                    .background_cpu_per_kernel_ns
                    .map(|part| format!("{} in the background", nanoseconds(part.value.0))),
            ),
            row("Flat out", metrics.throughput_lost_share, percent, "lost").zip(
                pair(metrics.flat_out_profiled_per_sec, metrics.flat_out_baseline_per_sec, count)
                    .map(|(profiled, baseline)| format!("{profiled}/s of {baseline}/s")),
            ),
            row("Memory", metrics.memory_bytes_per_kernel, bytes, "a kernel").zip(
                pair(metrics.memory_peak_bytes, metrics.memory_baseline_bytes, bytes)
                    .map(|(peak, baseline)| format!("peak {peak}, unprofiled {baseline}")),
            ),
        ];
        let lines = |((label, figure), detail): ((&str, String), String)| {
            self.labelled(label, Style::new(), LABEL, &format!("{figure}; {detail}"))
        };
        rows.into_iter().flatten().flat_map(lines).collect()
    }

    fn agent(&self, report: &Report) -> Vec<String> {
        let Some(held) = report.agent.as_ref().and_then(|agent| agent.holds.as_ref()) else {
            return Vec::new();
        };
        let Metrics { agent_bpf_memory_bytes: memory, agent_bpf_run_time_ns: run_time, .. } = report.metrics;
        let mut parts = vec![format!("perf events {}", held.perf_events)];
        if let Some(memory) = memory {
            let (programs, links, maps) = (held.programs.len(), held.links.len(), held.maps.len());
            parts.push(format!(
                "BPF programs {programs}, links {links}, maps {maps}, in {}",
                bytes(memory.value.0)
            ));
        }
        parts.extend(run_time.map(|time| format!("BPF run time {}", nanoseconds(time.value.0))));
        self.labelled("Agent holds", Style::new(), LABEL, &parts.join("; "))
    }

    /// For the check that decided the verdict or, on a pass, the first that warns.
    fn advice(&self, checks: &[Check]) -> Vec<String> {
        let check =
            decisive(checks).or_else(|| checks.iter().find(|check| check.finding.status == Status::Warn));
        let Some((finding, diagnosis)) =
            check.and_then(|check| Some((&check.finding, check.finding.diagnosis.as_ref()?)))
        else {
            return Vec::new();
        };
        let label = if finding.status == Status::Warn { "Warning" } else { "Cause" };
        let basis = format!("{:?}", diagnosis.basis).to_lowercase();
        let cause = format!("{} ({basis}): {}", diagnosis.cause, finding.observed);
        let cause = self.labelled(label, BOLD, LABEL, &shortened(&cause, (self.width - LABEL) * 4));
        let fix = diagnosis.fix.lines().enumerate();
        let fix = fix
            .flat_map(|(index, line)| self.labelled(if index == 0 { "Fix" } else { "" }, BOLD, LABEL, line));
        cause.into_iter().chain(fix).collect()
    }

    /// Wraps the text beside a label. A path or a flag is never split.
    fn labelled(&self, label: &str, style: Style, indent: usize, text: &str) -> Vec<String> {
        let options =
            Options::new(self.width - indent).break_words(false).word_splitter(WordSplitter::NoHyphenation);
        let text = printable(text);
        let line = |(index, line)| match index {
            0 => format!("{style}{label:indent$}{style:#}{line}"),
            _ => format!("{:indent$}{line}", ""),
        };
        textwrap::wrap(&text, options).into_iter().enumerate().map(line).collect()
    }
}

fn row(
    label: &'static str,
    metric: Option<Metric>,
    unit: fn(f64) -> String,
    what: &str,
) -> Option<(&'static str, String)> {
    let Metric { value, low, high } = metric?;
    Some((label, format!("{} {what} ({} to {})", unit(value.0), unit(low?.0), unit(high?.0))))
}

fn shortened(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.chars().count() <= width {
        text
    } else {
        text.chars().take(width.saturating_sub(1)).chain(['…']).collect()
    }
}

fn colour(status: Status) -> Style {
    match status {
        Status::Pass => AnsiColor::Green.on_default(),
        Status::Fail => AnsiColor::Red.on_default(),
        Status::Warn | Status::Inconclusive => AnsiColor::Yellow.on_default(),
        Status::Skip => Style::new().dimmed(),
    }
}
