//! Every cause that a check can name. `docs/causes.md` is made from these entries.

use crate::report::check::Basis::{self, Inferred, Observed};
use crate::report::check::{Diagnosis, Finding, Status};

#[derive(Clone, Copy)]
pub struct Cause {
    pub id: &'static str,
    basis: Basis,
    fix: &'static str,
}

impl Cause {
    pub fn finding(self, status: Status, observed: impl Into<String>) -> Finding {
        let diagnosis = Diagnosis { cause: self.id, basis: self.basis, fix: self.fix.into() };
        Finding { status, observed: observed.into(), diagnosis: Some(diagnosis) }
    }

    pub fn fail(self, observed: impl Into<String>) -> Finding {
        self.finding(Status::Fail, observed)
    }

    pub fn warn(self, observed: impl Into<String>) -> Finding {
        self.finding(Status::Warn, observed)
    }

    pub fn skip(self, observed: impl Into<String>) -> Finding {
        self.finding(Status::Skip, observed)
    }

    pub fn inconclusive(self, observed: impl Into<String>) -> Finding {
        self.finding(Status::Inconclusive, observed)
    }
}

/// An entry is its evidence, as a doc comment, and then its id, basis and fix.
macro_rules! causes {
    ($($(#[doc = $evidence:literal])+ $name:ident = $id:literal, $basis:ident, $fix:expr;)*) => {
        $($(#[doc = $evidence])+ pub const $name: Cause = Cause { id: $id, basis: $basis, fix: $fix };)*

        #[cfg(test)]
        const ALL: &[(Cause, &str)] = &[$(($name, concat!($($evidence),+))),*];
    };
}

macro_rules! or_simulate {
    ($fix:literal) => {
        concat!($fix, "\nTo try selftest without a GPU, run: selftest gpu --simulate")
    };
}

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
    /// The profiler's executable is not on `PATH`, and none is running.
    NOT_FOUND = "launcher.not-found", Observed,
        "Install it, or name it with --profiler-path FILE, or a running one with --agent-pid N.";

    /// More than one running process has the agent's name.
    AMBIGUOUS = "agent.ambiguous", Observed,
        "Choose one with --agent-pid N.";
    /// There is no such process, or it ended before the trial did.
    AGENT_NOT_RUNNING = "agent.not-running", Observed,
        "Read the agent's log, and start it again. For one that selftest starts, --out DIR keeps the log.";
    /// A running agent ended, and another process of its name took its place.
    AGENT_RESTARTED = "agent.restarted", Observed,
        "Read the log of the process that ended, and look for an OOM kill in dmesg.";
    /// The probes saw the kernel choose the agent as an OOM victim.
    AGENT_OOM_KILLED = "agent.oom-killed", Observed,
        "Raise the agent's memory limit, or lower its sampling rate.";
    /// The agent runs, and never fires on the workload or never reads its stack.
    NOT_SAMPLING = "agent.not-sampling", Observed,
        "Check the agent's filters and that it sees the node's pids. If it is slow to start, raise ready_within.";
    /// The agent's log grew, and has no line that says that it intercepted the workload.
    GPU_DISABLED = "agent.gpu-disabled", Inferred,
        "Turn on GPU profiling in the agent, and check that it logs at the info level.";
    /// The file given to `--agent-log` did not grow.
    LOG_SILENT = "agent.log-silent", Observed,
        "Give a file that the agent is writing now, such as the output of kubectl logs --follow.";

    /// The loader finds no `libcuda.so.1`, or the driver lacks a function, refuses to start or does not answer.
    NO_DRIVER = "gpu.no-driver", Observed,
        or_simulate!("Install a working NVIDIA driver for CUDA 12 or newer. In a container, pass the GPU in.");
    /// `cuInit` returns 100, or `--gpu` matches no single visible device.
    NO_DEVICE = "gpu.no-device", Observed,
        or_simulate!("Check nvidia-smi -L, CUDA_VISIBLE_DEVICES and --gpu.");
    /// `cuInit` returns 34.
    STUB_LIBRARY = "gpu.stub-library", Observed,
        or_simulate!("Take the toolkit's stubs folder off LD_LIBRARY_PATH, and install the driver if there is none.");
    /// NVML lists another process on the GPU, or the driver has no room for our context.
    BUSY = "gpu.busy", Observed,
        "Wait until the GPU is free, or choose another with --gpu. With --allow-busy, selftest shares it.";
    /// NVML reports a power or thermal slowdown before or after the trials.
    THROTTLED = "gpu.throttled", Observed,
        "Check power and cooling with nvidia-smi -q -d PERFORMANCE. The figures may be worse than the GPU can do.";
    /// NVML does not load, or does not know the GPU. Kernel tracing does not use it.
    NVML_MISSING = "gpu.nvml-missing", Observed,
        "Put libnvidia-ml.so.1 on the loader path. In a container, add utility to NVIDIA_DRIVER_CAPABILITIES.";
    /// The reference library could load no CUPTI.
    CUPTI_MISSING = "gpu.cupti-missing", Observed,
        "The driver does not include CUPTI. Name one with --cupti FILE, or run: pip install nvidia-cuda-cupti-cu12";
    /// CUPTI refuses a subscription, and belongs to a newer CUDA than the driver does.
    CUPTI_TOO_NEW = "gpu.cupti-too-new", Inferred,
        "Name an older CUPTI with --cupti FILE, or upgrade the driver.";

    /// The workload fails, crashes or hangs with no profiler in it.
    WORKLOAD_BROKEN = "workload.broken", Observed,
        "The fault is not the profiler's. Look for Xid errors in dmesg, and run nvidia-smi -q.";
    /// The counter on the device differs from the number of launches.
    MISCOUNTED = "workload.miscounted", Observed,
        "If it happens without the profiler, take the GPU out of service. If not, report it to the profiler's maker.";
    /// The workload ran without the profiler, and died or got a driver error under it.
    CRASHED = "workload.crashed", Observed,
        "Do not deploy this profiler here. Run again with --out DIR, and send trials.log to its maker.";
    /// The workload ran without the profiler, and made no progress under it.
    HUNG = "workload.hung", Inferred,
        "Do not deploy this profiler here. Run again with --out DIR, and send trials.log to its maker.";
    /// The probes saw the kernel choose the workload as an OOM victim.
    WORKLOAD_OOM_KILLED = "workload.oom-killed", Observed,
        "Give the container or the node more memory, and look at what the profiler takes.";
    /// Under the profiler, the program's own SIGPROF or SIGALRM handler got no signal.
    SIGNAL_CONFLICT = "workload.signal-conflict", Inferred,
        "Have the profiler sample with another signal, or with none.";
    /// Less than 99% of the asked rate was reached. It is a failure only if the profiler is to blame.
    RATE_MISSED = "workload.rate-missed", Observed,
        "Lower --kernels-per-sec. If the profiler is not to blame, you can also run again on a quieter machine.";

    /// The injection library's path does not exist.
    PATH_MISSING = "injection.path-missing", Observed,
        "Check the path. In a container, mount the folder that holds the library.";
    /// The loader refuses the file, it is a list of paths, or it has no `InitializeInjection`.
    NOT_LOADABLE = "injection.not-loadable", Observed,
        "Give one shared library for this CPU that exports InitializeInjection. ldd FILE shows what it lacks.";
    /// `InitializeInjection` returned 0.
    INIT_FAILED = "injection.init-failed", Observed,
        "Turn on the library's own logging, run again with --out DIR, and read trials.log.";
    /// The variable was set, and the library was not in the process.
    IGNORED = "injection.ignored", Observed,
        "Check that libcuda.so.1 is NVIDIA's own, and that the library initialises every time.";
    /// The library initialised, and did not load CUPTI, did not use it, or got no launch callbacks.
    NOT_INTERCEPTING = "injection.not-intercepting", Observed,
        "Check that the library finds CUPTI and is switched on. Its own log is in trials.log, with --out DIR.";
    /// The library may use CUPTI in a way that a refused subscription cannot show.
    UNVERIFIABLE = "injection.unverifiable", Observed,
        "Look for the kernel selftest_tick in the profiler's own output.";
    /// `cuptiSubscribe` returned 39.
    SUBSCRIBER_CONFLICT = "injection.subscriber-conflict", Observed,
        "Do not run selftest under nsys, ncu or cuda-gdb, and take other GPU profilers out of LD_PRELOAD.";

    /// `--pc-sampling` is off.
    NOT_REQUESTED = "pc-sampling.not-requested", Observed,
        "To test PC sampling with the reference profiler, add --pc-sampling on.";
    /// CUPTI returned 35.
    ADMIN_ONLY = "pc-sampling.admin-only", Observed,
        "Run as root, or with CAP_SYS_ADMIN. In a container it is the workload that needs the capability.";
    /// CUPTI returned 26.
    COUNTERS_BUSY = "pc-sampling.counters-busy", Observed,
        "Another tool holds the counters. If it is DCGM, run dcgmi profile --pause first and --resume afterwards.";
    /// CUPTI says that this device, or the way it is shared or virtualised, cannot be sampled.
    SAMPLING_UNSUPPORTED = "pc-sampling.unsupported", Observed,
        "Leave PC sampling off on this kind of node. On a vGPU, the host can set enable_profiling for the VM.";

    /// The profiler's output has none of this run's stacks or kernels, or no PC samples in them.
    DATA_EMPTY = "data.empty", Observed,
        "Run again with --out DIR, and read the profiler's log and results in trials.log.";
    /// There is no output, or it is cut off or malformed.
    NO_REPORT = "data.no-report", Observed,
        "Check the path and format in the description. If the agent is slow to write, raise flush_within.";
    /// The output is beyond a reader's limit.
    TOO_LARGE = "data.too-large", Observed,
        "Shorten --duration, or have the profiler record only the workload.";
    /// The leaf is there and the root is not.
    TRUNCATED_STACKS = "data.truncated-stacks", Inferred,
        "Unwind with DWARF or build with frame pointers, and raise the profiler's depth limit or stack copy size.";
    /// The workload's samples are there, and most have no known function in them.
    UNRESOLVED = "data.unresolved", Observed,
        "Have the profiler name its frames, or keep their files and addresses.";
    /// The leaves' shares of the samples are further from the truth than chance allows.
    WRONG_SHARES = "data.wrong-shares", Observed,
        "Do not trust this profiler's percentages. Run again with --out DIR, and send the report to its maker.";
    /// The profiler's output has fewer records or samples than it promises.
    DATA_LOST = "data.lost", Observed,
        "Do not trust this profiler's counts at this rate. Lower the rate to find where it is complete.";
    /// Graphs were launched, and none of their kernels was recorded.
    GRAPH_KERNELS_MISSING = "data.graph-kernels-missing", Inferred,
        "Trace graphs by node, or upgrade CUPTI. Compare with --shape steady.";
    /// Kernel records have a zero or reversed time.
    BAD_TIMESTAMPS = "data.bad-timestamps", Observed,
        "CUPTI could not time these kernels, usually for lack of device memory. Free some and run again.";

    /// The whole interval of CPU time per kernel is above `--max-overhead`.
    OVER_BUDGET = "cost.over-budget", Observed,
        "Have the profiler sample fewer kernels, or raise --max-overhead if the workload can afford it.";
    /// The interval still spans the budget after the repeats.
    TOO_NOISY = "cost.too-noisy", Observed,
        "Run again on a quieter machine, or with a longer --duration.";
    /// CPU time per kernel is over budget only because a small, fixed background load is divided by a low rate.
    FIXED_COST = "cost.fixed", Inferred,
        "Measure at the rate that your workloads reach.";
    /// Memory grows steadily against a promise that it is flat, or will reach the limit within a day, or reached it.
    MEMORY_UNBOUNDED = "memory.unbounded", Inferred,
        "Do not run this profiler on long jobs at this rate. Report the growth per kernel to its maker.";
    /// Memory grew, and the run cannot tell a filling buffer from a leak.
    MEMORY_GROWING = "memory.growing", Observed,
        "Run with a longer --duration to see whether it levels off, and with --memory-limit to hold it to a limit.";
    /// The workload is over the memory limit with no profiler in it.
    LIMIT_TOO_SMALL = "memory.limit-too-small", Observed,
        "Raise --memory-limit, or free memory on the node.";

    /// The library needs a part of CUDA or CUPTI that the stand-ins lack.
    SIMULATOR_UNSUPPORTED = "simulator.unsupported", Inferred,
        "Test this library on a real GPU.";
    /// `--timeout` passed before the check had its evidence.
    TIMED_OUT = "run.timed-out", Observed,
        "Raise --timeout, or shorten --duration.";
    /// A signal stopped the run before the check had its evidence.
    INTERRUPTED = "run.interrupted", Observed,
        "Run again.";
    /// The run ended at another check.
    NOT_REACHED = "check.not-reached", Observed,
        "Fix the check that the verdict names, and run again.";
    /// The profiler offers nothing for this check to look at.
    NOT_APPLICABLE = "check.not-applicable", Observed,
        "Nothing needs fixing. Use the profiler's own tools to check this part.";
    /// The probes cannot see this profiler's work here, as when it samples on a hardware counter.
    NOT_OBSERVABLE = "check.not-observable", Observed,
        "Run as root, have the profiler sample on cpu-clock, or give its description an [output] to be judged by.";
    /// The trial had too few kernels or samples for the check.
    TOO_SHORT = "check.too-short", Observed,
        "Run with a longer --duration.";
    /// A rung broke, and no known cause fits the evidence.
    UNKNOWN = "unknown", Observed,
        "Run again with --out DIR, and read trials.log.";
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTRODUCTION: &str = "\
# Causes

Every check that does not pass names one of these in its `cause` field. A cause is *observed* when the evidence
shows it, and *inferred* when it is the best fit. This page is made from `harness/src/judge/causes.rs`:
`SELFTEST_BLESS=1 cargo test causes` rewrites it.

| Cause | Evidence | Basis | Fix |
|---|---|---|---|
";

    #[test]
    fn the_docs_page_matches_the_entries() {
        let row = |(cause, evidence): &(Cause, &str)| {
            let basis = format!("{:?}", cause.basis).to_lowercase();
            format!("| `{}` |{evidence} | {basis} | {} |\n", cause.id, cause.fix.replace('\n', " "))
        };
        let page = INTRODUCTION.to_owned() + &ALL.iter().map(row).collect::<String>();
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/causes.md");
        if std::env::var_os("SELFTEST_BLESS").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), page);
    }
}
