//! Verdicts on evidence that cannot be staged on every machine.

use std::time::{Duration, SystemTime};

use selftest_bpf::{Error, Inventory, LifeEvent, LifeKind, Ticks};
use selftest_capture::{Capture, Clock, Diagnostic, Frame, Severity, Stack, Timeline};
use selftest_protocol::cpu::Shape;

use crate::plan::cpu::CpuPlan;
use crate::plan::{Arm, Purpose};
use crate::profiler::description::Unwinds;
use crate::profiler::{Agent, Profiler};
use crate::record::command::CpuRecord;
use crate::record::cpu::CpuTrials;
use crate::record::probes::{SamplerProbeRecord, TickReading};
use crate::record::profiler::{AgentRecord, Delivered, Gone, ProfilerRecord, Setup};
use crate::record::trial::{ProcessRecord, TrialRecord};
use crate::record::truth::{HandledSignals, KnownFunctions, KnownStacks, Leaf, Truth};
use crate::record::{Ending, Node, Run};

const WORKLOAD: u32 = 10;
const AGENT: u32 = 20;
const LENGTH: Duration = Duration::from_secs(10);

fn ticks(owner: u32, count: u64, reached_root: u64) -> Ticks {
    Ticks {
        target_pid: WORKLOAD,
        owner_pid: Some(owner),
        owner_name: String::new(),
        program: None,
        period: Duration::ZERO,
        count,
        with_canary: count,
        reached_root,
        first_ns: 1,
    }
}

/// The truth of a workload that is none of ours, since the judge must know of a workload only what its truth says.
fn truth() -> Truth {
    let leaf = |role: &str, calls| Leaf { role: role.into(), calls };
    Truth {
        functions: Some(KnownFunctions { prefix: "job.abcdefgh_".into(), always_called: Vec::new() }),
        stacks: Some(KnownStacks {
            marker: "abcdefgh".into(),
            callers: vec!["main".into(), "step".into()],
            leaves: vec![leaf("forward", 600), leaf("backward", 300), leaf("load", 100)],
            warm_up_leaf: Some("idle".into()),
            cpu: LENGTH,
            threads: 1,
            has_frame_pointers: false,
            difficulty: None,
            code: Default::default(),
        }),
        ..Truth::default()
    }
}

/// Gives the agent an output with these counts of samples in the three leaves and in the warm-up.
fn deliver(trial: &mut TrialRecord, counts: [u64; 4]) {
    let frame = |role| Frame { function: Some(format!("job.abcdefgh_{role}")), ..Frame::default() };
    let mut capture = Capture::default();
    for (leaf, count) in ["forward", "backward", "load", "idle"].into_iter().zip(counts) {
        let frames = [leaf, "step", "main"].map(frame).into();
        capture.stacks.push(Stack { pid: Some(WORKLOAD), count, frames, ..Stack::default() });
    }
    trial.profilers[0].output = Some(Ok(Delivered::Trace(Box::new(capture.into()))));
}

/// The verdict and each remark on a healthy agent with no output, after a change to its record.
fn outcome(change: impl FnOnce(&mut TrialRecord, &mut Setup)) -> String {
    let inventory = Some(Inventory { perf_events: 2, ..Inventory::default() });
    let agent = Some(AgentRecord { inventory, started_by_us: true, ..AgentRecord::default() });
    let mut trial = TrialRecord {
        processes: vec![ProcessRecord { pids: vec![WORKLOAD], truth: truth(), ..ProcessRecord::default() }],
        profilers: vec![ProfilerRecord { pids: vec![AGENT], agent, ..ProfilerRecord::default() }],
        samplers: Some(SamplerProbeRecord {
            after: vec![ticks(AGENT, 190, 190)],
            ..SamplerProbeRecord::default()
        }),
        ..TrialRecord::empty(Purpose::Probed, Arm::Profiled, Ending::Clean)
    };
    let mut setup = Setup::default();
    change(&mut trial, &mut setup);

    let agent = Agent { unwinds: Unwinds::Dwarf, samples_per_sec: Some(19), ..Agent::default() };
    let node = Node { initial_pid_namespace: true, ..Node::default() };
    let record = CpuRecord {
        profiler: Profiler::default(),
        plan: CpuPlan {
            listed: None,
            beside: None,
            agent,
            workload: Default::default(),
            shape: Shape::Plain,
            frame_pointers: false,
            duration: LENGTH,
        },
        run: Run { node, started: SystemTime::UNIX_EPOCH, elapsed: Duration::ZERO, stopped: None },
        setup,
        trials: CpuTrials {
            output_readable: trial.trace().is_some(),
            baseline: None,
            profiled: Some(trial),
            beside: None,
        },
    };
    super::report(&record).in_brief()
}

