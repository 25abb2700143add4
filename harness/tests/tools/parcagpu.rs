//! parcagpu, another party's CUPTI library, unchanged on the stand-ins. `SELFTEST_PARCAGPU` names a build of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use object::{Object, ObjectSection};
use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::workload::{Api, Kernel, Shape};

use crate::common::job::{job, part, work};
use crate::common::{compile, run, scratch, simulated};
use crate::toolbox::{Missing, privileges, unpacked};

/// It records nothing until a tracer raises the semaphores of its probes. This library raises them, in place of
/// its agent, and sends its log to standard output.
const AS_IF_TRACED: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>
int InitializeInjection(void) {
  int (*initialise)(void) = dlsym(dlopen(LIBRARY, RTLD_NOW), "InitializeInjection");
  Dl_info library;
  if (!dladdr(initialise, &library)) return 0;
  memset((char *)library.dli_fbase + SEMAPHORES, 1, SEMAPHORE_BYTES);
  dup2(1, 2);
  return initialise();
}"#;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    use crate::parcagpu;
    tests![
        parcagpu::it_passes_with_kernels_and_with_graphs(),
        parcagpu::it_is_seen_sampling_at_the_described_rate(),
        parcagpu::it_matches_each_record_with_its_launch(),
        parcagpu::it_reads_the_samples_of_the_known_kernel(),
    ]
}

fn library() -> Result<PathBuf, Missing> {
    let path = std::env::var_os("SELFTEST_PARCAGPU")
        .ok_or(Missing::Optional("SELFTEST_PARCAGPU is not set".into()))?;
    Ok(Path::new(&path).canonicalize().unwrap())
}

/// Its debug log of 100 launch calls, with no limit on their rate.
fn traced(shape: Shape, kernel: Kernel, variables: &[(&str, &str)]) -> Result<String, Missing> {
    let library = library()?;
    let (bytes, (folder, parts)) = (fs::read(&library).unwrap(), unpacked());
    let file = object::File::parse(&*bytes).unwrap();
    let semaphores = file.section_by_name(".probes").unwrap();
    let (path, address, size) = (
        format!("-DLIBRARY=\"{}\"", library.display()),
        format!("-DSEMAPHORES={}", semaphores.address()),
        format!("-DSEMAPHORE_BYTES={}", semaphores.size()),
    );
    let tracer =
        compile(AS_IF_TRACED, folder.path().join("tracer.so"), &["-shared", "-fPIC", &path, &address, &size]);

    let mut command = part(&parts.workload, &parts);
    command.env(INJECTION_VARIABLE, tracer).env("SELFTEST_SIM", "counters-open").env("PARCAGPU_DEBUG", "1");
    command.env("PARCAGPU_RATE_LIMIT", "1e9").env("PARCAGPU_GRAPH_RATE_LIMIT", "1e9");
    let log =
        work(command.envs(variables.iter().copied()), &job(Api::Cuda, shape, kernel, 100)).unwrap().stdout;
    let complaint =
        log.lines().find(|line| ["caught", "failed", "Failed"].iter().any(|word| line.contains(word)));
    assert_eq!(complaint, None);
    Ok(log)
}

fn lines_with(log: &str, words: &[&str]) -> usize {
    log.lines().filter(|line| words.iter().all(|word| line.contains(word))).count()
}

fn it_passes_with_kernels_and_with_graphs() -> Result<(), Missing> {
    for shape in ["steady", "graph"] {
        let run = run(simulated(&format!("--shape {shape} --inject")).arg(library()?));
        run.exits(0).has("gpu.injected", "pass").has("gpu.intercepted", "pass");
    }
    Ok(())
}

/// The description is parca's without its agent, which would sample the whole system.
fn it_is_seen_sampling_at_the_described_rate() -> Result<(), Missing> {
    let (library, folder) = (library()?, scratch());
    privileges()?;
    let parca = include_str!("../../src/profiler/builtin/parca.toml");
    let (description, switch) =
        (folder.path().join("library.toml"), parca.find("[pc_sampling_env]").unwrap());
    fs::write(&description, format!("name = 'it'\nkind = 'agent'\nunwinds = 'dwarf'\n{}", &parca[switch..]))
        .unwrap();
    let sampled = |shape| {
        let mut command = simulated(&format!("--shape {shape} --pc-sampling on --profiler"));
        run(command.arg(&description).arg("--inject").arg(&library))
    };
    sampled("steady").exits(0).has("gpu.pc-sampling", "pass");
    // It samples in the serialised mode, in which every fetch for a graph is empty.
    sampled("graph").exits(3).has("gpu.pc-sampling", "inconclusive injection.unverifiable");
    Ok(())
}

fn it_matches_each_record_with_its_launch() -> Result<(), Missing> {
    let log = traced(Shape::Steady, Kernel::Tick, &[])?;
    assert_eq!(lines_with(&log, &["Kernel activity: graphId=0 ", "name=selftest_tick_"]), 100, "{log}");
    let log = traced(Shape::Graph { kernels: 4 }, Kernel::Tick, &[])?;
    assert_eq!(lines_with(&log, &["Kernel activity: graphId=1 ", "name=selftest_tick_"]), 400, "{log}");
    Ok(())
}

fn it_reads_the_samples_of_the_known_kernel() -> Result<(), Missing> {
    let always = [("PARCAGPU_PC_SAMPLING_RATE", "5000")];
    let log = traced(Shape::Steady, Kernel::Spin(Duration::from_micros(100)), &always)?;
    assert_eq!(lines_with(&log, &["Module 0x", "loaded (new)"]), 1, "{log}");
    assert!(lines_with(&log, &["func=selftest_spin"]) > 0, "{log}");
    Ok(())
}
