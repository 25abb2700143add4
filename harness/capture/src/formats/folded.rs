//! Folded stacks: `root;middle;leaf 12`, one to a line.

use std::io::Read;
use std::path::Path;

use crate::limits::LINE;
use crate::recognise::{Candidate, Certainty};
use crate::stack_counter::{StackCounter, push_frame};
use crate::{
    Capture, Diagnostic, Error, FileType, Format, FormatSpec, Frame, Labels, Stack, Trace, Unit, input,
};

pub const FILE: FileType = FileType::new(Format::Folded, "folded", "folded");
pub(super) static SPEC: FormatSpec = FormatSpec {
    words_for_possible_loss: &[NO_NEWLINE],
    ..FormatSpec::new(&[FILE], Certainty::Resemblance, recognise, read)
};

/// Many tools and editors write a file so, and nothing tells `12` from a `120` that was cut off.
pub const NO_NEWLINE: &str = "its last line has no newline, so the file may be cut off";

/// Flame graph tools mark kernel, inlined, compiled and waker frames, to colour them. Two of the marks stand for a file.
const FRAME_MARKS: [(&str, &str); 4] =
    [("_[k]", Frame::KERNEL_FILE), ("_[i]", Frame::INLINED_FILE), ("_[j]", ""), ("_[w]", "")];

const PROCESS: &str = "process ";

/// The first line has several frames, or ends in a count.
fn recognise(candidate: &Candidate) -> Result<Option<FileType>, Error> {
    let Some(text) = candidate.text() else { return Ok(None) };
    let Some(line) = text.split(['\n', '\r']).map(str::trim).find(|line| has_frames(line)) else {
        return Ok(None);
    };
    let has_count =
        line.rsplit_once(char::is_whitespace).is_some_and(|(_, last)| last.parse::<f64>().is_ok());
    let has_several = (line.contains(';') || last_process(line).is_some()) && !line.starts_with(['<', '{']);
    Ok(if (has_count || has_several) && !line.starts_with("{\"") { Some(FILE) } else { None })
}

fn read(path: &Path) -> Result<Trace, Error> {
    let mut trace = match read_folded(input::text(path)?) {
        Err(cut_off @ Error::Truncated(_)) => {
            let ended = input::text(path)?.chain(&b"\n"[..]);
            let trace = Trace::from(read_folded(ended).map_err(|_| cut_off)?);
            Trace { diagnostics: vec![Diagnostic::warning(NO_NEWLINE.into())], ..trace }
        }
        whole => Trace::from(whole?),
    };
    let stacks = &mut trace.capture.stacks;
    if stacks.iter().all(|stack| austin_pid(stack).is_some()) {
        for stack in stacks {
            stack.pid = austin_pid(stack);
            stack.frames.truncate(stack.frames.len() - 2);
        }
        trace.capture.merge_equal_stacks();
        trace.session.tool = Some("austin".into());
        trace.session.unit = Unit::Microseconds;
    } else if stacks.iter().flat_map(|stack| &stack.frames).any(is_pytorch_frame) {
        trace.session.tool = Some("torch.profiler".into());
        trace.session.unit = Unit::Microseconds;
    }
    Ok(trace)
}

/// Austin starts each stack with `P12;T0:12`, which are its process and its thread.
fn austin_pid(stack: &Stack) -> Option<u32> {
    let [.., thread, process] = stack.frames.as_slice() else { return None };
    let thread = thread.function.as_deref()?.strip_prefix('T')?;
    let is_thread = thread.chars().all(|letter| letter.is_ascii_hexdigit() || "x:".contains(letter));
    process.function.as_deref()?.strip_prefix('P')?.parse().ok().filter(|_| is_thread)
}

/// PyTorch's `export_stacks` writes `model.py(12):_forward`, with each space made an underscore.
fn is_pytorch_frame(frame: &Frame) -> bool {
    let place = frame.function.as_deref().and_then(|name| name.split_once(".py("));
    place.and_then(|(_, rest)| rest.split_once("):_")).is_some_and(|(line, _)| line.parse::<u32>().is_ok())
}

