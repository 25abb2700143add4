//! Tries what profilers need of the node.

use crate::evidence::node::NodeFacts;
use crate::profiler::need::Need;

pub fn examine(_needs: &[Need]) -> NodeFacts {
    NodeFacts::default()
}
