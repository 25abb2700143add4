//! Which checks changed, and whether for the worse.

use super::baseline::COMPARED;
use crate::report::comparison::{Change, CheckChange};
use crate::stored::{Check, Status};
use crate::text::masked;

pub fn changes(run: Option<&str>, before: &[Check], after: &[Check]) -> Vec<CheckChange> {
    // How a report compared with its own baseline is no result of the node's.
    let mut seen = std::collections::HashSet::from([COMPARED.name()]);
    let ids = after.iter().chain(before).map(|check| &*check.id).filter(|id| seen.insert(id));
    let changed = |id: &str| {
        let (before, after) = (worst(before, id), worst(after, id));
        let change = change(before, after);
        (change != Change::Same).then(|| CheckChange {
            run: run.map(Into::into),
            id: id.into(),
            change,
            before: before.map(state),
            after: after.map(state),
            observed: after.and_then(|check| check.observed.as_deref()).map(masked),
        })
    };
    ids.filter_map(changed).collect()
}

fn worst<'a>(checks: &'a [Check], id: &str) -> Option<&'a Check> {
    let order = [Status::Fail, Status::Inconclusive, Status::Warn, Status::Pass, Status::Skip];
    order.into_iter().find_map(|status| checks.iter().find(|check| check.id == id && check.status == status))
}

fn change(before: Option<&Check>, after: Option<&Check>) -> Change {
    use Status::{Fail, Inconclusive, Pass, Skip, Warn};
    let status = |check: Option<&Check>| check.map_or(Skip, |check| check.status);
    let required = after.or(before).is_some_and(|check| check.required != Some(false));
    match (status(before), status(after)) {
        (Pass, Pass) | (Skip, Skip) => Change::Same,
        _ if before.map(state) == after.map(state) => Change::Same,
        (Fail, Fail) => Change::Different,
        (_, Fail) => Change::Worse,
        (Pass | Warn, Skip | Inconclusive) if required => Change::Unproven,
        (Fail, Pass | Warn) | (Warn | Inconclusive, Pass) => Change::Better,
        _ => Change::Different,
    }
}

fn state(check: &Check) -> String {
    let cause = check.cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default();
    format!("{:?}", check.status).to_lowercase() + &cause
}
