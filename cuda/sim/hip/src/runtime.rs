//! The devices, which any call brings up, and the one that is current on a thread.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::LazyLock;

use selftest_sim_core::node::Gpu;
use selftest_sim_device::Engine;

use crate::status::{Error, Status};
use crate::tracer::Tracer;
use crate::visible;

static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let tracer = Tracer::find();
    let device = |(ordinal, gpu)| Device { ordinal, gpu, tracer, engine: Engine::default() };
    (0..).zip(visible::gpus()).map(device).collect()
});

thread_local!(static CURRENT: Cell<usize> = const { Cell::new(0) });

pub struct Device {
    pub ordinal: u32,
    pub gpu: Gpu,
    pub tracer: Tracer,
    pub engine: Engine<Tracer>,
}

impl Device {
    pub fn count() -> usize {
        DEVICES.len()
    }

    pub fn current() -> Status<&'static Self> {
        DEVICES.get(CURRENT.get()).ok_or(Error::NoDevice)
    }

    pub fn numbered(ordinal: c_int) -> Status<&'static Self> {
        usize::try_from(ordinal).ok().and_then(|ordinal| DEVICES.get(ordinal)).ok_or(Error::InvalidDevice)
    }

    pub fn make_current(&self) {
        CURRENT.set(self.ordinal as usize);
    }
}
