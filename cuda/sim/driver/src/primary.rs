//! The calls on contexts, of which there are only the primary ones.

use std::ffi::c_int;

use selftest_sim_core::Out;
use selftest_sim_core::hooks::Handle;

use crate::context::Context;
use crate::status::INVALID_VALUE;

driver_api! {
    fn cuDevicePrimaryCtxRetain(handle: Out<Handle>, device: c_int) {
        let context = Context::of_device(device)?;
        handle.set(context.handle(), INVALID_VALUE)?;
        context.retain()
    }

    fn cuDevicePrimaryCtxRelease_v2(device: c_int) {
        Context::of_device(device)?.release()
    }

    fn cuCtxSetCurrent(handle: Handle) {
        Context::bind((handle != 0).then(|| Context::live(handle)).transpose()?);
        Ok(())
    }

    fn cuCtxGetCurrent(handle: Out<Handle>) {
        handle.set(Context::bound().map_or(0, Context::handle), INVALID_VALUE)
    }

    fn cuCtxGetDevice(device: Out<u32>) {
        device.set(Context::current()?.device, INVALID_VALUE)
    }

    fn cuCtxSynchronize() {
        Context::current()?.engine.run_all();
        Ok(())
    }
}
