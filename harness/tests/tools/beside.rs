//! Real profilers beside our sampler, and beside each other.

use crate::common::{BINARY, Run, cpu, run};
use crate::toolbox::{Missing, in_private, privileges, profiler, real_nsys, slow, tool};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    use crate::beside;
    tests![
        beside::perf_and_our_sampler(),
        beside::nsys_and_our_sampler(),
        beside::nsys_is_not_judged_on_the_simulator(),
        beside::py_spy_and_our_sampler(),
        beside::py_spy_and_pytorch_s_own_profiler(),
    ]
}

fn meetings(run: &Run) -> usize {
    run.json()["meetings"].as_array().unwrap().len()
}

/// The path of this process, with a tool's folder before it.
fn path_with(tool: &std::path::Path) -> String {
    format!("{}:{}", tool.parent().unwrap().display(), std::env::var("PATH").unwrap())
}

fn beside_nsys(arguments: &str) -> Result<Run, Missing> {
    privileges()?;
    let mut command = in_private(&format!("exec \"$0\" {arguments} --json --beside nsys"))?;
    Ok(run(command.arg(BINARY).env("PATH", path_with(&real_nsys()?))))
}

pub fn perf_and_our_sampler() -> Result<(), Missing> {
    profiler("perf")?;
    assert_eq!(meetings(&run(&mut cpu("--beside perf")).exits(0).has("beside.works", "pass")), 2);
    Ok(())
}

pub fn nsys_and_our_sampler() -> Result<(), Missing> {
    slow()?;
    assert_eq!(meetings(&beside_nsys("cpu --duration 1s")?.exits(0).has("beside.works", "pass")), 1);
    Ok(())
}

pub fn nsys_is_not_judged_on_the_simulator() -> Result<(), Missing> {
    slow()?;
    beside_nsys("gpu --simulate --duration 500ms")?
        .exits(3)
        .has("beside.works", "inconclusive simulator.unsupported");
    Ok(())
}

/// Our sampler has no Python unwinder, so it is judged by its native stacks there.
pub fn py_spy_and_our_sampler() -> Result<(), Missing> {
    privileges()?;
    let mut command = cpu("--workload python --profiler py-spy --beside reference");
    let run = run(command.env("PATH", path_with(&tool("py-spy/bin/py-spy")?)));
    assert_eq!(meetings(&run.exits(0).has("beside.works", "pass")), 2);
    Ok(())
}

pub fn py_spy_and_pytorch_s_own_profiler() -> Result<(), Missing> {
    slow()?;
    privileges()?;
    let mut command = crate::common::isolated(BINARY);
    command.args("cpu --json --workload torch --profiler py-spy --beside framework --python".split(' '));
    command.arg(tool("torch/bin/python3")?).env("PATH", path_with(&tool("py-spy/bin/py-spy")?));
    let run = run(&mut command).exits(0).has("beside.works", "pass");
    assert_eq!(run.json()["meetings"][0]["sides"][1]["observed"], "it recorded all 25 matrix products");
    Ok(())
}
