//! The device, through HIP's module interface.

mod compile;
mod kfd;
mod library;
pub mod survey;

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use selftest_protocol::sample::GpuMemory;
use selftest_protocol::workload::{Failure, Kernel};

use self::library::{
    ATTRIBUTE_WALL_CLOCK_RATE, CAPTURE_MODE_THREAD_LOCAL, Handle, Properties, Runtime, STREAM_NON_BLOCKING,
    Unusable, text,
};
use crate::backend::{self, Call};
use crate::kernel_names::KernelNames;

macro_rules! call {
    ($hip:expr, $function:ident($($argument:expr),*)) => {
        match ($hip.$function)($($argument),*) {
            0 => Ok(()),
            code => Err(failure(&$hip, stringify!($function), code)),
        }
    };
}

#[cold]
fn failure(hip: &Runtime, function: &str, code: u32) -> Failure {
    // SAFETY: HIP has a name for every number.
    let name = unsafe { CStr::from_ptr((hip.hipGetErrorName)(code)) }.to_string_lossy();
    Failure { message: format!("{function} returned {name} ({code})"), code: Some(code) }
}

pub struct Gpu {
    hip: Runtime,
    ordinal: i32,
    tick: Handle,
    spin: Handle,
    /// A `u64` on the device, to which each kernel adds one.
    counter: Handle,
}

// SAFETY: HIP's handles may be used from any thread, and these are never destroyed.
unsafe impl Sync for Gpu {}

impl backend::Gpu for Gpu {
    type Stream<'a> = Stream<'a>;

    fn open(ordinal: u32, names: &KernelNames) -> Result<Self, Failure> {
        let (hip, compiler) = library::open().map_err(|unusable| match unusable {
            Unusable::NoLibrary(error) => Failure::new(error),
            Unusable::Lacks { library, function } => {
                Failure::new(format!("{function} is missing from {}", library.display()))
            }
        })?;
        let (ordinal, mut properties, mut wall_clock_khz) = (ordinal.cast_signed(), Properties::BLANK, 0);
        let [mut module, mut tick, mut spin, mut counter] = [null_mut(); 4];
        // SAFETY: each handle comes from a call before it, and each result has a place of its type.
        unsafe {
            call!(hip, hipInit(0))?;
            call!(hip, hipSetDevice(ordinal))?;
            call!(hip, hipGetDevicePropertiesR0600(&raw mut properties, ordinal))?;
            call!(hip, hipDeviceGetAttribute(&raw mut wall_clock_khz, ATTRIBUTE_WALL_CLOCK_RATE, ordinal))?;
            if wall_clock_khz <= 0 {
                return Err(Failure::new("HIP does not know the rate of the device's wall clock"));
            }
            // HIP may go on reading the image after it is loaded.
            let code =
                compile::code_object(&compiler, names, &text(&properties.architecture), wall_clock_khz)?
                    .leak();
            call!(hip, hipModuleLoadData(&raw mut module, code.as_ptr()))?;
            call!(hip, hipModuleGetFunction(&raw mut tick, module, names.tick.as_ptr()))?;
            call!(hip, hipModuleGetFunction(&raw mut spin, module, names.spin.as_ptr()))?;
            call!(hip, hipMalloc(&raw mut counter, size_of::<u64>()))?;
            call!(hip, hipMemset(counter, 0, size_of::<u64>()))?;
            // The memset is asynchronous, and our streams do not wait for the stream that it is in.
            call!(hip, hipDeviceSynchronize())?;
        }
        Ok(Self { hip, ordinal, tick, spin, counter })
    }

    fn stream(&self, blocks: u32) -> Result<Stream<'_>, Failure> {
        let mut handle = null_mut();
        // SAFETY: `handle` is a place for the result.
        unsafe {
            call!(self.hip, hipSetDevice(self.ordinal))?;
            call!(self.hip, hipStreamCreateWithFlags(&raw mut handle, STREAM_NON_BLOCKING))?;
        }
        Ok(Stream { gpu: self, blocks, handle })
    }

    fn executed(&self) -> Result<u64, Failure> {
        let mut count = 0_u64;
        // SAFETY: the counter is one `u64`.
        unsafe {
            call!(self.hip, hipDeviceSynchronize())?;
            call!(self.hip, hipMemcpyDtoH((&raw mut count).cast(), self.counter, size_of::<u64>()))?;
        }
        Ok(count)
    }

    fn memory(&self) -> Option<GpuMemory> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: both are places for a size.
        unsafe { call!(self.hip, hipMemGetInfo(&raw mut free, &raw mut total)) }.ok()?;
        GpuMemory::of(free, total)
    }
}

pub struct Stream<'a> {
    gpu: &'a Gpu,
    blocks: u32,
    handle: Handle,
}

impl backend::Stream for Stream<'_> {
    type Function = Handle;
    type Graph = Handle;

    const HAS_EXTENDED_CALL: bool = false;

    fn function(&self, kernel: Kernel) -> Handle {
        if kernel == Kernel::Tick { self.gpu.tick } else { self.gpu.spin }
    }

    fn capture(&self, launches: impl FnOnce() -> Result<(), Failure>) -> Result<Handle, Failure> {
        let [mut graph, mut executable] = [null_mut(); 2];
        // SAFETY: the stream is live, and the graph is destroyed only after its last use.
        unsafe {
            call!(self.gpu.hip, hipStreamBeginCapture(self.handle, CAPTURE_MODE_THREAD_LOCAL))?;
            launches()?;
            call!(self.gpu.hip, hipStreamEndCapture(self.handle, &raw mut graph))?;
            call!(self.gpu.hip, hipGraphInstantiateWithFlags(&raw mut executable, graph, 0))?;
            call!(self.gpu.hip, hipGraphDestroy(graph))?;
        }
        Ok(executable)
    }

    #[inline]
    fn launch_kernel(&self, function: Handle, mut length_ns: u64, _: Call) -> Result<(), Failure> {
        let (mut counter, stream) = (self.gpu.counter, self.handle);
        let mut arguments: [*mut c_void; 2] = [(&raw mut counter).cast(), (&raw mut length_ns).cast()];
        let arguments = arguments.as_mut_ptr();
        // SAFETY: both kernels take a prefix of these arguments, which HIP copies before it returns.
        unsafe {
            call!(
                self.gpu.hip,
                hipModuleLaunchKernel(function, self.blocks, 1, 1, 1, 1, 1, 0, stream, arguments, null_mut())
            )
        }
    }

    #[inline]
    fn launch_graph(&self, graph: Handle) -> Result<(), Failure> {
        // SAFETY: neither handle is ever destroyed.
        unsafe { call!(self.gpu.hip, hipGraphLaunch(graph, self.handle)) }
    }

    fn synchronize(&self) -> Result<(), Failure> {
        // SAFETY: the stream is never destroyed.
        unsafe { call!(self.gpu.hip, hipStreamSynchronize(self.handle)) }
    }
}
