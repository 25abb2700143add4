//! Tests that need something from outside: NVIDIA's own artefacts, a real profiler, root, or a namespace.
//!
//! One whose tool is missing is skipped with the reason. Under `CI=true` it fails.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "helpers of tests")]

macro_rules! tests {
    ($($module:ident::$test:ident($($argument:literal)?),)*) => {
        vec![$(crate::trial(
            concat!(stringify!($module), "::", stringify!($test) $(, "::cuda_", $argument)?),
            || $module::$test($($argument)?),
        )),*]
    };
}

mod agents;
mod backends;
mod beside;
mod broken;
mod ci_gpu;
#[path = "../common/mod.rs"]
mod common;
mod contract;
mod controls;
mod crash;
mod doctor;
mod driver;
mod exporter;
mod guests;
mod guides;
mod hip;
mod inspect;
mod jobs;
mod kernels;
mod layouts;
mod machine;
mod memory;
mod nsys;
mod parcagpu;
mod python;
mod rocprof;
mod samplers;
mod schema;
mod symbols;
mod toolbox;

use libtest_mimic::{Arguments, Completion, Trial};

use crate::toolbox::Missing;

fn main() -> std::process::ExitCode {
    let tests = tests![
        agents::uprobes_prove_what_the_forwarder_cannot(),
        agents::zymtrace_is_found_by_name_and_held_to_its_log(),
        agents::an_oom_killed_agent_is_named(),
        agents::the_real_opentelemetry_agent_in_a_guest(),
        samplers::the_reference_passes_every_shape(),
        samplers::each_planted_fault_is_caught(),
        samplers::gpu_shows_the_cpu_checks(),
        samplers::a_sampler_that_cannot_run_fails_no_node(),
        samplers::inside_a_pid_namespace(),
        samplers::perf_with_dwarf_and_frame_pointers(),
        samplers::perf_without_privileges_is_judged_by_its_output(),
        samplers::perf_that_cannot_reach_the_root(),
        samplers::perf_under_a_tmpdir_that_is_not_ascii(),
        samplers::perf_with_no_locked_memory(),
        samplers::bpftrace(),
        samplers::libbpf_alone_and_beside_another(),
        contract::the_simulator_satisfies_the_client(12),
        contract::the_simulator_satisfies_the_client(13),
        contract::a_library_linked_to_real_cupti_works_on_the_simulator(12),
        contract::a_library_linked_to_real_cupti_works_on_the_simulator(13),
        contract::real_cupti_on_the_simulator_is_inconclusive(12),
        driver::injection_cases_on_the_real_driver(),
        driver::injection_cases_on_the_simulator(),
        driver::the_real_driver_loads_our_library_which_finds_cupti(12),
        driver::the_real_driver_loads_our_library_which_finds_cupti(13),
        driver::the_real_driver_without_a_device_is_exit_3(),
        kernels::ptxas_assembles_them(12),
        kernels::ptxas_assembles_them(13),
        kernels::the_ptx_is_what_the_source_compiles_to(),
        layouts::the_header_lists_the_rust_layouts(),
        machine::a_noexec_temporary_folder_is_worked_around(),
        machine::a_terminal_gets_a_bar_and_colour_unless_no_color(),
        schema::real_reports_of_every_command_are_valid(),
        symbols::the_driver_has_all_that_the_stand_in_has(),
        symbols::cupti_has_all_that_the_stand_in_has(12),
        symbols::cupti_has_all_that_the_stand_in_has(13),
        symbols::nvml_declares_all_that_the_stand_in_has(12),
        symbols::nvml_declares_all_that_the_stand_in_has(13),
    ];
    let tests = [
        tests,
        backends::tests(),
        beside::tests(),
        broken::tests(),
        ci_gpu::tests(),
        controls::tests(),
        crash::tests(),
        doctor::tests(),
        exporter::tests(),
        guests::tests(),
        guides::tests(),
        hip::tests(),
        inspect::tests(),
        jobs::tests(),
        memory::tests(),
        nsys::tests(),
        parcagpu::tests(),
        python::tests(),
        rocprof::tests(),
    ]
    .into_iter()
    .flatten()
    .collect();
    // One at a time: a program that one thread is unpacking cannot be run while another thread forks.
    libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, tests).exit_code()
}

fn trial(name: &str, test: impl FnOnce() -> Result<(), Missing> + Send + 'static) -> Trial {
    Trial::ignorable_test(name, move || match test() {
        Ok(()) => Ok(Completion::Completed),
        Err(Missing::Optional(reason)) => Ok(Completion::ignored_with(reason)),
        Err(Missing::Needed(reason)) if std::env::var("CI").is_ok_and(|value| value == "true") => {
            Err(reason.into())
        }
        Err(Missing::Needed(reason)) => Ok(Completion::ignored_with(reason)),
    })
}
