//! Jobs and profiles that are made up, for what is slow or hard to stage.

use std::time::{Duration, SystemTime};

use selftest_capture::{Capture, Clock, Format, Frame, Stack, Timeline, Trace};

use crate::judge::inspect::summarise;
use crate::plan::run::RunPlan;
use crate::plan::{Arm, Purpose};
use crate::profiler::{Agent, Library, Profiler};
use crate::record::command::{JobProfile, RunEvidence, RunRecord};
use crate::record::inspect::Origin;
use crate::record::job::{Exit, Inside, JobProcess, JobTruth, LibraryState, Peer};
use crate::record::profiler::{AgentRecord, Gone, ProfilerRecord};
use crate::record::trial::{ProcessRecord, TrialRecord};
use crate::record::truth::Truth;
use crate::record::{Ending, Node, Run};
use crate::report::Report;

const LENGTH: Duration = Duration::from_secs(10);

/// A parent with pid 1 that waits while its workers, with pids from 2, each use so many seconds.
fn job_of(workers: &[f64]) -> JobTruth {
    let process = |pid: u32, seconds: f64| JobProcess {
        pid,
        parent_pid: Some(1).filter(|_| pid != 1),
        name: "job".into(),
        lasted: LENGTH,
        cpu: Duration::from_secs_f64(seconds),
        user_cpu: Duration::from_secs_f64(seconds),
        exit: Some(Exit::Code(0)),
        inside: Some(Box::default()),
        ..JobProcess::default()
    };
    let workers = workers.iter().zip(2..).map(|(seconds, pid)| process(pid, *seconds));
    let processes = [process(1, 0.02)].into_iter().chain(workers).collect();
    JobTruth { processes, lasted: LENGTH, ended_at_ns: 100_000_000_000, ..JobTruth::default() }
}

fn stack(pid: u32, count: u64) -> Stack {
    let frames = vec![Frame { function: Some("work".into()), ..Frame::default() }];
    Stack { pid: Some(pid), count, frames, ..Stack::default() }
}

fn trial(job: JobTruth, arm: Arm) -> TrialRecord {
    let truth = Truth { job: Some(Box::new(job)), ..Truth::default() };
    let agent = Some(AgentRecord { started_by_us: true, ..AgentRecord::default() });
    TrialRecord {
        processes: vec![ProcessRecord { truth, ..ProcessRecord::default() }],
        profilers: vec![ProfilerRecord { agent, ..ProfilerRecord::default() }],
        ..TrialRecord::empty(Purpose::Probed, arm, Ending::Clean)
    }
}

/// The job under an agent that promises 100 samples a second.
fn record(job: JobTruth, stacks: Vec<Stack>) -> RunRecord {
    let summary = summarise(&Trace::from(Capture { stacks }), Format::Folded, Origin::default());
    let node = Node { initial_pid_namespace: true, ..Node::default() };
    RunRecord {
        profiler: Profiler {
            agent: Some(Agent { samples_per_sec: Some(100), ..Agent::default() }),
            ..Profiler::default()
        },
        plan: RunPlan::default(),
        run: Run { node, started: SystemTime::UNIX_EPOCH, elapsed: LENGTH, stopped: None },
        evidence: RunEvidence {
            profiled: Some(trial(job, Arm::Profiled)),
            profile: Some(JobProfile { format: Format::Folded, summary }),
            ..RunEvidence::default()
        },
    }
}

/// The workers have these samples, in their order.
fn judged(job: JobTruth, samples: &[u64]) -> Report {
    let stacks =
        samples.iter().zip(2..).filter(|(count, _)| **count > 0).map(|(count, pid)| stack(pid, *count));
    super::report(&record(job, stacks.collect()))
}

fn agent_of(record: &mut RunRecord) -> &mut AgentRecord {
    record.evidence.profiled.as_mut().unwrap().profilers[0].agent.as_mut().unwrap()
}

#[test]
fn each_worker_is_held_to_its_share_from_both_sides() {
    let cases = [
        ([990, 1010], "Pass"),
        ([0, 0], "Fail, command.covered command.child-not-followed"),
        ([1000, 0], "Fail, command.covered data.empty"),
        ([1000, 400], "Fail, command.covered data.lost"),
        ([300, 300], "Fail, command.covered data.lost"),
        ([10_000, 10_000], "Fail, command.covered data.too-many"),
    ];
    for (samples, expected) in cases {
        assert_eq!(judged(job_of(&[10.0, 10.0]), &samples).in_brief(), expected, "{samples:?}");
    }
}

#[test]
fn one_missing_rank_of_sixty_four_is_found() {
    let mut samples = [1000; 64];
    samples[40] = 0;
    let report = judged(job_of(&[10.0; 64]), &samples);
    assert_eq!(report.in_brief(), "Fail, command.covered data.empty");
    let missing = report.processes.unwrap().into_iter().filter(|process| process.cause.is_some());
    assert_eq!(Vec::from_iter(missing.map(|process| process.pid)), [42]);
}

#[test]
fn many_small_workers_count_together() {
    let mut seconds = vec![0.3; 100];
    seconds[0] = 10.0;
    assert_eq!(judged(job_of(&seconds), &[1000]).in_brief(), "Fail, command.covered data.empty");
    let mut too_short = vec![0.001; 5000];
    too_short[0] = 10.0;
    assert_eq!(judged(job_of(&too_short), &[1000]).in_brief(), "Pass, command.covered command.short-lived");
}

