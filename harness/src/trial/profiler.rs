//! One attached profiler while its trial runs: whether it is ready, what it uses, and what it delivers.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use selftest_bpf::RunTimeStats;
use selftest_protocol::sample::Usage;

use super::agent::AgentProcess;
use super::attachment::Attachment;
use super::job::JobLauncher;
use super::launcher::{Launch, Surroundings};
use super::queries::{Start, WorkDone};
use super::sampler_probes::SamplerProbes;
use crate::delivery::query::polling::Polling;
use crate::delivery::source::{Source, TrialContext};
use crate::host::cgroup::TrialCgroup;
use crate::host::deadline::Deadline;
use crate::host::kept_profiles;
use crate::host::meter::Meter;
use crate::profiler::Agent;
use crate::profiler::template::Values;
use crate::record::Ending;
use crate::record::profiler::{Delivered, ProfilerRecord, UsageSpan};
use crate::record::trial::ProcessRecord;
use crate::record::truth::Truth;
use crate::workload::Conduct;

/// A launcher's sampler is there from the start, and needs only a moment to settle.
const LAUNCHER_SETTLES_IN: Duration = Duration::from_millis(200);
/// An agent that has opened a perf event is given this long to enable it.
const ENABLES_EVENTS_IN: Duration = Duration::from_millis(100);

/// An attachment, from before the workload starts until its record is made.
pub struct AttachedProfiler<'a> {
    attachment: Attachment<'a>,
    values: Values,
    agent: Option<AgentProcess>,
    /// There is one for each process of the workload, if it is a launcher.
    launches: Vec<Launch>,
    meter: Option<Meter>,
    usage_before: Option<Usage>,
    /// How long into the wait for it the agent first showed signs of sampling.
    active_since: Option<Duration>,
    /// It is set from the start of a trial that has a query, until the asking begins.
    start: Option<Start>,
    pollings: Vec<Polling>,
    /// The output has its time from then on. It is the end of the work, or the stop of an agent that we started.
    output_due_from: Instant,
    record: ProfilerRecord,
    _bpf_timing: Option<RunTimeStats>,
}

impl<'a> AttachedProfiler<'a> {
    /// `folder` is the trial's, and `scratch` is a new folder in it for this profiler.
    pub fn open(
        mut attachment: Attachment<'a>,
        folder: &Path,
        scratch: PathBuf,
        conduct: Conduct,
    ) -> io::Result<Self> {
        std::fs::create_dir(&scratch)?;
        let out = attachment.output_folder.clone().unwrap_or(scratch.clone());
        let mut values = Values { out, scratch, frame_pointers: conduct.frame_pointers, ..Values::default() };
        let mut bpf_timing = None;
        if let Some(attached) = &mut attachment.agent {
            if let Some(source) = &mut attached.source {
                source.open(folder)?;
                values.receiver_address = source.address().unwrap_or_default();
            }
            if attached.times_bpf {
                bpf_timing = RunTimeStats::enable().ok();
            }
        }
        let mut profiler = Self {
            start: attachment.query.as_ref().map(|_| Start::now(conduct.belongs_to_user)),
            pollings: Vec::new(),
            output_due_from: Instant::now(),
            attachment,
            values,
            agent: None,
            launches: Vec::new(),
            meter: None,
            usage_before: None,
            active_since: None,
            record: ProfilerRecord::default(),
            _bpf_timing: bpf_timing,
        };
        profiler.values.samples_per_sec =
            profiler.description().and_then(|agent| agent.samples_per_sec).unwrap_or(0);
        Ok(profiler)
    }

    fn description(&self) -> Option<&Agent> {
        match (&self.attachment.agent, &self.attachment.launcher) {
            (Some(attached), _) => Some(attached.agent),
            (None, Some(launcher)) => Some(&launcher.agent),
            (None, None) => None,
        }
    }

    fn source(&mut self) -> Option<&mut Box<dyn Source>> {
        self.attachment.agent.as_mut()?.source.as_mut()
    }

    /// The source, if the output is wanted in this trial.
    fn source_to_read(&mut self) -> Option<&mut Box<dyn Source>> {
        if self.attachment.reads_output { self.source() } else { None }
    }

    pub fn set_variables(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        self.attachment.set_variables(command, folder)
    }

    pub fn learn_marker(&mut self, truth: &Truth) {
        self.values.marker = truth.marker.clone().unwrap_or_default();
    }

    /// Call it where a later profiler's library has taken the place of its own.
    pub fn lose_slot(&mut self) {
        self.record.lost_slot = self.has_library();
    }

    pub fn has_library(&self) -> bool {
        self.attachment.library.is_some()
    }

