//! Finds frames that cannot have run. Each known caller calls only the next, and a known leaf calls nothing, so
//! whatever else stands between them or above them must have interrupted them.

use selftest_capture::{Frame, Stack};

use crate::record::truth::{Code, KnownFunctions, KnownStacks};

/// These are in the names of the kernel's entry points on x86-64 and arm64. A format may not say whose a frame is.
const KERNEL_ENTRIES: [&str; 10] = [
    "asm_",
    "entry_",
    "el0",
    "error_entry",
    "ret_from",
    "interrupt",
    "irq",
    "page_fault",
    "sysvec",
    "_return_to_",
];
/// These are in the names that a signal's frame is given.
const SIGNAL_FRAMES: [&str; 4] = ["restore_rt", "sigreturn", "sigtramp", "signal handler"];

/// Gives the name of such a frame. One that has no name makes no claim.
pub fn frame_in<'a>(stack: &'a Stack, functions: &KnownFunctions, known: &KnownStacks) -> Option<&'a str> {
    let mut last_role = None;
    let mut stranger = None;
    for frame in stack.frames.iter().rev() {
        let Some(function) = frame.function.as_deref() else {
            // Frames of a handler may follow a signal's frame that has no name.
            if last_role.is_some() && stranger.is_none() && frame.file.is_some() && known.code == Code::Native
            {
                return None;
            }
            continue;
        };
        if let Some(role) = functions.role_of(function) {
            if stranger.is_some() {
                return stranger;
            }
            last_role = Some(role);
        } else if known.code != Code::Native && !frame.is_python() {
            // The interpreter's own frames, and those of its extensions, may stand anywhere.
        } else if last_role.is_some() && stranger.is_none() && !frame.is_inlined() {
            if known.code == Code::Native && interrupts(frame, function) {
                return None;
            }
            stranger = Some(function);
        }
    }
    // A caller may call something else before the work begins.
    if last_role.is_some_and(|role| known.is_leaf(role)) && known.code != Code::PythonOnLibrary {
        stranger
    } else {
        None
    }
}

fn interrupts(frame: &Frame, function: &str) -> bool {
    frame.is_in_kernel() || KERNEL_ENTRIES.iter().chain(&SIGNAL_FRAMES).any(|part| function.contains(part))
}
