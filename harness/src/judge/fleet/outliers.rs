//! Nodes on which profiling costs much more than on their like.

use std::collections::BTreeMap;

use super::Entry;
use crate::judge::gauges::{COSTS, Gauge, ends};
use crate::report::fleet::Outlier;
use crate::report::metrics::{Metric, Number};

/// Among fewer, nothing is usual.
const FEWEST: usize = 4;
/// In median absolute deviations: five standard deviations of a normal spread, which no fleet reaches by chance.
const FAR: f64 = 5.0 * 1.4826;

pub fn among_like(nodes: &[Entry]) -> Vec<Outlier> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    nodes.iter().for_each(|node| kinds.entry(&node.kind).or_default().push(node));
    let mut outliers = Vec::new();
    for like in kinds.values() {
        for (index, gauge) in COSTS.iter().enumerate() {
            let figures: Vec<_> =
                like.iter().filter_map(|node| Some((*node, (*node.costs.get(index)?)?))).collect();
            outliers.extend(beyond(gauge, &figures).unwrap_or_default());
        }
    }
    outliers
}

fn beyond(gauge: &Gauge, figures: &[(&Entry, Metric)]) -> Option<Vec<Outlier>> {
    let of_all =
        |figure: &dyn Fn(Metric) -> f64| median(figures.iter().map(|(_, metric)| figure(*metric)).collect());
    let usual = of_all(&|metric| metric.value.0).filter(|_| figures.len() >= FEWEST)?;
    let spread = of_all(&|metric| (metric.value.0 - usual).abs())?;
    let limit = (usual + FAR * spread).max(of_all(&|metric| ends(metric).1)? + gauge.tolerance(usual));
    let outlier = |(node, figure): &(&Entry, Metric)| Outlier {
        hostname: node.hostname.clone(),
        metric: gauge.name,
        simulated: node.simulated,
        figure: *figure,
        median: Number(usual),
        like_nodes: figures.len(),
    };
    let mut outliers: Vec<_> =
        figures.iter().filter(|(_, metric)| ends(*metric).0 > limit).map(outlier).collect();
    outliers.sort_by(|one, other| other.figure.value.0.total_cmp(&one.figure.value.0));
    Some(outliers)
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
