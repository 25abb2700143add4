//! Nodes that cannot be staged without changing the machine, from their facts.

use nix::errno::Errno;
use selftest_bpf::access::Outcome;

use super::finding;
use crate::profiler::need::Need;
use crate::record::node::{Attempt, Credentials, Kallsyms, Kernel, NodeFacts};

fn errno(errno: Errno) -> Outcome {
    Outcome::Errno(errno as i32)
}

fn refused(with: Errno) -> Option<Attempt> {
    Some(Attempt { outcome: errno(with), malformed: Some(errno(Errno::EINVAL)) })
}

/// What is said of a healthy node, seen by root, after a change.
fn judged(need: Need, change: impl FnOnce(&mut NodeFacts)) -> String {
    let works = Some(Attempt { outcome: Outcome::Worked, malformed: None });
    let mut facts = NodeFacts {
        kernel: Kernel { upstream: Some([6, 8, 0]), perf_event_paranoid: Some(2), ..Kernel::default() },
        caller: Credentials {
            capabilities: u64::MAX,
            memlock_limit_bytes: Some(65536),
            ..Credentials::default()
        },
        bpf: works,
        perf_events: works,
        perf_mapping: Some(Outcome::Worked),
        ..NodeFacts::default()
    };
    change(&mut facts);
    let finding = finding(&facts, need).unwrap();
    let cause = finding.diagnosis.map(|diagnosis| diagnosis.cause).unwrap_or_default();
    format!("{:?} {cause}", finding.status)
}

#[test]
fn the_paranoid_level_is_blamed_only_where_it_applies() {
    let at_4 = |capabilities, attempt: Option<Attempt>| {
        judged(Need::PerfEvents, |node| {
            node.kernel.perf_event_paranoid = Some(4);
            node.caller.capabilities = capabilities;
            node.perf_events = attempt.or(node.perf_events);
        })
    };
    assert_eq!(at_4(0, refused(Errno::EACCES)), "Fail access.perf-paranoid");
    assert_eq!(at_4(u64::MAX, refused(Errno::EACCES)), "Fail unknown");
    assert_eq!(at_4(u64::MAX, None), "Pass ");
}

#[test]
fn a_security_module_is_what_is_left_when_the_capabilities_are_there() {
    let confined = |capabilities| {
        judged(Need::Bpf, |node| {
            node.caller = Credentials {
                capabilities,
                seccomp_filter: true,
                confined_as: Some("container_t".into()),
                ..Credentials::default()
            };
            node.bpf = refused(Errno::EACCES);
        })
    };
    assert_eq!(confined(u64::MAX), "Fail access.lsm");
    assert_eq!(confined(0), "Fail access.capabilities");
}

#[test]
fn memlock_is_blamed_for_bpf_only_on_an_old_kernel_and_with_privileges() {
    let denied = |release, capabilities| {
        judged(Need::Bpf, |node| {
            node.kernel.upstream = Some(release);
            node.caller.capabilities = capabilities;
            node.bpf = refused(Errno::EPERM);
        })
    };
    assert_eq!(denied([5, 10, 0], u64::MAX), "Fail access.memlock");
    assert_eq!(denied([5, 10, 0], 0), "Fail access.capabilities");
    assert_eq!(denied([5, 15, 0], u64::MAX), "Fail unknown");
}

#[test]
fn lockdown_shows_with_or_without_securityfs() {
    assert_eq!(
        judged(Need::Bpf, |node| node.kernel.lockdown = Some("confidentiality".into())),
        "Fail host.lockdown"
    );
    assert_eq!(
        judged(Need::Bpf, |node| node.bpf_reads_kernel = Some(errno(Errno::EINVAL))),
        "Fail host.lockdown"
    );
    assert_eq!(judged(Need::Bpf, |node| node.kernel.lockdown = Some("integrity".into())), "Pass ");
}

#[test]
fn releases_are_judged_with_their_fixes_and_backports() {
    let releases = [
        ([5, 18, 9], false),
        ([5, 19, 0], true),
        ([6, 1, 35], true),
        ([6, 1, 36], false),
        ([6, 3, 9], true),
        ([6, 3, 10], false),
    ];
    for (release, is_bad) in releases {
        assert_eq!(
            judged(Need::Bpf, |node| node.kernel.upstream = Some(release)) == "Fail host.kernel-known-bad",
            is_bad
        );
    }
    let old = |outcome| {
        judged(Need::Linux(5, 4), |node| {
            node.kernel.upstream = Some([4, 18, 0]);
            node.bpf_ring_buffer = Some(outcome);
        })
    };
    assert_eq!(old(Outcome::Worked), "Warn host.kernel-too-old");
    assert_eq!(old(errno(Errno::EINVAL)), "Fail host.kernel-too-old");
    assert_eq!(old(errno(Errno::EPERM)), "Inconclusive host.kernel-too-old");
}

#[test]
fn zero_addresses_for_root_are_not_a_lack_of_capabilities() {
    let restricted = |node: &mut NodeFacts| {
        node.kallsyms = Some(Kallsyms::Zeroed);
        node.kernel.kptr_restrict = Some(2);
    };
    assert_eq!(judged(Need::Kallsyms, restricted), "Fail host.kallsyms-hidden");
}

#[test]
fn enforcing_selinux_fails_a_profiler_that_aborts_under_it() {
    let cause = |is_enforcing| {
        let facts = NodeFacts { selinux_enforcing: Some(is_enforcing), ..NodeFacts::default() };
        super::unmet(&facts, &[Need::SelinuxPermissive]).and_then(|finding| Some(finding.diagnosis?.cause))
    };
    assert_eq!([true, false].map(cause), [Some("access.selinux-enforcing"), None]);
}
