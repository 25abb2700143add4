//! Leads any workload with known stacks through a trial. It warms up until the profiler is ready, is measured, and rests
//! until the profiler has written.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use selftest_protocol::cpu::{self, CHAIN, Job, LEAVES, Shape, WARM_UP_LEAF};
use selftest_protocol::journal::Reader;

use super::{Conduct, Control, Cue, Event, Letters, Prepared, Thread};
use crate::host::child::{Child, without_profiler};
use crate::record::truth::{ChildStart, HandledSignals, KnownFunctions, KnownStacks, Leaf, Truth};

/// What such a workload is asked to do in one trial.
#[derive(Debug, Clone, Copy)]
pub struct Spin {
    pub shape: Shape,
    pub frame_pointers: bool,
    pub length: Duration,
    /// It kills itself after this long, in case it keeps us from running.
    pub lifetime: Duration,
    /// Only the training loop can.
    pub profiles_itself: bool,
}

impl Spin {
    pub fn conduct(self, activity: &'static str) -> Conduct {
        Conduct {
            activity,
            length: self.length,
            export_allowance: self.length,
            warms_up: true,
            frame_pointers: self.frame_pointers,
            ..Conduct::default()
        }
    }

    /// The stacks of the usual chain, with these roles between `outer` and `inner`.
    pub fn stacks(self, letters: Letters, between: Vec<&str>) -> KnownStacks {
        let [root, outer, inner] = CHAIN;
        KnownStacks {
            marker: letters.to_string(),
            callers: [root, outer].into_iter().chain(between).chain([inner]).map(String::from).collect(),
            leaves: LEAVES.map(|role| Leaf { role: role.into(), calls: 0 }).into(),
            warm_up_leaf: Some(WARM_UP_LEAF.into()),
            has_frame_pointers: self.frame_pointers,
            ..KnownStacks::default()
        }
    }

    /// `command` gets its orders as its last argument. `truth` is what is known before it runs, with its stacks.
    pub fn prepare(self, folder: &Path, mut command: Command, mut truth: Truth) -> io::Result<Prepared> {
        let marker = truth.stacks.as_ref().map(|stacks| stacks.marker.clone()).unwrap_or_default();
        let job = Job {
            shape: self.shape,
            frame_pointers: self.frame_pointers,
            cue: folder.join("cue"),
            journal: folder.join("workload.jsonl"),
            late_library: folder.join(format!("libst-cpu-{marker}.so")),
            lifetime: self.lifetime,
            parent: None,
            profiles_itself: self.profiles_itself,
        };
        without_profiler(&mut command).arg(serde_json::to_string(&job)?);
        let always_called = CHAIN.map(String::from).into();
        truth.functions = Some(KnownFunctions { prefix: format!("selftest_{marker}_"), always_called });
        truth.child = match self.shape {
            Shape::Fork => Some(ChildStart::ForkOnly),
            Shape::Exec | Shape::Spawn => Some(ChildStart::ForkAndExec),
            _ => truth.child,
        };
        let mut programs = vec![PathBuf::from(command.get_program()), job.late_library];
        programs.retain(|program| program.starts_with(folder));
        let mut process = StackProcess {
            length: self.length,
            journal: Reader::open(&job.journal)?,
            cue_file: File::create(&job.cue)?,
            last_cue: cpu::Cue::Wait,
            spin_ends: None,
            programs,
            truth,
        };
        process.write_cue(cpu::Cue::Wait)?;
        Ok(Prepared { command, control: Box::new(process) })
    }
}

struct StackProcess {
    length: Duration,
    journal: Reader<cpu::Event>,
    /// The process and its children all map this file, so one byte cues them all.
    cue_file: File,
    last_cue: cpu::Cue,
    /// It is set while the measured chain runs.
    spin_ends: Option<Instant>,
    programs: Vec<PathBuf>,
    truth: Truth,
}

impl StackProcess {
    fn write_cue(&mut self, cue: cpu::Cue) -> io::Result<()> {
        self.last_cue = cue;
        self.cue_file.write_all_at(&[cue as u8], 0)
    }

    fn add_thread(&mut self, cpu: Duration, leaf_calls: [u64; 3]) {
        let Some(stacks) = &mut self.truth.stacks else { return };
        stacks.cpu += cpu;
        stacks.threads += 1;
        for (leaf, calls) in stacks.leaves.iter_mut().zip(leaf_calls) {
            leaf.calls += calls;
        }
    }
}

impl Control for StackProcess {
    fn poll(&mut self) -> io::Result<Vec<Event>> {
        let mut events = Vec::new();
        if let Some(spin_ends) = self.spin_ends {
            // The chain says nothing while it spins, so its silence counts only once it has been told to rest.
            events.push(Event::Alive);
            if Instant::now() >= spin_ends {
                self.spin_ends = None;
                self.write_cue(cpu::Cue::Rest)?;
            }
        }
        for entry in self.journal.read_new()? {
            match entry {
                cpu::Event::Ready { pid } => events.extend([Event::Started { pid }, Event::Ready]),
                cpu::Event::Entered { pid, tid, root } => {
                    events.push(Event::Entered(Thread { pid, tid, root }))
                }
                cpu::Event::Left { cpu, leaf_calls } => self.add_thread(cpu, leaf_calls),
                cpu::Event::Operated { count } => self.truth.operations = Some(count),
                cpu::Event::Signalled { profiling, alarm } => {
                    self.truth.signals = Some(HandledSignals { profiling, alarm });
                }
                cpu::Event::Profiled(session) => self.truth.own_session = Some(session),
                cpu::Event::Resting => events.push(Event::Resting),
            }
        }
        Ok(events)
    }

    fn cue(&mut self, cue: Cue, _child: &mut Child) -> io::Result<()> {
        match cue {
            Cue::SetUp => self.write_cue(cpu::Cue::WarmUp),
            Cue::Work => {
                self.spin_ends = Some(Instant::now() + self.length);
                self.write_cue(cpu::Cue::Spin)
            }
            Cue::Resume => Ok(()),
            Cue::Exit => {
                self.spin_ends = None;
                self.write_cue(cpu::Cue::Exit)
            }
        }
    }

    fn is_done(&self) -> bool {
        self.last_cue == cpu::Cue::Exit
    }

    fn truth(&self) -> Truth {
        self.truth.clone()
    }

    fn programs(&self) -> Vec<PathBuf> {
        self.programs.iter().filter(|program| program.exists()).cloned().collect()
    }
}
