//! The reference profiler's agent: it samples one process until SIGINT, and writes folded stacks.

use std::collections::HashMap;
use std::fmt::Write;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use selftest_bpf::Sampler;
use selftest_capture::{Address, Capture, Frame, Stack, Symbols};

use crate::host::deadline::{Deadline, pause};
use crate::host::processes::{Mapping, executable_mappings};
use crate::profiler::reference::SamplerFault;

const WHOLE_STACK: u32 = 512;

#[derive(Args)]
pub struct Options {
    pid: u32,
    samples_per_sec: u32,
    output: PathBuf,
    faults: Vec<SamplerFault>,
}

/// A pid, and the file and offset of each frame from the leaf.
type Located = (u32, Vec<Option<(PathBuf, u64)>>);

pub fn run(options: &Options) -> io::Result<()> {
    let has = |fault| options.faults.contains(&fault);
    let depth = match () {
        () if has(SamplerFault::IgnorePid) => 0,
        () if has(SamplerFault::TruncateStacks) => 2,
        () => WHOLE_STACK,
    };
    let deadline = Deadline::after(Duration::from_secs(u32::MAX.into()))?;
    let attach = || Sampler::attach(options.pid, options.samples_per_sec, depth).map_err(io::Error::other);
    let mut sampler = (!has(SamplerFault::NoAttach)).then(attach).transpose()?;

    let (mut counts, mut mappings) = (HashMap::<Located, u64>::new(), HashMap::new());
    let mut stopping = false;
    while !stopping {
        pause();
        stopping = deadline.stop().is_some();
        for sample in sampler.iter_mut().flat_map(Sampler::drain) {
            let frames = locate(sample.pid, &sample.frames, mappings.entry(sample.pid).or_default());
            *counts.entry((sample.pid, frames)).or_default() += 1;
        }
    }
    std::fs::write(
        &options.output,
        if has(SamplerFault::DropOutput) { String::new() } else { folded(counts) },
    )
}

/// The mappings are read again when the leaf is in none of them, as after a `dlopen` or an `exec`.
fn locate(pid: u32, addresses: &[u64], mappings: &mut Vec<Mapping>) -> Vec<Option<(PathBuf, u64)>> {
    if addresses.first().is_some_and(|leaf| !mappings.iter().any(|mapping| mapping.addresses.contains(leaf)))
    {
        *mappings = executable_mappings(pid);
    }
    let place = |address: &u64| {
        let mapping = mappings.iter().find(|mapping| mapping.addresses.contains(address))?;
        Some((mapping.file.clone(), address - mapping.addresses.start + mapping.file_offset))
    };
    addresses.iter().map(place).collect()
}

fn folded(counts: HashMap<Located, u64>) -> String {
    let mut files: Vec<PathBuf> =
        counts.keys().flat_map(|(_, frames)| frames).flatten().map(|(file, _)| file.clone()).collect();
    files.sort();
    files.dedup();
    let frame = |place: Option<(PathBuf, u64)>| {
        let (file, offset) = place.map(|(file, offset)| (file.display().to_string(), offset)).unzip();
        Frame { function: None, file, address: offset.map(Address::FileOffset) }
    };
    let stack = |((pid, frames), count): (Located, u64)| Stack {
        pid: Some(pid),
        count,
        frames: frames.into_iter().map(frame).collect(),
    };
    let mut capture = Capture { stacks: counts.into_iter().map(stack).collect() };
    for symbols in files.into_iter().filter_map(|file| Symbols::of(&[file]).ok()) {
        symbols.resolve(&mut capture);
    }

    let mut text = String::new();
    for Stack { pid, count, frames } in &capture.stacks {
        let names: Vec<_> =
            frames.iter().rev().map(|frame| frame.function.as_deref().unwrap_or("[unknown]")).collect();
        let _ = writeln!(text, "workload-{0}/{0};{1} {count}", pid.unwrap_or(0), names.join(";"));
    }
    text
}
