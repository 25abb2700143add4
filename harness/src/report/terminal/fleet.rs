//! The screen of `selftest fleet`.

use anstyle::Style;

use super::lists::{at_most, joined, rows};
use super::page::{BOLD, LABEL, Page, colour};
use crate::report::check::Status;
use crate::report::fleet::{
    Fleet, Group, GroupKey, NodeOutcome, Outlier, Slice, Spread, TESTED_KEYS, UnprovenGroup, Unread,
};
use crate::report::words::{cost_in_words, counted, figure, figure_with_interval, if_simulated};

/// Longer lists are whole in the JSON and under `--out`.
const MOST_NAMES: usize = 100;
/// The JSON and the HTML page have the others too.
const SHOWN_COSTS: [&str; 4] =
    ["cpu_per_kernel_ns", "launch_overhead_ns", "agent_memory_peak_bytes", "gpu_memory_added_bytes"];

pub fn render(fleet: &Fleet, width: usize) -> String {
    let page = Page { width };
    let simulated = fleet.hostnames_with(NodeOutcome::Simulated);
    let mut sections = vec![page.verdict(fleet.verdict, fleet.simulated, &fleet.summary, &fleet.notes)];
    let tested = fleet
        .tested
        .iter()
        .map(|slice| format!("{}: {}", slice.describe_values(&TESTED_KEYS), slice.describe_outcomes()));
    sections.push(rows(&page, "Tested", tested.collect()));
    if let (Some(keys), Some(slices)) = (&fleet.grouped_by, &fleet.grouped) {
        sections.extend(slices.iter().map(|slice| grouped(&page, keys, slice)));
    }
    sections.extend(fleet.groups.iter().map(|nodes| group(&page, nodes)));
    sections.extend(passed_with_unproven(&page, &fleet.unproven_groups));
    sections.extend([
        node_list(&page, "Simulated", "passed only on the simulator", &simulated),
        node_list(&page, "Missing", "never reported", &fleet.missing),
        node_list(&page, "Unexpected", "reported without being on the list", &fleet.unexpected),
        rows(&page, "Unreadable", fleet.unreadable.iter().map(unreadable).collect()),
        costs(&page, "Cost", &fleet.costs, SHOWN_COSTS.len()),
        rows(&page, "Outliers", fleet.outliers.iter().map(outlier).collect()),
    ]);
    joined(&sections)
}

fn grouped(page: &Page, keys: &[GroupKey], slice: &Slice) -> Vec<String> {
    let mut lines = page.labelled("Group", BOLD, LABEL, &slice.describe_values(keys));
    lines.extend(page.labelled("  Verdicts", Style::new(), LABEL, &slice.describe_outcomes()));
    if !slice.causes.is_empty() {
        lines.extend(page.labelled("  Causes", Style::new(), LABEL, &slice.describe_causes()));
    }
    lines.extend(costs(page, "  Cost", &slice.costs, 1));
    lines
}

/// Shows the first so many costs of each kind of node.
fn costs(page: &Page, label: &str, spreads: &[Spread], most: usize) -> Vec<String> {
    let mut items = Vec::new();
    for alike in spreads.chunk_by(|one, other| one.kind == other.kind) {
        let shown: Vec<_> =
            alike.iter().filter(|spread| SHOWN_COSTS.contains(&spread.metric)).take(most).collect();
        let Some(first) = shown.first() else { continue };
        items.push(format!(
            "{}, {}{}:",
            first.of,
            counted(first.nodes, "node"),
            if_simulated(first.simulated)
        ));
        items.extend(
            shown.iter().map(|spread| format!("- {}: {}", cost_in_words(spread.metric), spread.describe())),
        );
    }
    rows(page, label, items)
}

/// Checks that are unproven on the same nodes share a section, as the sampler's do without root.
fn passed_with_unproven(page: &Page, groups: &[UnprovenGroup]) -> Vec<Vec<String>> {
    let mut sections = Vec::new();
    for alike in groups.chunk_by(|one, other| one.nodes == other.nodes) {
        let Some(UnprovenGroup { nodes, .. }) = alike.first() else { continue };
        let checks: Vec<_> = alike.iter().map(|group| group.check.as_str()).collect();
        let title = format!("unproven on {}: {}", counted(nodes.len(), "node"), checks.join(", "));
        let mut lines = page.labelled("Passed, but", colour(Status::Warn).bold(), LABEL, &title);
        lines.extend(names(page, nodes));
        sections.push(lines);
    }
    sections
}

fn node_list(page: &Page, label: &str, what: &str, hostnames: &[impl AsRef<str>]) -> Vec<String> {
    if hostnames.is_empty() {
        return Vec::new();
    }
    let mut lines =
        page.labelled(label, BOLD, LABEL, &format!("{} {what}", counted(hostnames.len(), "node")));
    lines.extend(names(page, hostnames));
    lines
}

fn unreadable(unread: &Unread) -> String {
    format!("{}: {}", unread.source, unread.reason)
}

fn outlier(outlier: &Outlier) -> String {
    let Outlier { hostname, metric, like_nodes, .. } = outlier;
    let own = figure_with_interval(metric, outlier.figure);
    let usual = figure(metric, outlier.median);
    let what = cost_in_words(metric);
    format!("{hostname}: {what} {own} ({metric}); the median of {like_nodes} like nodes is {usual}")
}

fn group(page: &Page, group: &Group) -> Vec<String> {
    let (label, status) = if group.verdict == NodeOutcome::Fail {
        ("Failed", Status::Fail)
    } else {
        ("Unproven", Status::Inconclusive)
    };
    let at = group.check.as_ref().map(|check| format!(" at {check}")).unwrap_or_default();
    let title = format!("{}{at}: {}", group.cause, counted(group.nodes.len(), "node"));
    let details = [
        ("  Set apart", group.describe_differences()),
        ("  Share", group.describe_common_facts()),
        ("  Example", group.observed.clone().unwrap_or_default()),
    ];
    let mut lines = page.labelled(label, colour(status).bold(), LABEL, &title);
    for (label, text) in details {
        if !text.is_empty() {
            lines.extend(page.labelled(label, Style::new(), LABEL, &text));
        }
    }
    // A line of a fix may be a command, which the next line must not run into.
    for (index, line) in group.fix.iter().flat_map(|fix| fix.lines()).enumerate() {
        lines.extend(page.labelled(if index == 0 { "  Fix" } else { "" }, Style::new(), LABEL, line));
    }
    lines.extend(names(page, &group.nodes));
    lines
}

fn names(page: &Page, hostnames: &[impl AsRef<str>]) -> Vec<String> {
    let all = hostnames.iter().map(|name| name.as_ref().to_owned()).collect();
    page.labelled("  Nodes", Style::new(), LABEL, &at_most(all, MOST_NAMES).join(" "))
}
