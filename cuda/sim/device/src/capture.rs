//! A stream's part in making a graph.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use selftest_sim_core::lock;

use crate::engine::Launch;

pub struct Capture<W> {
    /// Apart from the launches, so that a stream that is not being captured takes no lock.
    active: AtomicBool,
    launches: Mutex<Vec<Launch<W>>>,
}

impl<W> Capture<W> {
    pub const fn idle() -> Self {
        Self { active: AtomicBool::new(false), launches: Mutex::new(Vec::new()) }
    }

    /// `None` if one has begun already.
    pub fn begin(&self) -> Option<()> {
        (!self.active.swap(true, Ordering::AcqRel)).then_some(())
    }

    /// `None` if none has begun.
    pub fn end(&self) -> Option<Vec<Launch<W>>> {
        self.active.swap(false, Ordering::AcqRel).then(|| std::mem::take(&mut *lock(&self.launches)))
    }

    pub fn is_active(&self) -> bool {
        self.active.load(Ordering::Acquire)
    }

    pub fn add(&self, launch: Launch<W>) {
        lock(&self.launches).push(launch);
    }
}