fn probed(trial: &mut TrialRecord) -> &mut SamplerProbeRecord {
    trial.samplers.as_mut().unwrap()
}

#[test]
fn only_the_agent_s_own_ticks_in_the_measured_chain_count() {
    assert_eq!(outcome(|_, _| ()), "Pass");
    let never_fired = "Fail, cpu.attached agent.not-sampling";
    assert_eq!(outcome(|trial, _| probed(trial).after = vec![ticks(99, 190, 190)]), never_fired);
    assert_eq!(outcome(|trial, _| probed(trial).before = vec![ticks(AGENT, 190, 190)]), never_fired);
}

#[test]
fn ticks_in_time_that_a_hypervisor_took_are_not_too_many() {
    let with_half_the_cpu = |count| {
        outcome(|trial, _| {
            trial.processes[0].truth.stacks.as_mut().unwrap().cpu = LENGTH / 2;
            probed(trial).after = vec![ticks(AGENT, count, count)];
        })
    };
    assert_eq!(with_half_the_cpu(95), "Pass");
    assert_eq!(with_half_the_cpu(190), "Pass");
    assert_eq!(with_half_the_cpu(380), "Fail, cpu.attached agent.wrong-rate");
}

#[test]
fn a_hardware_counter_is_not_observable_and_the_output_decides() {
    let unseen = ", cpu.attached check.not-observable, cpu.unwound check.not-observable";
    let on_counter = |counts: Option<[u64; 4]>| {
        outcome(|trial, setup| {
            probed(trial).after.clear();
            setup.hardware_counters = true;
            if let Some(counts) = counts {
                deliver(trial, counts);
            }
        })
    };
    assert_eq!(on_counter(None), format!("Inconclusive{unseen}"));
    assert_eq!(on_counter(Some([114, 57, 19, 0])), format!("Pass{unseen}"));
    assert_eq!(on_counter(Some([0, 0, 0, 190])), format!("Fail{unseen}, cpu.delivered data.empty"));
}

#[test]
fn a_sampler_with_no_known_owner_is_neither_credited_nor_blamed() {
    let verdict =
        outcome(|trial, _| probed(trial).after = vec![Ticks { owner_pid: None, ..ticks(AGENT, 190, 190) }]);
    assert_eq!(verdict, "Inconclusive, cpu.attached check.not-observable, cpu.unwound check.not-observable");
}

#[test]
fn without_a_canary_nothing_is_said_about_unwinding() {
    let verdict = outcome(|trial, _| {
        probed(trial).after = vec![Ticks { with_canary: 0, ..ticks(AGENT, 190, 0) }];
        probed(trial).canary_refused =
            Some(Error { call: "perf_event_open".into(), errno: Some(28), detail: String::new() });
    });
    assert_eq!(verdict, "Inconclusive, cpu.unwound check.not-observable");
}

#[test]
fn a_share_near_the_line_or_of_few_samples_is_not_called() {
    for (count, reached, seconds) in [(190, 168, 10.0), (10, 10, 0.5)] {
        let verdict = outcome(|trial, _| {
            probed(trial).after = vec![ticks(AGENT, count, reached)];
            trial.processes[0].truth.stacks.as_mut().unwrap().cpu = Duration::from_secs_f64(seconds);
        });
        assert_eq!(verdict, "Inconclusive, cpu.unwound check.too-short");
    }
}

#[test]
fn output_is_held_to_the_count_of_the_probes() {
    assert_eq!(outcome(|trial, _| deliver(trial, [110, 55, 20, 7])), "Pass");
    assert_eq!(outcome(|trial, _| deliver(trial, [60, 30, 10, 90])), "Fail, cpu.delivered data.lost");
    assert_eq!(outcome(|trial, _| deliver(trial, [144, 72, 24, 0])), "Fail, cpu.delivered data.too-many");
}

#[test]
fn the_probes_count_is_held_to_the_rate_and_a_running_agent_only_warns() {
    let counting = |count, started_by_us| {
        outcome(|trial, _| {
            probed(trial).after = vec![ticks(AGENT, count, count)];
            trial.profilers[0].agent.as_mut().unwrap().started_by_us = started_by_us;
        })
    };
    for count in [160, 220] {
        assert_eq!(counting(count, true), "Pass");
    }
    for count in [100, 300] {
        assert_eq!(counting(count, true), "Fail, cpu.attached agent.wrong-rate");
        assert_eq!(counting(count, false), "Pass, cpu.attached agent.wrong-rate");
    }
}

