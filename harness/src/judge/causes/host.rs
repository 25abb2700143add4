//! Causes that lie in the node and in access to it.

causes! {
    /// No temporary folder is both writable and executable.
    NO_RUN_FOLDER = "host.no-run-folder", Observed,
        "Set TMPDIR to a folder that is writable, has 10 MB free and is not mounted noexec.";
    /// `/sys/kernel/btf/vmlinux` is missing, so the probes cannot load.
    NO_BTF = "host.no-btf", Observed,
        "Use a kernel built with CONFIG_DEBUG_INFO_BTF. In a container, do not hide /sys/kernel/btf.";
    /// The kernel denies `bpf` or `perf_event_open`. Seccomp or a security module can give the same error.
    NO_PRIVILEGES = "access.capabilities", Inferred,
        "Run as root. In a container, add CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN.";
}
