//! What was found by trying things on the node.

#[derive(Debug, Clone, Default)]
pub struct NodeFacts {}
