//! What a sweep vouches for, in words fit for a change request.

use super::narrow::{Bracket, CLOSE_ENOUGH};
use super::resources::{self, LIMIT_HEADROOM, REQUEST_HEADROOM, Usage};

use crate::plan::sweep::SeriesPlan;
use crate::report::metrics::Number;
use crate::report::sweep::{Point, Recommendation};
use crate::units::count;

/// What holds in each of these series. `None` if no rate does.
pub fn recommend(series: &[(&SeriesPlan, &Bracket)], simulated: bool) -> Option<Recommendation> {
    let (plans, brackets): (Vec<_>, Vec<_>) = series.iter().copied().unzip();
    let ceilings: Option<Vec<f64>> = brackets.iter().map(|bracket| bracket.ceiling()).collect();
    let rate = ceilings?.into_iter().reduce(f64::min)?;
    let floor = brackets.iter().filter_map(|bracket| bracket.floor()).reduce(f64::max);
    if floor.is_some_and(|floor| floor > rate) {
        return None;
    }

    let plan = &plans.first()?.plan;
    let launches = plan.profiler.launcher().is_some();
    let added: Usage = if launches { resources::library_and_launcher } else { resources::library };
    let agent = resources::needed(&brackets, rate, resources::agent).filter(|_| !launches);
    let added_to_workload = resources::needed(&brackets, rate, added);

    let held = || brackets.iter().flat_map(|bracket| &bracket.held);
    let tested = plan.memory_limit.map(|limit| limit.0 as f64);
    let agents_own =
        held().find_map(|point| point.metrics.agent_memory_limit_bytes).map(|limit| limit.value.0);
    let memory =
        match (tested, agents_own.or(agent.map(|it| it.limits.memory_bytes as f64)), added_to_workload) {
            (Some(limit), ..) => Some(format!("{} limit", with_article(&size(limit)))),
            (None, Some(limit), _) => Some(format!("{} agent limit", with_article(&size(limit)))),
            (None, None, added) => added
                .map(|it| format!("{} added to the workload's limit", size(it.limits.memory_bytes as f64))),
        };
    let range = match floor {
        Some(floor) if floor == rate => "at".into(),
        Some(floor) => format!("from {} up to", count(floor)),
        None => "up to".into(),
    };
    let range = format!("{range} {} kernels a second", count(rate));
    let complete = held().all(|point| point.delivery_checked);
    let planted = &plan.profiler.planted;
    let marks = [
        simulated.then(|| "simulated".into()),
        (!planted.is_empty()).then(|| format!("planted {}", planted.join(" "))),
    ];
    let marks = marks.into_iter().flatten().reduce(|all, mark| format!("{all}, {mark}"));
    let marks = marks.map(|marks| format!(" ({marks})")).unwrap_or_default();
    let sentence = format!(
        "{} {range} with {}{}{marks}.",
        if complete { "Complete" } else { "Within budget" },
        listed(&memory.into_iter().chain(conditions(&plans)).collect::<Vec<_>>(), "and"),
        if complete { "" } else { "; delivery not checked" },
    );

    let blocks = [("for the agent", agent), ("to add to the workload's own", added_to_workload)];
    let blocks: Vec<_> =
        blocks.into_iter().filter_map(|(whose, it)| Some(resources::block(whose, it?))).collect();
    let kubernetes = format!(
        "# Measured {range}{marks}.\n\
         # Requests are {REQUEST_HEADROOM} times what was measured, and limits {LIMIT_HEADROOM} times.\n{}",
        blocks.join("---\n")
    );
    Some(Recommendation {
        sentence,
        min_kernels_per_sec: floor.map(Number),
        max_kernels_per_sec: Number(rate),
        request_headroom: Number(REQUEST_HEADROOM),
        limit_headroom: Number(LIMIT_HEADROOM),
        agent,
        added_to_workload,
        kubernetes,
    })
}

/// What these series ran with.
pub fn conditions(series: &[&SeriesPlan]) -> Vec<String> {
    let any_of = |value: fn(&SeriesPlan) -> Option<String>| {
        let mut distinct = Vec::new();
        for value in series.iter().filter_map(|series| value(series)) {
            if !distinct.contains(&value) {
                distinct.push(value);
            }
        }
        (!distinct.is_empty()).then(|| listed(&distinct, "or"))
    };
    let shapes = any_of(|series| series.names_shape.then(|| series.pattern.shape.name().into()));
    let rates = any_of(|series| series.samples_per_sec.map(|rate| rate.to_string()));
    let modes = any_of(|series| Some(if series.plan.profiler.samples_pcs { "on" } else { "off" }.into()));
    let conditions = [
        shapes.map(|shapes| format!("{shapes} launches")),
        rates.map(|rates| format!("CPU sampling at {rates} Hz")),
        modes.map(|modes| format!("PC sampling {modes}")),
    ];
    conditions.into_iter().flatten().collect()
}

/// What is known above the rates that held.
pub fn beyond(bracket: &Bracket) -> String {
    let at = |point: &Point| {
        let rate = point.kernels_per_sec.map_or("Flat out".into(), |rate| format!("At {}/s", count(rate.0)));
        let why = point.check.iter().map(|check| format!(": {}", check.finding.observed));
        format!("{rate}, {}{}.", point.cause().unwrap_or_default(), why.collect::<String>())
    };
    let Some(highest) = bracket.held.last() else {
        let first = bracket.below.iter().find(|point| point.outcome.is_limit()).or(bracket.below.first());
        return first.map_or("Not measured.".into(), |point| format!("No rate held. {}", at(point)));
    };
    match (bracket.limit, bracket.open.first()) {
        (Some(limit), _) if limit.rate() / highest.rate() <= CLOSE_ENOUGH => at(limit),
        (Some(limit), _) => {
            format!("The limit is not narrowed down above {}/s. {}", count(highest.rate()), at(limit))
        }
        (None, Some(open)) => format!("No limit was found, and higher rates are unproven. {}", at(open)),
        (None, None) if highest.asked_kernels_per_sec.is_none() => {
            "No limit was found: it held flat out, and this workload launches no faster.".into()
        }
        (None, None) => format!("No limit was found: nothing above {}/s was tried.", count(highest.rate())),
    }
}

/// `a 64 MiB`, `an 80 MiB`
fn with_article(size: &str) -> String {
    let whole = size.split(['.', ' ']).next().unwrap_or_default();
    format!("{} {size}", if whole.starts_with('8') || ["11", "18"].contains(&whole) { "an" } else { "a" })
}

/// `a, b and c`
fn listed(items: &[String], conjunction: &str) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} {conjunction} {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// `1.5 GiB`, without the zeros of a measurement.
fn size(bytes: f64) -> String {
    let text = crate::units::bytes(bytes);
    match text.split_once(' ').filter(|(number, _)| number.contains('.')) {
        Some((number, unit)) => format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.')),
        None => text,
    }
}
