//! Graphs captured from a stream.

use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::CUresult;
use selftest_sim_core::hooks::Handle;
use selftest_sim_core::{Held, Out, into_handle};
use selftest_sim_device::Launch;

use crate::context::Context;
use crate::status::INVALID_VALUE;
use crate::stream::Stream;
use crate::tool::Traced;

struct Graph {
    nodes: Vec<Launch<Traced>>,
}

driver_api! {
    fn cuStreamBeginCapture_v2(stream: Held<Stream>, mode: u32) {
        let stream = stream.get().ok_or(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)?;
        stream.capture.begin().ok_or(CUresult::CUDA_ERROR_ILLEGAL_STATE)
    }

    fn cuStreamEndCapture(stream: Held<Stream>, graph: Out<Handle>) {
        let nodes = Stream::of(&stream).capture.end().ok_or(CUresult::CUDA_ERROR_ILLEGAL_STATE)?;
        graph.set(into_handle(Graph { nodes }), INVALID_VALUE)
    }

    fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Held<Graph>, flags: u64) {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let mut nodes = graph.get().ok_or(INVALID_VALUE)?.nodes.clone();
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        for (index, node) in (0..).zip(&mut nodes) {
            node.watcher.0.graph_id = id;
            node.watcher.0.graph_node_id = u64::from(id) << 32 | index;
        }
        executable.set(into_handle(Graph { nodes }), INVALID_VALUE)
    }

    fn cuGraphLaunch(executable: Held<Graph>, stream: Held<Stream>) => (correlation_id, None) {
        let context = Context::current()?;
        for mut node in executable.get().ok_or(INVALID_VALUE)?.nodes.iter().copied() {
            node.watcher.0.correlation_id = correlation_id;
            Stream::of(&stream).submit(context, node);
        }
        Ok(())
    }

    fn cuGraphDestroy(graph: Held<Graph>) {
        graph.destroy().ok_or(INVALID_VALUE)
    }

    fn cuGraphExecDestroy(executable: Held<Graph>) {
        executable.destroy().ok_or(INVALID_VALUE)
    }
}
