//! Causes that lie between a run and a stored report.

causes! {
    /// A check fails that did not in `--baseline`, or a figure is worse by more than the intervals and its margin.
    REGRESSED = "baseline.regressed", Observed,
        "See what changed beside it with selftest diff, and roll that back. If the change is intended, take this report as the baseline.";
    /// The baseline is of another GPU model, or this run lacks a result that the baseline has.
    NOT_COMPARABLE = "baseline.not-comparable", Observed,
        "Give a baseline from the same kind of node and the same policy. If another check is unproven, fix that first.";
}
