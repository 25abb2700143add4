//! The table of a job's processes. The probes report every one. Without them, only those are found that are there at
//! one of our looks.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use procfs::process::{Stat, StatFlags};
use selftest_bpf::{EndedThread, FamilyChange, FamilyEvent};
use selftest_protocol::clock::now_ns;

use super::inside::{self, Given};
use super::parent::Reaped;
use crate::host::meter::cpu_of;
use crate::host::processes::{from_ticks, pids_by_namespace, reaped_cpu, stat};
use crate::record::job::{Exit, JobProcess, JobTruth};
use crate::text::masked;

/// A job of days may start millions of processes. Past this many, those with little CPU time are only summed.
const MOST_LISTED: usize = 20_000;
const LITTLE_CPU: Duration = Duration::from_millis(100);
/// A process is looked inside less often the longer ago it called exec, down to once in this time.
const LONGEST_BETWEEN_LOOKS_INSIDE: Duration = Duration::from_secs(2);

/// The processes of one run of a command, past and present.
pub struct Family {
    /// What the first process had used before it became the command.
    cpu_at_gate: Duration,
    began_ns: u64,
    given: Given,
    live: BTreeMap<u32, Member>,
    ended: Vec<JobProcess>,
    /// When the first process ended.
    pub ended_at_ns: Option<u64>,
    unlisted_processes: u64,
    unlisted_cpu: Duration,
    /// The CPU time of the whole job, by what parents have been told of their children.
    reported_cpu: Duration,
    reaped_by_parent: Duration,
    /// What the processes that were found gone may have used after the last look at them.
    cpu_after_last_looks: Duration,
}

/// A process that is running.
#[derive(Default)]
struct Member {
    process: JobProcess,
    /// Its start time in `/proc`, which tells it from a later process with the same pid.
    start_ticks: Option<u64>,
    /// These three are sums over its threads that have ended.
    threads_cpu: Duration,
    threads_user: Duration,
    threads_system: Duration,
    /// These are times since the command began.
    executed_at: Duration,
    look_inside_at: Duration,
}

impl Family {
    /// `pid` is about to be let through the gate.
    pub fn new(pid: u32, name: String) -> Self {
        let root = Member { process: JobProcess { pid, name, ..JobProcess::default() }, ..Member::default() };
        Self {
            cpu_at_gate: cpu_of(pid).unwrap_or_default(),
            began_ns: now_ns(),
            given: Given::to(pid),
            live: BTreeMap::from([(pid, root)]),
            ended: Vec::new(),
            ended_at_ns: None,
            unlisted_processes: 0,
            unlisted_cpu: Duration::ZERO,
            reported_cpu: Duration::ZERO,
            reaped_by_parent: Duration::ZERO,
            cpu_after_last_looks: Duration::ZERO,
        }
    }

    fn time_at(&self, at_ns: u64) -> Duration {
        Duration::from_nanos(at_ns.saturating_sub(self.began_ns))
    }

    /// The time since the command began.
    pub fn elapsed(&self) -> Duration {
        self.time_at(now_ns())
    }

    /// The time for which the command ran, or has run so far.
    pub fn lasted(&self) -> Duration {
        self.time_at(self.ended_at_ns.unwrap_or_else(now_ns))
    }

    pub fn live(&self) -> impl Iterator<Item = &JobProcess> {
        self.live.values().map(|member| &member.process)
    }

    pub fn live_pids(&self) -> Vec<u32> {
        self.live.keys().copied().collect()
    }

    /// Takes what the probes have reported.
    pub fn take_events(&mut self, events: Vec<FamilyEvent>) {
        // A thread may report its end just after the one that was the last.
        let mut ends = BTreeMap::new();
        for event in events {
            let at = self.time_at(event.at_ns);
            if let FamilyChange::Forked { parent_pid, name } = &event.change {
                self.retire(event.pid, ends.remove(&event.pid).unwrap_or(event.at_ns));
                let process = JobProcess {
                    pid: event.pid,
                    parent_pid: Some(*parent_pid),
                    name: name.clone(),
                    began: at,
                    forked_without_exec: true,
                    ..JobProcess::default()
                };
                self.live.insert(event.pid, Member { process, executed_at: at, ..Member::default() });
            }
            let Some(member) = self.live.get_mut(&event.pid) else { continue };
            member.process.node_pid = Some(event.node_pid).filter(|pid| *pid != event.pid);
            member.process.own_pid = Some(event.own_pid).filter(|pid| *pid != event.pid);
            match event.change {
                FamilyChange::Forked { .. } => {}
                FamilyChange::Executed { name } => member.note_exec(name, at),
                FamilyChange::ThreadEnded(thread) => {
                    member.add_thread(thread);
                    if thread.is_last {
                        ends.insert(event.pid, event.at_ns);
                    }
                }
            }
        }
        for (pid, at_ns) in ends {
            self.retire(pid, at_ns);
        }
    }

