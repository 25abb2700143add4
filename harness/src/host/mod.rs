//! Facts about the node and its processes, and what a run holds on the node.

pub mod agent_log;
pub mod cgroup;
pub mod child;
pub mod deadline;
pub mod doze;
pub mod environment;
pub mod examine;
pub mod facts;
pub mod fingerprint;
pub mod keeper;
pub mod meter;
pub mod node;
pub mod origin;
pub mod output;
pub mod processes;
pub mod run_folder;
pub mod survey;
pub mod tool;
