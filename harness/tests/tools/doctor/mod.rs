//! Causes that `selftest doctor` names, staged for real.

mod node;
mod processes;

use std::path::Path;
use std::process::Command;

use crate::common::BINARY;
use crate::toolbox::{Missing, in_private, privileges};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    use self::{node as doctor_node, processes as doctor_processes};
    tests![
        doctor_node::a_healthy_node_gives_no_failure(),
        doctor_node::capabilities_and_seccomp_are_told_apart(),
        doctor_node::what_an_agent_needs_of_the_kernel(),
        doctor_node::what_a_launcher_needs(),
        doctor_node::locked_memory(),
        doctor_node::amd_devices(),
        doctor_node::the_real_driver_is_asked_and_makes_no_device_file(),
        doctor_node::real_nsys_whole_and_incomplete(),
        doctor_processes::a_process_is_judged_in_its_own_root(),
        doctor_processes::who_may_sample_pcs(),
        doctor_processes::another_user_s_process_is_not_called_healthy(),
        doctor_processes::an_agent_attached_or_kept_from_it(),
        doctor_processes::clue_flat_rss_hides_bpf_maps_and_past_kills(),
        doctor_processes::a_process_under_real_nsys(),
    ]
}

/// A script in private mounts, in `folder`, in which `$SELFTEST` is the executable.
fn staged(folder: &Path, script: &str) -> Result<Command, Missing> {
    privileges()?;
    let mut command = in_private(script)?;
    command.env("SELFTEST", BINARY).current_dir(folder);
    Ok(command)
}

const NO_CAPABILITIES: &str = "setpriv --bounding-set=-bpf,-perfmon,-sys_admin";
const WITH_TRACEFS: &str = "mount -t tracefs tracefs /sys/kernel/tracing";
