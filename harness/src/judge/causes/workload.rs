//! Causes that lie in the workload.

causes! {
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
    /// The kernel chose the workload as an OOM victim, as the probes or its cgroup saw.
    WORKLOAD_OOM_KILLED = "workload.oom-killed", Observed,
        "Raise the memory limit if the growth levels off. If not, lower the launch rate or turn PC sampling off.";
    /// The program's own SIGPROF or SIGALRM handler got no signal, or the samples stopped when it set them.
    SIGNAL_CONFLICT = "workload.signal-conflict", Inferred,
        "Have the profiler sample with another signal, or with none. For rocprof-sys: ROCPROFSYS_SAMPLING_CPUTIME_SIGNAL=40";
    /// The interpreter is not there, does not run, or is older than Python 3.8.
    NO_PYTHON = "workload.no-python", Observed,
        "Install Python 3.8 or newer, or name one with --python FILE.";
    /// The interpreter cannot import PyTorch, or has a build for the CPU alone where kernels are asked for.
    NO_TORCH = "workload.no-torch", Observed,
        "Name your job's interpreter with --python FILE, or install PyTorch in this one: python3 -m pip install torch";
    /// Less than 99% of the asked rate was reached. It is a failure only if the profiler is to blame.
    RATE_MISSED = "workload.rate-missed", Observed,
        "Lower --kernels-per-sec. If the profiler is not to blame, you can also run again on a quieter machine.";
}
