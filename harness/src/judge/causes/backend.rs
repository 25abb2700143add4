//! Causes that lie between a profiler and the backend that it sends to.

causes! {
    /// No connection to the backend could be made, its certificate was not trusted, or it did not answer in time.
    BACKEND_CANNOT_BE_REACHED = "backend.unreachable", Observed,
        "Check the address, and that this node may connect to it. selftest uses no proxy. For a private authority, name its certificate in SSL_CERT_FILE.";
    /// The backend answered 401 or 403, or ClickHouse refused the user.
    BACKEND_REFUSED = "backend.refused", Observed,
        "Set SELFTEST_BACKEND_TOKEN, or SELFTEST_BACKEND_USER and SELFTEST_BACKEND_PASSWORD, to credentials that may read. A Pyroscope with tenants needs ?tenant=NAME at the end of its address.";
    /// The query ended badly, or the backend answered with an error, a redirect, or something that is not its API.
    QUERY_FAILED = "backend.query-failed", Observed,
        "Check that the address is that of the backend's own API, or run the description's query by hand. This says nothing of the profiler.";
    /// The backend's table or labels have nothing by which selftest can find a process.
    UNKNOWN_LAYOUT = "backend.unknown-layout", Observed,
        "Have the agent label its profiles with the process's name, or ask in your own way with an [output] query in a description.";
    /// The backend answered, and has nothing under this node's name from the last ten minutes.
    BACKEND_LACKS_NODE = "backend.no-node", Inferred,
        "Check that the agent sends to this backend and this tenant, and read its log with selftest doctor --log FILE. If it knows the node by another name, set SELFTEST_NODE_NAME.";
    /// The backend has other work from this node, and nothing of this run.
    BACKEND_LACKS_RUN = "backend.no-run", Observed,
        "Check the agent's filters on processes, containers and namespaces. For kernels, check that its GPU profiling is on, and that the library can reach it.";
    /// The output was complete only after `flush_within` had passed.
    LATE = "backend.late", Observed,
        "Look at the backend's load. If it is allowed to take this long, raise --flush-within.";
}
