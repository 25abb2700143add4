//! What a run will do, worked out from the options before anything starts.

pub mod cpu;
pub mod doctor;
pub mod gpu;
pub mod qualify;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Arm {
    Baseline,
    Profiled,
}
