//! The `inspection` part of the report.

use selftest_capture::{Diagnostic, Event, Format, Severity, Unit};

use super::quoted;
use crate::record::inspect::{CountedName, InspectEvidence, ProcessSummary};
use crate::report::inspection::{InspectedProcess, Inspection, NameCount, ToolMessage};
use crate::report::metrics::Number;

pub const MOST_MESSAGES: usize = 100;

pub fn inspection(evidence: &InspectEvidence) -> Inspection {
    let mut inspection = Inspection {
        file: evidence.file.clone(),
        format: evidence.file_type.name,
        tool_version: None,
        duration_ms: None,
        unit: None,
        processes: None,
        messages: Vec::new(),
    };
    if let Ok(summary) = &evidence.summary {
        let format = evidence.file_type.format;
        inspection.tool_version = summary.tool_version.clone();
        inspection.duration_ms = summary.session.duration.map(|time| time.as_millis() as u64);
        let unit = &summary.session.unit;
        inspection.unit = if unit.is_samples() { None } else { Some(unit.name().into()) };
        inspection.processes =
            Some(summary.processes.iter().map(|summary| process(summary, format, unit)).collect());
        if summary.session.omits_kernels {
            for process in inspection.processes.iter_mut().flatten() {
                (process.kernels, process.top_kernels) = (None, None);
            }
        }
        inspection.messages = summary.messages.iter().filter_map(message).take(MOST_MESSAGES).collect();
    }
    inspection
}

fn message(diagnostic: &Diagnostic) -> Option<ToolMessage> {
    let severity = match diagnostic.severity {
        Severity::Verbose | Severity::Info => return None,
        Severity::Warning => "warning",
        Severity::Error => "error",
    };
    Some(ToolMessage { pid: diagnostic.pid, severity, text: quoted(&diagnostic.text) })
}

fn process(summary: &ProcessSummary, format: Format, unit: &Unit) -> InspectedProcess {
    InspectedProcess {
        pid: if summary.pid == format.spec().placeholder_pid { None } else { summary.pid },
        name: summary.name.clone(),
        kernels: if_held(format, Event::Kernels, summary.kernels),
        samples: if unit.is_samples() { summary.samples.all } else { 0 },
        weight: (!unit.is_samples()).then_some(summary.samples.all),
        unresolved_share: Number::finite(summary.samples.unnamed_leaf as f64 / summary.samples.all as f64),
        gpu_calls: if_held(format, Event::GpuCalls, summary.gpu_calls),
        graphs_without_kernels: if_held(format, Event::WholeGraphs, summary.whole_graphs),
        ranges: if_held(format, Event::Ranges, summary.ranges),
        os_calls: if_held(format, Event::OsCalls, summary.os_calls),
        function_calls: if_held(format, Event::FunctionCalls, summary.function_calls),
        process_samples: if_held(format, Event::ProcessSamples, summary.process_samples),
        top_kernels: if_held(format, Event::Kernels, names(&summary.top_kernels)),
        top_functions: names(&summary.top_functions),
    }
}

/// A count that the format cannot hold is absent, and not zero.
fn if_held<T>(format: Format, event: Event, value: T) -> Option<T> {
    if format.holds(event) { Some(value) } else { None }
}

fn names(counted: &[CountedName]) -> Vec<NameCount> {
    counted.iter().map(|counted| NameCount { name: counted.name.clone(), count: counted.count }).collect()
}
