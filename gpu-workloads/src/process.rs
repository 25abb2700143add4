//! One workload process. Its main thread starts the lanes, leads them through the phases and keeps the journal.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::journal::Writer;
use selftest_protocol::loader::loaded_libraries;
use selftest_protocol::memory::Gauge;
use selftest_protocol::sample::Sample;
use selftest_protocol::workload::{
    Api, Event, Failure, Job, Kernel, Phase, PhaseResult, Role, Subscribes, Totals,
};

use crate::backend::{Call, Gpu, Stream, Work};
use crate::chain::selftest_gpu_root;
use crate::kernel_names::KernelNames;
use crate::lane::{Lane, LaunchTimes, Progress};
use crate::meter::{self, WatchedThread};
use crate::own_session::{self, Subscription};
use crate::{cuda, exit, hip, listening};

/// The harness takes a longer silence for a hang.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub fn run(job: &Job) -> Result<(), Failure> {
    let journal = Arc::new(Writer::open(&job.journal)?);
    exit::watch();
    let outcome = match job.api {
        Api::Cuda => work::<cuda::Gpu>(job, &journal),
        Api::Hip => work::<hip::Gpu>(job, &journal),
    };
    exit::note_end_of_work(&journal);
    journal.append(&outcome.clone().map_or_else(Event::Failed, Event::Finished))?;
    outcome.map(drop)
}

fn work<G: Gpu>(job: &Job, journal: &Arc<Writer<Event>>) -> Result<Totals, Failure> {
    journal.append(&Event::Started { pid: std::process::id() })?;
    crate::marks::leave();
    // The harness may want probes on this pid before the driver loads anything.
    io::stdin().read_exact(&mut [0])?;
    let mut subscription = None;
    if job.own_session == Some(Subscribes::First) {
        subscription = Some(own_session::subscribe());
    }
    let loaded_before = loaded_libraries();
    let gpu = G::open(job.device, &KernelNames::new(job.marker.as_deref())?)?;
    let progress: Vec<Progress> = (0..job.threads).map(|_| Progress::default()).collect();
    let mut totals = Totals::default();

    thread::scope(|scope| {
        let (reply, replies) = mpsc::channel();
        let mut launch_threads = LaunchThreads {
            job,
            gpu: &gpu,
            journal,
            progress: &progress,
            threads: Vec::new(),
            starters: Vec::new(),
            replies,
            began: Instant::now(),
            gauge: Gauge::default(),
        };
        for progress in &progress {
            let (starter, starts) = mpsc::channel();
            let (gpu, reply) = (&gpu, reply.clone());
            // It keeps the process's name, which has the marker, since agents label a sample with its thread's name.
            thread::Builder::new().spawn_scoped(scope, move || {
                if let Err(failure) = serve(job, gpu, progress, &starts, &reply) {
                    let _ = reply.send(Reply::Failed(failure));
                }
            })?;
            launch_threads.starters.push(starter);
            launch_threads.await_reply(&mut LaunchTimes::new()?)?;
        }

        journal.append(&Event::Ready)?;
        await_cue()?;
        launch_threads.began = Instant::now();
        for phase in &job.phases {
            if job.pauses && matches!(phase.role, Role::Measured | Role::Afterwards) {
                journal.append(&Event::Paused)?;
                await_cue()?;
            }
            let result = if phase.role == Role::Measured && job.own_session.is_some() {
                let session =
                    subscription.take().unwrap_or_else(own_session::subscribe).and_then(Subscription::begin);
                let result = launch_threads.lead(phase)?;
                let outcome = session.map_or_else(|refusal| refusal, |session| session.end(result.kernels));
                journal.append(&Event::Profiled(outcome))?;
                result
            } else {
                launch_threads.lead(phase)?
            };
            totals.launched += result.kernels;
            totals.calls += result.calls;
            totals.extended_calls += result.extended_calls;
        }
        Ok::<_, Failure>(())
    })?;

    if job.checks_listening {
        // The check may make CUPTI hand over the records that would have been left until exit.
        exit::note_end_of_work(journal);
        check_listening(&gpu.stream(job.blocks)?, &loaded_before, &mut totals)?;
    }
    Ok(Totals { executed: gpu.executed()?, injected: is_injected(), ..totals })
}

/// A cue is a byte on standard input, or its end.
fn await_cue() -> io::Result<()> {
    io::stdin().take(1).read_to_end(&mut Vec::new()).map(drop)
}