    /// Takes the end of a process that the job's parent has waited for. Only needed where there are no probes.
    pub fn take_reaped(&mut self, reaped: Reaped) {
        if let Some(member) = self.live.get_mut(&reaped.pid) {
            member.process.exit = Some(reaped.exit);
            self.reaped_by_parent += reaped.cpu;
            self.retire_unwatched(reaped.pid, reaped.at_ns);
        } else if let Some(process) = self.ended.iter_mut().rfind(|process| process.pid == reaped.pid) {
            process.exit.get_or_insert(reaped.exit);
        }
    }

    /// Adds those of these processes that are new. Only needed where there are no probes.
    pub fn add_found(&mut self, pids: &[u32]) {
        let began = self.elapsed();
        for &pid in pids {
            if self.live.contains_key(&pid) {
                continue;
            }
            let Some(stat) = stat(pid).filter(is_running) else { continue };
            let process = JobProcess {
                pid,
                parent_pid: Some(stat.ppid.cast_unsigned()),
                own_pid: pids_by_namespace(pid).pop().filter(|own| *own != pid),
                began,
                ..JobProcess::default()
            };
            self.live.insert(pid, Member { process, executed_at: began, ..Member::default() });
        }
    }

    /// Retires the processes that have ended. Only needed where there are no probes, or they have missed events.
    pub fn retire_gone(&mut self) {
        for pid in self.live_pids() {
            let start_ticks = self.live.get(&pid).and_then(|member| member.start_ticks);
            let now = stat(pid).filter(is_running);
            if now.is_none_or(|stat| start_ticks.is_some_and(|ticks| ticks != stat.starttime)) {
                self.retire_unwatched(pid, now_ns());
            }
        }
    }

    /// Reads every running process. It gives the CPU time that they have used since the last reading.
    pub fn read(&mut self) -> Duration {
        let now = self.elapsed();
        let mut used = Duration::ZERO;
        let mut reported = self.reaped_by_parent;
        for member in self.live.values_mut() {
            let before = member.process.cpu;
            member.read(now);
            used += member.process.cpu.saturating_sub(before);
            reported += member.process.cpu + reaped_cpu(member.process.pid);
        }
        self.reported_cpu = self.reported_cpu.max(reported);
        used
    }

    /// Looks inside those that are due for it.
    pub fn look_inside(&mut self) {
        let now = self.elapsed();
        let on_gpu: Vec<u32> =
            self.live().filter(|process| process.uses_gpu()).map(|process| process.pid).collect();
        for member in self.live.values_mut().filter(|member| now >= member.look_inside_at) {
            member.look_inside(now, &self.given, &on_gpu);
        }
    }

    fn retire_unwatched(&mut self, pid: u32, at_ns: u64) {
        if let Some(Member { process, .. }) = self.live.get(&pid) {
            let unwatched = self.time_at(at_ns).saturating_sub(process.began + process.lasted);
            let threads = process.most_threads.max(1);
            self.cpu_after_last_looks += (unwatched * threads).min(process.cpu * 2);
        }
        self.retire(pid, at_ns);
    }

    fn retire(&mut self, pid: u32, at_ns: u64) {
        let Some(Member { mut process, .. }) = self.live.remove(&pid) else { return };
        process.lasted = self.time_at(at_ns).saturating_sub(process.began);
        if process.parent_pid.is_none() {
            self.ended_at_ns = Some(at_ns);
        } else if self.ended.len() >= MOST_LISTED && process.cpu < LITTLE_CPU {
            self.unlisted_processes += 1;
            self.unlisted_cpu += process.cpu;
            return;
        }
        self.ended.push(process);
    }

