//! Causes that lie in an injection library.

causes! {
    /// The GPU process has no `CUDA_INJECTION64_PATH`, and no profiler's library is mapped in it.
    UNSET = "injection.unset", Observed,
        "Set it on the workload, not on the agent, and restart the workload: export CUDA_INJECTION64_PATH=/path/to/library.so";
    /// A launcher replaced the variable with its own library, so the profiler's was never loaded.
    OVERRIDDEN = "injection.overridden", Observed,
        "A process has one injection slot. Start the workload without nsys or ncu, or use only their report for this run.";
    /// The injection library's path does not exist under the process's own root.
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
    /// The library initialised, and did not load CUPTI, did not use it until the end, or missed launch callbacks.
    NOT_INTERCEPTING = "injection.not-intercepting", Observed,
        "Check that the library finds CUPTI and is switched on. Its own log is in trials.log, with --out DIR.";
    /// The library may use CUPTI in a way that a refused subscription cannot show.
    UNVERIFIABLE = "injection.unverifiable", Observed,
        "Look for a kernel whose name starts with selftest_tick in the profiler's own output, or have selftest do so with --backend or an [output] query.";
    /// CUPTI reported an error from its own threads. After a fatal one it records nothing more.
    CUPTI_ERROR = "injection.cupti-error", Observed,
        "Run again with the newest CUPTI that the driver supports. If it stays, send CUPTI's message and trials.log, from --out DIR, to NVIDIA.";
    /// The workload ended with status 0 before its own exit handlers ran, and only under the profiler.
    ENDS_EARLY = "injection.ends-early", Observed,
        "A job under this profiler may lose buffered output and its exit status. Report it to the profiler's maker.";
    /// A process that the library started was still running half a second after the workload had ended.
    LEFT_RUNNING = "injection.left-running", Observed,
        "Outside selftest nothing ends it. Run jobs in a container or a Slurm step that does, and report it to the profiler's maker.";
    /// CUPTI had a subscriber already, and takes only one.
    SUBSCRIBER_CONFLICT = "injection.subscriber-conflict", Observed,
        "Do not run selftest under nsys, ncu or cuda-gdb, and take other GPU profilers out of LD_PRELOAD.";
    /// Each of two profilers works alone, and one of them does not work beside the other.
    BESIDE_CONFLICT = "beside.conflict", Observed,
        "Use only one of the two on a job. Keep the one that runs all the time away from the jobs that use the other.";
}
