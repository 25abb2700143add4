//! Sums up a trace, so that what is saved of it does not grow with its stacks, kernels or messages.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use selftest_capture::{Diagnostic, Format, Frame, Session, Severity, Stack, Trace, Traced};

use super::describe::MOST_MESSAGES;
use super::vendor::{self, Vendor};
use super::{MOST_QUOTED_CHARACTERS, ending, quoted, stacks, work};
use crate::judge::flame::{self, Sampled};
use crate::record::flame::Flame;
use crate::record::inspect::{CountedName, FileSummary, Origin, ProcessSummary, SampleCounts, SampleTimes};

const TOP_NAMES: usize = 5;
/// This is enough for the words that a check looks for, and a number after them.
const EXCERPT_CHARACTERS: usize = 100;
const GPU_LIBRARIES: [&str; 3] = ["libcuda.so", "libcudart.", "libamdhip"];

pub fn summarise(trace: &Trace, format: Format, origin: Origin) -> FileSummary {
    let vendor = vendor::of(format, &trace.session);
    let mut summary = FileSummary {
        tool_version: trace.version.as_deref().map(quoted),
        session: Session {
            program: None,
            working_folder: None,
            hostname: None,
            install_folder: None,
            ..trace.session.clone()
        },
        origin,
        processes: processes(trace, vendor),
        messages: Vec::new(),
        flame: flame_of(trace),
    };
    summary.messages = messages(&trace.diagnostics, format, &summary);
    summary
}

fn processes(trace: &Trace, vendor: &dyn Vendor) -> Vec<ProcessSummary> {
    let mut processes = BTreeMap::new();
    for (pid, traced) in &trace.processes {
        processes.insert(Some(*pid), events(traced));
    }
    // A capture's stacks are in order of pid.
    for stacks in trace.capture.stacks.chunk_by(|one, next| one.pid == next.pid) {
        let Some(first) = stacks.first() else { continue };
        let process = processes.entry(first.pid).or_default();
        let mut leaves = BTreeMap::new();
        for stack in stacks {
            count_samples(&mut process.samples, stack, vendor);
            if let Some(leaf) = leaf_name(stack) {
                add(leaves.entry(leaf).or_default(), stack.count);
            }
        }
        process.top_functions = most_frequent(&leaves);
        process.times = sample_times(stacks);
    }
    for message in &trace.diagnostics {
        if vendor.shows_injection(&message.text)
            && let Some(process) = processes.get_mut(&message.pid)
        {
            process.is_injected = true;
        }
    }
    let mut processes: Vec<_> =
        processes.into_iter().map(|(pid, process)| ProcessSummary { pid, ..process }).collect();
    processes.sort_by_key(|process| Reverse((process.kernels, process.samples.all)));
    processes
}

fn events(traced: &Traced) -> ProcessSummary {
    let kernels = sum(&traced.kernels);
    let ranges = sum(&traced.ranges);
    let os_calls = sum(&traced.os_calls);
    let has_events =
        [kernels, ranges, os_calls, traced.gpu_calls, traced.whole_graphs].iter().any(|count| *count > 0);
    ProcessSummary {
        name: traced.name.clone(),
        main_thread: traced.main_thread.clone(),
        crash_line: traced.error_output.as_deref().and_then(ending::crash_line),
        kernels,
        bad_times: traced.bad_times,
        whole_graphs: traced.whole_graphs,
        gpu_calls: traced.gpu_calls,
        kernel_launches: traced.kernel_launches,
        graph_launches: traced.graph_launches,
        has_synchronised: traced.has_synchronised,
        ranges,
        os_calls,
        function_calls: sum(&traced.function_calls),
        process_samples: traced.process_samples,
        on_cpu_ns: traced.on_cpu_ns,
        socket_wait_ns: traced.socket_wait_ns,
        top_kernels: most_frequent(&traced.kernels),
        is_injected: traced.has_tool_threads || has_events,
        ..ProcessSummary::default()
    }
}

