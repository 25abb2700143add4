//! Finds what `ci/setup` installed.

use std::env::var_os;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use selftest::parts::Parts;
use tempfile::TempDir;

/// The source of a program that runs its arguments under a seccomp filter.
pub const DENY_PERF_EVENTS: &str = "
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **arguments) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 1;
    return execvp(arguments[1], arguments + 1);
}";

/// Why a test cannot run here.
pub enum Missing {
    Needed(String),
    /// A program that is built outside the repository, which CI need not have.
    Optional(String),
}

/// For a test that CI has no time for.
pub fn slow() -> Result<(), Missing> {
    var_os("SELFTEST_SLOW_TESTS")
        .map(drop)
        .ok_or(Missing::Optional("it is slow: ci/test --all runs it".into()))
}

pub fn privileges() -> Result<(), Missing> {
    selftest_bpf::Probes::load()
        .map(drop)
        .map_err(|error| Missing::Needed(format!("the probes do not load: {error}")))
}

/// A program that needs privileges too.
pub fn profiler(name: &str) -> Result<(), Missing> {
    let runs = Command::new(name).arg("--version").output().is_ok_and(|output| output.status.success());
    if runs { privileges() } else { Err(Missing::Needed(format!("{name} is not installed"))) }
}

pub fn tool(path: &str) -> Result<PathBuf, Missing> {
    let cache = var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(PathBuf::from(var_os("HOME")?).join(".cache")));
    let tools = var_os("SELFTEST_TOOLS")
        .map_or_else(|| cache.unwrap_or_default().join("selftest-tools"), PathBuf::from);
    Some(tools.join(path))
        .filter(|path| path.exists())
        .ok_or_else(|| Missing::Needed(format!("ci/setup has not installed {path}")))
}

pub fn real_nsys() -> Result<PathBuf, Missing> {
    tool("nsys/nsight-compute-2026.1.0/host/target-linux-x64/nsys")
}

/// `sh -c SCRIPT`, in mount and network namespaces of its own with loopback up. nsys listens on every interface,
/// and leaves files in `/dev/shm`.
pub fn in_private(script: &str) -> Result<Command, Missing> {
    let command = |script: &str| {
        let mut command = crate::common::isolated("unshare");
        if !nix::unistd::geteuid().is_root() {
            command.arg("--map-root-user");
        }
        command.args([
            "--mount",
            "--net",
            "sh",
            "-ec",
            &format!("ip link set lo up; mount -t tmpfs tmpfs /dev/shm\n{script}"),
        ]);
        command
    };
    match command("true").output() {
        Ok(output) if output.status.success() => Ok(command(script)),
        _ => Err(Missing::Needed("unshare and ip cannot make a private network here".into())),
    }
}

pub fn real_driver() -> Result<PathBuf, Missing> {
    tool("driver/cuda-compat/libcuda.so.1")
}

/// A file of the wheels for this CUDA release. For 12 each wheel has a folder of its own.
pub fn wheel(major: u32, package: &str, file: &str) -> Result<PathBuf, Missing> {
    tool(&format!("cuda-{major}/nvidia/{}/{file}", if major == 12 { package } else { "cu13" }))
}

pub fn real_cupti(major: u32) -> Result<PathBuf, Missing> {
    wheel(major, "cuda_cupti", &format!("lib/libcupti.so.{major}"))
}

/// The embedded parts with the stand-ins, where any user can read them.
pub fn unpacked() -> (TempDir, Parts) {
    let folder = crate::common::scratch();
    let parts = Parts::unpack(folder.path(), true).unwrap();
    (folder, parts)
}

/// A memory cgroup below our own, removed when dropped.
pub struct Cgroup(pub PathBuf);

impl Cgroup {
    pub fn limited_to(bytes: &str) -> Result<Self, Missing> {
        Self::create(bytes).ok_or(Missing::Needed("no memory cgroup can be made below ours".into()))
    }

    /// The same command, which first moves in here.
    pub fn running(&self, command: &Command) -> Command {
        let mut inside = crate::common::isolated("sh");
        inside.args(["-c", r#"echo $$ >"$0/cgroup.procs" && exec "$@""#]).arg(&self.0);
        inside.arg(command.get_program()).args(command.get_args());
        inside
    }

    fn create(bytes: &str) -> Option<Self> {
        let own = fs::read_to_string("/proc/self/cgroup").ok()?;
        let v1 = own
            .lines()
            .find_map(|line| Some(("memory", line.split_once(":memory:")?.1, "memory.limit_in_bytes")));
        let (mount, path, limit) =
            v1.or_else(|| Some(("", own.trim().strip_prefix("0::")?, "memory.max")))?;
        let cgroup =
            Self(format!("/sys/fs/cgroup/{mount}{path}/selftest-test-{}", std::process::id()).into());
        fs::create_dir(&cgroup.0).and_then(|()| fs::write(cgroup.0.join(limit), bytes)).ok().map(|()| cgroup)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
