//! Exec, exit and OOM kill.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::{fs, process};

use selftest_bpf::{LifeEvent, LifeKind};

use crate::toolbox::{Missing, Outcome, Target, probes};

pub fn exec_and_exit_are_reported_once() -> Outcome {
    let (mut probes, mut target) = (probes()?, Target::start()?);
    let pid = target.pid;
    probes.watch_life(pid).unwrap();
    drop(target.twin());
    target.ask("brief");
    assert_eq!(probes.life_events(), []);

    target.launch("thread 0");
    target.ask("exec");
    assert_eq!(probes.life_events(), [LifeEvent { pid, kind: LifeKind::Exec }]);

    for _ in 0..8 {
        target.launch("thread 0");
    }
    drop(target);
    assert_eq!(probes.life_events(), [LifeEvent { pid, kind: LifeKind::Exit }]);
    Ok(())
}

pub fn an_oom_kill_is_reported() -> Outcome {
    let mut probes = probes()?;
    let cgroup = SmallCgroup::create()?;
    let mut target = Target::start()?;
    let pid = target.pid;
    probes.watch_life(pid).unwrap();
    fs::write(cgroup.0.join("cgroup.procs"), pid.to_string()).unwrap();
    target.tell("fill 256");
    assert_eq!(target.process.child.wait().unwrap().signal(), Some(libc::SIGKILL));
    let mut events = probes.life_events();
    events.sort_by_key(|event| event.kind == LifeKind::Exit);
    assert_eq!(events, [LifeKind::OomKill, LifeKind::Exit].map(|kind| LifeEvent { pid, kind }));
    Ok(())
}

/// A child of our own memory cgroup, with 32 MiB and no swap.
struct SmallCgroup(PathBuf);

impl SmallCgroup {
    fn create() -> Result<Self, Missing> {
        let ours = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let find = |marker| ours.lines().find_map(|line| Some(line.split_once(marker)?.1));
        let (parent, limit, swap) = match find(":memory:") {
            Some(path) => (format!("/memory{path}"), "memory.limit_in_bytes", "memory.swappiness"),
            None => (find("0::").unwrap_or_default().to_owned(), "memory.max", "memory.swap.max"),
        };
        let missing = |error| Missing(format!("cannot make a child memory cgroup: {error}"));
        let path = PathBuf::from(format!("/sys/fs/cgroup{parent}/selftest-bpf-{}", process::id()));
        fs::create_dir(&path).map_err(missing)?;
        let cgroup = Self(path);
        let set = |name, value: &str| {
            let mut file = fs::File::options().write(true).open(cgroup.0.join(name))?;
            std::io::Write::write_all(&mut file, value.as_bytes())
        };
        set(limit, "32M").map_err(missing)?;
        let _ = set(swap, "0"); // Absent where there is no swap.
        Ok(cgroup)
    }
}

impl Drop for SmallCgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
