//! What one trial saw. It has the same form for every workload and every profiler.

use std::collections::BTreeMap;
use std::time::Duration;

use selftest_capture::Trace;
use selftest_protocol::counters::{Counter, Counts};
use selftest_protocol::injection::Event;
use selftest_protocol::sample::Sample;
use selftest_protocol::workload::{PhaseResult, Role, Totals};
use serde::{Deserialize, Serialize};

use super::Ending;
use super::job::JobTruth;
use super::launcher::LaunchRecord;
use super::output::OutputError;
use super::probes::{SamplerProbeRecord, UprobeRecord};
use super::profiler::{AgentRecord, Delivered, ProfilerRecord};
use super::query::QueryRecord;
use super::truth::Truth;
use crate::plan::{Arm, Purpose};
use crate::profiler::query::Subject;
use crate::text::last_line;
use crate::units::Bytes;

/// One run of a workload, with the profilers that were attached to it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TrialRecord {
    pub purpose: Purpose,
    pub arm: Arm,
    pub ending: Ending,
    /// There is one for each process that the runner started.
    pub processes: Vec<ProcessRecord>,
    /// There is one for each attachment, in the order in which they started.
    pub profilers: Vec<ProfilerRecord>,
    /// It is `None` where the probes did not watch the samplers, or gave up.
    pub samplers: Option<SamplerProbeRecord>,
    /// The time from the start of the measured work until the last process ended.
    pub lasted: Duration,
    /// The longest that one of its processes took to start and to exit.
    pub start_and_exit: Duration,
    /// What its cgroup had left at the start of the measured work.
    pub room: Option<Bytes>,
}

/// A process of the workload, with the children that it said it had.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ProcessRecord {
    /// Its own pid is the first. There are none if a launcher never started it.
    pub pids: Vec<u32>,
    pub truth: Truth,
    pub phases: Vec<PhaseRecord>,
    /// The CPU time from the end of its work to its last exit handler.
    pub exit_cpu: Option<Duration>,
    /// The processes that a library in it started, and that we had to end after it.
    #[serde(default)]
    pub left_running: Vec<String>,
    /// The journal and the counts that our library left in this process.
    pub library: Vec<Event>,
    pub counts: Option<Counts>,
    /// The counts that it left in each process of a user's job, by pid.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts_in_job: BTreeMap<u32, Counts>,
    pub uprobes: UprobeRecord,
    /// The end of its output, masked.
    pub log: String,
}

/// The readings of one phase of a process's work.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PhaseRecord {
    pub role: Role,
    /// They run from its start to its end.
    pub samples: Vec<Sample>,
    pub result: Option<PhaseResult>,
}

impl ProcessRecord {
    /// It is zero if a launcher never started the process.
    pub fn pid(&self) -> u32 {
        self.pids.first().copied().unwrap_or_default()
    }

    pub fn totals(&self) -> Option<Totals> {
        self.truth.kernel_totals()
    }

    pub fn kernels_executed(&self) -> u64 {
        self.totals().unwrap_or_default().executed
    }

    /// It is zero where our library left no counts.
    pub fn count(&self, counter: Counter) -> u64 {
        self.counts.unwrap_or_default().get(counter)
    }
}

impl TrialRecord {
    /// A trial that ended before any of its processes ran.
    pub fn empty(purpose: Purpose, arm: Arm, ending: Ending) -> Self {
        Self {
            purpose,
            arm,
            ending,
            processes: Vec::new(),
            profilers: Vec::new(),
            samplers: None,
            lasted: Duration::ZERO,
            start_and_exit: Duration::ZERO,
            room: None,
        }
    }

    /// The same trial with only one of its profilers, so that this one can be judged as the profiler under test.
    pub fn as_seen_by(&self, index: usize) -> Self {
        Self { profilers: Vec::from_iter(self.profilers.get(index).cloned()), ..self.clone() }
    }

    /// The profiler under test.
    pub fn profiler(&self) -> Option<&ProfilerRecord> {
        self.profilers.first()
    }

    /// The agent of the profiler under test.
    pub fn agent(&self) -> Option<&AgentRecord> {
        self.profiler()?.agent.as_ref()
    }

    /// The processes of the profiler under test.
    pub fn profiler_pids(&self) -> &[u32] {
        self.profiler().map(|profiler| profiler.pids.as_slice()).unwrap_or_default()
    }

    /// The runs of the profiler under test, if it is a launcher.
    pub fn launches(&self) -> &[LaunchRecord] {
        self.profiler().map(|profiler| profiler.launches.as_slice()).unwrap_or_default()
    }

    pub fn launch_of(&self, process: &ProcessRecord) -> Option<&LaunchRecord> {
        self.launches().iter().find(|launch| launch.pids == process.pids)
    }

