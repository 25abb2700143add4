//! Causes that lie in a profiler's output.

causes! {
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
    /// The samples of a Python program have the interpreter's native frames, and name none of its Python functions.
    NO_PYTHON_FRAMES = "data.no-python-frames", Observed,
        "Turn on the profiler's Python unwinder, and check that it knows this release of Python. perf needs Python 3.12 and PYTHONPERFSUPPORT=1. py-spy needs nothing.";
    /// The leaves' shares of the samples are further from the truth than chance allows.
    WRONG_SHARES = "data.wrong-shares", Observed,
        "Do not trust this profiler's percentages. Run again with --out DIR, and send the report to its maker.";
    /// The profiler's output has fewer records or samples than it promises.
    DATA_LOST = "data.lost", Observed,
        "Do not trust this profiler's counts at this rate. Lower the rate to find where it is complete.";
    /// The profiler's output has more samples than were taken, or than its rate allows.
    DATA_EXCESS = "data.too-many", Observed,
        "Do not trust this profiler's counts. If it is set to another rate, give that with --samples-per-sec.";
    /// Stacks have a function between two known frames, or above a leaf that calls nothing. It is not the kernel's, nor a signal's, nor marked as inlined.
    INVENTED_FRAMES = "data.invented-frames", Observed,
        "Do not trust this profiler's stacks. Run again with --out DIR, and send the report to its maker.";
    /// Graphs were launched, and none of their kernels was recorded.
    GRAPH_KERNELS_MISSING = "data.graph-kernels-missing", Inferred,
        "Trace graphs by node, or upgrade CUPTI. Compare with --shape steady.";
    /// Kernel records have a zero or reversed time.
    BAD_TIMESTAMPS = "data.bad-timestamps", Observed,
        "Times of zero mean that CUPTI had no device buffer left: its pool is at its limit, or the GPU is full. Before 13.3 it can leak those buffers on graphs with a copy or a memset, so upgrade CUPTI first.";
}
