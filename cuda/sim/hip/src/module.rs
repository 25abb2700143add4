//! Modules and their functions. The device runs `cuda/kernels/kernels.cu` compiled for the host, not the image.

use selftest_sim_core::hooks::Handle;
use selftest_sim_core::node::amd_architecture;
use selftest_sim_core::{Held, Out, Text, into_handle};
use selftest_sim_device::Function;

use crate::code_object::CodeObject;
use crate::runtime::Device;
use crate::status::Error::{
    InvalidHandle, InvalidImage, InvalidValue, NoBinaryForGpu, NotFound, NotSupported, OutOfMemory,
};

hip_api! {
    fn hipModuleLoadData(module: Out<Handle>, image: *const u8) {
        if image.is_null() {
            return Err(InvalidValue);
        }
        // SAFETY: HIP requires a whole image.
        let code = unsafe { CodeObject::read(image) }.ok_or(InvalidImage)?;
        if !code.is_for(amd_architecture()) {
            return Err(NoBinaryForGpu);
        }
        Device::current()?.engine.start().ok_or(OutOfMemory)?;
        module.set(into_handle(code), InvalidValue)
    }

    fn hipModuleUnload(module: Held<CodeObject>) {
        module.destroy().ok_or(InvalidHandle)
    }

    fn hipModuleGetFunction(function: Out<&'static Function>, module: Held<CodeObject>, name: Text) {
        let name = name.read().filter(|name| !name.is_empty()).ok_or(InvalidValue)?;
        if !module.get().ok_or(InvalidHandle)?.has(&name) {
            return Err(NotFound);
        }
        function.set(Function::named(&name).ok_or(NotSupported)?, InvalidValue)
    }
}