pub fn read_folded(input: impl Read) -> Result<Capture, Error> {
    let mut counter = StackCounter::default();
    let mut unfinished = String::new();
    input::lines(input, |line| {
        // py-spy's frame for a process holds its command line, which may have several lines.
        if !unfinished.is_empty() || line.starts_with(PROCESS) {
            unfinished += line;
            LINE.check_bytes(unfinished.len())?;
            if !is_in_command_line(&unfinished) {
                counter.add(stack(&std::mem::take(&mut unfinished))?)?;
            }
        } else if has_stack(line.trim_start()) {
            counter.add(stack(line)?)?;
        }
        Ok(())
    })?;
    if !unfinished.is_empty() {
        return Err(Error::Truncated("the last process's command line has no end".into()));
    }
    counter.into_profile()
}

/// The text that [`read_folded`] reads. A stack with a pid has it in its first frame.
pub fn write_folded(capture: &Capture) -> String {
    let mut text = String::new();
    for stack in &capture.stacks {
        let mut names = Vec::from_iter(stack.pid.map(|pid| format!("workload-{pid}/{pid}")));
        for frame in stack.frames.iter().rev() {
            names.push(frame.function.as_deref().unwrap_or("[unknown]").replace([';', '\n', '\r'], " "));
        }
        text += &format!("{} {}\n", names.join(";"), stack.count);
    }
    text
}

/// The last of the frames `process PID:"COMMAND LINE"` with which py-spy starts a stack. It gives the pid, and all that
/// follows the opening quote.
fn last_process(names: &str) -> Option<(u32, &str)> {
    if !names.starts_with(PROCESS) {
        return None;
    }
    names.rmatch_indices(PROCESS).find_map(|(start, _)| {
        let (before, from_frame) = names.split_at(start);
        let (pid, rest) = from_frame.strip_prefix(PROCESS)?.split_once(":\"")?;
        if before.is_empty() || before.ends_with("\";") { Some((pid.parse().ok()?, rest)) } else { None }
    })
}

/// Whether the text so far breaks off inside such a frame.
fn is_in_command_line(text: &str) -> bool {
    let has_count = text.rsplit_once(' ').is_some_and(|(_, count)| count.parse::<u64>().is_ok());
    last_process(text).is_some_and(|(_, rest)| !has_count || !rest.contains("\";") && !rest.contains("\" "))
}

/// py-spy writes a count alone for the samples in which it found no frame.
fn has_frames(line: &str) -> bool {
    has_stack(line) && line.parse::<u64>().is_err()
}

fn has_stack(line: &str) -> bool {
    !line.is_empty() && !line.starts_with('#')
}

fn stack(line: &str) -> Result<Stack, Error> {
    let (names, count) = line.rsplit_once(char::is_whitespace).unwrap_or_default();
    let Ok(count) = count.strip_suffix(".0").unwrap_or(count).parse() else {
        return Err(Error::Malformed("expected frames, a space and a whole number of samples".into()));
    };
    let mut stack = Stack::default();
    let mut names = names;
    if let Some((pid, rest)) = last_process(names) {
        stack.pid = Some(pid);
        names = rest.rsplit_once("\";").unwrap_or_default().1;
    }
    let mut names = names.split(';').map(str::trim).filter(|name| !name.is_empty()).peekable();
    if let Some(first) = names.peek()
        && let Some(of_thread) = thread(first)
    {
        stack = of_thread;
        names.next();
    }
    for name in names {
        push_frame(&mut stack.frames, frame(name))?;
    }
    stack.frames.reverse();
    stack.count = count;
    Ok(stack)
}

/// An empty stack of the thread `comm-pid/tid`. Without the tid it could as well be a thread named `worker-3`.
fn thread(name: &str) -> Option<Stack> {
    let (comm, ids) = name.rsplit_once('-')?;
    let (pid, tid) = ids.split_once('/')?;
    tid.parse::<u32>().ok()?;
    Some(Stack { pid: Some(pid.parse().ok()?), labels: Labels::of_thread(comm), ..Stack::default() })
}

fn frame(name: &str) -> Frame {
    let marked = FRAME_MARKS.iter().find_map(|(mark, file)| Some((name.strip_suffix(mark)?, *file)));
    let (name, marked_file) = marked.unwrap_or((name, ""));
    if let Some((file, function)) = name.split_once('`') {
        return Frame::new(function, file, None);
    }
    match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        Some("unknown") => Frame::default(),
        Some(file) => Frame::new("", file, None),
        None => Frame::new(name, marked_file, None),
    }
}
