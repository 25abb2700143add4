//! The privileged tests on other kernels, and under settings that a test may not change on its own machine.
//!
//! Each kernel boots once, and runs the commands of all the tests that were chosen. They run only when asked for, so
//! a missing tool fails them.

mod boot;

use std::sync::{Arc, LazyLock, Mutex};

use libtest_mimic::{Arguments, Completion, Trial};
use serde_json::Value;

use self::boot::Guest;
use crate::common::Run;
use crate::toolbox::{Missing, slow};

const KERNELS: [&str; 2] = ["5.10", "6.1"];

/// A name, a shell command, and what must hold of its run. The variables and functions are those of `guests/stage.sh`.
type Case = (&'static str, &'static str, fn(Run) -> Run);

/// Lockdown cannot be lifted, so its cases are last.
const CASES: &[Case] = &[
    ("the_probes_pass_their_own_tests", "CI=true probe-tests --skip the_objects_are", |run| run.exits(0)),
    ("cpu_passes", "$cpu", is_seen_by_the_probes),
    ("cpu_passes_across_exec", "$cpu --shape exec", is_seen_by_the_probes),
    ("cpu_passes_perf", "$cpu --profiler perf --frame-pointers on", is_seen_by_the_probes),
    ("planted_no_attach", "$cpu --plant no-attach", |run| {
        run.exits(1).has("cpu.attached", "fail agent.not-sampling")
    }),
    ("planted_ignore_pid", "$cpu --plant ignore-pid", |run| {
        run.exits(1).has("cpu.attached", "pass").has("cpu.unwound", "fail agent.not-sampling")
    }),
    ("planted_truncate_stacks", "$cpu --plant truncate-stacks", |run| {
        let outcome = "fail data.truncated-stacks";
        run.exits(1).has("cpu.unwound", outcome).has("cpu.delivered", outcome)
    }),
    ("planted_drop_output", "$cpu --plant drop-output", |run| {
        run.exits(1).has("cpu.unwound", "pass").has("cpu.delivered", "fail data.empty")
    }),
    ("gpu_passes_with_the_cpu_checks", "$gpu", |run| is_seen_by_the_probes(run).has("gpu.delivered", "pass")),
    ("without_btf_cpu_cannot_measure", "hide_btf; $cpu", |run| cannot_measure(run, "host.no-btf")),
    (
        "without_btf_perf_is_judged_by_its_output",
        "hide_btf; $cpu --profiler perf --frame-pointers on",
        |run| is_judged_by_output(run, "host.no-btf"),
    ),
    ("an_older_release_is_named_by_cpu", "hide_btf; as_linux_2_6 $cpu", |run| {
        assert!(run.observed("host.ready").contains("is before 5.10"), "{}", run.stdout);
        cannot_measure(run, "host.no-btf")
    }),
    ("an_older_release_leaves_doctor_unsure", "as_linux_2_6 $doctor", |run| {
        run.exits(3).has("node.kernel", "inconclusive host.kernel-too-old")
    }),
    ("cgroup_v2_alone_shared_and_under_systemd", "hide_btf; sh /usr/local/bin/cgroup-v2.sh", limits_memory),
    ("paranoid_3_does_not_stop_root", "$doctor --profiler perf", |run| {
        assert!(run.observed("node.perf-events").ends_with("perf_event_paranoid 3"), "{}", run.stdout);
        run.exits(0).has("node.perf-events", "pass")
    }),
    ("paranoid_3_fails_a_user_s_perf", "as_user $cpu --profiler perf", |run| {
        run.exits(1).has("cpu.attached", "fail access.perf-paranoid")
    }),
    ("paranoid_2_does_not", "paranoid 2; as_user $cpu --profiler perf --frame-pointers on", |run| {
        is_judged_by_output(run, "access.capabilities")
    }),
    ("paranoid_3_is_named_by_doctor", "as_user $doctor --profiler perf", |run| {
        run.blames("access.perf-paranoid").has("node.perf-events", "fail access.perf-paranoid")
    }),
    ("paranoid_3_fails_no_node_for_a_user_s_doctor", "as_user $doctor", |run| {
        run.exits(3).has("node.perf-events", "inconclusive access.perf-paranoid")
    }),
    ("paranoid_3_fails_doctor_with_cap_perfmon", "with_perfmon $doctor", |run| {
        run.blames("access.perf-paranoid")
    }),
    ("paranoid_3_is_not_blamed_for_bpf", "as_user $cpu", |run| cannot_measure(run, "access.capabilities")),
    ("paranoid_3_stops_cpu_with_cap_perfmon", "with_perfmon $cpu", |run| {
        cannot_measure(run, "access.perf-paranoid")
    }),
    ("paranoid_3_leaves_gpu_its_kernels", "with_perfmon $gpu", |run| {
        passes_without_the_cpu_checks(run, "access.perf-paranoid")
    }),
    ("lockdown_for_integrity_stops_nothing", "lock_down integrity; $cpu", is_seen_by_the_probes),
    ("lockdown_stops_cpu", "lock_down confidentiality; $cpu", |run| cannot_measure(run, "host.lockdown")),
    ("lockdown_leaves_gpu_its_kernels", "lock_down confidentiality; $gpu", |run| {
        passes_without_the_cpu_checks(run, "host.lockdown")
    }),
    (
        "lockdown_leaves_perf_its_output",
        "lock_down confidentiality; $cpu --profiler perf --frame-pointers on",
        |run| is_judged_by_output(run, "host.lockdown"),
    ),
    ("lockdown_is_named_by_doctor", "lock_down confidentiality; $doctor", is_locked_down),
    (
        "lockdown_is_named_without_securityfs",
        "lock_down confidentiality; umount $security; $doctor",
        is_locked_down,
    ),
    ("lockdown_is_not_blamed_for_perf", "lock_down confidentiality; $doctor --profiler perf", |run| {
        run.exits(0).has("node.perf-events", "pass")
    }),
];

