//! The reference profiler's stack sampler, `c/sampler.c`.

use std::os::fd::{AsFd, OwnedFd};

use aya::maps::{MapData, RingBuf};
use aya::programs::PerfEvent;

use crate::error::{During, Error};
use crate::object::{Object, registers};
use crate::{procfs, sys};

const ATTACH: &str = "attach the sampler";
const MOST_FRAMES: u32 = 512;
/// The kernel's sampling timers go no faster.
const HIGHEST_RATE: u32 = 100_000;

#[derive(Debug, Clone)]
pub struct Sample {
    pub pid: u32,
    /// Leaf first: the interrupted instruction, then return addresses.
    pub frames: Vec<u64>,
}

/// Samples one process, its threads, and the threads and children that they start.
pub struct Sampler {
    _clocks: Vec<OwnedFd>,
    object: Object,
    samples: RingBuf<MapData>,
}

impl Sampler {
    /// The rate is per second of each thread's CPU time. With a `max_depth` of 0 it fires but reads nothing.
    pub fn attach(pid: u32, per_sec: u32, max_depth: u32) -> Result<Self, Error> {
        if !(1..=HIGHEST_RATE).contains(&per_sec) || max_depth > MOST_FRAMES {
            let detail = format!("the rate must be 1 to {HIGHEST_RATE} and the depth at most {MOST_FRAMES}");
            return Err(Error::new(ATTACH, Some(libc::EINVAL), &detail));
        }
        sys::require_process(pid)?;
        let registers = registers()?;
        let constants = [
            ("MAX_DEPTH", max_depth),
            ("PC_REGISTER", registers.pc),
            ("SP_REGISTER", registers.sp),
            ("FP_REGISTER", registers.fp),
        ];
        let mut object = Object::load(aya::include_bytes_aligned!("../c/sampler.o"), &constants)?;
        let samples = object.take_map("samples")?;
        let program = object.program::<PerfEvent>("sample_stack")?.fd().during(ATTACH)?;

        // One listing only: a second would show threads that have inherited a clock, and sample them twice.
        let mut clocks = Vec::new();
        for tid in procfs::threads(pid)? {
            match sys::open_clock(tid, 1_000_000_000 / u64::from(per_sec), program.as_fd()) {
                Err(error) if error.errno == Some(libc::ESRCH) => {}
                clock => clocks.push(clock?),
            }
        }
        if clocks.is_empty() {
            return Err(Error::new(ATTACH, Some(libc::ESRCH), &format!("process {pid} has ended")));
        }
        Ok(Self { _clocks: clocks, object, samples })
    }

    /// Samples since the last call. 8 MiB of them can wait; beyond that they are dropped, with a warning in `log`.
    pub fn drain(&mut self) -> Vec<Sample> {
        self.object.forward_log();
        let mut samples = Vec::new();
        while let Some(record) = self.samples.next() {
            let mut words = record.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
            samples.extend(words.next().map(|pid| Sample { pid: pid as u32, frames: words.collect() }));
        }
        samples
    }
}
