//! What any query says of delivery, whatever it asked about. Only a backend that answered can fail it.

use super::causes;
use crate::profiler::query::Subject;
use crate::record::query::{Arrival, AskError, Found, QueryRecord};
use crate::report::check::{Finding, Status};
use crate::report::metrics::Metric;
use crate::report::words::counted;
use crate::units::duration;

/// The finding on a query whose last ask got no answer, or whose answer says nothing of its subject.
pub fn unanswered(query: &QueryRecord) -> Option<Finding> {
    let Some(failure) = &query.failure else {
        return match query.found {
            Some(Found::NotKept) => Some(causes::NOT_APPLICABLE.skip(format!(
                "{} gives no total of {}",
                query.place,
                things(query)
            ))),
            Some(_) => None,
            None => Some(causes::NOT_REACHED.skip(format!("{} was not asked", query.place))),
        };
    };
    let cause = match failure {
        AskError::Unreachable(_) => causes::BACKEND_CANNOT_BE_REACHED,
        AskError::Refused(_) => causes::BACKEND_REFUSED,
        AskError::UnknownLayout(_) => causes::UNKNOWN_LAYOUT,
        AskError::Redirected(_) | AskError::Busy { .. } | AskError::Failed(_) | AskError::Unreadable(_) => {
            causes::QUERY_FAILED
        }
    };
    Some(cause.inconclusive(format!("{} {failure}; asked {}", query.place, counted(query.asks, "time"))))
}

/// The finding on a query that was answered, and found nothing of this run.
pub fn nothing(query: &QueryRecord) -> Option<Finding> {
    query.found.filter(|found| found.is_nothing())?;
    let observed = format!(
        "{} has no {} of {} after {}",
        query.place,
        things(query),
        query.names.join(" or "),
        duration(query.waited)
    );
    Some(match query.knows_node {
        Some(true) => {
            causes::BACKEND_LACKS_RUN.fail(format!("{observed}, though it has others from this node"))
        }
        Some(false) => {
            causes::BACKEND_LACKS_NODE.fail(format!("{observed}, and nothing at all from this node"))
        }
        None => causes::DATA_EMPTY.fail(observed),
    })
}

/// Adds when the output came to the finding on what it holds. Output that is right and late fails too.
pub fn with_arrival(query: &QueryRecord, mut finding: Finding) -> Finding {
    if finding.is(causes::DATA_LOST) {
        finding.observed += &format!("; {} had no more after {}", query.place, duration(query.waited));
        return finding;
    }
    let Some(after) = query.arrived_after.filter(|_| finding.status != Status::Fail) else { return finding };
    finding.observed += &format!("; there after {}", duration(after));
    if query.arrival == Arrival::Late {
        return causes::LATE.fail(format!(
            "{}, and it is allowed {}",
            finding.observed,
            duration(query.within)
        ));
    }
    finding
}

/// The longest that any of these took to arrive.
pub fn seconds_to_arrive<'a>(queries: impl IntoIterator<Item = &'a QueryRecord>) -> Option<Metric> {
    Metric::exact(queries.into_iter().filter_map(|query| query.arrived_after).max()?.as_secs_f64())
}

fn things(query: &QueryRecord) -> &'static str {
    match query.subject {
        Subject::Samples => "samples",
        Subject::Kernels => "kernels",
    }
}