#[test]
fn samples_of_other_processes_prove_nothing() {
    let report = super::report(&record(job_of(&[10.0]), vec![stack(777, 1000)]));
    assert_eq!(report.in_brief(), "Fail, command.covered command.child-not-followed");
    let anonymous = Stack { pid: None, ..stack(0, 2000) };
    let report = super::report(&record(job_of(&[10.0, 10.0]), vec![anonymous]));
    assert_eq!(report.in_brief(), "Inconclusive, command.covered check.not-observable");
}

#[test]
fn a_sampler_that_stops_for_the_last_quarter_is_found_by_its_times() {
    let mut times = Timeline::new(Clock::Monotonic, 0, 1);
    for sample in 1..750 {
        times.merge(&Timeline::new(Clock::Monotonic, sample * 10_000_000, 1));
    }
    let report = super::report(&record(job_of(&[10.0]), vec![Stack { times: Some(times), ..stack(2, 750) }]));
    assert_eq!(report.in_brief(), "Fail, command.covered data.lost");
}

#[test]
fn work_in_the_kernel_or_too_little_of_it_is_no_pass_and_no_failure() {
    let mut job = job_of(&[10.0]);
    job.processes[1].user_cpu = Duration::from_millis(50);
    assert_eq!(judged(job, &[3]).in_brief(), "Inconclusive, command.covered check.too-short");
}

#[test]
fn work_that_could_not_be_seen_without_root_is_no_pass() {
    let job = JobTruth { no_probes: Some("denied".into()), unlisted_cpu: LENGTH, ..job_of(&[10.0]) };
    assert_eq!(judged(job, &[1000]).in_brief(), "Inconclusive, command.covered access.capabilities");
}

#[test]
fn a_running_agent_may_have_another_rate_and_is_still_held_to_the_shares() {
    for (second, expected) in [(200, "Pass"), (40, "Fail, command.covered data.lost")] {
        let mut record = record(job_of(&[10.0, 10.0]), vec![stack(2, 200), stack(3, second)]);
        agent_of(&mut record).started_by_us = false;
        assert_eq!(super::report(&record).in_brief(), expected);
    }
}

#[test]
fn an_agent_may_end_with_the_job_and_not_before_it() {
    for (gone_at_ns, expected) in
        [(99_900_000_000, "Pass"), (97_000_000_000, "Fail, cpu.attached agent.not-running")]
    {
        let mut record = record(job_of(&[10.0]), vec![stack(2, 900)]);
        agent_of(&mut record).gone = Some(Gone::Exited(Some("exit status 0".into())));
        agent_of(&mut record).gone_at_ns = Some(gone_at_ns);
        assert_eq!(super::report(&record).in_brief(), expected);
    }
}

#[test]
fn a_peer_counts_only_if_it_worked_for_the_command() {
    let with_peer = |own_seconds: f64, waited_ms, cpu_ms| {
        let [waited_for, cpu] = [waited_ms, cpu_ms].map(Duration::from_millis);
        let peers = vec![Peer { pid: 9, name: "server".into(), waited_for, cpu, uses_gpu: false }];
        judged(JobTruth { peers, ..job_of(&[own_seconds]) }, &[(own_seconds * 100.0) as u64]).in_brief()
    };
    assert_eq!(with_peer(2.0, 8000, 7000), "Fail, command.covered command.only-waited");
    assert_eq!(with_peer(8.0, 2000, 2000), "Pass, command.covered command.only-waited");
    assert_eq!(with_peer(2.0, 8000, 5), "Pass");
}

#[test]
fn what_kept_a_library_from_a_gpu_process_is_named() {
    let lost = || vec!["CUDA_INJECTION64_PATH".to_owned()];
    let cases = [
        (LibraryState::NotMapped, lost(), false, "command.lost-variables"),
        (LibraryState::OutOfReach, lost(), true, "command.in-container"),
        (LibraryState::OutOfReach, vec![], true, "injection.path-missing"),
        (LibraryState::Replaced, vec![], false, "injection.overridden"),
        (LibraryState::NotMapped, vec![], false, "injection.init-failed"),
    ];
    for (state, lost_variables, is_in_container, cause) in cases {
        let mut job = job_of(&[10.0]);
        let inside = Inside {
            uses_gpu: true,
            library: Some(state),
            lost_variables,
            is_in_container,
            ..Inside::default()
        };
        job.processes[1].inside = Some(Box::new(inside));
        let mut record = record(job, vec![stack(2, 1000)]);
        record.profiler.library = Library::File("/lib/libvendor.so".into());
        let expected = format!("Fail, gpu.injected {cause}, command.covered {cause}");
        assert_eq!(super::report(&record).in_brief(), expected);
    }
}

#[test]
fn a_second_run_tells_whose_failure_it_is() {
    let ending = |exit| {
        let mut job = job_of(&[10.0]);
        job.processes[0].exit = Some(exit);
        job
    };
    let cases = [
        (None, "Fail, command.ran command.failed"),
        (Some(Exit::Code(0)), "Fail, command.ran workload.crashed"),
        (Some(Exit::Signal(11)), "Pass"),
        (Some(Exit::Code(2)), "Fail, command.ran command.failed"),
    ];
    for (without, expected) in cases {
        let mut record = record(ending(Exit::Signal(11)), vec![stack(2, 1000)]);
        record.evidence.baseline = without.map(|exit| trial(ending(exit), Arm::Baseline));
        assert_eq!(super::report(&record).in_brief(), expected);
    }
}
