//! Stack canaries: one hardware watchpoint a thread, where the tick witness can read it.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::time::Duration;

use aya::maps::{Array, HashMap, Map, MapData};

use crate::error::{During, Error};
use crate::object::Object;
use crate::sys;

const ARM: &str = "arm a stack canary";

pub struct Canaries {
    slots: HashMap<MapData, u32, u32>,
    events: Array<MapData, RawFd>,
    /// The thread and the watchpoint of each slot.
    armed: Vec<(u32, OwnedFd)>,
}

impl Canaries {
    pub fn new(object: &mut Object) -> Result<Self, Error> {
        // aya fills a perf event array only with events of its own. The update is that of a plain array.
        let events = match object.take_untyped_map("canaries")? {
            Map::PerfEventArray(data) => Map::Array(data),
            other => other,
        };
        let events = events.try_into().during("open canaries")?;
        Ok(Self { slots: object.take_map("canary_slots")?, events, armed: Vec::new() })
    }

    pub fn arm(&mut self, tid: u32, address: u64) -> Result<(), Error> {
        if address == 0 || address >> 63 == 1 || !address.is_multiple_of(8) {
            let detail = format!("{address:#x} is not an aligned user address");
            return Err(Error::new(ARM, Some(libc::EINVAL), &detail));
        }
        let earlier = self.armed.iter().position(|(thread, _)| *thread == tid);
        let slot = earlier.unwrap_or(self.armed.len());
        if slot >= self.events.len() as usize {
            return Err(Error::new(ARM, Some(libc::E2BIG), &format!("all {slot} are in use")));
        }

        let watchpoint =
            if earlier.is_some() { reopen(tid, address) } else { sys::open_watchpoint(tid, address) }?;
        self.events.set(slot as u32, watchpoint.as_raw_fd(), 0).during(ARM)?;
        match self.armed.get_mut(slot) {
            Some(entry) => entry.1 = watchpoint,
            None => self.armed.push((tid, watchpoint)),
        }
        self.slots.insert(tid, slot as u32, 0).during(ARM)
    }
}

/// A thread has few debug registers, and the kernel takes a moment to free that of a replaced canary.
fn reopen(tid: u32, address: u64) -> Result<OwnedFd, Error> {
    for _ in 0..200 {
        match sys::open_watchpoint(tid, address) {
            Err(error) if error.errno == Some(libc::ENOSPC) => std::thread::sleep(Duration::from_millis(10)),
            result => return result,
        }
    }
    sys::open_watchpoint(tid, address)
}