fn is_seen_by_the_probes(run: Run) -> Run {
    run.exits(0).has("cpu.attached", "pass").has("cpu.unwound", "pass").has("cpu.delivered", "pass")
}

fn is_judged_by_output(run: Run, cause: &str) -> Run {
    run.exits(0).has("cpu.unwound", &format!("skip {cause}")).has("cpu.delivered", "pass")
}

fn cannot_measure(run: Run, cause: &str) -> Run {
    run.exits(3).has("host.ready", &format!("inconclusive {cause}"))
}

fn passes_without_the_cpu_checks(run: Run, cause: &str) -> Run {
    run.exits(0).has("cpu.attached", &format!("skip {cause}")).has("gpu.delivered", "pass")
}

fn is_locked_down(run: Run) -> Run {
    run.blames("host.lockdown").has("node.bpf", "fail host.lockdown")
}

fn limits_memory(run: Run) -> Run {
    let run = run.exits(0);
    let values: Vec<Value> =
        serde_json::Deserializer::from_str(&run.stdout).into_iter().map(Result::unwrap).collect();
    let ([alone, shared, scoped], []) = values.as_chunks() else { panic!("{}", run.stdout) };
    for [report, after] in [alone, shared, scoped] {
        assert_eq!(after["left"], "", "{report}");
    }
    let as_run = |[report, after]: &[Value; 2]| Run {
        exit: after["status"].as_i64().map(|status| status as i32),
        stdout: report.to_string(),
        stderr: String::new(),
    };
    for killed in [alone, scoped].map(as_run) {
        assert_eq!(killed.json()["oom_kill"]["victim"], "workload", "{}", killed.stdout);
        killed.exits(1).has("workload.ran", "fail workload.oom-killed");
    }
    let spared = as_run(shared).exits(1).has("cost.memory", "fail memory.unbounded").json();
    assert!(spared["oom_kill"].is_null() && spared["notes"].to_string().contains("other processes share it"));
    run
}

pub fn tests() -> Vec<Trial> {
    KERNELS.into_iter().flat_map(tests_on).collect()
}

fn tests_on(kernel: &'static str) -> impl Iterator<Item = Trial> {
    let guest = Arc::new(LazyLock::new(move || Mutex::new(boot_for_chosen(kernel))));
    CASES.iter().map(move |&(case, _, check)| {
        let guest = Arc::clone(&guest);
        Trial::ignorable_test(name(kernel, case), move || {
            if let Err(Missing::Optional(reason)) = slow() {
                return Ok(Completion::ignored_with(reason));
            }
            let run = guest.lock().unwrap().as_mut()?.next_run()?;
            check(run);
            Ok(Completion::Completed)
        })
    })
}

fn name(kernel: &str, case: &str) -> String {
    format!("guests::linux_{}::{case}", kernel.replace('.', "_"))
}

/// The guest runs their commands in the order in which the tests ask for them.
fn boot_for_chosen(kernel: &str) -> Result<Guest, String> {
    let arguments = Arguments::from_args();
    let is_chosen = |case: &&Case| !arguments.is_filtered_out(&Trial::test(name(kernel, case.0), || Ok(())));
    Guest::boot(kernel, &CASES.iter().filter(is_chosen).map(|case| case.1).collect::<Vec<_>>())
}
