//! Why a process has no GPU profile.

mod ancestry;
mod injection;
mod work;

use super::{Findings, PcSampling, Weight, counters, unreadable};
use crate::judge::causes;
use crate::profiler::candidates::{CandidateProfilers, file_name, is_on};
use crate::record::doctor::process::{ExaminedProcess, ProcessDetails};
use crate::report::check::{Finding, Status};

/// The first driver for CUDA 13.
const DRIVER_FOR_13: u32 = 580;

/// The process, with the profilers that might be meant for it.
#[derive(Clone, Copy)]
struct Target<'a> {
    candidates: &'a CandidateProfilers,
    process: &'a ExaminedProcess,
    details: &'a ProcessDetails,
}

impl<'a> Target<'a> {
    /// The first mapped file whose name starts with this.
    fn mapped(self, start: &str) -> Option<&'a str> {
        self.details.mapped.iter().map(String::as_str).find(|file| file_name(file).starts_with(start))
    }
}

pub fn judge(
    findings: &mut Findings,
    candidates: &CandidateProfilers,
    process: &ExaminedProcess,
    pc_sampling: PcSampling,
) {
    let who = format!("pid {}, {}", process.pid, process.name);
    let Some(details) = &process.details else {
        let observed = format!(
            "the environment, root and mappings of {who}, which runs as uid {}",
            process.credentials.uid
        );
        return findings.require("process.readable", unreadable(&observed));
    };
    let target = Target { candidates, process, details };
    let so_far = if details.has_touched_gpu { "" } else { ", which has not touched the GPU yet" };
    findings.if_passed.push(format!("nothing stands in the way of profiling {who}{so_far}"));
    // Whatever else is amiss in a client has no bearing on the profile that is wanted.
    if let Some(finding) = work::of_client(target) {
        return findings.require("process.work", finding);
    }
    ancestry::judge(findings, target);
    if let Some(finding) = work::of_parent(target) {
        findings.require("process.work", finding);
    }
    if let Some(finding) = driver(target) {
        findings.require("process.driver", finding);
    }
    injection::judge(findings, target);
    let weight = if pc_sampling == PcSampling::Wanted { Weight::Required } else { Weight::Optional };
    findings.add("process.pc-sampling", weight, pc_switch(target, pc_sampling));
}

fn driver(target: Target) -> Option<Finding> {
    let driver = target.mapped("libcuda.so")?;
    let is_stub = |file: &&String| file.contains("/stubs/") && file_name(file).starts_with("libcuda.so");
    if let Some(stub) = target.details.mapped.iter().find(is_stub) {
        return Some(causes::STUB_LIBRARY.fail(format!("it has mapped {stub}")));
    }
    // A number below 100 is that of the library's interface, as in `libcuda.so.1`, and not of the driver.
    let is_before_13 =
        first_version_number(driver).is_some_and(|release| (100..DRIVER_FOR_13).contains(&release));
    if is_before_13
        && let Some(cupti) = target.mapped("libcupti.so")
        && is_cupti_for_13(cupti)
    {
        let observed = format!("{cupti} is for CUDA 13, and {} is not", file_name(driver));
        return Some(causes::CUPTI_TOO_NEW.fail(observed));
    }
    Some(Finding::pass(driver))
}

/// For `libcuda.so.550.54` it is 550.
fn first_version_number(library: &str) -> Option<u32> {
    let (_, version) = file_name(library).split_once(".so.")?;
    version.split('.').next()?.parse().ok()
}

/// A wheel names the file by its CUDA release, and a toolkit by its year. CUDA 13 came with 2025.3.
fn is_cupti_for_13(library: &str) -> bool {
    match first_version_number(library) {
        Some(2025) => !["2025.1", "2025.2"].iter().any(|older| file_name(library).contains(older)),
        Some(13..2000 | 2026..) => true,
        _ => false,
    }
}

fn pc_switch(target: Target, pc_sampling: PcSampling) -> Finding {
    let Some(variables) = &target.details.variables else {
        return causes::NOT_OBSERVABLE.skip("it has written over its environment");
    };
    let is_wanted = pc_sampling == PcSampling::Wanted;
    let switches: Vec<_> = target.candidates.pc_switches().collect();
    let is_switched_on =
        switches.iter().any(|switch| variables.get(*switch).is_some_and(|value| is_on(value)));
    let usable = counters::usable(&target.process.counters, &target.process.credentials);
    if is_switched_on || is_wanted && switches.is_empty() {
        return usable;
    }
    let status = if is_wanted { Status::Fail } else { Status::Skip };
    let besides = if usable.is(causes::ADMIN_ONLY) { ", and it lacks the capability" } else { "" };
    causes::NOT_REQUESTED.finding(status, format!("its switch is off{besides}"))
}