/// Its launches are added to the totals, since a profiler must record them too.
fn check_listening(
    stream: &impl Stream,
    loaded_before: &[PathBuf],
    totals: &mut Totals,
) -> Result<(), Failure> {
    let work = Work::kernel(stream, Kernel::Tick);
    let mut outcome = Ok(());
    let mut launch = || {
        for call in [Call::Plain, Call::Extended] {
            selftest_gpu_root(&mut || outcome = outcome.clone().and(work.launch(stream, call)));
        }
        outcome = outcome.clone().and(stream.synchronize());
        totals.launched += 2;
        totals.calls += 2;
        totals.extended_calls += 1;
    };
    totals.listening = Some(listening::check(loaded_before, &mut launch));
    outcome
}

enum Reply {
    Ready(WatchedThread),
    Done(Box<LaunchTimes>),
    Failed(Failure),
}

/// A lane's life. It outlasts the last phase, so that its CPU clock can still be read.
fn serve(
    job: &Job,
    gpu: &impl Gpu,
    progress: &Progress,
    starts: &Receiver<()>,
    reply: &Sender<Reply>,
) -> Result<(), Failure> {
    let lane = Lane::new(job, gpu.stream(job.blocks)?, progress);
    // A phase reuses the graph of the one before it if it can, or the warm-up would warm the wrong graph.
    let mut works = Vec::new();
    for phase in &job.phases {
        let reused = works.last().copied().filter(|&(last, _): &(&Phase, _)| last.kernel == phase.kernel);
        works.push((phase, reused.map_or_else(|| lane.prepare(phase), |(_, work)| Ok(work))?));
    }
    let _ = reply.send(Reply::Ready(WatchedThread::current()));
    for ((), (phase, work)) in starts.iter().zip(works) {
        let _ = reply.send(Reply::Done(Box::new(lane.run(phase, work)?)));
    }
    Ok(())
}

struct LaunchThreads<'a, G> {
    job: &'a Job,
    gpu: &'a G,
    journal: &'a Writer<Event>,
    progress: &'a [Progress],
    threads: Vec<WatchedThread>,
    starters: Vec<Sender<()>>,
    replies: Receiver<Reply>,
    began: Instant,
    gauge: Gauge,
}

impl<G: Gpu> LaunchThreads<'_, G> {
    fn lead(&mut self, phase: &Phase) -> Result<PhaseResult, Failure> {
        let mut times = LaunchTimes::new()?;
        self.journal.append(&Event::PhaseStarted(phase.role, self.sample()?))?;
        for starter in &self.starters {
            let _ = starter.send(());
        }
        for _ in 0..self.job.threads {
            self.await_reply(&mut times)?;
        }
        let (sample, result) = (self.sample()?, times.result());
        self.journal.append(&Event::PhaseEnded(result, sample))?;
        Ok(result)
    }

    /// Takes one reply, and samples while it waits.
    fn await_reply(&mut self, times: &mut LaunchTimes) -> Result<(), Failure> {
        loop {
            match self.replies.recv_timeout(self.pause()) {
                Ok(Reply::Ready(thread)) => break self.threads.push(thread),
                Ok(Reply::Done(lane)) => break times.merge(&lane),
                Ok(Reply::Failed(failure)) => return Err(failure),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Failure::new("the launching threads are gone"));
                }
                // A lane that has failed has no clock left to read, and its reply is on its way.
                Err(RecvTimeoutError::Timeout) => {
                    if let Ok(sample) = self.sample() {
                        self.journal.append(&Event::Sampled(sample))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn sample(&mut self) -> io::Result<Sample> {
        let sample = meter::sample(&self.threads, self.progress, self.gauge.read(&["self"], false))?;
        Ok(Sample { elapsed: self.began.elapsed(), gpu_memory: self.gpu.memory(), ..sample })
    }

    /// Samples come less often as a trial goes on, so that a soak's journal stays small.
    fn pause(&self) -> Duration {
        (self.began.elapsed() / 100).min(LONGEST_PAUSE).max(self.job.sample_every)
    }
}

fn is_injected() -> bool {
    let named = std::env::var_os(INJECTION_VARIABLE).and_then(|path| Path::new(&path).canonicalize().ok());
    named.is_some() && loaded_libraries().iter().any(|library| library.canonicalize().ok() == named)
}
