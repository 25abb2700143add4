//! Asks for a profiler's output until it has all arrived, or has had its time.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use selftest_capture::Trace;

use super::{Bounds, Question, Sought, question_for, tally};
use crate::delivery::secrets::mask_secrets;
use crate::host::deadline::{Deadline, pause};
use crate::profiler::query::{Place, Query};
use crate::record::query::{AgentStop, Arrival, AskError, Doubt, Found, QueryRecord};

/// The wait between two asks doubles from the first of these to the second.
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// One request may take as long as the output may take to arrive, within these.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A backend that has failed this often in a row is not asked again. A command may fail until its output is there.
const MOST_FAILURES: u32 = 5;

/// How much must have arrived for the output to be complete.
#[derive(Clone, Copy)]
pub struct Due {
    /// It is `None` where nothing is promised. The output is then complete when it has stopped growing.
    pub of_measured_work: Option<f64>,
    /// A total has this much more, of the warm-up.
    pub of_warm_up: f64,
    /// The rate by which time on a CPU is turned into samples.
    pub samples_per_sec: f64,
}

/// The asking about one subject in one trial.
pub struct Polling {
    question: Box<dyn Question>,
    is_of_backend: bool,
    sought: Sought,
    due: Due,
    work_ended: Instant,
    wait: Duration,
    failures: u32,
    trace: Option<Trace>,
    pub record: QueryRecord,
}

pub fn unix_seconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl Polling {
    pub fn new(query: &Query, sought: Sought, due: Due, work_ended: Instant) -> Self {
        let record = QueryRecord {
            subject: sought.subject,
            place: query.place.to_string(),
            names: sought.names.clone(),
            asks: 0,
            within: query.within,
            waited: Duration::ZERO,
            found: None,
            arrival: Arrival::Incomplete,
            arrived_after: None,
            failure: None,
            knows_node: None,
            agent_stop: AgentStop::AfterWaiting,
            warm_up: Duration::ZERO,
            doubt: None,
        };
        Self {
            question: question_for(&query.place),
            is_of_backend: matches!(query.place, Place::Backend(_)),
            sought,
            due,
            work_ended,
            wait: FIRST_WAIT,
            failures: 0,
            trace: None,
            record,
        }
    }

    /// Returns when the agent that we started may be stopped. One that sends as it goes may drop the rest then.
    pub fn before_stop(&mut self, when: AgentStop, deadline: &Deadline) {
        self.ask(deadline);
        if when == AgentStop::Early && self.record.found.is_none_or(Found::is_nothing) {
            self.record.agent_stop = AgentStop::Early;
        } else {
            self.ask_again_until(self.work_ended + self.record.within, deadline);
        }
    }

    /// Gives the record, and the stacks of the last answer. The output has its time from `since` on.
    pub fn finish(mut self, since: Instant, deadline: &Deadline) -> (QueryRecord, Option<Trace>) {
        let due_by = since + self.record.within;
        self.wait = FIRST_WAIT;
        let must_rest = matches!(self.record.failure, Some(AskError::Busy { .. }));
        if self.is_worth_asking(deadline) && !must_rest {
            self.ask(deadline);
        }
        self.ask_again_until(due_by, deadline);
        // Only by waiting on can late output be told from output that is lost.
        if self.record.arrival == Arrival::Incomplete && self.record.found.is_some() {
            self.ask_again_until(due_by + self.record.within / 2, deadline);
            if self.record.arrival == Arrival::InTime {
                self.record.arrival = Arrival::Late;
            }
        }
        if self.record.failure.is_none() && self.record.found.is_some_and(Found::is_nothing) {
            let bounds = self.bounds(deadline);
            self.record.knows_node = self.question.knows_node(&self.sought, bounds);
        }
        if self.sought.has_common_names() && !self.question.keeps_nodes_apart() {
            self.record.doubt.get_or_insert(Doubt::OtherNodes);
        }
        if let Some(trace) = &mut self.trace {
            mask_secrets(trace);
        }
        (self.record, self.trace)
    }

    fn is_worth_asking(&self, deadline: &Deadline) -> bool {
        let is_hopeless = match self.record.failure {
            Some(AskError::Refused(_) | AskError::Redirected(_) | AskError::UnknownLayout(_)) => true,
            Some(AskError::Busy { .. }) | None => false,
            Some(_) => self.is_of_backend && self.failures >= MOST_FAILURES,
        };
        self.record.arrival == Arrival::Incomplete && !is_hopeless && deadline.stop().is_none()
    }

    /// The last ask is made at `end`, unless the backend has asked to be left alone for longer.
    fn ask_again_until(&mut self, end: Instant, deadline: &Deadline) {
        while self.is_worth_asking(deadline) && Instant::now() < end {
            let mut next = end.min(Instant::now() + with_jitter(self.wait));
            self.wait = LONGEST_WAIT.min(self.wait * 2);
            if let Some(AskError::Busy { retry_after: Some(rest), .. }) = self.record.failure {
                next = next.max(Instant::now() + rest);
            }
            if next > end {
                return;
            }
            while Instant::now() < next {
                if deadline.stop().is_some() {
                    return;
                }
                pause();
            }
            self.ask(deadline);
        }
    }

    fn bounds<'a>(&self, deadline: &'a Deadline) -> Bounds<'a> {
        Bounds { timeout: self.record.within.clamp(SHORTEST_TIMEOUT, LONGEST_TIMEOUT), deadline }
    }

    fn ask(&mut self, deadline: &Deadline) {
        // A backend may date a profile by its arrival, and a second that has begun must be in the span.
        self.sought.values.end = unix_seconds() + 1;
        self.record.asks += 1;
        let bounds = self.bounds(deadline);
        let answer = self.question.ask(&self.sought, bounds);
        self.record.waited = self.work_ended.elapsed();
        let tally = match answer {
            Ok(answer) => tally::of(answer, &self.sought, self.due.samples_per_sec, self.is_of_backend),
            Err(error) => {
                log::info!("{} {error}", self.record.place);
                self.failures += 1;
                self.record.failure = Some(error);
                return;
            }
        };
        log::info!("{} has {:?}", self.record.place, tally.found);
        let has_changed = self.record.found != Some(tally.found);
        if has_changed && !tally.found.is_nothing() && tally.found != Found::NotKept {
            self.record.arrived_after = Some(self.record.waited);
        }
        if self.is_complete(tally.found, has_changed) {
            self.record.arrival = Arrival::InTime;
        }
        self.failures = 0;
        self.record.failure = None;
        self.record.found = Some(tally.found);
        self.trace = tally.trace;
    }

    fn is_complete(&self, found: Found, has_changed: bool) -> bool {
        match (found, self.due.of_measured_work) {
            (Found::NotKept, _) => true,
            (Found::Stacks(samples), Some(due)) => samples as f64 >= due,
            (Found::Total(total), Some(due)) => total as f64 >= due + self.due.of_warm_up,
            _ => !found.is_nothing() && !has_changed,
        }
    }
}

/// Up to half as long again, so that nodes which began together do not go on asking together.
fn with_jitter(wait: Duration) -> Duration {
    let chance = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
    wait.mul_f64(1.0 + chance / 2.0)
}
