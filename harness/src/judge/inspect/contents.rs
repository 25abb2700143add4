//! A trace summed up by process.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use selftest_capture::{Frame, Stack, Trace, Traced};

/// Fewer samples than this show too little to judge by.
pub const ENOUGH_SAMPLES: u64 = 20;
/// Where a process spends its first moments under nsys, whatever the program.
const STARTING: [&str; 5] = ["ld-", "libToolsInjection", "libnvperf_", "libLinuxKeyboard", "nsys-launcher"];

static NOTHING: LazyLock<Traced> = LazyLock::new(Traced::default);

pub struct Contents<'a> {
    pub processes: Vec<Held<'a>>,
}

pub struct Held<'a> {
    pub pid: Option<u32>,
    pub traced: &'a Traced,
    pub kernels: u64,
    pub ranges: u64,
    pub os_calls: u64,
    pub function_calls: u64,
    pub samples: u64,
    /// Of the samples: those whose leaf has no name, and those with no name at all.
    pub unresolved: u64,
    pub nameless: u64,
    /// Those that are the program's own: not the loader's or the tool's start, nor the C library with no caller.
    pub working: u64,
    /// Those with a frame in a known file, in a shared library, and in the GPU's runtime or driver.
    pub located: u64,
    pub in_libraries: u64,
    pub in_gpu_libraries: u64,
    pub leaves: BTreeMap<&'a str, u64>,
    /// Whether there is any sign of nsys's library in it.
    pub injected: bool,
}

impl<'a> Contents<'a> {
    pub fn of(trace: &'a Trace) -> Self {
        let mut processes: BTreeMap<_, _> =
            trace.processes.iter().map(|(pid, traced)| (Some(*pid), Held::new(Some(*pid), traced))).collect();
        for stack in &trace.capture.stacks {
            processes.entry(stack.pid).or_insert_with(|| Held::new(stack.pid, &NOTHING)).add(stack);
        }
        for said in trace.diagnostics.iter().filter(|said| said.text.contains("initialized successfully")) {
            processes.entry(said.pid).and_modify(|held| held.injected = true);
        }
        let mut processes: Vec<_> = processes.into_values().collect();
        processes.sort_by_key(|held| std::cmp::Reverse((held.kernels, held.samples)));
        Self { processes }
    }

    pub fn total(&self, part: fn(&Held) -> u64) -> u64 {
        sum(self.processes.iter().map(part))
    }
}

impl<'a> Held<'a> {
    fn new(pid: Option<u32>, traced: &'a Traced) -> Self {
        let [kernels, ranges, os_calls, function_calls] =
            [&traced.kernels, &traced.ranges, &traced.os_calls, &traced.function_calls]
                .map(|counts| sum(counts.values().copied()));
        let events = [kernels, ranges, os_calls, traced.gpu_calls, traced.whole_graphs];
        Self {
            pid,
            traced,
            kernels,
            ranges,
            os_calls,
            function_calls,
            samples: 0,
            unresolved: 0,
            nameless: 0,
            working: 0,
            located: 0,
            in_libraries: 0,
            in_gpu_libraries: 0,
            leaves: BTreeMap::new(),
            injected: traced.has_tool_threads || events.iter().any(|count| *count > 0),
        }
    }

    fn add(&mut self, stack: &'a Stack) {
        let any_file = |test: fn(&str) -> bool| stack.frames.iter().filter_map(file_name).any(test);
        let leaf = stack.frames.first().and_then(|leaf| leaf.function.as_deref());
        let is_gpu =
            |file: &str| ["libcuda.so", "libcudart.", "libamdhip"].iter().any(|name| file.starts_with(name));
        let starting = any_file(|file| STARTING.iter().any(|name| file.starts_with(name)));
        let counts = [
            (&mut self.samples, true),
            (&mut self.unresolved, leaf.is_none()),
            (&mut self.nameless, stack.frames.iter().all(|frame| frame.function.is_none())),
            (&mut self.working, !starting && any_file(|file| !file.starts_with("libc.so"))),
            (&mut self.located, any_file(|file| !file.starts_with('['))),
            (&mut self.in_libraries, any_file(|file| file.contains(".so") && !file.contains("vdso"))),
            (&mut self.in_gpu_libraries, any_file(is_gpu)),
        ];
        let counts = counts.into_iter().filter_map(|(count, applies)| applies.then_some(count));
        for count in counts.chain(leaf.map(|leaf| self.leaves.entry(leaf).or_default())) {
            *count = count.saturating_add(stack.count);
        }
    }

    /// Without its folder.
    pub fn program(&self) -> Option<&str> {
        self.traced.name.as_deref()?.rsplit('/').next()
    }

    /// `pid 7 (app)`
    pub fn title(&self) -> String {
        let program = self.program().map(|program| format!(" ({program})")).unwrap_or_default();
        self.pid.map_or("the process".into(), |pid| format!("pid {pid}{program}"))
    }
}

fn file_name(frame: &Frame) -> Option<&str> {
    frame.file.as_deref()?.rsplit('/').next()
}

fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}
