//! What the runtime and a device say about themselves.

use std::ffi::{c_char, c_int, c_uint};

use selftest_sim_core::Out;
use selftest_sim_core::node::{GPU_CLOCK_MHZ, GPU_NAME, amd_architecture};

use crate::runtime::Device;
use crate::status::Error::{InvalidValue, NotSupported};
use crate::status::code;
use crate::visible;

/// 6.3.0
const HIP_VERSION: c_int = 60_300_000;
const ATTRIBUTE_WALL_CLOCK_RATE: u32 = 10_017;

/// `hipDeviceProp_tR0600`. What is not named here is left zero.
#[repr(C)]
struct Properties {
    name: [u8; 256],
    uuid: [u8; 16],
    _before: [u8; 888],
    architecture: [u8; 256],
    _after: [u8; 56],
}

fn padded<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

#[unsafe(no_mangle)]
extern "C" fn hipRuntimeGetVersion(version: Out<c_int>) -> u32 {
    code(version.set(HIP_VERSION, InvalidValue))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceCount(count: Out<c_int>) -> u32 {
    code(count.set(Device::count() as c_int, InvalidValue).and(Device::current().map(drop)))
}

hip_api! {
    fn hipInit(flags: c_uint) {
        if flags == 0 { Ok(()) } else { Err(InvalidValue) }
    }

    fn hipSetDevice(device: c_int) {
        Device::numbered(device).map(Device::make_current)
    }

    fn hipDeviceSynchronize() {
        Device::current().map(|device| device.engine.run_all())
    }

    fn hipDeviceGetName(name: Out<c_char>, length: c_int, device: c_int) {
        Device::numbered(device)?;
        // SAFETY: `length` is the room that the caller gave.
        unsafe { name.set_text(GPU_NAME, usize::try_from(length).unwrap_or(0), InvalidValue) }
    }

    fn hipDeviceGetUuid(uuid: Out<[u8; 16]>, device: c_int) {
        uuid.set(padded(&visible::uuid(Device::numbered(device)?.gpu)), InvalidValue)
    }

    fn hipDeviceGetAttribute(kilohertz: Out<u32>, attribute: u32, device: c_int) {
        Device::numbered(device)?;
        if attribute != ATTRIBUTE_WALL_CLOCK_RATE {
            return Err(NotSupported);
        }
        kilohertz.set(GPU_CLOCK_MHZ * 1000, InvalidValue)
    }

    fn hipGetDevicePropertiesR0600(properties: Out<Properties>, device: c_int) {
        let uuid = padded(&visible::uuid(Device::numbered(device)?.gpu));
        let (name, architecture) = (padded(GPU_NAME), padded(amd_architecture()));
        properties.set(Properties { name, uuid, _before: [0; _], architecture, _after: [0; _] }, InvalidValue)
    }
}
