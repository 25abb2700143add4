//! The node's verdict, from scenarios that the simulator cannot stage on demand or on one GPU only.

use selftest_protocol::workload::Failure;

use super::*;
use crate::judge::gpu::tests::Run as Scenario;
use crate::judge::{self, causes};
use crate::plan::Arm;
use crate::record::gpu::{Evidence, Obstacle};
use crate::record::{Ending, Stage, Stop};
use crate::report::metrics::Metric;
use crate::report::{junit, labels, prometheus};

struct Node {
    plan: QualifyPlan,
    outcomes: Outcomes,
}

impl Node {
    fn empty() -> Self {
        let Scenario { plan, evidence } = Scenario::healthy();
        let outcomes = Outcomes {
            run: evidence.run,
            allotted: Ok(vec![]),
            runs: vec![],
            conditions: vec![],
            notes: vec![],
        };
        Self { plan: QualifyPlan { gpu: vec![plan], ..Default::default() }, outcomes }
    }

    fn healthy() -> Self {
        Self::empty().gpu(|_| ())
    }

    /// Adds a GPU, and the scenario on it as `change` leaves it.
    fn gpu(mut self, change: impl FnOnce(&mut Scenario)) -> Self {
        let mut scenario = Scenario::healthy();
        let devices = self.outcomes.allotted.as_mut().unwrap();
        let index = devices.len() as u32;
        let device = scenario.evidence.device.as_mut().unwrap();
        device.gpu.index = index;
        scenario.plan.profiler.name = "reference".into();
        devices.push(device.clone());
        change(&mut scenario);
        let report = judge::gpu::report(&scenario.plan, &scenario.evidence);
        self.outcomes.conditions.push((index, condition(&scenario.evidence, &report)));
        self.outcomes.runs.push(report);
        self
    }

    /// Adds a scenario, before the others, whose checks are all required.
    fn after(mut self, command: Command, name: &str, findings: Vec<(&'static str, Finding)>) -> Self {
        let check = |(id, finding)| Check { id: CheckId::named(id), required: true, finding };
        let profiler = Profiler { name: name.into(), ..Profiler::default() };
        let checks = findings.into_iter().map(check).collect();
        self.outcomes.runs.insert(0, judge::report(command, &profiler, &self.outcomes.run, checks, vec![]));
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn expecting(self, gpus: u32) -> Self {
        self.with(|node| node.plan.policy.expected_gpus = Some(gpus))
    }

    fn requiring(self, id: &'static str) -> Self {
        self.with(|node| node.plan.policy.required_checks.push(id))
    }

    #[track_caller]
    fn is(self, in_brief: &str) -> Report {
        let report = report(&self.plan, self.outcomes);
        assert_eq!(report.in_brief(), in_brief);
        report
    }
}

fn observed<'a>(report: &'a Report, id: &str) -> &'a str {
    &report.checks.iter().find(|check| check.id.name() == id).unwrap().finding.observed
}

fn end_at(evidence: &mut Evidence, trial: usize, ending: Ending) {
    evidence.trials.truncate(trial + 1);
    evidence.trials[trial].ending = ending;
}

fn crash() -> Ending {
    Ending::Died { stage: Stage::Working("launching".into()), status: "SIGSEGV".into() }
}

fn busy(scenario: &mut Scenario) {
    scenario.evidence.trials.clear();
    scenario.evidence.device.as_mut().unwrap().gpu.nvml.as_mut().unwrap().users = Some(vec![7]);
}

fn over_budget(scenario: &mut Scenario) {
    scenario.plan.max_overhead = Some(std::time::Duration::from_nanos(100));
}

fn no_driver() -> Node {
    Node::empty().with(|node| node.outcomes.allotted = Err(Obstacle::NoLibrary("absent".into())))
}

#[test]
fn one_bad_gpu_fails_the_node_and_is_named() {
    let report = Node::healthy().gpu(over_budget).gpu(|_| ()).is("Fail, cost.time cost.over-budget");
    assert!(observed(&report, "cost.time").starts_with("gpu reference at 10,000/s, GPU 1: "));
    assert_eq!(report.qualification.unwrap().gpus_working, Some(3));
}

#[test]
fn the_metrics_are_those_of_the_costliest_gpu() {
    let costly = |node: &mut Node| node.outcomes.runs[1].metrics.cpu_per_kernel_ns = Metric::exact(9000.0);
    let report = Node::healthy().gpu(|_| ()).gpu(|_| ()).with(costly).is("Pass");
    assert_eq!((report.metrics.cpu_per_kernel_ns, report.gpu.unwrap().index), (Metric::exact(9000.0), 0));
}

