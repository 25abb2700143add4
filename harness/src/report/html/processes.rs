//! The processes of a user's command as a tree, with what the profile lacks marked.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::markup::{Html, paragraph, section, table};
use crate::report::job::JobProcess;
use crate::units::{count, seconds};

const MOST_SHOWN: usize = 200;
const DEEPEST_INDENT: usize = 12;

pub fn tree(processes: &[JobProcess]) -> Html {
    let mut shown: Vec<_> = processes.iter().enumerate().collect();
    shown.sort_by_key(|(index, it)| {
        Reverse((*index == 0, it.cause.is_some(), (it.cpu_seconds.0 * 1e6) as u64))
    });
    shown.truncate(MOST_SHOWN);
    shown.sort_by_key(|(index, _)| *index);

    let titles = ["Process", "Pid", "CPU", "Samples", "Kernels", "In profile", "Remarks"];
    let shown: Vec<_> = shown.into_iter().map(|(_, process)| process).collect();
    let mut parts =
        vec![table(&titles, in_order(&shown).into_iter().map(|(depth, process)| row(depth, process)))];
    if processes.len() > MOST_SHOWN {
        let more = count((processes.len() - MOST_SHOWN) as f64);
        parts.push(paragraph(&format!("report.json lists {more} more, which did less.")));
    }
    section("Processes", parts)
}

/// Each process follows its parent, and has its depth. One whose parent is not shown stands under the first.
fn in_order<'a>(processes: &[&'a JobProcess]) -> Vec<(usize, &'a JobProcess)> {
    let Some((root, rest)) = processes.split_first() else { return Vec::new() };
    let mut earlier = BTreeSet::from([root.pid]);
    let mut children = BTreeMap::<u32, Vec<&JobProcess>>::new();
    for process in rest {
        let parent = process.parent_pid.filter(|parent| earlier.contains(parent)).unwrap_or(root.pid);
        children.entry(parent).or_default().push(process);
        earlier.insert(process.pid);
    }
    let mut ordered = Vec::new();
    let mut to_visit = vec![(0, *root)];
    while let Some((depth, process)) = to_visit.pop() {
        ordered.push((depth, process));
        let own = children.remove(&process.pid).unwrap_or_default();
        to_visit.extend(own.into_iter().rev().map(|child| (depth + 1, child)));
    }
    ordered
}

fn row(depth: usize, process: &JobProcess) -> Vec<Html> {
    let branch = match depth.min(DEEPEST_INDENT) {
        0 => String::new(),
        depth => format!("{}└ ", "\u{a0}\u{a0}".repeat(depth - 1)),
    };
    let number =
        |number: Option<u64>| Html::text(number.map(|number| count(number as f64)).unwrap_or_default());
    let presence = match (process.cause, process.in_profile) {
        (Some(_), _) => "span.badge.fail",
        (None, Some(true)) => "span.badge.pass",
        (None, _) => "span.muted",
    };
    let mut remarks = vec![Html::text(process.remarks().join(", ")).within("p")];
    if let JobProcess { cause: Some(cause), fix: Some(fix), .. } = process {
        let advice = [Html::text(cause).within("code"), Html::text(format!(": {fix}"))];
        remarks.push(Html::from_iter(advice).within("p.fix.muted"));
    }
    vec![
        Html::text(branch + &process.name).within("code"),
        Html::text(process.pid.to_string()),
        Html::text(seconds(process.cpu_seconds.0)).within("span.figure"),
        number(process.samples),
        number(process.kernels),
        Html::text(process.presence()).within(presence),
        Html::from_iter(remarks),
    ]
}
