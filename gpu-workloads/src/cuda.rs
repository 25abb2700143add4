//! The device, through cudarc's thin layer, where a launch is exactly one driver call.

use std::ffi::{CStr, c_void};

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys;
use selftest_protocol::sample::GpuMemory;
use selftest_protocol::workload::{Failure, Kernel};

use crate::backend::{self, Call};
use crate::kernel_names::KernelNames;

const PTX: &str = include_str!("../../cuda/kernels/kernels.ptx");

/// The size of a graph's memset, and of its copy.
const TRANSFER_BYTES: usize = 256;

/// Every driver function that this file reaches. The survey checks for them first.
pub const DRIVER_FUNCTIONS: [&str; 23] = [
    "cuCtxSetCurrent",
    "cuCtxSynchronize",
    "cuDeviceGet",
    "cuDevicePrimaryCtxRetain",
    "cuGetErrorName",
    "cuGraphDestroy",
    "cuGraphInstantiateWithFlags",
    "cuGraphLaunch",
    "cuInit",
    "cuLaunchKernel",
    "cuLaunchKernelEx",
    "cuMemAlloc_v2",
    "cuMemGetInfo_v2",
    "cuMemcpyDtoDAsync_v2",
    "cuMemcpyDtoH_v2",
    "cuMemsetD8Async",
    "cuMemsetD8_v2",
    "cuModuleGetFunction",
    "cuModuleLoadData",
    "cuStreamBeginCapture_v2",
    "cuStreamCreate",
    "cuStreamEndCapture",
    "cuStreamSynchronize",
];

fn failed(function: &'static str) -> impl Fn(DriverError) -> Failure {
    move |error| {
        let (name, code) =
            (error.error_name().unwrap_or(c"an unknown error").to_string_lossy(), error.0 as u32);
        Failure { message: format!("{function} returned {name} ({code})"), code: Some(code) }
    }
}

pub struct Gpu {
    context: sys::CUcontext,
    tick: sys::CUfunction,
    spin: sys::CUfunction,
    /// A `u64` on the device, to which each kernel adds one.
    counter: sys::CUdeviceptr,
}

// SAFETY: the driver's handles may be used from any thread, and these are never destroyed.
unsafe impl Sync for Gpu {}

impl backend::Gpu for Gpu {
    type Stream<'a> = Stream<'a>;

    fn open(ordinal: u32, names: &KernelNames) -> Result<Self, Failure> {
        let ptx = names.put_into(PTX)?;
        result::init().map_err(failed("cuInit"))?;
        let device = result::device::get(ordinal.cast_signed()).map_err(failed("cuDeviceGet"))?;
        // SAFETY: each handle comes from the call before it, and the PTX ends in a zero byte.
        let gpu = unsafe {
            let context = result::primary_ctx::retain(device).map_err(failed("cuDevicePrimaryCtxRetain"))?;
            result::ctx::set_current(context).map_err(failed("cuCtxSetCurrent"))?;
            let module =
                result::module::load_data(ptx.as_ptr().cast()).map_err(failed("cuModuleLoadData"))?;
            let function = |name: &CStr| {
                result::module::get_function(module, name.into()).map_err(failed("cuModuleGetFunction"))
            };
            let counter = result::malloc_sync(size_of::<u64>()).map_err(failed("cuMemAlloc"))?;
            result::memset_d8_sync(counter, 0, size_of::<u64>()).map_err(failed("cuMemsetD8"))?;
            Self { context, tick: function(&names.tick)?, spin: function(&names.spin)?, counter }
        };
        // The memset is asynchronous, and our streams do not wait for the stream that it is in.
        result::ctx::synchronize().map_err(failed("cuCtxSynchronize"))?;
        Ok(gpu)
    }

    fn executed(&self) -> Result<u64, Failure> {
        let mut count = [0_u64];
        result::ctx::synchronize().map_err(failed("cuCtxSynchronize"))?;
        // SAFETY: the counter is one `u64`.
        unsafe { result::memcpy_dtoh_sync(&mut count, self.counter) }.map_err(failed("cuMemcpyDtoH"))?;
        Ok(count[0])
    }

