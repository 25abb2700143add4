//! The workloads in Python, under real profilers.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::{BINARY, Run, cpu, gpu, isolated, repository, run, scratch};
use crate::toolbox::{Missing, privileges, profiler, slow, tool, unpacked};

const SHAPES: [&str; 6] = ["plain", "deep", "threads", "fork", "spawn", "callbacks"];

pub fn tests() -> Vec<libtest_mimic::Trial> {
    use crate::python;
    tests![
        python::py_spy_passes_and_a_native_sampler_fails(),
        python::py_spy_passes_every_shape_from_python_3_8_on(),
        python::perf_needs_python_s_support_and_frame_pointers(),
        python::the_opentelemetry_agent_in_a_guest(),
        python::training_on_real_pytorch(),
        python::the_gpu_loop_gives_a_true_account_on_a_stand_in_for_pytorch(),
    ]
}

fn interpreter(version: &str) -> Result<PathBuf, Missing> {
    tool(&format!("python-{version}/bin/python3"))
}

fn under_py_spy(arguments: &str, python: &Path) -> Result<Run, Missing> {
    privileges()?;
    let mut command = cpu(&format!("--profiler py-spy {arguments}"));
    Ok(run(command.arg("--profiler-path").arg(tool("py-spy/bin/py-spy")?).arg("--python").arg(python)))
}

pub fn py_spy_passes_and_a_native_sampler_fails() -> Result<(), Missing> {
    let passed = under_py_spy("--workload python --shape callbacks", "python3".as_ref())?.exits(0);
    assert_eq!(passed.has("cpu.delivered", "pass").json()["cpu_workload"]["program"]["name"], "python");
    let failed =
        run(&mut cpu("--workload python")).exits(1).has("cpu.delivered", "fail data.no-python-frames");
    assert!(failed.check("cpu.delivered")["fix"].to_string().contains("--profiler py-spy"));
    Ok(())
}

pub fn py_spy_passes_every_shape_from_python_3_8_on() -> Result<(), Missing> {
    slow()?;
    for version in ["3.8", "3.12"] {
        for shape in SHAPES {
            let run = under_py_spy(&format!("--workload python --shape {shape}"), &interpreter(version)?)?;
            run.exits(0).has("cpu.delivered", "pass");
        }
    }
    Ok(())
}

pub fn perf_needs_python_s_support_and_frame_pointers() -> Result<(), Missing> {
    slow()?;
    profiler("perf")?;
    let under_perf = |version, support, shape| -> Result<Run, Missing> {
        let mut command =
            cpu(&format!("--workload python --profiler perf --frame-pointers on --shape {shape}"));
        Ok(run(command.arg("--python").arg(interpreter(version)?).env("PYTHONPERFSUPPORT", support)))
    };
    let native =
        under_perf("3.15", "0", "plain")?.exits(1).has("cpu.delivered", "fail data.no-python-frames");
    assert!(native.check("cpu.delivered")["fix"].to_string().contains("PYTHONPERFSUPPORT=1"));
    // This build of 3.12 has the support and no frame pointers, so perf sees only the innermost function.
    let cut = under_perf("3.12", "1", "plain")?.exits(1);
    assert!(cut.check("cpu.delivered")["fix"].to_string().contains("frame pointers"));
    for shape in ["plain", "threads", "fork", "spawn"] {
        under_perf("3.15", "1", shape)?.exits(0).has("cpu.delivered", "pass");
    }
    // The kernel gives perf no more than 127 frames.
    under_perf("3.15", "1", "deep")?.exits(1).has("cpu.delivered", "fail data.truncated-stacks");
    Ok(())
}

/// It profiles a whole system, so it runs only in a guest, which gets Debian's Python with its library in one archive.
pub fn the_opentelemetry_agent_in_a_guest() -> Result<(), Missing> {
    const PACK: &str = r#"
import mmap, os, shutil, sys, zipfile
with zipfile.PyZipFile("library.zip", "w") as archive:
    library = os.path.dirname(os.__file__)
    archive.writepy(library)
    for package in "collections concurrent encodings importlib json multiprocessing re".split():
        archive.writepy(os.path.join(library, package))
shutil.copy(sys.executable, os.path.basename(os.path.realpath(sys.executable)))
if hasattr(mmap, "__file__"):
    shutil.copy(mmap.__file__, ".")
print(os.path.basename(os.path.realpath(sys.executable)))
"#;
    let agent = std::env::var_os("SELFTEST_OTEL_AGENT")
        .ok_or(Missing::Optional("SELFTEST_OTEL_AGENT is not set".into()))?;
    let folder = scratch();
    let python =
        run(Command::new("/usr/bin/python3").args(["-c", PACK]).current_dir(folder.path())).exits(0).stdout;
    let mut command = isolated(repository("ci/vm"));
    command.args(["--file", BINARY, "--file"]).arg(&agent);
    for file in std::fs::read_dir(folder.path()).unwrap() {
        command.arg("--file").arg(file.unwrap().path());
    }
    command.args([
        "--",
        "env",
        "PYTHONHOME=/usr/local/bin",
        "PYTHONPATH=/usr/local/bin/library.zip:/usr/local/bin",
    ]);
    command.args([
        "selftest",
        "cpu",
        "--json",
        "--workload",
        "python",
        "--python",
        python.trim(),
        "--profiler",
        "otel",
    ]);
    command
        .arg("--profiler-path")
        .arg(Path::new("/usr/local/bin").join(Path::new(&agent).file_name().unwrap()));
    run(&mut command).exits(0).has("cpu.delivered", "pass");
    Ok(())
}

pub fn training_on_real_pytorch() -> Result<(), Missing> {
    slow()?;
    let python = tool("torch/bin/python")?;
    let trained = under_py_spy("--workload torch", &python)?.exits(0).has("cpu.delivered", "pass");
    assert!(
        trained.metric("operations_run") >= 5.0
            && trained.json()["cpu_workload"]["program"]["torch_version"].is_string()
    );
    let on_gpu = run(gpu("--json --workload torch --python").arg(python)).exits(3);
    assert!(
        on_gpu
            .has("host.ready", "inconclusive workload.no-torch")
            .observed("host.ready")
            .contains("CPU alone")
    );
    Ok(())
}

pub fn the_gpu_loop_gives_a_true_account_on_a_stand_in_for_pytorch() -> Result<(), Missing> {
    let (_folder, parts) = unpacked();
    let launched = |arguments: &str| {
        let mut command = gpu(&format!(
            "--json --workload torch --kernels-per-sec 2001 --duration 500ms --max-overhead 1ms {arguments}"
        ));
        command
            .env("LD_LIBRARY_PATH", &parts.libraries)
            .env("PYTHONPATH", repository("harness/tests/jobs/stand_in"));
        run(command
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env("STAND_IN_PTX", repository("cuda/kernels/kernels.ptx")))
    };
    let healthy = launched("").has("gpu.intercepted", "pass").has("gpu.delivered", "pass");
    assert!(healthy.json()["simulated"] == true && healthy.json()["workload"]["program"]["name"] == "torch");
    assert_eq!(healthy.metric("kernels_recorded"), healthy.metric("kernels_executed"));
    launched("--plant drop=5%").exits(1).has("gpu.delivered", "fail data.lost");
    Ok(())
}