    /// The table as it stands. Whatever is still running has outlived the command.
    pub fn truth(&self, has_probes: bool) -> JobTruth {
        let mut processes = self.ended.clone();
        processes.extend(self.live().map(|process| JobProcess { outlived_command: true, ..process.clone() }));
        processes.sort_by_key(|process| (process.parent_pid.is_some(), process.began));
        let listed_cpu: Duration = processes.iter().map(|process| process.cpu).sum();
        if let Some(root) = processes.first_mut() {
            root.cpu = root.cpu.saturating_sub(self.cpu_at_gate);
            root.user_cpu = root.user_cpu.min(root.cpu);
        }
        // Masking is slow, and many processes share few names.
        let mut masks = HashMap::new();
        for process in &mut processes {
            process.name = masks.entry(process.name.clone()).or_insert_with_key(|name| masked(name)).clone();
        }
        let reported = self.reported_cpu.max(self.reaped_by_parent);
        let never_seen = reported.saturating_sub(listed_cpu + self.cpu_after_last_looks);
        JobTruth {
            processes,
            lasted: self.lasted(),
            ended_at_ns: self.ended_at_ns.unwrap_or_else(now_ns),
            unlisted_processes: self.unlisted_processes,
            unlisted_cpu: if has_probes { self.unlisted_cpu } else { self.unlisted_cpu.max(never_seen) },
            ..JobTruth::default()
        }
    }
}

/// A process whose first thread has ended shows as a zombie while its other threads run.
fn is_running(stat: &Stat) -> bool {
    stat.state != 'Z' || stat.num_threads > 1
}

impl Member {
    fn note_exec(&mut self, name: String, at: Duration) {
        self.process.name = name;
        self.process.forked_without_exec = false;
        self.executed_at = at;
        self.look_inside_at = at;
    }

    fn add_thread(&mut self, thread: EndedThread) {
        self.threads_cpu += thread.cpu;
        self.threads_user += thread.user;
        self.threads_system += thread.system;
        if self.threads_cpu > self.process.cpu {
            self.set_cpu(self.threads_cpu, self.threads_user, self.threads_system);
        }
        if thread.is_last {
            let exit = Exit::from_wait_status(thread.wait_status);
            self.process.exit = Some(if thread.was_oom_killed { Exit::OomKilled } else { exit });
        }
    }

    fn set_cpu(&mut self, cpu: Duration, user: Duration, system: Duration) {
        self.process.cpu = cpu;
        self.process.user_cpu =
            if system.is_zero() { cpu } else { cpu.mul_f64(user.div_duration_f64(user + system)) };
    }

    fn read(&mut self, now: Duration) {
        let (Some(stat), Some(cpu)) = (stat(self.process.pid), cpu_of(self.process.pid)) else { return };
        if *self.start_ticks.get_or_insert(stat.starttime) != stat.starttime {
            return;
        }
        if stat.comm != self.process.name {
            self.note_exec(stat.comm, now);
        }
        let flags = StatFlags::from_bits_retain(stat.flags);
        self.process.forked_without_exec = flags.contains(StatFlags::PF_FORKNOEXEC);
        self.process.most_threads = self.process.most_threads.max(stat.num_threads.try_into().unwrap_or(1));
        self.process.lasted = now.saturating_sub(self.process.began);
        self.set_cpu(cpu, from_ticks(stat.utime), from_ticks(stat.stime));
    }

    /// `on_gpu` are the processes that are known to use a GPU.
    fn look_inside(&mut self, now: Duration, given: &Given, on_gpu: &[u32]) {
        let process = &mut self.process;
        self.look_inside_at =
            now + (now.saturating_sub(self.executed_at) / 3).min(LONGEST_BETWEEN_LOOKS_INSIDE);
        let Some(mut inside) = inside::look(process.pid, given) else { return };
        // A fork has its parent's driver in it, and cannot use it.
        if process.forked_without_exec && process.parent_pid.is_some_and(|parent| on_gpu.contains(&parent)) {
            inside.uses_gpu = false;
        }
        // A process may let go of its GPU, and of the library with it, before it ends.
        if let Some(earlier) = process.inside.take()
            && earlier.uses_gpu
            && !inside.uses_gpu
        {
            inside = *earlier;
        }
        process.inside = Some(Box::new(inside));
    }
}
