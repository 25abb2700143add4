//! What a sweep has seen so far.

use super::Run;
use super::gpu::Evidence;
use crate::plan::gpu::Plan;

#[derive(Debug)]
pub struct SweepEvidence {
    pub run: Run,
    /// In the order in which they ran. Only the last can have been cut short.
    pub points: Vec<PointEvidence>,
}

#[derive(Debug)]
pub struct PointEvidence {
    /// Its place among the plan's.
    pub series: usize,
    pub plan: Plan,
    pub evidence: Evidence,
}
