//! What the lanes need of CUDA or HIP. They are generic over it, so that a launch is a direct call.

use selftest_protocol::workload::{Failure, Kernel};

/// Like most programs, the workload leaves the device and everything on it to the driver at exit.
pub trait Gpu: Sized + Sync {
    type Stream<'a>: Stream
    where
        Self: 'a;

    fn open(ordinal: u32) -> Result<Self, Failure>;

    /// A stream for the calling thread.
    fn stream(&self) -> Result<Self::Stream<'_>, Failure>;

    /// How many kernels the device says that it ran. Call it on the thread that opened the GPU.
    fn executed(&self) -> Result<u64, Failure>;

    /// What all processes hold on the device. Call it on the thread that opened the GPU.
    fn memory_used_bytes(&self) -> Option<u64>;
}

pub trait Stream {
    type Function: Copy;
    type Graph: Copy;

    fn function(&self, kernel: Kernel) -> Self::Function;

    /// A graph of what `launches` launches. Nothing runs while it is captured.
    fn capture(&self, launches: impl FnOnce() -> Result<(), Failure>) -> Result<Self::Graph, Failure>;

    /// Exactly one call of the vendor's library, as is [`Self::launch_graph`].
    fn launch_kernel(&self, function: Self::Function, length_ns: u64) -> Result<(), Failure>;

    fn launch_graph(&self, graph: Self::Graph) -> Result<(), Failure>;

    fn synchronize(&self) -> Result<(), Failure>;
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
        stream.capture(|| (0..nodes).try_for_each(|_| node.launch(stream))).map(Self::Graph)
    }

    #[inline]
    pub fn launch(self, stream: &S) -> Result<(), Failure> {
        match self {
            Self::Kernel { function, length_ns } => stream.launch_kernel(function, length_ns),
            Self::Graph(graph) => stream.launch_graph(graph),
        }
    }
}
