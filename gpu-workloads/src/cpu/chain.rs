//! The way into `chain/chain.c`.

use std::ffi::c_void;
use std::fs::{self, File};
use std::io;
use std::time::Duration;

use libloading::Library;
use memmap2::{MmapOptions, MmapRaw};
use selftest_protocol::clock;
use selftest_protocol::cpu::{Cue, Event, Job};
use selftest_protocol::journal::Writer;
use selftest_protocol::loader::explain;

type Leaves = &'static [extern "C" fn(u64) -> u64; 3];

/// `struct spin`
#[repr(C)]
struct Spin<'a> {
    cue: *const u8,
    during: u8,
    warm_up: bool,
    depth: u32,
    large_frame: bool,
    leaves: Option<Leaves>,
    entered: extern "C" fn(root: usize, journal: &Writer<Event>),
    journal: &'a Writer<Event>,
    leaf_calls: [u64; 3],
}

unsafe extern "C" {
    fn selftest_with_frame_pointers(spin: *mut c_void) -> u64;
    fn selftest_without_frame_pointers(spin: *mut c_void) -> u64;
}

#[derive(Clone, Copy, Default)]
pub struct Chain {
    pub warm_up: bool,
    pub depth: u32,
    pub large_frame: bool,
    /// In place of the program's own.
    pub leaves: Option<Leaves>,
}

/// Where the workload takes its cues and gives its account.
pub struct Stage {
    pub journal: Writer<Event>,
    cue: MmapRaw,
    frame_pointers: bool,
}

impl Stage {
    pub fn open(job: &Job) -> io::Result<Self> {
        let cue = MmapOptions::new().len(1).map_raw_read_only(&File::open(&job.cue)?)?;
        Ok(Self { journal: Writer::open(&job.journal)?, cue, frame_pointers: job.frame_pointers })
    }

    pub fn wait_for(&self, cue: Cue) {
        // SAFETY: the mapping has one byte, which another process changes.
        while unsafe { self.cue.as_ptr().read_volatile() } < cue as u8 {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Runs the chain on this thread until the next cue.
    pub fn spin(&self, Chain { warm_up, depth, large_frame, leaves }: Chain) -> io::Result<()> {
        let (cue, during) = (self.cue.as_ptr(), if warm_up { Cue::WarmUp } else { Cue::Spin } as u8);
        let journal = &self.journal;
        let mut spin =
            Spin { cue, during, warm_up, depth, large_frame, leaves, entered, journal, leaf_calls: [0; 3] };
        let enter =
            if self.frame_pointers { selftest_with_frame_pointers } else { selftest_without_frame_pointers };

        let cpu_ns = || clock::read_ns(libc::CLOCK_THREAD_CPUTIME_ID);
        let began = cpu_ns()?;
        // SAFETY: `Spin` is laid out as the C structure is, and what it points to outlives the call.
        unsafe { enter((&raw mut spin).cast()) };
        let left = Event::Left { cpu: Duration::from_nanos(cpu_ns()? - began), leaf_calls: spin.leaf_calls };
        if warm_up { Ok(()) } else { journal.append(&left) }
    }
}

extern "C" fn entered(root: usize, journal: &Writer<Event>) {
    // SAFETY: gettid has no preconditions.
    let tid = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
    let _ = journal.append(&Event::Entered {
        pid: std::process::id(),
        tid,
        root: (root != 0).then_some(root as u64),
    });
}

/// The library is inside this program, so it has had the run's mark put in it too.
pub fn load_late_leaves(job: &Job) -> io::Result<Leaves> {
    let bytes: &[u8] = if job.frame_pointers {
        include_bytes!(concat!(env!("OUT_DIR"), "/late_with_frame_pointers.so"))
    } else {
        include_bytes!(concat!(env!("OUT_DIR"), "/late_without_frame_pointers.so"))
    };
    fs::write(&job.late_library, bytes)?;
    // SAFETY: the library is ours, it is never unloaded, and the symbol is an array of three leaves.
    let leaves = unsafe {
        Library::new(&job.late_library)
            .and_then(|library| Box::leak(Box::new(library)).get::<Leaves>(c"selftest_late_leaves"))
    };
    leaves.map(|leaves| *leaves).map_err(|error| io::Error::other(explain(&error)))
}
