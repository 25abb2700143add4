//! The reference profiler's agent: it samples one process until SIGINT, and writes folded stacks.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use selftest_bpf::Sampler;
use selftest_capture::{Address, Capture, Frame, Stack, Symbols, write_folded};

use crate::host::deadline::{Deadline, pause};
use crate::host::processes::{Mapping, executable_mappings};
use crate::profiler::reference::SamplerFault;

const WHOLE_STACK: u32 = 512;

/// The arguments that the reference profiler gives its own agent.
#[derive(Args)]
pub struct Options {
    pid: u32,
    samples_per_sec: u32,
    output: PathBuf,
    faults: Vec<SamplerFault>,
}

/// A stack whose frames have no names yet.
#[derive(PartialEq, Eq, Hash)]
struct RawStack {
    pid: u32,
    /// The leaf comes first. An address that is in no file is `None`.
    frames: Vec<Option<PlaceInFile>>,
}

#[derive(PartialEq, Eq, Hash)]
struct PlaceInFile {
    file: PathBuf,
    offset: u64,
}

pub fn run(options: &Options) -> io::Result<()> {
    // It has no timeout of its own, and stops at a signal.
    let deadline = Deadline::after(Duration::from_secs(u32::MAX.into()))?;
    let mut sampler = attach(options)?;
    let mut counts = HashMap::<RawStack, u64>::new();
    let mut mappings_by_pid = HashMap::new();
    let mut is_stopping = false;
    while !is_stopping {
        pause();
        is_stopping = deadline.stop().is_some();
        let Some(sampler) = &mut sampler else { continue };
        for sample in sampler.drain() {
            let stack = locate(sample.pid, &sample.frames, mappings_by_pid.entry(sample.pid).or_default());
            *counts.entry(stack).or_default() += 1;
        }
    }
    if options.faults.contains(&SamplerFault::DropOutput) {
        return std::fs::write(&options.output, "");
    }
    std::fs::write(&options.output, write_folded(&named(&counts)))
}

fn attach(options: &Options) -> io::Result<Option<Sampler>> {
    if options.faults.contains(&SamplerFault::NoAttach) {
        return Ok(None);
    }
    let depth = if options.faults.contains(&SamplerFault::IgnorePid) {
        0
    } else if options.faults.contains(&SamplerFault::TruncateStacks) {
        2
    } else {
        WHOLE_STACK
    };
    Sampler::attach(options.pid, options.samples_per_sec, depth).map(Some).map_err(io::Error::other)
}

/// The mappings are read again when the leaf is in none of them, as after a `dlopen` or an `exec`.
fn locate(pid: u32, addresses: &[u64], mappings: &mut Vec<Mapping>) -> RawStack {
    if let Some(leaf) = addresses.first()
        && !mappings.iter().any(|mapping| mapping.addresses.contains(leaf))
    {
        *mappings = executable_mappings(pid);
    }
    RawStack { pid, frames: addresses.iter().map(|address| place(*address, mappings)).collect() }
}

fn place(address: u64, mappings: &[Mapping]) -> Option<PlaceInFile> {
    let mapping = mappings.iter().find(|mapping| mapping.addresses.contains(&address))?;
    Some(PlaceInFile {
        file: mapping.file.clone(),
        offset: address - mapping.addresses.start + mapping.file_offset,
    })
}

fn named(counts: &HashMap<RawStack, u64>) -> Capture {
    let mut capture = Capture::default();
    let mut files = BTreeSet::new();
    for (stack, count) in counts {
        let mut frames = Vec::new();
        for place in &stack.frames {
            let mut frame = Frame::default();
            if let Some(PlaceInFile { file, offset }) = place {
                frame.file = Some(file.display().to_string());
                frame.address = Some(Address::FileOffset(*offset));
                files.insert(file);
            }
            frames.push(frame);
        }
        capture.stacks.push(Stack { pid: Some(stack.pid), count: *count, frames, ..Stack::default() });
    }
    // The files are read one by one, so that one which cannot be read costs only its own names.
    for file in files {
        if let Ok(symbols) = Symbols::of(std::slice::from_ref(file)) {
            symbols.resolve(&mut capture);
        }
    }
    capture
}