    /// Gives the command that starts a process of the workload under this profiler.
    pub fn wrap(&mut self, command: Command, truth: &Truth) -> io::Result<Command> {
        let Some(config) = &self.attachment.launcher else { return Ok(command) };
        let values =
            Values { out: self.values.out.join(self.launches.len().to_string()), ..self.values.clone() };
        let (command, launch) = Launch::wrap(config, &command, truth, &values)?;
        self.launches.push(launch);
        Ok(command)
    }

    /// Gives its part in the command that starts a user's job, which is empty unless it is a launcher.
    pub fn launch_job(&mut self, job: &Command) -> JobLauncher {
        let Some(config) = &self.attachment.launcher else { return JobLauncher::default() };
        let (launcher, launch) = Launch::of_job(config, job, &self.values);
        self.launches.push(launch);
        launcher
    }

    /// What it says of its own start and end, if it is a launcher.
    pub fn launcher(&self) -> Option<&Agent> {
        Some(&self.launches.first()?.config().agent)
    }

    /// Starts its agent and its meter, once the workload has a pid. `reapers` are those of the workload's launchers.
    pub fn begin(&mut self, workload: u32, reapers: &[u32], cgroup: Option<&TrialCgroup>) {
        self.values.pid = workload;
        if let Some(attached) = &self.attachment.agent {
            let agent = AgentProcess::begin(&attached.found, &self.values, cgroup);
            self.meter = agent.meter();
            self.agent = Some(agent);
        } else if self.launcher().is_some() {
            self.meter = Some(Meter::of_launchers(reapers.to_vec()));
        }
    }

    pub fn find_agent_pids(&mut self) -> &[u32] {
        self.agent.as_mut().map(AgentProcess::find_pids).unwrap_or_default()
    }

    pub fn watch(&mut self, pid: u32) {
        if let Some(source) = self.source() {
            source.watch(pid);
        }
    }

    /// Whether the measured work may begin, after `waited`. An agent that never gets ready is not waited for beyond
    /// `ready_within`, and is then judged by what it did.
    pub fn is_ready(&mut self, waited: Duration, conduct: Conduct, probes: &mut SamplerProbes) -> bool {
        if self.launcher().is_some() {
            return !conduct.warms_up || waited >= LAUNCHER_SETTLES_IN;
        }
        let (Some(attached), Some(agent)) = (&self.attachment.agent, &mut self.agent) else { return true };
        let ready_within = attached.agent.ready_within;
        if agent.is_gone().unwrap_or(true) {
            return true;
        }
        if waited >= ready_within {
            log::info!("the agent gave no sign of being ready, so the work begins without one");
            return true;
        }
        let source = attached.source.as_ref();
        if let Some(is_connected) = source.and_then(|source| source.is_connected()) {
            return is_connected;
        }
        if !conduct.warms_up {
            // The start of a user's job is a part of its profile, so the events must be enabled by then.
            let is_awaited = conduct.belongs_to_user && attached.found.program().is_some();
            let grace = if is_awaited { ENABLES_EVENTS_IN } else { Duration::ZERO };
            return agent.holds_perf_events() && waited - *self.active_since.get_or_insert(waited) >= grace;
        }
        let pids = agent.find_pids();
        // An agent that sends its samples can fire, and even unwind, for seconds before it delivers anything.
        if let Some(has_samples) = source.and_then(|source| source.has_samples()) {
            return has_samples;
        }
        let (is_active, grace) = match probes.activity_of(pids) {
            Some(activity) if activity.has_unwound => return true,
            Some(activity) if !activity.has_root => (activity.has_fired, ENABLES_EVENTS_IN),
            // One that fires and does not read a stack to its root may still be loading its tables.
            Some(activity) => (activity.has_fired, ready_within / 3),
            // perf opens its events, and enables them only when it has read the symbols, which on a slow machine takes
            // most of a second. So its time to enable them begins when it comes to rest.
            None if waited < ready_within / 3 && agent.is_busy() => {
                self.active_since = None;
                return false;
            }
            None => (agent.holds_perf_events(), ENABLES_EVENTS_IN),
        };
        is_active && waited - *self.active_since.get_or_insert(waited) >= grace
    }

    pub fn agent_is_gone(&mut self) -> io::Result<bool> {
        match &mut self.agent {
            Some(agent) => agent.is_gone(),
            None => Ok(false),
        }
    }

    /// What its own processes have used so far. Unless `afresh`, the costlier parts may be those of an earlier call.
    pub fn usage(&mut self, workload: &[u32], afresh: bool) -> Usage {
        let Some(meter) = &mut self.meter else { return Usage::default() };
        let usage = meter.read(workload, afresh);
        if let (Some(agent), Some(pid)) = (&mut self.agent, meter.successor()) {
            agent.note_restart(pid);
        }
        usage
    }

