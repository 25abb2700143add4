//! The trials of `--beside` on one workload.

use serde::{Deserialize, Serialize};

use super::profiler::Setup;
use super::trial::TrialRecord;

/// Each profiler alone, and then the two together. A trial is absent if the run did not get that far.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct BesideTrials {
    /// What was found out about the second profiler.
    pub setup: Setup,
    /// It is `None` on the CPU, where the run's own trial serves.
    pub main_alone: Option<TrialRecord>,
    pub second_alone: Option<TrialRecord>,
    pub meetings: Vec<Meeting>,
}

/// One trial with both.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Meeting {
    pub order: Order,
    pub trial: TrialRecord,
}

/// Which of the two started first.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Order {
    MainFirst,
    SecondFirst,
}

impl Order {
    pub fn arrange<T>(self, main: T, second: T) -> [T; 2] {
        match self {
            Self::MainFirst => [main, second],
            Self::SecondFirst => [second, main],
        }
    }
}

impl BesideTrials {
    pub fn iter(&self) -> impl Iterator<Item = &TrialRecord> {
        self.main_alone
            .iter()
            .chain(&self.second_alone)
            .chain(self.meetings.iter().map(|meeting| &meeting.trial))
    }
}

impl Meeting {
    /// The trial with only the profiler under test in it, and with only the second. A framework is no attachment, and
    /// has no record of its own.
    pub fn as_seen_by_each(&self) -> [TrialRecord; 2] {
        let main = usize::from(self.order == Order::SecondFirst && self.trial.profilers.len() > 1);
        [self.trial.as_seen_by(main), self.trial.as_seen_by(1 - main)]
    }
}