    fn memory(&self) -> Option<GpuMemory> {
        let (free, total) = result::mem_get_info().ok()?;
        GpuMemory::of(free, total)
    }

    fn stream(&self, blocks: u32) -> Result<Stream<'_>, Failure> {
        // SAFETY: the context is never released.
        unsafe { result::ctx::set_current(self.context) }.map_err(failed("cuCtxSetCurrent"))?;
        let handle = result::stream::create(result::stream::StreamKind::NonBlocking);
        Ok(Stream { gpu: self, blocks, handle: handle.map_err(failed("cuStreamCreate"))? })
    }
}

pub struct Stream<'a> {
    gpu: &'a Gpu,
    blocks: u32,
    handle: sys::CUstream,
}

impl backend::Stream for Stream<'_> {
    type Function = sys::CUfunction;
    type Graph = sys::CUgraphExec;

    const HAS_EXTENDED_CALL: bool = true;

    fn function(&self, kernel: Kernel) -> Self::Function {
        if kernel == Kernel::Tick { self.gpu.tick } else { self.gpu.spin }
    }

    /// A memset comes before the kernels and a copy after them, as in a model's graph. Some CUPTIs leak memory for those.
    fn capture(&self, launches: impl FnOnce() -> Result<(), Failure>) -> Result<Self::Graph, Failure> {
        let (mode, mut executable) =
            (sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, std::ptr::null_mut());
        // SAFETY: the stream is live, the memory has room for both ranges and is never freed, and the graph is
        // destroyed only after its last use.
        unsafe {
            let source = result::malloc_sync(2 * TRANSFER_BYTES).map_err(failed("cuMemAlloc"))?;
            let destination = source + TRANSFER_BYTES as u64;
            result::stream::begin_capture(self.handle, mode).map_err(failed("cuStreamBeginCapture"))?;
            result::memset_d8_async(source, 0, TRANSFER_BYTES, self.handle)
                .map_err(failed("cuMemsetD8Async"))?;
            launches()?;
            result::memcpy_dtod_async(destination, source, TRANSFER_BYTES, self.handle)
                .map_err(failed("cuMemcpyDtoDAsync"))?;
            let graph = result::stream::end_capture(self.handle).map_err(failed("cuStreamEndCapture"))?;
            sys::cuGraphInstantiateWithFlags(&raw mut executable, graph, 0)
                .result()
                .map_err(failed("cuGraphInstantiate"))?;
            result::graph::destroy(graph).map_err(failed("cuGraphDestroy"))?;
        }
        Ok(executable)
    }

    #[inline]
    fn launch_kernel(&self, function: Self::Function, mut length_ns: u64, call: Call) -> Result<(), Failure> {
        let mut counter = self.gpu.counter;
        let mut arguments: [*mut c_void; 2] = [(&raw mut counter).cast(), (&raw mut length_ns).cast()];
        if call == Call::Plain {
            let grid = (self.blocks, 1, 1);
            // SAFETY: both kernels take a prefix of these arguments, which the driver copies before it returns.
            return unsafe {
                result::launch_kernel(function, grid, (1, 1, 1), 0, self.handle, &mut arguments)
            }
            .map_err(failed("cuLaunchKernel"));
        }
        let config = sys::CUlaunchConfig {
            gridDimX: self.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: 1,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: self.handle,
            attrs: std::ptr::null_mut(),
            numAttrs: 0,
        };
        // SAFETY: the arguments are as above, and the configuration outlives the call.
        unsafe {
            sys::cuLaunchKernelEx(&raw const config, function, arguments.as_mut_ptr(), std::ptr::null_mut())
        }
        .result()
        .map_err(failed("cuLaunchKernelEx"))
    }

    #[inline]
    fn launch_graph(&self, graph: Self::Graph) -> Result<(), Failure> {
        // SAFETY: neither handle is ever destroyed.
        unsafe { result::graph::launch(graph, self.handle) }.map_err(failed("cuGraphLaunch"))
    }

    fn synchronize(&self) -> Result<(), Failure> {
        // SAFETY: the stream is never destroyed.
        unsafe { result::stream::synchronize(self.handle) }.map_err(failed("cuStreamSynchronize"))
    }
}
