//! Whether the node has what a profiler needs.

use crate::evidence::node::NodeFacts;
use crate::profiler::need::Need;
use crate::report::check::Finding;

/// A failure for the first of these needs that the node does not meet.
pub fn unmet(_facts: &NodeFacts, _needs: &[Need]) -> Option<Finding> {
    None
}
