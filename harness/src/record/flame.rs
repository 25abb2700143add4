//! A flame graph, cut down to what can be seen in a picture.

use serde::{Deserialize, Serialize};

/// The boxes of one graph. Their unit is the graph's own, such as samples.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Flame {
    pub total: u64,
    pub boxes: Vec<FlameBox>,
}

/// One function at one place in the stacks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FlameBox {
    pub name: String,
    /// A root is at zero.
    pub depth: u32,
    pub start: u64,
    pub width: u64,
}
