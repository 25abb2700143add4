//! The text that `perf script` prints.

use std::io::Read;

use crate::limits::KEPT;
use crate::tally::{self, Tally};
use crate::{Capture, Error, Frame, Stack, input};

/// To be followed by `-i FILE`. Inlined frames would cost an `addr2line` for each file, and by default perf cuts
/// stacks at 127 frames.
pub const PERF_SCRIPT_ARGUMENTS: &[&str] =
    &["script", "--fields", "pid,ip,sym,dso", "--no-inline", "--max-stack", "8192"];

/// A sample is a pid and a frame on one line, or else a pid, a line for each frame, and a blank line.
pub fn read_perf_script(input: impl Read) -> Result<Capture, Error> {
    let mut tally = Tally::default();
    let (mut open, mut open_bytes) = (None::<Stack>, 0);
    input::lines(input, |line| match &mut open {
        Some(stack) if line.starts_with('\t') => {
            let frame = frame(line)?;
            open_bytes += tally::size(&frame);
            KEPT.bytes(open_bytes)?;
            tally::push(&mut stack.frames, frame)
        }
        Some(_) if !line.is_empty() => Err(Error::Malformed("expected a frame or a blank line".into())),
        _ if line.is_empty() => open.take().map_or(Ok(()), |stack| tally.add(stack)),
        _ => match line.trim_start().split_once(' ') {
            Some((first, rest)) => {
                tally.add(Stack { pid: pid(first)?, count: 1, frames: vec![frame(rest)?] })
            }
            None => {
                open = Some(Stack { pid: pid(line.trim_start())?, count: 1, frames: Vec::new() });
                open_bytes = 0;
                Ok(())
            }
        },
    })?;
    match open {
        Some(_) => Err(Error::Truncated("the last call chain has no end".into())),
        None => tally.not_empty(),
    }
}

fn pid(word: &str) -> Result<Option<u32>, Error> {
    match word {
        "-1" => Ok(None), // A task that was already exiting.
        _ => word.parse().map(Some).map_err(|_| Error::Malformed("expected a pid".into())),
    }
}

/// The address is left out, because perf prints file offsets in some cases and run-time addresses in others.
fn frame(text: &str) -> Result<Frame, Error> {
    let parse = || {
        let (address, rest) = text.trim_start().strip_suffix(')')?.split_once(' ')?;
        u64::from_str_radix(address, 16).ok()?;
        // Both a C++ name and a path can hold brackets.
        let at = rest.find(" (/").or_else(|| rest.rfind(" ("))?;
        Some(Frame::new(rest.get(..at)?.trim(), rest.get(at + 2..)?, None))
    };
    parse().ok_or_else(|| Error::Malformed("expected an address, a function and a file in brackets".into()))
}
