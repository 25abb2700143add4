//! The executable as a user runs it, on the simulator.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "helpers of tests")]

mod agents;
mod bad_input;
#[path = "../common/mod.rs"]
mod common;
mod doctor;
mod guest;
mod healthy;
mod hip;
mod html;
mod inject;
mod inspect;
mod node;
mod planted;
mod sweep;