#[test]
fn too_few_gpus_fail_only_where_some_are_expected() {
    Node::healthy().expecting(1).is("Pass");
    Node::healthy().expecting(2).is("Fail, qualify.gpus qualify.too-few-gpus");
    no_driver().expecting(1).is("Fail, qualify.gpus gpu.no-driver");
    no_driver().is("Inconclusive, qualify.gpus gpu.no-driver");
    no_driver().expecting(0).is("Pass");
    Node::empty().expecting(1).is("Fail, qualify.gpus gpu.no-device");
    Node::empty().is("Inconclusive, qualify.gpus gpu.no-device");
}

#[test]
fn gpus_that_could_not_be_counted_are_not_missing() {
    let no_folder = |node: &mut Node| node.outcomes.allotted = Err(Obstacle::NoRunFolder(vec![]));
    let report =
        Node::empty().with(no_folder).expecting(8).is("Inconclusive, qualify.gpus host.no-run-folder");
    assert_eq!(report.qualification.unwrap().gpus_found, None);
}

#[test]
fn a_gpu_is_broken_only_by_what_happens_without_the_profiler() {
    let broken = Node::healthy().gpu(|it| end_at(&mut it.evidence, 0, crash()));
    let report = broken.is("Fail, workload.ran workload.broken, qualify.gpus qualify.too-few-gpus");
    assert_eq!(observed(&report, "qualify.gpus"), "1 GPU working, 2 found; broken: GPU 1");
    Node::healthy().gpu(|it| end_at(&mut it.evidence, 1, crash())).is("Fail, workload.ran workload.crashed");

    let loses = |arm| {
        move |it: &mut Scenario| {
            let trial = it.evidence.trials.iter_mut().find(|trial| trial.arm == arm).unwrap();
            trial.processes[0].truth.kernels.as_mut().unwrap().totals.as_mut().unwrap().executed -= 1;
        }
    };
    let miscounted = "Fail, workload.ran workload.miscounted";
    Node::empty().gpu(loses(Arm::Profiled)).is(miscounted);
    Node::empty().gpu(loses(Arm::Baseline)).is(&format!("{miscounted}, qualify.gpus qualify.too-few-gpus"));
}

#[test]
fn a_busy_gpu_is_never_a_failure_and_never_a_pass() {
    for expected in [1, 2] {
        let node = Node::healthy().gpu(busy).expecting(expected);
        node.is("Inconclusive, host.ready gpu.busy, qualify.gpus gpu.busy");
    }
    let no_room = Ending::Failed(Failure { code: Some(46), message: "unavailable".into() });
    let exclusive = Node::empty().gpu(|it| end_at(&mut it.evidence, 0, no_room)).expecting(1);
    exclusive.is("Inconclusive, workload.ran gpu.busy, qualify.gpus gpu.busy");

    let taken_meanwhile = |it: &mut Scenario| {
        over_budget(it);
        it.evidence.afterwards = it.evidence.device.clone().unwrap().gpu.nvml.ok();
        it.evidence.afterwards.as_mut().unwrap().users = Some(vec![7]);
    };
    let node = Node::empty().gpu(taken_meanwhile);
    node.is("Inconclusive, host.ready gpu.busy, cost.time gpu.busy, qualify.gpus gpu.busy");
}

#[test]
fn a_busy_gpu_hides_no_other_s_failure() {
    let node = Node::empty().gpu(busy).gpu(over_budget);
    node.is("Fail, host.ready gpu.busy, cost.time cost.over-budget, qualify.gpus gpu.busy");
}

#[test]
fn a_required_check_must_hold_in_every_scenario_that_makes_it() {
    let delivered =
        |name, finding| Node::healthy().after(Command::Cpu, name, vec![("cpu.delivered", finding)]);
    delivered("perf", Finding::pass("")).requiring("cpu.delivered").is("Pass");

    let optional = |node: &mut Node| node.outcomes.runs[0].checks[0].required = false;
    let one_skips = || {
        let skipped = vec![("cpu.delivered", causes::NOT_APPLICABLE.skip(""))];
        delivered("perf", Finding::pass("")).after(Command::Cpu, "parca", skipped).with(optional)
    };
    one_skips().is("Pass");
    let report = one_skips().requiring("cpu.delivered").is("Inconclusive");
    assert!(observed(&report, "cpu.delivered").starts_with("cpu parca"));

    Node::healthy().requiring("gpu.pc-sampling").is("Inconclusive");
    Node::healthy().requiring("node.tracefs").is("Inconclusive, node.tracefs qualify.check-never-made");
}

