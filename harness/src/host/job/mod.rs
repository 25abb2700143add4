//! Starts a user's own command and follows it from outside. Nothing in here ties its life to ours.
//!
//! Our child is the [`parent`], which starts the launcher if there is one, and that starts the [`gate`]. The gate waits
//! until the profiler is ready, and then becomes the command.

pub mod family;
pub mod gate;
pub mod inside;
pub mod parent;
pub mod signals;
