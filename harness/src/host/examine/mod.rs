//! Read-only looks at the node, processes and pods.

mod activity;
pub mod agent;
mod documents;
mod elf;
mod library;
pub mod node;
mod nvidia;
mod permissions;
pub mod pods;
pub mod proc;
mod root;
pub mod workload;
