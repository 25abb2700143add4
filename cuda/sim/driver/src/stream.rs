//! Streams, and the launches that go into them.

use std::ffi::{c_uint, c_void};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::cupti::sys::CUpti_CallbackIdResource::{
    CUPTI_CBID_RESOURCE_STREAM_CREATED, CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING,
};
use cudarc::driver::sys::CUresult;
use selftest_sim_core::hooks::{Handle, Interest, KernelRun};
use selftest_sim_core::{Out, lock};

use crate::api::{Held, INVALID_HANDLE, INVALID_VALUE, Status, announce, into_handle};
use crate::context::Context;
use crate::device::MOST_THREADS_PER_BLOCK;
use crate::engine::Launch;
use crate::module::Function;

pub struct Stream {
    id: u32,
    /// The launches so far, while a graph is being captured.
    pub captured: Mutex<Option<Vec<Launch>>>,
}

static DEFAULT_STREAM: Stream = Stream { id: 1, captured: Mutex::new(None) };

impl Held<Stream> {
    /// `None` for the handles that name the default stream: null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`.
    pub fn created(&self) -> Option<&Stream> {
        (self.handle() > 2).then(|| self.get()).flatten()
    }

    pub fn stream(&self) -> &Stream {
        self.created().unwrap_or(&DEFAULT_STREAM)
    }
}

impl Stream {
    pub fn submit(&self, context: &Context, mut launch: Launch) {
        launch.run.stream_id = self.id;
        if let Some(captured) = lock(&self.captured).as_mut() {
            return captured.push(launch);
        }
        context.engine.submit(launch);
    }

    pub fn refuse_in_capture(&self) -> Status {
        lock(&self.captured).is_none().then_some(()).ok_or(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    }
}

driver_api! {
    fn cuStreamCreate(handle: Out<Handle>, flags: c_uint) {
        static NEXT_ID: AtomicU32 = AtomicU32::new(2);
        let context = Context::current()?;
        if flags > 1 {
            return Err(INVALID_VALUE);
        }
        let stream = into_handle(Stream { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), captured: Mutex::new(None) });
        handle.set(stream, INVALID_VALUE)?;
        announce(CUPTI_CBID_RESOURCE_STREAM_CREATED, context.handle(), stream, ptr::null_mut());
        Ok(())
    }

    fn cuStreamDestroy_v2(stream: Held<Stream>) {
        stream.created().ok_or(INVALID_HANDLE)?;
        let context = Context::current()?.handle();
        announce(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, context, stream.handle(), ptr::null_mut());
        stream.destroy()
    }

    fn cuStreamSynchronize(stream: Held<Stream>) {
        stream.stream().refuse_in_capture()?;
        Context::current()?.engine.run_all();
        Ok(())
    }

    fn cuLaunchKernel(
        function: Option<&'static Function>,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared_bytes: c_uint,
        stream: Held<Stream>,
        parameters: *const *const c_void,
        extra: *const *const c_void,
    ) => (correlation_id, function.map(|function| function.name)) {
        let context = Context::current()?;
        let function = function.ok_or(INVALID_HANDLE)?;
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let threads_per_block = block_x.saturating_mul(block_y).saturating_mul(block_z);
        if grid.contains(&0) || !(1..=MOST_THREADS_PER_BLOCK).contains(&threads_per_block) {
            return Err(INVALID_VALUE);
        }
        // SAFETY: CUDA requires a pointer for each of the kernel's parameters.
        let arguments = unsafe { function.read_arguments(parameters) }?;
        let run = KernelRun {
            name: function.name.as_ptr() as usize,
            function_index: function.index,
            interest: Interest::default(),
            device: context.device,
            context_id: context.id(),
            stream_id: 0,
            grid,
            block,
            correlation_id,
            graph_id: 0,
            graph_node_id: 0,
            start_ns: 0,
            end_ns: 0,
        };
        stream.stream().submit(context, Launch { function, arguments, run });
        Ok(())
    }
}
