//! From evidence to a report. Nothing in here touches the system.

mod causes;
mod cost_memory;
mod cost_time;
mod delivery;
mod describe;
mod host;
mod injection;
mod metrics;
pub mod needs;
mod pc_sampling;
mod stats;
#[cfg(test)]
mod tests;
mod workload;

use crate::evidence::{Evidence, Stop};
use crate::plan::Plan;
use crate::report::check::{Check, CheckId, Finding, Status, decisive};
use crate::report::metrics::Metrics;
use crate::report::{Report, SCHEMA, Verdict};
use crate::units;

/// What every check looks at.
#[derive(Clone, Copy)]
struct Case<'a> {
    plan: &'a Plan,
    evidence: &'a Evidence,
}

pub fn report(plan: &Plan, evidence: &Evidence) -> Report {
    let case = Case { plan, evidence };
    let (checks, metrics) = (case.checks(), metrics::all(case));
    let (verdict, summary) = verdict(&checks, &metrics);
    Report {
        schema: SCHEMA,
        verdict,
        summary,
        simulated: case.simulated(),
        command: "gpu",
        selftest_version: env!("CARGO_PKG_VERSION"),
        started_at: humantime::format_rfc3339_seconds(evidence.started.max(std::time::UNIX_EPOCH))
            .to_string(),
        elapsed_ms: evidence.elapsed.as_millis() as u64,
        node: evidence.node.clone(),
        gpu: describe::gpu(evidence),
        profiler: describe::profiler(case),
        workload: describe::workload(case),
        budgets: describe::budgets(plan),
        checks,
        metrics,
        logs: describe::logs(evidence),
    }
}

impl Case<'_> {
    /// The ladder. A check gives `None` when the run did not get far enough for it.
    fn checks(self) -> Vec<Check> {
        let host = host::ready(self);
        let ready = host.as_ref().is_some_and(Finding::holds);
        let injected = injection::injected(self).filter(|_| ready);
        let attached = injected.as_ref().is_some_and(Finding::holds);
        let no_sampler = || Some(causes::NOT_APPLICABLE.skip("the profiler has no CPU sampler"));
        let profiler = &self.plan.profiler;

        let ladder = [
            (CheckId::HostReady, true, host),
            (CheckId::WorkloadRan, true, workload::ran(self).filter(|_| ready)),
            (CheckId::CpuAttached, false, no_sampler()),
            (CheckId::GpuInjected, true, injected),
            (CheckId::CpuUnwound, false, no_sampler()),
            (CheckId::GpuIntercepted, true, injection::intercepted(self).filter(|_| attached)),
            (CheckId::GpuPcSampling, profiler.samples_pcs(), pc_sampling::sampled(self)),
            (CheckId::CpuDelivered, false, no_sampler()),
            (CheckId::GpuDelivered, profiler.recording().is_some(), delivery::delivered(self)),
            (CheckId::CostTime, true, cost_time::affordable(self).filter(|_| attached)),
            (CheckId::CostMemory, false, cost_memory::bounded(self)),
        ];
        let check = |(id, required, finding): (_, _, Option<Finding>)| Check {
            id,
            required,
            finding: finding.unwrap_or_else(|| self.not_reached()),
        };
        ladder.into_iter().map(check).collect()
    }

    fn not_reached(self) -> Finding {
        match self.evidence.stopped {
            Some(stop) => stopped(stop),
            None => causes::NOT_REACHED.skip("not reached"),
        }
    }

    /// The stand-ins count even if somebody else put them on the library path.
    fn simulated(self) -> bool {
        self.plan.simulate
            || self.evidence.device.as_ref().is_ok_and(|device| device.gpu.name.starts_with("Simulated"))
    }

    /// Whether this message of the loader's says that the stand-ins lack one of NVIDIA's functions.
    fn simulator_lacks(self, message: &str) -> bool {
        let symbol = message.split_once("undefined symbol: ").map_or("", |(_, symbol)| symbol);
        let names_function = |prefix| {
            symbol.strip_prefix(prefix).is_some_and(|rest: &str| rest.starts_with(char::is_uppercase))
        };
        self.simulated() && ["cu", "cupti", "nvml"].into_iter().any(names_function)
    }
}

fn stopped(stop: Stop) -> Finding {
    match stop {
        Stop::TimedOut => causes::TIMED_OUT.inconclusive("the timeout passed first"),
        Stop::Interrupted => causes::INTERRUPTED.inconclusive("the run was interrupted"),
    }
}

fn verdict(checks: &[Check], metrics: &Metrics) -> (Verdict, String) {
    let has = |id, status| checks.iter().any(|check| (check.id, check.finding.status) == (id, status));
    if let Some(Check { id, finding, .. }) = decisive(checks) {
        let cause = finding.diagnosis.as_ref().map_or("", |diagnosis| diagnosis.cause);
        return match finding.status {
            Status::Fail => (Verdict::Fail, format!("{} failed: {cause}", id.name())),
            _ => (Verdict::Inconclusive, format!("{} is unproven: {cause}", id.name())),
        };
    }
    let mut parts = Vec::new();
    parts.extend(metrics.kernels_per_sec.map(|rate| format!("{} kernels/s", units::count(rate.value.0))));
    parts.push(
        if has(CheckId::GpuDelivered, Status::Pass) { "all recorded" } else { "delivery not checked" }.into(),
    );
    parts.extend(
        metrics.cpu_per_kernel_ns.map(|cpu| format!("{} of CPU each", units::nanoseconds(cpu.value.0))),
    );
    let warnings = checks.iter().filter(|check| check.finding.status == Status::Warn);
    parts.extend(warnings.map(|check| format!("{} warns", check.id.name())));
    (Verdict::Pass, parts.join(", "))
}