#[test]
fn only_the_reference_sampler_is_optional_and_only_beside_a_gpu() {
    let refused = |name, node: Node| {
        let cpu = vec![
            ("host.ready", causes::SECCOMP.inconclusive("")),
            ("workload.ran", causes::NOT_REACHED.skip("")),
            ("cpu.delivered", causes::SECCOMP.skip("")),
        ];
        node.after(Command::Cpu, name, cpu).after(
            Command::Doctor,
            name,
            vec![("node.bpf", causes::SECCOMP.fail(""))],
        )
    };
    let optional = "node.bpf access.seccomp, cpu.delivered access.seccomp";
    let report = refused("reference", Node::healthy()).is(&format!("Pass, {optional}"));
    assert!(report.summary.contains("CPU stacks not checked"), "{}", report.summary);
    refused("reference", Node::healthy()).requiring("cpu.delivered").is(&format!("Inconclusive, {optional}"));
    refused("reference", Node::healthy()).requiring("node.bpf").is(&format!("Fail, {optional}"));

    let failed = "Fail, node.bpf access.seccomp, host.ready access.seccomp, cpu.delivered access.seccomp";
    refused("otel", Node::healthy()).is(failed);
    refused("reference", no_driver().expecting(0)).is(failed);
}

#[test]
fn our_own_want_of_cupti_fails_no_node() {
    let node = Node::healthy().after(
        Command::Doctor,
        "reference",
        vec![("gpu.cupti", causes::CUPTI_MISSING.fail(""))],
    );
    let report = node.is("Inconclusive, gpu.cupti gpu.cupti-missing");
    assert!(!report.checks[0].finding.diagnosis.as_ref().unwrap().fix.contains("--cupti"));
}

#[test]
fn scenarios_that_were_left_out_prevent_a_pass() {
    let stop = |node: &mut Node| node.outcomes.run.stopped = Some(Stop::TimedOut);
    Node::healthy().with(stop).is("Inconclusive, qualify.complete run.timed-out");
    Node::healthy()
        .gpu(|_| ())
        .with(|node| node.outcomes.conditions.truncate(1))
        .expecting(2)
        .is("Inconclusive");
}

#[test]
fn only_a_real_pass_reads_as_qualified_and_only_until_it_expires() {
    let simulated = |node: Node| node.with(|node| node.plan.simulate = true);
    let allowed = |node: Node| simulated(node).with(|node| node.plan.policy.allow_simulated = true);
    let too_few = "Fail, qualify.gpus qualify.too-few-gpus";
    let cases = [
        (Node::healthy().is("Pass"), "true", "pass", 90_000, ""),
        (Node::healthy().expecting(2).is(too_few), "false", "fail", 0, "<failure"),
        (no_driver().is("Inconclusive, qualify.gpus gpu.no-driver"), "unknown", "inconclusive", 0, "<error"),
        (
            Node::healthy().requiring("gpu.pc-sampling").is("Inconclusive"),
            "unknown",
            "inconclusive",
            0,
            "<error",
        ),
        (
            simulated(Node::healthy()).is("Inconclusive, qualify.simulated run.simulated"),
            "unknown",
            "simulated",
            0,
            "<error",
        ),
        (allowed(Node::healthy()).is("Pass"), "unknown", "simulated", 0, ""),
        (allowed(Node::healthy()).expecting(2).is(too_few), "unknown", "simulated", 0, "<failure"),
    ];
    for (report, qualified, verdict, until, red) in cases {
        let labels = labels::render(&report);
        let metrics = prometheus::render(&report);
        assert!(labels.starts_with("# +expiry-time=1970-01-02T01:00:00Z\n"), "{labels}");
        for label in [format!("qualified={qualified}"), format!("verdict={verdict}")] {
            assert!(labels.contains(&format!("\nfeature.node.kubernetes.io/selftest.{label}\n")), "{labels}");
        }
        let series = |name| metrics.lines().filter(move |line| line.starts_with(name));
        let qualifying: Vec<_> = series("selftest_qualified").collect();
        assert!(matches!(qualifying[..], [one] if one.ends_with(&format!("}} {until}"))), "{metrics}");
        let set: Vec<_> = series("selftest_last_run_verdict").filter(|line| line.ends_with(" 1")).collect();
        assert!(matches!(set[..], [one] if one.contains(&format!("verdict=\"{verdict}\""))), "{metrics}");
        let xml = junit::render(&report);
        assert_eq!(
            ["<failure", "<error"].into_iter().filter(|tag| xml.contains(tag)).collect::<String>(),
            red
        );
    }
}
