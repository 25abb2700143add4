//! Every cause that a check can name. `docs/causes.md` is made from these entries.

use crate::report::check::{Basis, Diagnosis, Finding, Status};

/// One reason why a check does not pass, with its fix.
#[derive(Clone, Copy)]
pub struct Cause {
    pub id: &'static str,
    evidence: &'static str,
    pub basis: Basis,
    pub fix: &'static str,
}

pub fn all() -> Vec<Cause> {
    [
        host::ALL,
        agent::ALL,
        gpu::ALL,
        injection::ALL,
        launcher::ALL,
        workload::ALL,
        command::ALL,
        data::ALL,
        backend::ALL,
        cost::ALL,
        policy::ALL,
        run::ALL,
        stored::ALL,
        fleet::ALL,
    ]
    .concat()
}

impl Cause {
    /// What tells it from similar causes.
    pub fn evidence(self) -> &'static str {
        self.evidence.trim_start()
    }

    pub fn finding(self, status: Status, observed: impl Into<String>) -> Finding {
        let diagnosis = Diagnosis { cause: self.id, basis: self.basis, fix: self.fix.into() };
        Finding { status, observed: observed.into(), diagnosis: Some(diagnosis) }
    }

    pub fn fail(self, observed: impl Into<String>) -> Finding {
        self.finding(Status::Fail, observed)
    }

    pub fn warn(self, observed: impl Into<String>) -> Finding {
        self.finding(Status::Warn, observed)
    }

    pub fn skip(self, observed: impl Into<String>) -> Finding {
        self.finding(Status::Skip, observed)
    }

    pub fn inconclusive(self, observed: impl Into<String>) -> Finding {
        self.finding(Status::Inconclusive, observed)
    }
}

impl Finding {
    /// Replaces the cause's own fix, where the evidence allows a more exact one.
    #[must_use]
    pub fn with_fix(mut self, fix: impl Into<String>) -> Self {
        if let Some(diagnosis) = &mut self.diagnosis {
            diagnosis.fix = fix.into();
        }
        self
    }

    #[must_use]
    pub fn with_status(self, status: Status) -> Self {
        Self { status, ..self }
    }

    /// Marks a cause that is observed elsewhere as only fitting the evidence here.
    #[must_use]
    pub fn inferred(mut self) -> Self {
        if let Some(diagnosis) = &mut self.diagnosis {
            diagnosis.basis = Basis::Inferred;
        }
        self
    }

    pub fn cause(&self) -> Option<Cause> {
        all().into_iter().find(|cause| self.is(*cause))
    }

    pub fn is(&self, cause: Cause) -> bool {
        self.diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.cause == cause.id)
    }
}

/// An entry is its evidence, as a doc comment, and then its id, basis and fix.
macro_rules! causes {
    ($($(#[doc = $evidence:literal])+ $name:ident = $id:literal, $basis:ident, $fix:expr;)*) => {
        $($(#[doc = $evidence])+ pub const $name: super::Cause = super::Cause { id: $id, evidence: concat!($($evidence),+), basis: super::Basis::$basis, fix: $fix };)*

        pub(super) const ALL: &[super::Cause] = &[$($name),*];
    };
}

mod agent;
mod backend;
mod command;
mod cost;
mod data;
mod fleet;
mod gpu;
mod host;
mod injection;
mod launcher;
#[cfg(test)]
mod page;
mod policy;
mod run;
mod stored;
#[cfg(test)]
mod test_words;
mod workload;

pub use self::agent::*;
pub use self::backend::*;
pub use self::command::*;
pub use self::cost::*;
pub use self::data::*;
pub use self::fleet::*;
pub use self::gpu::*;
pub use self::host::*;
pub use self::injection::*;
pub use self::launcher::*;
pub use self::policy::*;
pub use self::run::*;
pub use self::stored::*;
pub use self::workload::*;
