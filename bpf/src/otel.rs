//! Looks into the pid map of the OpenTelemetry eBPF profiler and of the agents built on it.

use aya::maps::lpm_trie::{Key, LpmTrie};
use aya::maps::{Map, MapData, MapError};

use crate::inventory::Inventory;
use crate::procfs;

/// `pid_page_to_mapping_info`, as the kernel cuts it.
const NAME: &str = "pid_page_to_map";

impl Inventory {
    /// Whether an agent of the OpenTelemetry family has registered this pid.
    ///
    /// `None` where the layout is not recognised, or our pids are not the host's, which the agent uses.
    pub fn knows_pid(&self, pid: u32) -> Option<bool> {
        if !procfs::in_initial_pid_namespace() {
            return None;
        }
        let candidates = self.maps.iter().filter(|map| map.name == NAME && map.kind == "lpm_trie");
        candidates.filter_map(|map| has_marker(map.id, pid)).max()
    }
}

/// The agent marks a process with an entry for its address 0. Pid and address are big-endian.
fn has_marker(map_id: u32, pid: u32) -> Option<bool> {
    // The conversion checks the sizes of key and value.
    let trie: LpmTrie<_, [u32; 3], [u64; 2]> =
        Map::LpmTrie(MapData::from_id(map_id).ok()?).try_into().ok()?;
    match trie.get(&Key::new(96, [pid.to_be(), 0, 0]), 0) {
        Ok(_) => Some(true),
        Err(MapError::KeyNotFound) => Some(false),
        Err(_) => None,
    }
}
