//! Causes that lie in a user's own command, or between it and the profiler.

causes! {
    /// The command ended with a status other than 0, or by a signal, and was not run without the profiler.
    COMMAND_FAILED = "command.failed", Observed,
        "Read the command's own output. To tell whether the profiler is to blame, run it again with --compare.";
    /// The command reached `--memory-limit`, and was killed.
    COMMAND_OVER_LIMIT = "command.over-memory-limit", Observed,
        "Raise --memory-limit, or leave it out. With --compare, selftest tells whether it fits without the profiler.";
    /// Processes of the command were still running after it had ended. They were left running.
    OUTLIVED = "command.outlived", Observed,
        "What they do from now on is in no profile. If that is the work, have the command wait for them, or keep them in the foreground.";
    /// A child did a real share of the work, and the profile has none of it.
    CHILD_NOT_FOLLOWED = "command.child-not-followed", Inferred,
        "Have the profiler follow children: give py-spy --subprocesses, and leave out perf's --no-inherit. A filter by one pid misses them too.";
    /// A process is missing from the profile, and was started without the variables that the profiler gave the command.
    LOST_VARIABLES = "command.lost-variables", Inferred,
        "Pass the environment on to that process: sudo -E, mpirun -x NAME, srun --export=ALL, or env=dict(os.environ, ...) in Python.";
    /// A process is missing from the profile, and has mounts of its own, which hide the profiler's files and variables from it.
    IN_CONTAINER = "command.in-container", Inferred,
        "Run selftest and the profiler inside the container, or mount the profiler's files into it and pass its variables in.";
    /// The process that was profiled did little but wait, while its children or a server did the work.
    ONLY_WAITED = "command.only-waited", Inferred,
        "Profile the process that does the work. For a server, start that under the profiler, and then run the client.";
    /// Much of the work was in processes that each ended before a sample was due.
    SHORT_LIVED = "command.short-lived", Observed,
        "Raise --samples-per-sec, or use a profiler that samples every CPU and not each process.";
}