    /// An agent that was there before is not in the trial's cgroup, and does not count against its memory limit.
    pub fn is_started_by_us(&self) -> bool {
        self.attachment.agent.as_ref().is_none_or(|attached| attached.found.program().is_some())
    }

    pub fn pids_we_started(&self) -> &[u32] {
        match &self.meter {
            Some(meter) if self.is_started_by_us() => meter.pids(),
            _ => &[],
        }
    }

    pub fn begin_work(&mut self, workload: &[u32]) {
        self.usage_before = self.meter.as_mut().map(|meter| meter.read(workload, true));
    }

    pub fn end_work(&mut self, workload: &[u32]) {
        if let (Some(meter), Some(before)) = (&mut self.meter, self.usage_before) {
            self.record.usage = Some(UsageSpan { before, after: meter.read(workload, true) });
        }
        if let Some(source) = self.source() {
            source.note_end_of_work();
        }
    }

    /// Call it while the workload is still there.
    pub fn take_inventory(&mut self) {
        if let Some(agent) = &mut self.agent {
            agent.take_inventory(self.values.pid);
        }
    }

    /// Whether its output has all arrived, or has had its time, after `waited`.
    pub fn has_delivered(&mut self, waited: Duration) -> bool {
        if self.agent.is_none() {
            return true;
        }
        let flush_within = self.description().map(|agent| agent.flush_within).unwrap_or_default();
        waited >= flush_within || self.source_to_read().is_none_or(|source| source.is_complete())
    }

    pub fn has_yet_to_ask(&self) -> bool {
        self.start.is_some()
    }

    /// Begins to ask for its output, and returns when an agent of ours may be stopped. It does so only once.
    pub fn begin_queries(&mut self, work: &WorkDone, probes: &SamplerProbes, deadline: &Deadline) {
        let (Some(query), Some(start)) = (&self.attachment.query, self.start.take()) else { return };
        let pids = self.agent.as_ref().map(AgentProcess::pids).unwrap_or_default();
        let sampling = probes.sampling_by(pids, self.description().and_then(|agent| agent.samples_per_sec));
        self.pollings = query.pollings(work, &sampling, &start, &self.values);
        self.output_due_from = work.ended;
        if self.agent.is_some() && self.is_started_by_us() {
            for polling in &mut self.pollings {
                polling.before_stop(query.agent_stop, deadline);
            }
        }
    }

    /// It does nothing once the agent has been stopped.
    pub fn stop_agent(&mut self, deadline: &Deadline) -> io::Result<()> {
        if let (Some(attached), Some(agent)) = (&self.attachment.agent, self.agent.take()) {
            self.record.pids = agent.pids().to_vec();
            self.record.agent = Some(agent.end(attached.agent.flush_within, deadline)?);
            if attached.found.program().is_some() {
                self.output_due_from = Instant::now();
            }
        }
        Ok(())
    }

    /// Stops its agent, and reads its output. Call it once the workload's processes have ended.
    pub fn finish(
        mut self,
        processes: &[ProcessRecord],
        surroundings: &[Surroundings],
        ending: &Ending,
        deadline: &Deadline,
    ) -> io::Result<ProfilerRecord> {
        self.stop_agent(deadline)?;
        if let Some(library) = &self.attachment.library {
            let is_replaced =
                |seen: &Surroundings| seen.injection_variable.as_deref() != library.file.to_str();
            self.record.lost_slot |=
                surroundings.iter().any(|seen| seen.has_read_variable && is_replaced(seen));
        }
        for ((launch, process), seen) in self.launches.iter().zip(processes).zip(surroundings) {
            launch.remove_leftovers(seen);
            let mut record = launch.record(process, ending, seen);
            if self.attachment.reads_output {
                launch.read_output(&mut record, seen, deadline)?;
            }
            self.record.launches.push(record);
        }
        if self.launcher().is_some() {
            self.record.pids = self.pids_we_started().to_vec();
            // A launcher's sampler may be in the workload itself.
            let descendants = self.record.launches.iter().filter(|launch| launch.descended);
            self.record.pids.extend(descendants.filter_map(|launch| launch.pids.first()));
        }

        let programs: Vec<_> = surroundings.iter().flat_map(|seen| seen.programs.clone()).collect();
        let values = self.values.clone();
        if *ending == Ending::Clean
            && let Some(source) = self.source_to_read()
        {
            let output = source.read(&TrialContext { values: &values, programs: &programs, deadline });
            self.record.output = Some(output);
        }
        if self.attachment.reads_output {
            kept_profiles::add(&self.values.out);
        }
        for polling in self.pollings {
            let (query, stacks) = polling.finish(self.output_due_from, deadline);
            self.record.queries.push(query);
            if let Some(trace) = stacks {
                self.record.output = Some(Ok(Delivered::Trace(trace.into())));
            }
        }
        Ok(self.record)
    }
}