fn count_samples(counts: &mut SampleCounts, stack: &Stack, vendor: &dyn Vendor) {
    let files: Vec<&str> =
        stack.frames.iter().filter_map(|frame| frame.file.as_deref()?.rsplit('/').next()).collect();
    add(&mut counts.all, stack.count);
    if leaf_name(stack).is_none() {
        add(&mut counts.unnamed_leaf, stack.count);
    }
    if stack.frames.iter().all(|frame| frame.function.is_none()) {
        add(&mut counts.no_name_at_all, stack.count);
    }
    let is_starting = files.iter().any(|file| vendor.is_startup_file(file));
    if !is_starting && files.iter().any(|file| !file.starts_with("libc.so")) {
        add(&mut counts.in_own_work, stack.count);
    }
    if files.iter().any(|file| !file.starts_with('[')) {
        add(&mut counts.in_known_files, stack.count);
    }
    if files.iter().any(|file| file.contains(".so") && !file.contains("vdso")) {
        add(&mut counts.in_shared_libraries, stack.count);
    }
    if files.iter().any(|file| GPU_LIBRARIES.iter().any(|library| file.starts_with(library))) {
        add(&mut counts.in_gpu_libraries, stack.count);
    }
    let kinds = [
        (&mut counts.in_python, stack.frames.iter().any(Frame::is_python)),
        (&mut counts.in_interpreter, stack.frames.iter().any(Frame::is_in_interpreter)),
        (&mut counts.in_user_code, stack.frames.iter().any(|frame| !frame.is_in_kernel())),
        (&mut counts.reached_root, stacks::reaches_root(stack)),
        (&mut counts.starting_or_waiting, work::is_starting_or_waiting(stack)),
    ];
    for (count, is_of_kind) in kinds {
        if is_of_kind {
            add(count, stack.count);
        }
    }
}

fn sample_times(stacks: &[Stack]) -> Option<SampleTimes> {
    let (first, rest) = stacks.split_first()?;
    let mut times = first.times.clone()?;
    for stack in rest {
        times.merge(stack.times.as_ref()?);
    }
    let buckets = times.buckets();
    let gaps =
        buckets.iter().zip(buckets.iter().skip(1)).map(|(earlier, later)| later.start_ns - earlier.start_ns);
    Some(SampleTimes {
        span: Duration::from_nanos(times.last_ns().saturating_sub(times.first_ns())),
        longest_gap: Duration::from_nanos(gaps.max().unwrap_or(0).saturating_sub(times.bucket_ns())),
    })
}

/// Where there are several processes, each is a root.
fn flame_of(trace: &Trace) -> Flame {
    let stacks = &trace.capture.stacks;
    let mut titles = BTreeMap::new();
    for pid in stacks.iter().filter_map(|stack| stack.pid) {
        titles.entry(pid).or_insert_with(|| format!("pid {pid}"));
    }
    let title = |stack: &Stack| titles.get(&stack.pid?).filter(|_| titles.len() > 1).map(String::as_str);
    flame::of(stacks.iter().map(|stack| Sampled { process: title(stack), stack }).collect())
}

fn leaf_name(stack: &Stack) -> Option<&str> {
    stack.frames.first()?.function.as_deref()
}

fn most_frequent(counts: &BTreeMap<impl AsRef<str>, u64>) -> Vec<CountedName> {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(**count));
    counts.truncate(TOP_NAMES);
    counts
        .into_iter()
        .map(|(name, count)| CountedName { name: name.as_ref().into(), count: *count })
        .collect()
}

/// Keeps the warnings and errors that the report lists, and the first message of each kind that a check asks for.
fn messages(all: &[Diagnostic], format: Format, summary: &FileSummary) -> Vec<Diagnostic> {
    let spec = format.spec();
    let vendor = vendor::of(format, &summary.session);
    let mut words_not_seen =
        [spec.words_for_loss, spec.words_for_possible_loss, vendor.words_looked_for()].concat();
    let all_words = words_not_seen.clone();
    let mut problems = 0;
    let mut has_unexplained_error = false;
    let mut kept = Vec::new();
    for message in all {
        // The first is kept whatever it says, because a tool that says nothing proves nothing.
        let mut is_needed = kept.is_empty();
        if message.severity >= Severity::Warning && problems < MOST_MESSAGES {
            problems += 1;
            is_needed = true;
        }
        if message.severity == Severity::Error
            && !has_unexplained_error
            && !vendor.explains_error(summary, &message.text)
        {
            has_unexplained_error = true;
            is_needed = true;
        }
        if words_not_seen.iter().any(|words| message.text.contains(words)) {
            words_not_seen.retain(|words| !message.text.contains(words));
            is_needed = true;
        }
        if is_needed {
            kept.push(Diagnostic { text: shortened(&message.text, &all_words), ..*message });
        }
    }
    kept
}

/// A long message keeps its start, which is what gets quoted, and an excerpt for each of the words that it has.
fn shortened(text: &str, all_words: &[&str]) -> String {
    let mut short = quoted(text);
    if short.chars().count() < MOST_QUOTED_CHARACTERS {
        return short;
    }
    for words in all_words {
        if let Some(from_words) = text.find(words).and_then(|start| text.get(start..)) {
            short.push_str(" ... ");
            short.extend(from_words.chars().take(EXCERPT_CHARACTERS));
        }
    }
    short
}

fn sum(counts: &BTreeMap<String, u64>) -> u64 {
    counts.values().copied().fold(0, u64::saturating_add)
}

fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}
