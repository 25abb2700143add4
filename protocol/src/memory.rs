//! The memory of a process.

use std::fmt::Display;
use std::io;
use std::ops::Add;

use serde::{Deserialize, Serialize};

use crate::small_file;
use crate::throttled_cache::ThrottledCache;

/// Follows the memory of some processes: exactly now and then, and by the kernel's running counts in between.
#[derive(Default)]
pub struct Gauge {
    exact_and_rough: ThrottledCache<(Memory, Memory)>,
}

impl Gauge {
    /// A process that has ended counts for nothing.
    pub fn read<P: Display + Copy>(&mut self, processes: &[P], afresh: bool) -> Memory {
        let sum = |read: fn(P) -> io::Result<Memory>| {
            processes.iter().filter_map(|&process| read(process).ok()).fold(Memory::default(), Memory::add)
        };
        let rough = sum(Memory::roughly);
        let (exact, rough_then) = *self.exact_and_rough.get(afresh, || (sum(Memory::exactly), rough));
        let now = |field: fn(Memory) -> u64| (field(exact) + field(rough)).saturating_sub(field(rough_then));
        Memory {
            bytes: now(|memory| memory.bytes),
            droppable_bytes: now(|memory| memory.droppable_bytes),
            shared_bytes: now(|memory| memory.shared_bytes),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Resident and swapped.
    pub bytes: u64,
    /// The part that is pages of files. The kernel drops those before it kills anyone.
    pub droppable_bytes: u64,
    /// The part that is shared memory, or mapped from a file in memory.
    #[serde(default)]
    pub shared_bytes: u64,
}

impl Memory {
    /// So many bytes, of which none can be dropped.
    pub fn pinned(bytes: u64) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// `smaps_rollup` is exact, and takes longer the more memory there is. It is only for the process's owner to read.
    fn exactly(process: impl Display + Copy) -> io::Result<Self> {
        let Ok(text) = small_file::read(format!("/proc/{process}/smaps_rollup")) else {
            return Self::roughly(process);
        };
        Ok(Self::from_fields(&text, ["Rss", "Swap"], ["Anonymous", "Pss_Shmem"]))
    }

    /// The counters in `status` can lag by a megabyte on a machine with many CPUs.
    pub fn roughly(process: impl Display) -> io::Result<Self> {
        let text = small_file::read(format!("/proc/{process}/status"))?;
        Ok(Self::from_fields(&text, ["VmRSS", "VmSwap"], ["RssAnon", "RssShmem"]))
    }

    fn from_fields(text: &str, [resident, swapped]: [&str; 2], [anonymous, shared]: [&str; 2]) -> Self {
        let bytes = |key: &str| {
            let value =
                text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')?.strip_suffix("kB"));
            value.and_then(|value| value.trim().parse::<u64>().ok()).unwrap_or(0) * 1024
        };
        Self {
            bytes: bytes(resident) + bytes(swapped),
            droppable_bytes: bytes(resident).saturating_sub(bytes(anonymous) + bytes(shared)),
            shared_bytes: bytes(shared),
        }
    }

    /// What counts against a limit.
    pub fn pinned_bytes(self) -> u64 {
        self.bytes.saturating_sub(self.droppable_bytes)
    }
}

impl Add for Memory {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            droppable_bytes: self.droppable_bytes + other.droppable_bytes,
            shared_bytes: self.shared_bytes + other.shared_bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn touched_memory_is_pinned() {
        let touched = std::hint::black_box(vec![1_u8; 64 << 20]);
        for memory in [Memory::exactly("self").unwrap(), Memory::roughly("self").unwrap()] {
            assert!(memory.pinned_bytes() > touched.len() as u64 * 9 / 10 && memory.droppable_bytes > 0);
        }
    }
}
