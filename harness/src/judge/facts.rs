//! What a stored report says that it ran on: the things that may explain a failure or a change.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde_json::Value;

use crate::report::fleet::Fact;
use crate::stored::{Gpu, Launcher, Profiler, Run, Setting, Stored};

pub type Facts = BTreeMap<Fact, String>;
type Parts<'a> = (Option<&'a Gpu>, Option<&'a Profiler>, Option<&'a Launcher>);

/// A run of a qualification, however much of it was read.
pub trait HasSetting {
    fn parts(&self) -> Parts<'_>;
}

impl HasSetting for Setting {
    fn parts(&self) -> Parts<'_> {
        (self.gpu.as_ref(), self.profiler.as_ref(), self.launcher.as_ref())
    }
}

impl HasSetting for Run {
    fn parts(&self) -> Parts<'_> {
        (self.gpu.as_ref(), self.profiler.as_ref(), self.launcher.as_ref())
    }
}

/// Where the runs of a qualification differ, a fact lists each value.
pub fn of<R: HasSetting>(report: &Stored<R>) -> Facts {
    let own = (report.gpu.as_ref(), report.profiler.as_ref(), report.launcher.as_ref());
    let of_node = [
        (Fact::Kernel, report.node.kernel.clone()),
        (Fact::Arch, report.node.arch.clone()),
        (Fact::Selftest, report.selftest_version.clone()),
    ];
    let mut facts = joined(of_node.into_iter().chain(of_parts(own)));
    facts.extend(joined(report.runs().iter().flat_map(|run| of_parts(run.parts()))));
    facts
}

fn of_parts((gpu, profiler, launcher): Parts) -> [(Fact, Option<String>); 7] {
    let version = launcher.and_then(|it| it.version.clone()).or_else(|| profiler?.version.clone());
    [
        (Fact::Gpu, gpu.and_then(|gpu| gpu.name.clone())),
        (Fact::Driver, gpu.and_then(|gpu| gpu.driver_version.clone())),
        (Fact::Cuda, gpu.and_then(|gpu| gpu.cuda_version.clone())),
        (Fact::Hip, gpu.and_then(|gpu| gpu.hip_version.clone())),
        (Fact::Cupti, profiler.and_then(|it| Some(it.cupti.as_ref()?.api_version?.to_string()))),
        (Fact::Profiler, profiler.and_then(|profiler| profiler.name.clone())),
        (Fact::Agent, version),
    ]
}

fn joined(values: impl Iterator<Item = (Fact, Option<String>)>) -> Facts {
    let mut distinct = BTreeMap::<_, BTreeSet<_>>::new();
    for (fact, value) in values {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            distinct.entry(fact).or_default().insert(value);
        }
    }
    distinct.into_iter().map(|(fact, values)| (fact, Vec::from_iter(values).join(" + "))).collect()
}

pub fn workload<R>(report: &Stored<R>) -> BTreeMap<String, String> {
    // How often noise made a run measure again was not asked for.
    let asked = fields("workload", &report.workload).filter(|(name, _)| name != "workload.long_trials");
    // Beside kernels, the CPU chain runs only where there are privileges for it.
    asked.chain(fields("cpu_workload", &report.cpu_workload).filter(|_| report.workload.is_none())).collect()
}

pub fn switches<R>(report: &Stored<R>) -> BTreeMap<String, String> {
    let switches = report.profiler.iter().flat_map(|profiler| {
        [
            ("library", profiler.library.clone()),
            ("pc_sampling", profiler.pc_sampling.map(|on| on.to_string())),
            ("planted", profiler.planted.as_ref().filter(|all| !all.is_empty()).map(|all| all.join(" "))),
        ]
    });
    switches.filter_map(|(name, value)| Some((format!("profiler.{name}"), value?))).collect()
}

pub fn budgets<R>(report: &Stored<R>) -> BTreeMap<String, String> {
    fields("budgets", &report.budgets).collect()
}

fn fields(section: &str, fields: &Option<BTreeMap<String, Value>>) -> impl Iterator<Item = (String, String)> {
    let stated = fields.iter().flatten().filter(|(_, value)| !value.is_null());
    stated.map(move |(name, value)| {
        (format!("{section}.{name}"), value.as_str().map_or_else(|| value.to_string(), Into::into))
    })
}

/// `None` for a time that RFC 3339 cannot spell.
pub fn timestamp(time: SystemTime) -> Option<String> {
    const YEAR_10000: u64 = 253_402_300_800;
    let spellable = time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs() < YEAR_10000;
    spellable.then(|| humantime::format_rfc3339_seconds(time).to_string())
}
