//! A stream's part in making a graph.

use std::sync::Mutex;

use selftest_sim_core::lock;

use crate::engine::Launch;

/// The launches so far, while a graph is being captured.
pub struct Capture<W>(Mutex<Option<Vec<Launch<W>>>>);

impl<W> Capture<W> {
    pub const fn idle() -> Self {
        Self(Mutex::new(None))
    }

    /// `None` if one has begun already.
    pub fn begin(&self) -> Option<()> {
        let mut captured = lock(&self.0);
        captured.is_none().then(|| *captured = Some(Vec::new()))
    }

    /// `None` if none has begun.
    pub fn end(&self) -> Option<Vec<Launch<W>>> {
        lock(&self.0).take()
    }

    pub fn is_active(&self) -> bool {
        lock(&self.0).is_some()
    }

    /// Keeps the launch for the graph, or gives it back to be run.
    pub fn divert(&self, launch: Launch<W>) -> Option<Launch<W>> {
        let mut captured = lock(&self.0);
        let Some(captured) = captured.as_mut() else { return Some(launch) };
        captured.push(launch);
        None
    }
}
