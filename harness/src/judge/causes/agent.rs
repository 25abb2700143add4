//! Causes that lie in an agent.

causes! {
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
}
