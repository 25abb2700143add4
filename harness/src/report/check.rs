//! A check, and what it found.

use schemars::JsonSchema;
use serde::Serialize;

use super::Verdict;

pub use crate::check_id::CheckId;

// How a check came out.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Warn,
    Fail,
    Skip,
    Inconclusive,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Warn => "warn",
            Self::Fail => "fail",
            Self::Skip => "skip",
            Self::Inconclusive => "inconclusive",
        }
    }
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Fail => Self::Fail,
            Verdict::Inconclusive => Self::Inconclusive,
        }
    }
}

/// Whether a cause was seen, or only fits what was seen.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Observed,
    Inferred,
}

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Observed => "observed",
            Self::Inferred => "inferred",
        }
    }
}

// One question that a run answers, and whether the verdict depends on it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Check {
    #[schemars(with = "String")]
    pub id: CheckId,
    pub required: bool,
    #[serde(flatten)]
    pub finding: Finding,
}

// What a check saw, and why it did not pass.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Finding {
    pub status: Status,
    pub observed: String,
    /// `None` exactly for a pass.
    #[serde(flatten)]
    pub diagnosis: Option<Diagnosis>,
}

// The cause of a finding, and what to do about it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Diagnosis {
    pub cause: &'static str,
    pub basis: Basis,
    pub fix: String,
}

impl Finding {
    pub fn pass(observed: impl Into<String>) -> Self {
        Self { status: Status::Pass, observed: observed.into(), diagnosis: None }
    }

    /// The id of its cause, which is empty for a pass.
    pub fn cause_id(&self) -> &'static str {
        match &self.diagnosis {
            Some(diagnosis) => diagnosis.cause,
            None => "",
        }
    }

    /// Of several findings on one check, the one for which this is greatest stands.
    pub fn gravity(&self) -> u8 {
        match self.status {
            Status::Pass => 0,
            Status::Warn => 1,
            Status::Skip => 2,
            Status::Inconclusive => 3,
            Status::Fail => 4,
        }
    }

    /// Whether it is positive evidence.
    pub fn holds(&self) -> bool {
        matches!(self.status, Status::Pass | Status::Warn)
    }
}

/// The check that decides a verdict other than a pass: the first that failed, or else the first required one
/// that does not hold. One that was tried goes before one that was skipped because of it.
pub fn decisive(checks: &[Check]) -> Option<&Check> {
    if let Some(failed) = checks.iter().find(|check| check.finding.status == Status::Fail) {
        return Some(failed);
    }
    let unproven = checks.iter().filter(|check| check.required && !check.finding.holds());
    unproven.min_by_key(|check| check.finding.status == Status::Skip)
}
