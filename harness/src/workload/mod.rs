//! What runs in a trial. A workload says how its processes start, how they are led through the trial, and what their
//! truth is. It knows nothing of profilers.

pub mod chain;
pub mod command;
pub mod kernels;
mod marker;
pub mod python;
pub mod sleep;
mod stack_process;
pub mod torch;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use selftest_protocol::marks;
use selftest_protocol::sample::Sample;
use selftest_protocol::workload::{Failure, PhaseResult, Role};

pub use self::marker::Letters;
pub use self::stack_process::Spin;
use crate::host::child::Child;
use crate::record::truth::{KnownCalls, Truth};

/// Something that the runner can run.
pub trait Workload {
    fn conduct(&self) -> Conduct;

    /// Makes the files of its processes in the trial's folder, and says how each is started.
    fn prepare(&self, folder: &Path) -> io::Result<Vec<Prepared>>;

    /// The files outside that folder that a process may have made for a profiler. They are removed after the trial.
    fn leftovers_of(&self, _pid: u32) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// What the runner may expect of a workload.
#[derive(Debug, Clone, Copy, Default)]
pub struct Conduct {
    /// Its work in words that go after "while", as in "it crashed while launching".
    pub activity: &'static str,
    /// How long its measured work takes, if it keeps up.
    pub length: Duration,
    /// How long it may be silent when nothing is wrong.
    pub quiet_spell: Duration,
    /// How much longer than `flush_within` a launcher may take to write a recording of it.
    pub export_allowance: Duration,
    /// It runs its known code while it waits for the measured work, so a sampler can be seen to be ready.
    pub warms_up: bool,
    /// A profiler that has the choice is to unwind it by frame pointers.
    pub frame_pointers: bool,
    /// It is the user's own command. It keeps its surroundings, and nothing that goes wrong with us ends it.
    pub belongs_to_user: bool,
    /// It pauses twice in its work, so that the agents can be started and stopped in between.
    pub pauses: bool,
}

/// One process of a workload, before it starts.
pub struct Prepared {
    pub command: Command,
    pub control: Box<dyn Control>,
}

/// The workload's side of one of its processes.
pub trait Control {
    /// Gives what the process has done since the last call.
    fn poll(&mut self) -> io::Result<Vec<Event>>;

    /// `child` is the process, or the launcher in front of it, which passes its standard input on.
    fn cue(&mut self, cue: Cue, child: &mut Child) -> io::Result<()>;

    /// Whether an exit with status 0 would be a clean end by now.
    fn is_done(&self) -> bool;

    /// What the process has done so far.
    fn truth(&self) -> Truth;

    /// The files that hold its known functions. They name the frames that a profiler gives only an address for.
    fn programs(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// A file that changes whenever there is something to poll. With one, the runner can sleep during the work.
    fn wakes_on(&self) -> Option<&Path> {
        None
    }

    /// How far a user's own command has come. Our own workloads need not say.
    fn job_stage(&self) -> JobStage {
        JobStage::NotBegun
    }
}

/// The stages of a user's own command.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum JobStage {
    NotBegun,
    Running,
    Over,
}

/// What the runner tells a process, in this order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cue {
    /// The probes are set and the agents have been started.
    SetUp,
    /// Every process and every profiler is ready for the measured work.
    Work,
    /// It may go on after a pause.
    Resume,
    /// The process is no longer needed. This is the last cue, however the trial ends.
    Exit,
}

/// What a process tells the runner. Each is a sign of life, except a sample that has no new work in it.
pub enum Event {
    /// Under a launcher, this is how the runner learns the pid.
    Started {
        pid: u32,
    },
    /// It is ready for [`Cue::Work`].
    Ready,
    /// It waits for [`Cue::Resume`].
    Paused,
    /// It is at work, and has nothing else to say.
    Alive,
    Entered(Thread),
    /// This process's samples are wanted from the profiler, though it is not worth a probe.
    Noticed {
        pid: u32,
    },
    PhaseStarted(Role, Sample),
    Sampled(Sample),
    PhaseEnded(PhaseResult, Sample),
    /// Its work is over, and it stays until [`Cue::Exit`], so that an agent can still read its mappings.
    Resting,
    /// Its work is over, and it is exiting.
    Finished,
    Failed(Failure),
    /// Its exit handlers have run, and it has used this much CPU since the end of its work.
    Exited {
        cpu: Duration,
    },
}

/// A thread, of the process or of a child, that has entered the known stack.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    /// Where the return address of the root function is. An unwinder that reads it has read the whole stack.
    pub root: Option<u64>,
}

/// The truth about what our own programs do for a tracer to find, before their work.
fn marks() -> Truth {
    Truth {
        ranges: Some(KnownCalls { name: marks::RANGE.into(), count: marks::COUNT }),
        os_calls: Some(KnownCalls { name: marks::OS_CALL.into(), count: marks::COUNT }),
        ..Truth::default()
    }
}
