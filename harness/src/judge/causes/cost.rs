//! Causes that lie in time and memory.

causes! {
    /// The whole interval of CPU time per kernel is above `--max-overhead`.
    OVER_BUDGET = "cost.over-budget", Observed,
        "Have the profiler sample fewer kernels, or raise --max-overhead if the workload can afford it.";
    /// The profiler takes more of the launching thread's time than `--max-slowdown`, or than 5% without that flag.
    SLOWDOWN = "cost.slow-launches", Observed,
        "A job that is bound by its launches slows down by about this share. Have the profiler sample fewer kernels, or raise --max-slowdown if your jobs wait for the GPU anyway.";
    /// The profiler held up one launch for longer than `--max-stall`, or than 10 ms without that flag.
    STALLS = "cost.stalled-launch", Observed,
        "Keep this profiler away from jobs that must answer in time, or raise --max-stall. A flush or an upload on the launching thread is the usual reason.";
    /// After its agent or its session has stopped, a launch still takes longer than it did before that started.
    COST_STAYS = "cost.stays", Observed,
        "A job that has been profiled once goes on paying. Restart it when you have your profile.";
    /// The interval still spans the budget, or the machine's own stalls could explain a long launch.
    TOO_NOISY = "cost.too-noisy", Observed,
        "Run again on a quieter machine, or with a longer --duration.";
    /// The profiler is within the budget while kernels are launched, and not with the work that it left until exit.
    DEFERRED_COST = "cost.deferred", Inferred,
        "Run with a longer --duration, so that its buffers fill during the trial. If that changes nothing, the work grows with the job: raise --max-overhead only if the job can wait for it.";
    /// Only under the profiler, something took the workload's threads away between launches, for more than the budget leaves.
    UNATTRIBUTED = "cost.unattributed", Inferred,
        "If it comes back on a quiet machine, the profiler works in signal handlers or in interrupts. Lower its sampling rate.";
    /// CPU time per kernel is over budget only because a small, fixed background load is divided by a low rate.
    FIXED_COST = "cost.fixed", Inferred,
        "Measure at the rate that your workloads reach.";
    /// Memory grows steadily against a promise that it is flat, or will reach the limit within a day, or reached it.
    MEMORY_UNBOUNDED = "memory.unbounded", Inferred,
        "Do not run this profiler on long jobs at this rate. Report the growth per kernel to its maker.";
    /// The GPU's memory in use grows with the kernels under the profiler, or half of what was free was taken.
    GPU_LEAK = "memory.gpu-leak", Inferred,
        "Do not run this profiler on long jobs. Report the growth per kernel to its maker. If it happens only with --shape graph, try CUPTI 13.3 or newer.";
    /// Memory grew, and the run cannot tell a filling buffer from a leak.
    MEMORY_GROWING = "memory.growing", Observed,
        "Run with a longer --duration to see whether it levels off, and with --memory-limit to hold it to a limit.";
    /// The workload is over the memory limit with no profiler in it.
    LIMIT_TOO_SMALL = "memory.limit-too-small", Observed,
        "Raise --memory-limit, or free memory on the node.";
}
