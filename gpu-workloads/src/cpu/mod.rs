//! The CPU workload: it spins in a known call chain, in the shape that its job asks for.

mod chain;
mod signals;

use std::io;
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::process::{Command, ExitStatus};
use std::thread;
use std::time::Duration;

use selftest_protocol::cpu::{Cue, DEEP_FRAMES, Event, Job, MANY_THREADS, Shape};

use self::chain::{Chain, Stage};

pub fn run(job: &Job) -> io::Result<()> {
    let stage = Stage::open(job)?;
    if let Some(parent) = job.parent {
        die_with(parent)?;
        return stage.spin(Chain::default());
    }
    die_after(job.lifetime)?;
    crate::marks::leave();
    stage.journal.append(&Event::Ready { pid: std::process::id() })?;
    stage.wait_for(Cue::WarmUp);
    stage.spin(Chain { warm_up: true, ..Chain::default() })?;
    take_shape(job, &stage)?;
    stage.journal.append(&Event::Resting)?;
    stage.wait_for(Cue::Exit);
    Ok(())
}

fn take_shape(job: &Job, stage: &Stage) -> io::Result<()> {
    let plain = Chain::default();
    match job.shape {
        Shape::Plain => stage.spin(plain),
        Shape::Deep => stage.spin(Chain { depth: DEEP_FRAMES, ..plain }),
        Shape::LargeFrames => stage.spin(Chain { large_frame: true, ..plain }),
        Shape::LateLibrary => stage.spin(Chain { leaves: Some(chain::load_late_leaves(job)?), ..plain }),
        Shape::Threads => thread::scope(|scope| {
            let start = |_| thread::Builder::new().spawn_scoped(scope, || stage.spin(plain));
            let threads = (0..MANY_THREADS).map(start).collect::<io::Result<Vec<_>>>()?;
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or(Err(io::ErrorKind::Other.into())))
        }),
        Shape::Fork => succeeded(in_fork(|| stage.spin(plain))?),
        Shape::Exec => {
            let job = serde_json::to_string(&Job { parent: Some(std::process::id()), ..job.clone() })?;
            succeeded(Command::new(std::env::current_exe()?).arg(job).status()?)
        }
        Shape::Signals => {
            signals::start()?;
            stage.spin(plain)?;
            stage.journal.append(&signals::stop()?)
        }
        Shape::Spawn | Shape::Callbacks => Err(io::Error::other("only the Python workload has this shape")),
    }
}

fn succeeded(child: ExitStatus) -> io::Result<()> {
    child
        .success()
        .then_some(())
        .ok_or_else(|| io::Error::other(format!("the workload's child ended with {child}")))
}

fn in_fork(work: impl FnOnce() -> io::Result<()>) -> io::Result<ExitStatus> {
    let (mut status, parent) = (0, std::process::id());
    // SAFETY: no thread of ours runs, and glibc keeps its allocator usable across a fork. A profiler's threads are
    // the profiler's to make safe. The child never returns from here.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(die_with(parent).and_then(|()| work()).is_err().into()),
            child if child > 0 && libc::waitpid(child, &raw mut status, 0) == child => {
                Ok(ExitStatus::from_raw(status))
            }
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// In a real-time class, a thread that spins keeps the harness from its CPU, and so from ending it.
fn die_after(lifetime: Duration) -> io::Result<()> {
    // SAFETY: zeros are valid for both structures, and each pointer is to a value that outlives its call.
    let has_timer = unsafe {
        let mut event: libc::sigevent = std::mem::zeroed();
        event.sigev_notify = libc::SIGEV_SIGNAL;
        event.sigev_signo = libc::SIGKILL;
        let mut when: libc::itimerspec = std::mem::zeroed();
        when.it_value.tv_sec = lifetime.as_secs().saturating_add(1).try_into().unwrap_or(i32::MAX).into();
        let mut timer = std::ptr::null_mut();
        libc::timer_create(libc::CLOCK_MONOTONIC, &raw mut event, &raw mut timer) == 0
            && libc::timer_settime(timer, 0, &raw const when, std::ptr::null_mut()) == 0
    };
    if has_timer { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn die_with(parent: u32) -> io::Result<()> {
    // SAFETY: the call takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
    // It may have died before that was asked for.
    if parent_id() == parent { Ok(()) } else { Err(io::Error::other("the workload has ended")) }
}
