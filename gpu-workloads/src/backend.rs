//! What the lanes need of CUDA or HIP. They are generic over it, so that a launch is a direct call.

use selftest_protocol::sample::GpuMemory;
use selftest_protocol::workload::{Failure, Kernel};

use crate::kernel_names::KernelNames;

/// Like most programs, the workload leaves the device and everything on it to the driver at exit.
pub trait Gpu: Sized + Sync {
    type Stream<'a>: Stream
    where
        Self: 'a;

    fn open(ordinal: u32, names: &KernelNames) -> Result<Self, Failure>;

    /// A stream for the calling thread, whose kernels have this many blocks.
    fn stream(&self, blocks: u32) -> Result<Self::Stream<'_>, Failure>;

    /// How many kernels the device says that it ran. Call it on the thread that opened the GPU.
    fn executed(&self) -> Result<u64, Failure>;

    /// What all processes hold on the device. Call it on the thread that opened the GPU.
    fn memory(&self) -> Option<GpuMemory>;
}

pub trait Stream {
    type Function: Copy;
    type Graph: Copy;

    /// Whether the vendor has a second call that launches a kernel.
    const HAS_EXTENDED_CALL: bool;

    fn function(&self, kernel: Kernel) -> Self::Function;

    /// A graph of what `launches` launches. Nothing runs while it is captured.
    fn capture(&self, launches: impl FnOnce() -> Result<(), Failure>) -> Result<Self::Graph, Failure>;

    /// Exactly one call of the vendor's library, as is [`Self::launch_graph`].
    fn launch_kernel(&self, function: Self::Function, length_ns: u64, call: Call) -> Result<(), Failure>;

    fn launch_graph(&self, graph: Self::Graph) -> Result<(), Failure>;

    fn synchronize(&self) -> Result<(), Failure>;
}

/// `cuLaunchKernel` and `cuLaunchKernelEx`. A profiler must ask for a callback for each.
#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    Plain,
    Extended,
}

/// What one launch call sends to the device.
pub enum Work<S: Stream> {
    Kernel { function: S::Function, length_ns: u64 },
    Graph(S::Graph),
}

impl<S: Stream> Clone for Work<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Stream> Copy for Work<S> {}

impl<S: Stream> Work<S> {
    pub fn kernel(stream: &S, kernel: Kernel) -> Self {
        let length_ns = if let Kernel::Spin(length) = kernel { length.as_nanos() as u64 } else { 0 };
        Self::Kernel { function: stream.function(kernel), length_ns }
    }

    /// A graph that runs the kernel `nodes` times in a row.
    pub fn graph(stream: &S, kernel: Kernel, nodes: u32) -> Result<Self, Failure> {
        let node = Self::kernel(stream, kernel);
        stream.capture(|| (0..nodes).try_for_each(|_| node.launch(stream, Call::Plain))).map(Self::Graph)
    }

    /// The call for a thread's next launch. Every sixth is the extended one, as in a published trace from an H100.
    /// The shares differ so that a count of lost kernels can tell which call a profiler misses.
    #[inline]
    pub fn next_call(self, earlier_calls: u64) -> Call {
        let is_kernel = matches!(self, Self::Kernel { .. });
        if S::HAS_EXTENDED_CALL && is_kernel && earlier_calls % 6 == 5 { Call::Extended } else { Call::Plain }
    }

    #[inline]
    pub fn launch(self, stream: &S, call: Call) -> Result<(), Failure> {
        match self {
            Self::Kernel { function, length_ns } => stream.launch_kernel(function, length_ns, call),
            Self::Graph(graph) => stream.launch_graph(graph),
        }
    }
}
