//! Stacks, which every format is read into.

use serde::{Deserialize, Serialize};

use crate::timeline::{self, Time};
use crate::{Labels, Timeline};

/// The stacks of a profile, in order of pid. Equal stacks are merged, and the sum of the counts cannot overflow.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Capture {
    pub stacks: Vec<Stack>,
}

/// The samples that have the same pid, frames and labels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    pub pid: Option<u32>,
    /// The number of samples.
    pub count: u64,
    /// The leaf comes first. There may be none.
    pub frames: Vec<Frame>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// When the samples were taken, if the format says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<Timeline>,
}

/// One function of a stack.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    /// The name has no `+0x` offset. It is `None` if the profiler did not resolve it.
    pub function: Option<String>,
    /// This is the executable or library. Only a Python function has its source file here.
    pub file: Option<String>,
    pub address: Option<Address>,
}

/// Where in its file a frame's instruction is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Address {
    /// The address that the ELF file's symbol table uses, wherever the file was loaded.
    Virtual(u64),
    FileOffset(u64),
}

impl Capture {
    /// Sorts the stacks and merges the equal ones, which a change to their frames or labels can leave behind.
    pub fn merge_equal_stacks(&mut self) {
        self.stacks.sort_by(|one, other| one.identity().cmp(&other.identity()));
        self.stacks.dedup_by(|later, kept| {
            let is_equal = later.identity() == kept.identity();
            if is_equal {
                kept.count = kept.count.saturating_add(later.count);
                timeline::merge(&mut kept.times, later.times.take());
            }
            is_equal
        });
    }
}

impl Stack {
    /// What makes two stacks equal, and gives their order in a capture.
    pub fn identity(&self) -> impl Ord {
        (self.pid, &self.frames, &self.labels)
    }

    /// Whether this text is in a name of its process, of its thread, or of one of its functions or their files.
    pub fn mentions(&self, text: &str) -> bool {
        let of_frames = self.frames.iter().flat_map(|frame| [&frame.function, &frame.file]);
        of_frames.chain([&self.labels.process, &self.labels.thread]).flatten().any(|name| name.contains(text))
    }

    /// One sample, which has no frames yet.
    pub(crate) fn sample(pid: Option<u32>, time: Option<Time>) -> Self {
        let times = time.map(|time| Timeline::new(time.clock, time.ns, 1));
        Self { pid, count: 1, times, ..Self::default() }
    }
}

impl Frame {
    /// What `perf script` gives as the file of such frames. Readers of other formats follow it.
    pub(crate) const KERNEL_FILE: &str = "[kernel.kallsyms]";
    pub(crate) const INLINED_FILE: &str = "inlined";

    /// Whether the profiler says that it is the kernel's.
    pub fn is_in_kernel(&self) -> bool {
        self.file.as_ref().is_some_and(|file| ["[kernel", "vmlinu"].iter().any(|name| file.contains(name)))
    }

    pub fn is_inlined(&self) -> bool {
        self.file.as_deref() == Some(Self::INLINED_FILE)
    }

    /// Whether it is of a function that is written in Python, as perf, py-spy or an OpenTelemetry agent shows that.
    pub fn is_python(&self) -> bool {
        let is_named_so = |name: &str| {
            name.starts_with("py::") || [".py:", ".py)", " (<"].iter().any(|part| name.contains(part))
        };
        self.function.as_deref().is_some_and(is_named_so)
            || self.file.as_deref().is_some_and(is_python_source)
    }

    /// Whether it is in the Python interpreter's own native code.
    pub fn is_in_interpreter(&self) -> bool {
        let file = self.file.as_deref().and_then(|file| file.rsplit('/').next()).unwrap_or_default();
        let is_its_file = file.starts_with("libpython")
            || file
                .strip_prefix("python")
                .is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || ".t".contains(c)));
        is_its_file || self.function.as_deref().is_some_and(|name| name.contains("PyEval_EvalFrame"))
    }

    /// Drops what profilers write in place of a name, or add to one.
    pub(crate) fn new(function: &str, file: &str, address: Option<Address>) -> Self {
        let function = match function.rsplit_once("+0x") {
            Some((name, offset)) if is_hex(offset) => name,
            _ => function,
        };
        let function = match function.split_once("@@") {
            Some((name, _version)) => name,
            None => function,
        };
        Self { function: real_name(function), file: real_name(file), address }
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + self.function.iter().chain(&self.file).map(String::len).sum::<usize>()
    }
}

/// Code that has no file is given a name in angle brackets, such as `<string>`.
pub(crate) fn is_python_source(file: &str) -> bool {
    file.ends_with(".py") || file.starts_with("<frozen ") || ["<string>", "<stdin>"].contains(&file)
}

fn real_name(name: &str) -> Option<String> {
    let is_placeholder = matches!(name, "" | "[unknown]" | "[Unknown]" | "??");
    let is_address = name.strip_prefix("0x").is_some_and(is_hex);
    if is_placeholder || is_address { None } else { Some(name.to_owned()) }
}

fn is_hex(digits: &str) -> bool {
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}