/// Adds a reading for each second. In these seconds the sampler is silent, and the workload may be too.
fn read_with_silence(trial: &mut TrialRecord, silent: std::ops::Range<u64>, workload_runs: bool) {
    for second in 0..=10 {
        let sampled = (0..second).filter(|second| !silent.contains(second)).count() as u64;
        probed(trial).during.push(TickReading {
            at: Duration::from_secs(second),
            workload_cpu: Duration::from_secs(if workload_runs { second } else { sampled }),
            ticks: [(AGENT, sampled * 21), (99, second * 1000)].into(),
        });
    }
}

#[test]
fn a_pause_fails_unless_the_workload_paused_too() {
    assert_eq!(outcome(|trial, _| read_with_silence(trial, 0..0, true)), "Pass");
    assert_eq!(outcome(|trial, _| read_with_silence(trial, 4..5, false)), "Pass");
    for silent in [0..1, 4..5, 9..10] {
        let verdict = outcome(|trial, _| read_with_silence(trial, silent, true));
        assert_eq!(verdict, "Fail, cpu.attached agent.uneven-sampling");
    }
}

#[test]
fn output_with_times_must_cover_the_trial() {
    let covering = |tenths_of_a_second: fn(u64) -> u64| {
        outcome(|trial, _| {
            deliver(trial, [114, 57, 19, 0]);
            let Some(Ok(Delivered::Trace(trace))) = &mut trial.profilers[0].output else { panic!() };
            for stack in &mut trace.capture.stacks {
                let time =
                    |sample| (50 + tenths_of_a_second(sample * 100 / stack.count.max(1))) * 100_000_000;
                let mut times = Timeline::new(Clock::Unknown, time(0), 1);
                (1..stack.count).for_each(|sample| times.add(time(sample), 1));
                stack.times = Some(times);
            }
            // A launcher also samples the process as it starts, long before the measured work.
            let times = Some(Timeline::new(Clock::Unknown, 0, 1));
            trace.capture.stacks.push(Stack { pid: Some(WORKLOAD), count: 1, times, ..Stack::default() });
        })
    };
    assert_eq!(covering(|tenth| tenth), "Pass");
    assert_eq!(covering(|tenth| tenth / 2), "Fail, cpu.delivered data.lost");
    assert_eq!(
        covering(|tenth| if (30..50).contains(&tenth) { 30 } else { tenth }),
        "Fail, cpu.delivered data.lost"
    );
}

#[test]
fn deaths_and_stolen_signals_have_their_own_causes() {
    assert_eq!(
        outcome(
            |trial, _| trial.processes[0].truth.signals = Some(HandledSignals { profiling: 0, alarm: 900 })
        ),
        "Fail, workload.ran workload.signal-conflict"
    );
    let oom = |trial: &mut TrialRecord, _: &mut Setup| {
        probed(trial).life.push(LifeEvent { pid: WORKLOAD, kind: LifeKind::OomKill })
    };
    assert_eq!(outcome(oom), "Fail, workload.ran workload.oom-killed");
    let restarted = outcome(|trial, _| {
        trial.profilers[0].agent.as_mut().unwrap().gone = Some(Gone::Restarted { as_pid: 21 })
    });
    assert_eq!(restarted, "Fail, cpu.attached agent.restarted");
}

#[test]
fn stacks_that_the_kernel_refused_to_a_user_are_not_blamed_on_the_unwinder() {
    let leaves_only = |is_root: bool, said: &str| {
        outcome(|trial, setup| {
            deliver(trial, [114, 57, 19, 0]);
            let Some(Ok(Delivered::Trace(trace))) = &mut trial.profilers[0].output else { panic!() };
            trace.capture.stacks.iter_mut().for_each(|stack| stack.frames.truncate(1));
            trace.diagnostics.push(Diagnostic { pid: None, severity: Severity::Warning, text: said.into() });
            if !is_root {
                setup.probes_refused =
                    Some(Error { call: "load".into(), errno: Some(nix::libc::EPERM), detail: String::new() });
            }
        })
    };
    let refused = "Unable to configure the system to collect backtraces.";
    assert!(leaves_only(false, refused).ends_with("cpu.delivered access.capabilities"));
    assert!(leaves_only(true, refused).ends_with("cpu.delivered data.truncated-stacks"));
    assert!(leaves_only(false, "Profiling has started.").ends_with("cpu.delivered data.truncated-stacks"));
}
