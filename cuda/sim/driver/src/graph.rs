//! Graphs captured from a stream.

use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::CUresult;
use selftest_sim_core::hooks::Handle;
use selftest_sim_core::{Out, lock};

use crate::api::{Held, INVALID_VALUE, into_handle};
use crate::context::Context;
use crate::engine::Launch;
use crate::stream::Stream;

struct Graph {
    nodes: Vec<Launch>,
}

driver_api! {
    fn cuStreamBeginCapture_v2(stream: Held<Stream>, mode: u32) {
        let stream = stream.created().ok_or(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)?;
        let mut captured = lock(&stream.captured);
        if captured.is_some() {
            return Err(CUresult::CUDA_ERROR_ILLEGAL_STATE);
        }
        *captured = Some(Vec::new());
        Ok(())
    }

    fn cuStreamEndCapture(stream: Held<Stream>, graph: Out<Handle>) {
        let nodes = lock(&stream.stream().captured).take().ok_or(CUresult::CUDA_ERROR_ILLEGAL_STATE)?;
        graph.set(into_handle(Graph { nodes }), INVALID_VALUE)
    }

    fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Held<Graph>, flags: u64) {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let mut nodes = graph.get().ok_or(INVALID_VALUE)?.nodes.clone();
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        for (index, node) in (0..).zip(&mut nodes) {
            node.run.graph_id = id;
            node.run.graph_node_id = u64::from(id) << 32 | index;
        }
        executable.set(into_handle(Graph { nodes }), INVALID_VALUE)
    }

    fn cuGraphLaunch(executable: Held<Graph>, stream: Held<Stream>) => (correlation_id, None) {
        let context = Context::current()?;
        for mut node in executable.get().ok_or(INVALID_VALUE)?.nodes.iter().copied() {
            node.run.correlation_id = correlation_id;
            stream.stream().submit(context, node);
        }
        Ok(())
    }

    fn cuGraphDestroy(graph: Held<Graph>) {
        graph.destroy()
    }

    fn cuGraphExecDestroy(executable: Held<Graph>) {
        executable.destroy()
    }
}
