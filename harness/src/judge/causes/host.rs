//! Causes that lie in the node and in access to it.

causes! {
    /// No temporary folder is both writable and executable, or the one in use filled up or went away.
    NO_RUN_FOLDER = "host.no-run-folder", Observed,
        "Set TMPDIR to a folder that is writable, has 10 MB free and is not mounted noexec.";
    /// The release is below what the profiler needs and lacks newer BPF features, or the kernel has no such call.
    KERNEL_TOO_OLD = "host.kernel-too-old", Observed,
        "Boot Linux 5.10 or newer, built with CONFIG_BPF_SYSCALL and CONFIG_PERF_EVENTS. A sandbox such as gVisor has neither.";
    /// The release is 5.19 to 6.1.35, or 6.2 to 6.3.9. A sampler that reads user memory can lock these up.
    KERNEL_KNOWN_BAD = "host.kernel-known-bad", Inferred,
        "Run no eBPF sampler here until the node has Linux 6.1.36, 6.3.10, 6.4 or newer. perf does not use eBPF.";
    /// Neither tracefs nor debugfs is mounted where the agent can see it.
    NO_TRACEFS = "host.no-tracefs", Observed,
        "On the node, run: mount -t debugfs debugfs /sys/kernel/debug\nIn a container, mount the node's: -v /sys/kernel/debug:/sys/kernel/debug:ro, or a hostPath volume.";
    /// The kernel is in confidentiality lockdown, where BPF programs may not read its memory.
    LOCKDOWN = "host.lockdown", Observed,
        "Ask the node's owner whether lockdown=integrity meets their policy. If not, profile user space with perf.";
    /// `/proc/kallsyms` gives zero addresses: `kptr_restrict` is 2, or the reader lacks `CAP_SYSLOG`.
    KALLSYMS_HIDDEN = "host.kallsyms-hidden", Observed,
        "Give the agent CAP_SYSLOG. At kptr_restrict=2 no capability helps, and the node's owner can show addresses to privileged readers only: sysctl kernel.kptr_restrict=1";
    /// `/sys/kernel/btf/vmlinux` is missing, so the probes cannot load.
    NO_BTF = "host.no-btf", Observed,
        "Use a kernel built with CONFIG_DEBUG_INFO_BTF. In a container, do not hide /sys/kernel/btf.";
    /// The log says that a tracepoint of a system call is missing from tracefs.
    NO_SYSCALL_TRACEPOINTS = "host.no-syscall-tracepoints", Inferred,
        "Look for /sys/kernel/tracing/events/syscalls. If only that folder is missing, use a kernel built with CONFIG_FTRACE_SYSCALLS. If all of tracefs is, mount it.";
    /// The kernel denies `bpf` or `perf_event_open`, and the caller lacks the capability for it.
    NO_PRIVILEGES = "access.capabilities", Inferred,
        "Run as root. In a container, add CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN.";
    /// The caller has a seccomp filter, and even a malformed call is denied, or kills it. The error may be EPERM or ENOSYS.
    SECCOMP = "access.seccomp", Observed,
        "Allow perf_event_open, and bpf for an eBPF agent, in the seccomp profile. Docker's default one does with --cap-add SYS_ADMIN.\nIn a systemd unit, add: SystemCallFilter=perf_event_open bpf";
    /// The call is denied to a caller that has the capabilities, and a security module confines it.
    LSM = "access.lsm", Inferred,
        "Find the denial with: journalctl -k -g 'avc|apparmor'\nHave the policy's owner allow bpf and perf_event for the profiler.";
    /// `/sys/fs/selinux/enforce` is 1, or the log says so, and the profiler refuses to run like that.
    SELINUX = "access.selinux-enforcing", Observed,
        "rocprof-sys aborts where SELinux is enforcing. Profile on a node where it is permissive, or use rocprofv3.";
    /// `perf_event_open` on the caller itself is denied, `perf_event_paranoid` is above 2, and it has no capability that overrides that.
    PERF_PARANOID = "access.perf-paranoid", Observed,
        "Run the profiler as root, or have the node's owner allow users to sample their own processes: sysctl kernel.perf_event_paranoid=2\nThis affects CPU sampling only. GPU tracing does not depend on it.";
    /// An event opens and its buffer cannot be mapped, or a kernel before 5.11 refuses BPF memory to a privileged caller.
    MEMLOCK = "access.memlock", Observed,
        "Raise the limit on locked memory: ulimit -l unlimited, --ulimit memlock=-1 in Docker, or LimitMEMLOCK=infinity in systemd.";
    /// The run reached a limit on processes, open files or CPU time that it was started under.
    NODE_LIMIT = "host.limit-reached", Observed,
        "This says nothing of the profiler. Raise the limit that is named, in the shell, the unit or the job that starts selftest.";
    /// `doctor` may not read what the check needs, as for another user's process.
    UNREADABLE = "access.unreadable", Observed,
        "Run selftest doctor as root on the node, or in a container with the node's pids and CAP_SYS_PTRACE.";
}