    /// What the agent under test delivered, or what the launcher under test wrote of the first process.
    pub fn trace(&self) -> Option<Result<&Trace, &OutputError>> {
        if let Some(launch) = self.launches().first() {
            return Some(launch.output.as_ref()?.as_ref());
        }
        match self.profiler()?.output.as_ref()? {
            Ok(Delivered::Trace(trace)) => Some(Ok(trace)),
            Ok(Delivered::Counts(_)) => None,
            Err(error) => Some(Err(error)),
        }
    }

    /// What the agent under test delivered, where that is only totals.
    pub fn delivered_counts(&self) -> Option<Counts> {
        match self.profiler()?.output {
            Some(Ok(Delivered::Counts(counts))) => Some(counts),
            _ => None,
        }
    }

    /// What came of asking for the output of the profiler under test.
    pub fn query(&self, subject: Subject) -> Option<&QueryRecord> {
        self.profiler()?.queries.iter().find(|query| query.subject == subject)
    }

    /// Whether the trial is worth running again, with its agent left running for longer.
    pub fn needs_patience(&self) -> bool {
        let mut queries = self.profilers.iter().flat_map(|profiler| &profiler.queries);
        self.ending == Ending::Clean && queries.any(QueryRecord::needs_patience)
    }

    /// What a user's own command did. It is `None` if that never began.
    pub fn job(&self) -> Option<&JobTruth> {
        self.processes.first()?.truth.job.as_deref()
    }

    /// Whether this is a process of the workload.
    pub fn has_pid(&self, pid: u32) -> bool {
        self.processes.iter().any(|process| process.pids.contains(&pid))
    }

    pub fn ended_for_memory(&self) -> bool {
        matches!(self.ending, Ending::Outgrew { .. } | Ending::Spared | Ending::OomKilled(_))
    }

    fn phases(&self, role: Role) -> impl Iterator<Item = &PhaseRecord> {
        self.processes.iter().flat_map(|process| &process.phases).filter(move |phase| phase.role == role)
    }

    /// There is one for each process that finished the phase.
    pub fn results(&self, role: Role) -> impl Iterator<Item = &PhaseResult> {
        self.phases(role).filter_map(|phase| phase.result.as_ref())
    }

    /// The samples of a phase, summed over the processes, which start together and sample at the same pace.
    pub fn series(&self, role: Role) -> Vec<Sample> {
        let length = self.phases(role).map(|phase| phase.samples.len()).max().unwrap_or(0);
        let mut series = vec![Sample::default(); length];
        for phase in self.phases(role) {
            for (index, sum) in series.iter_mut().enumerate() {
                // A process that ended earlier keeps its last reading.
                if let Some(sample) = phase.samples.get(index).or(phase.samples.last()) {
                    *sum = *sum + *sample;
                }
            }
        }
        series
    }

    /// The summed samples from the first launch to the end of the measured phase.
    pub fn whole_series(&self) -> Vec<Sample> {
        [self.series(Role::WarmUp), self.series(Role::Measured)].concat()
    }

    /// The summed samples of every phase, with a round's flat-out phase.
    pub fn every_sample(&self) -> Vec<Sample> {
        [self.whole_series(), self.series(Role::FlatOut)].concat()
    }

    /// Kernels a second over the measured phase, as far as the device kept up with them.
    pub fn rate(&self) -> f64 {
        self.results(Role::Measured).map(|result| result.kernels as f64 / result.took().as_secs_f64()).sum()
    }

    /// Kernels a second up to the last sample, for a trial that did not finish.
    pub fn rate_so_far(&self) -> Option<f64> {
        let last = self.whole_series().pop().filter(|last| last.kernels > 0)?;
        Some(last.kernels as f64 / last.elapsed.as_secs_f64())
    }

    /// One of the kernel totals, summed over the processes that finished.
    pub fn total(&self, field: impl Fn(&Totals) -> u64) -> u64 {
        self.processes.iter().filter_map(ProcessRecord::totals).map(|totals| field(&totals)).sum()
    }

    /// One of our library's counts, summed over the processes. It is `None` where no process has counts.
    pub fn count(&self, counter: Counter) -> Option<u64> {
        let counts = self.processes.iter().filter_map(|process| process.counts);
        counts.map(|counts| counts.get(counter)).reduce(u64::saturating_add)
    }

    pub fn library_events(&self) -> impl Iterator<Item = &Event> {
        self.processes.iter().flat_map(|process| &process.library)
    }

    pub fn last_log_line(&self) -> Option<&str> {
        self.processes.iter().find_map(|process| last_line(&process.log))
    }
}
