//! The probes of `c/family.c`, which follow a process and all that descend from it.

use std::collections::BTreeSet;
use std::time::Duration;

use aya::maps::{HashMap, MapData, PerCpuArray, RingBuf};

use crate::error::{During, Error};
use crate::object::Object;

/// Something that one process of the family did.
#[derive(Debug, Clone)]
pub struct FamilyEvent {
    pub pid: u32,
    /// Its pid in the node's first PID namespace.
    pub node_pid: u32,
    /// Its pid as it knows it itself.
    pub own_pid: u32,
    /// The time on `CLOCK_MONOTONIC`.
    pub at_ns: u64,
    pub change: FamilyChange,
}

/// The kinds of event.
#[derive(Debug, Clone)]
pub enum FamilyChange {
    Forked { parent_pid: u32, name: String },
    Executed { name: String },
    ThreadEnded(EndedThread),
}

/// A thread, as it was at its end.
#[derive(Debug, Clone, Copy)]
pub struct EndedThread {
    /// It may lack up to one tick of the scheduler's.
    pub cpu: Duration,
    /// The kernel counts these two by ticks, so only their ratio is of use.
    pub user: Duration,
    pub system: Duration,
    pub is_last: bool,
    pub wait_status: i32,
    pub was_oom_killed: bool,
}

/// The loaded and attached probes.
pub struct FamilyProbes {
    object: Object,
    pids: HashMap<MapData, u32, u8>,
    missed: PerCpuArray<MapData, u64>,
    events: RingBuf<MapData>,
    /// Those that ended in the latest drain. A thread of theirs may still be on its way out.
    ended: BTreeSet<u32>,
}

impl FamilyProbes {
    pub fn load() -> Result<Self, Error> {
        let mut object = Object::load(aya::include_bytes_aligned!("../c/family.o"), &[])?;
        let mut pending: &[_] = &[
            ("family_fork", "sched_process_fork"),
            ("family_exec", "sched_process_exec"),
            ("family_exit", "sched_process_exit"),
        ];
        object.attach(&mut pending)?;
        Ok(Self {
            pids: object.take_map("family_pids")?,
            missed: object.take_map("family_missed")?,
            events: object.take_map("family_events")?,
            ended: BTreeSet::new(),
            object,
        })
    }

    /// Reports on this process from now on, and on all that it starts.
    pub fn follow(&mut self, pid: u32) -> Result<(), Error> {
        self.pids.insert(pid, 1, 0).during("follow a process's family")
    }

    /// The events since the last call. Some 50,000 of them can wait.
    pub fn drain(&mut self) -> Vec<FamilyEvent> {
        self.object.forward_log();
        let mut to_forget = std::mem::take(&mut self.ended);
        let mut events = Vec::new();
        while let Some(record) = self.events.next() {
            let Some(event) = decode(&record) else { continue };
            match event.change {
                FamilyChange::ThreadEnded(EndedThread { is_last: true, .. }) => {
                    self.ended.insert(event.pid);
                }
                FamilyChange::Forked { .. } => {
                    self.ended.remove(&event.pid);
                    to_forget.remove(&event.pid);
                }
                FamilyChange::ThreadEnded(_) | FamilyChange::Executed { .. } => {}
            }
            events.push(event);
        }
        for pid in to_forget {
            // The probe has taken it out itself if a stranger has the pid by now.
            let _ = self.pids.remove(&pid);
        }
        events
    }

    /// The number of events for which there was no room.
    pub fn missed(&self) -> u64 {
        self.missed.get(&0, 0).map(|on_each_cpu| on_each_cpu.iter().sum()).unwrap_or_default()
    }
}

/// The record is a `struct event`.
fn decode(record: &[u8]) -> Option<FamilyEvent> {
    let (short_fields, rest) = record.split_first_chunk::<24>()?;
    let (long_fields, name) = rest.split_first_chunk::<40>()?;
    let short_fields: [[u8; 4]; 6] = short_fields.as_chunks().0.try_into().ok()?;
    let long_fields: [[u8; 8]; 5] = long_fields.as_chunks().0.try_into().ok()?;
    let [kind, pid, parent_pid, node_pid, own_pid, wait_status] = short_fields.map(u32::from_ne_bytes);
    let [was_oom_killed, at_ns, cpu_ns, user_ns, system_ns] = long_fields.map(u64::from_ne_bytes);
    let name = String::from_utf8_lossy(name.split(|byte| *byte == 0).next()?).into_owned();
    let change = match kind {
        0 => FamilyChange::Forked { parent_pid, name },
        1 => FamilyChange::Executed { name },
        _ => FamilyChange::ThreadEnded(EndedThread {
            cpu: Duration::from_nanos(cpu_ns),
            user: Duration::from_nanos(user_ns),
            system: Duration::from_nanos(system_ns),
            is_last: kind == 3,
            wait_status: wait_status.cast_signed(),
            was_oom_killed: was_oom_killed != 0,
        }),
    };
    Some(FamilyEvent { pid, node_pid, own_pid, at_ns, change })
}
