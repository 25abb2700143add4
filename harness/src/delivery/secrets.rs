//! Masks the text in which a profiler's output repeats its surroundings, before anything else sees it.

use std::collections::HashMap;

use selftest_capture::{Capture, Trace};

use crate::text::masked;

pub fn mask_secrets(trace: &mut Trace) {
    for diagnostic in &mut trace.diagnostics {
        diagnostic.text = masked(&diagnostic.text);
    }
    for process in trace.processes.values_mut() {
        for text in
            [&mut process.name, &mut process.main_thread, &mut process.error_output].into_iter().flatten()
        {
            *text = masked(text);
        }
    }
    for feature in &mut trace.session.traced {
        *feature = masked(feature);
    }
    mask_labels(&mut trace.capture);
}

/// A program chooses the names of its own process and threads, and may put a credential in one.
fn mask_labels(capture: &mut Capture) {
    // Masking is slow, and many stacks share few labels.
    let mut masks = HashMap::new();
    let mut has_changed = false;
    for value in capture.stacks.iter_mut().flat_map(|stack| stack.labels.values_mut()) {
        let mask = masks.entry(value.clone()).or_insert_with_key(|value| masked(value));
        if mask != value {
            value.clone_from(mask);
            has_changed = true;
        }
    }
    if has_changed {
        capture.merge_equal_stacks();
    }
}
