//! Uprobes on one workload process: evidence that does not pass through our own library.

use std::path::Path;

use selftest_bpf::{Probes, ReturnWatch};

use crate::evidence::gpu::Uprobed;
use crate::host::processes::executable_mappings;

/// A probe that could not be set is left out, and has no evidence to give.
#[derive(Default)]
pub struct Uprobes {
    initialise: Option<ReturnWatch>,
    next_record: Vec<ReturnWatch>,
    pc_fetch: Vec<ReturnWatch>,
}

impl Uprobes {
    /// Call it before the process has loaded the library.
    pub fn on_injection(probes: &mut Probes, pid: u32, library: &Path) -> Self {
        Self { initialise: watch(probes, pid, library, "InitializeInjection"), ..Self::default() }
    }

    /// Call it once the process has loaded its CUPTI, which is the first time that the file is known.
    pub fn add_cupti(&mut self, probes: &mut Probes, pid: u32) {
        let is_cupti =
            |file: &Path| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libcupti"));
        let mut files: Vec<_> = executable_mappings(pid).into_iter().map(|mapping| mapping.file).collect();
        files.dedup();
        for file in files.iter().filter(|file| is_cupti(file)) {
            self.next_record.extend(watch(probes, pid, file, "cuptiActivityGetNextRecord"));
            self.pc_fetch.extend(watch(probes, pid, file, "cuptiPCSamplingGetData"));
        }
    }

    pub fn read(&self, probes: &mut Probes) -> Uprobed {
        let initialise = self.initialise.and_then(|watch| probes.returns(watch).ok());
        let mut successes = |watches: &[ReturnWatch]| {
            watches
                .iter()
                .filter_map(|&watch| probes.returns(watch).ok())
                .map(|returns| returns.zeros)
                .reduce(|a, b| a + b)
        };
        Uprobed {
            initialise_returned: initialise.filter(|returns| returns.calls > 0).map(|returns| returns.last),
            records_read: successes(&self.next_record),
            pc_fetches: successes(&self.pc_fetch),
        }
    }
}

fn watch(probes: &mut Probes, pid: u32, library: &Path, function: &str) -> Option<ReturnWatch> {
    probes
        .watch_returns(pid, library, function)
        .inspect_err(|error| log::info!("no probe on {function}: {error}"))
        .ok()
}
