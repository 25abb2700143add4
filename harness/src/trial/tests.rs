//! The runner with a workload and a source that it has never heard of.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use selftest_protocol::counters::{Counter, Counts};

use super::attachment::{AttachedAgent, Attachment};
use super::limits::Limits;
use super::{Runner, Trial};
use crate::delivery::source::{Source, TrialContext};
use crate::host::child::Child;
use crate::host::deadline::Deadline;
use crate::host::found_agent::FoundAgent;
use crate::host::processes::Identity;
use crate::host::run_folder::RunFolder;
use crate::plan::{Arm, Purpose};
use crate::profiler::Agent;
use crate::record::output::OutputError;
use crate::record::profiler::{Delivered, Gone};
use crate::record::trial::TrialRecord;
use crate::record::truth::Truth;
use crate::record::{Ending, Stage, Stop};
use crate::units::Bytes;
use crate::workload::{Conduct, Control, Cue, Event, Prepared, Workload};

/// A shell script that begins when its standard input closes. Its silence is never a hang.
#[derive(Clone, Copy)]
struct Script(&'static str);

impl Workload for Script {
    fn conduct(&self) -> Conduct {
        Conduct { activity: "running its script", ..Conduct::default() }
    }

    fn prepare(&self, _folder: &Path) -> io::Result<Vec<Prepared>> {
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!("read -r _; {}", self.0));
        Ok(vec![Prepared { command, control: Box::new(*self) }])
    }
}

impl Control for Script {
    fn poll(&mut self) -> io::Result<Vec<Event>> {
        Ok(vec![Event::Ready])
    }

    fn cue(&mut self, cue: Cue, child: &mut Child) -> io::Result<()> {
        if cue == Cue::Work {
            child.close_input();
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        true
    }

    fn truth(&self) -> Truth {
        Truth::default()
    }
}

/// A backend that has everything only after it has been asked so many times. It gives the pid that it was told of.
struct SlowBackend {
    questions_left: u32,
}

impl Source for SlowBackend {
    fn is_complete(&mut self) -> bool {
        self.questions_left = self.questions_left.saturating_sub(1);
        self.questions_left == 0
    }

    fn read(&mut self, trial: &TrialContext) -> Result<Delivered, OutputError> {
        if self.questions_left > 0 {
            return Err(OutputError::Missing("it has not arrived".into()));
        }
        Ok(Delivered::Counts(Counts::default().with(Counter::StackSamples, trial.values.pid.into())))
    }
}

/// A process that stands for an agent that is already running.
struct RunningAgent {
    child: Child,
    description: Agent,
    _folder: tempfile::TempDir,
}

impl RunningAgent {
    fn start(flush_within: Duration) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let child = Child::spawn(Command::new("sleep").arg("600"), &folder.path().join("log")).unwrap();
        Self { child, description: Agent { flush_within, ..Agent::default() }, _folder: folder }
    }

    fn attachment(&self, variable: &str, questions_left: u32) -> Attachment<'_> {
        let agent = AttachedAgent {
            agent: &self.description,
            found: FoundAgent::Running(Identity::of(self.child.pid()).unwrap()),
            source: Some(Box::new(SlowBackend { questions_left })),
            times_bpf: false,
        };
        Attachment {
            variables: [(variable.to_owned(), self.child.pid().to_string().into())].into(),
            agent: Some(agent),
            reads_output: true,
            ..Attachment::default()
        }
    }
}

const MINUTE: Duration = Duration::from_secs(60);

fn run_within(timeout: Duration, trial: Trial) -> TrialRecord {
    let folder = RunFolder::create(false).unwrap();
    let deadline = Deadline::after(timeout).unwrap();
    Runner { folder: &folder, deadline: &deadline }.run(trial, &mut |_| ()).unwrap()
}

fn profiled(script: &Script) -> Trial<'_> {
    Trial::new(Purpose::Long, Arm::Profiled, script)
}

#[test]
fn each_of_two_profilers_reaches_the_workload_and_has_its_own_cost_and_output() {
    let patient = RunningAgent::start(MINUTE);
    let hasty = RunningAgent::start(Duration::from_millis(20));
    let attachments = vec![patient.attachment("FIRST", 5), hasty.attachment("SECOND", u32::MAX)];
    let record = run_within(MINUTE, Trial { attachments, ..profiled(&Script("echo $FIRST $SECOND")) });

    assert_eq!(record.ending, Ending::Clean);
    assert_eq!(record.processes[0].log, format!("{} {}\n", patient.child.pid(), hasty.child.pid()));
    for (profiler, agent) in record.profilers.iter().zip([&patient, &hasty]) {
        assert_eq!(profiler.pids, [agent.child.pid()]);
        assert!(profiler.usage.unwrap().after.memory.bytes > 0);
    }
    let delivered = record.delivered_counts().unwrap().get(Counter::StackSamples);
    assert_eq!(delivered, u64::from(record.processes[0].pid()));
    assert!(matches!(record.profilers[1].output, Some(Err(OutputError::Missing(_)))));
}

#[test]
fn the_one_of_two_agents_that_dies_is_named_and_the_other_sees_the_trial_out() {
    let stays = RunningAgent::start(MINUTE);
    let dies = RunningAgent::start(MINUTE);
    let attachments = vec![stays.attachment("STAYS", 1), dies.attachment("DIES", 1)];
    let record = run_within(MINUTE, Trial { attachments, ..profiled(&Script("kill $DIES; sleep 0.3")) });

    assert_eq!(record.ending, Ending::Clean);
    let gone: Vec<_> =
        record.profilers.iter().map(|profiler| profiler.agent.as_ref().unwrap().gone.clone()).collect();
    // Another test's `sleep` may be taken for its successor.
    assert!(matches!(gone[..], [None, Some(Gone::Exited(None) | Gone::Restarted { .. })]), "{gone:?}");
}

#[test]
fn any_workload_is_held_to_a_memory_limit() {
    let ceiling = Bytes(4 << 20);
    let hungry = Script("kept=$(head -c 20000000 /dev/zero | tr '\\0' x); sleep 600; echo ${#kept}");
    let limits = Limits { memory: Some(ceiling), ..Limits::default() };
    assert_eq!(run_within(MINUTE, Trial { limits, ..profiled(&hungry) }).ending, Ending::Outgrew { ceiling });
}

#[test]
fn a_death_is_told_in_the_workload_s_own_words() {
    let died =
        Ending::Died { stage: Stage::Working("running its script".into()), status: "exit status 3".into() };
    assert_eq!(run_within(MINUTE, profiled(&Script("exit 3"))).ending, died);
}

#[test]
fn a_workload_that_is_alive_at_the_deadline_is_stopped_and_has_not_hung() {
    let record = run_within(Duration::from_millis(1500), profiled(&Script("sleep 600")));
    assert_eq!(record.ending, Ending::Stopped(Stop::TimedOut));
    assert!(Identity::of(record.processes[0].pid()).is_none());
}
