//! `selftest inspect`, on what real profilers wrote.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{BINARY, Run, compile, isolated, repository, run, scratch};
use crate::toolbox::{DENY_PERF_EVENTS, Missing, in_private, profiler, real_nsys};

const SPIN: &str = "
#include <time.h>
volatile long turns;
__attribute__((noinline)) void known_leaf(void) { for (int i = 0; i < 1000000; i++) turns++; }
int main(void) { for (clock_t until = clock() + CLOCKS_PER_SEC / 2; clock() < until;) known_leaf(); }";

pub fn tests() -> Vec<libtest_mimic::Trial> {
    use crate::inspect;
    tests![
        inspect::a_healthy_nsys_report(),
        inspect::nsys_under_seccomp(),
        inspect::nsys_on_a_static_program(),
        inspect::nsys_without_its_injection_library(),
        inspect::nsys_without_its_importer(),
        inspect::nsys_on_a_client_of_the_real_worker(),
        inspect::real_exports_with_kernels(),
        inspect::perf_data(),
    ]
}

/// A folder with `spin` in it, where nsys has run.
struct Staged {
    folder: TempDir,
    nsys: PathBuf,
}

impl Staged {
    fn new() -> Result<Self, Missing> {
        let staged = Self { folder: scratch(), nsys: real_nsys()? };
        compile(SPIN, staged.path("spin"), &[]);
        Ok(staged)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// In a PID namespace too, whose end is the end of nsys's daemon.
    fn script(self, script: &str) -> Result<Self, Missing> {
        let mut command = in_private(
            "exec timeout -s KILL 120 unshare --pid --fork --kill-child --mount-proc sh -ec \"$SCRIPT\"",
        )?;
        command.current_dir(self.folder.path()).env("TMPDIR", self.folder.path());
        run(command.env("NSYS", &self.nsys).env("SCRIPT", script).env("PLACE", "in-the-environment"))
            .exits(0);
        Ok(self)
    }

    /// With a copy of nsys, made of links, that lacks this file.
    fn without(self, file: &str) -> Result<Self, Missing> {
        self.script(&format!(
            "cp -as \"$(realpath \"${{NSYS%/*/*}}\")\" host
             cp --remove-destination \"$NSYS\" host/target-linux-x64/nsys
             rm host/*/{file}
             host/target-linux-x64/nsys profile -o report ./spin"
        ))
    }

    fn inspect(&self, name: &str) -> Run {
        run(isolated(BINARY)
            .args(["inspect", "--json"])
            .arg(self.path(name))
            .arg("--profiler-path")
            .arg(&self.nsys))
    }

    #[track_caller]
    fn assert_cause(&self, name: &str, check: &str, cause: &str) {
        let run = self.inspect(name).exits(1);
        assert_eq!(run.json()["summary"], format!("{check} failed: {cause}"), "{}", run.stdout);
    }
}

fn inspected(file: &Path) -> Run {
    run(isolated(BINARY).args(["inspect", "--json"]).arg(file))
}

fn busiest(run: &Run) -> Value {
    run.json()["inspection"]["processes"][0].clone()
}

fn a_healthy_nsys_report() -> Result<(), Missing> {
    let staged =
        Staged::new()?.script("\"$NSYS\" profile -o report ./spin; mv report.nsys-rep '100%p.bin'")?;
    let run = staged.inspect("100%p.bin").exits(0).has("file.injected", "pass").has("file.work", "pass");
    assert_eq!(busiest(&run)["top_functions"][0]["name"], "known_leaf");
    assert!(!run.stdout.contains("in-the-environment"));

    let bytes = fs::read(staged.path("100%p.bin")).unwrap();
    fs::write(staged.path("cut"), &bytes[..bytes.len() / 2]).unwrap();
    assert!(staged.inspect("cut").exits(2).stderr.contains("truncated"));
    Ok(())
}

fn nsys_under_seccomp() -> Result<(), Missing> {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    if level.trim().parse::<i32>().unwrap() > 2 {
        return Err(Missing::Optional("at this paranoid level a report cannot single out seccomp".into()));
    }
    let staged = Staged::new()?;
    compile(DENY_PERF_EVENTS, staged.path("deny"), &[]);
    let staged = staged.script("./deny \"$NSYS\" profile -o report ./spin")?;
    staged.assert_cause("report.nsys-rep", "file.samples", "access.seccomp");
    Ok(())
}

fn nsys_on_a_static_program() -> Result<(), Missing> {
    let staged = Staged::new()?;
    compile(SPIN, staged.path("static"), &["-static"]);
    let staged = staged.script(
        "\"$NSYS\" profile -o sampled ./static
         \"$NSYS\" profile -o blank --sample=none --cpuctxsw=none ./static",
    )?;
    staged.assert_cause("blank.nsys-rep", "file.injected", "launcher.static-binary");
    // Without the program to look at, only samples can tell.
    fs::remove_file(staged.path("static")).unwrap();
    staged.assert_cause("sampled.nsys-rep", "file.injected", "launcher.static-binary");
    staged.assert_cause("blank.nsys-rep", "file.injected", "unknown");
    Ok(())
}

fn nsys_without_its_injection_library() -> Result<(), Missing> {
    let staged = Staged::new()?.without("libToolsInjection64.so")?;
    let run =
        staged.inspect("report.nsys-rep").exits(1).has("file.injected", "fail launcher.incomplete-install");
    assert_eq!(run.check("file.injected")["basis"], "observed");
    fs::remove_dir_all(staged.path("host")).unwrap();
    staged.assert_cause("report.nsys-rep", "file.injected", "launcher.incomplete-install");
    Ok(())
}

fn nsys_without_its_importer() -> Result<(), Missing> {
    Staged::new()?.without("QdstrmImporter")?.assert_cause(
        "report.qdstrm",
        "file.data",
        "launcher.incomplete-install",
    );
    Ok(())
}

fn nsys_on_a_client_of_the_real_worker() -> Result<(), Missing> {
    let staged = Staged::new()?.script(
        "mkfifo request answer
         (read line < request; ./spin; sleep 2; echo > answer) &
         \"$NSYS\" profile -o report sh -c 'echo > request; cat answer'",
    )?;
    staged.assert_cause("report.nsys-rep", "file.work", "launcher.not-parent");
    Ok(())
}

fn real_exports_with_kernels() -> Result<(), Missing> {
    let folder =
        std::env::var_os("SELFTEST_SAMPLES").map_or(repository("../shared/samples/nsys"), PathBuf::from);
    let exports: [(_, &[_]); 2] = [
        ("rtx3080-two-kernels.sqlite", &[(91186, 2)]),
        ("h100-two-processes.sqlite", &[(111, 1721), (112, 1721)]),
    ];
    for (name, expected) in exports {
        if !folder.join(name).exists() {
            return Err(Missing::Optional(format!(
                "{name} is not in {}; set SELFTEST_SAMPLES",
                folder.display()
            )));
        }
        let report = inspected(&folder.join(name)).exits(0).has("file.kernels", "pass").json();
        let processes = report["inspection"]["processes"].as_array().unwrap().iter();
        let kernels =
            processes.map(|process| (process["pid"].as_u64().unwrap(), process["kernels"].as_u64().unwrap()));
        assert_eq!(kernels.collect::<Vec<_>>(), expected);
    }
    Ok(())
}

fn perf_data() -> Result<(), Missing> {
    profiler("perf")?;
    let folder = scratch();
    let (spin, data) = (compile(SPIN, folder.path().join("spin"), &[]), folder.path().join("recording"));
    run(isolated("perf")
        .args(["record", "-N", "-g", "-e", "cpu-clock", "-F", "199", "-o"])
        .args([&data, &spin]))
    .exits(0);
    assert_eq!(busiest(&inspected(&data).exits(0))["top_functions"][0]["name"], "known_leaf");

    fs::File::options().write(true).open(&data).unwrap().set_len(2000).unwrap();
    assert!(inspected(&data).exits(2).stderr.contains("truncated"));
    Ok(())
}
