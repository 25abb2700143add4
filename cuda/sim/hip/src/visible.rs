//! Which GPUs HIP shows.

use std::env::var;

use selftest_sim_core::node::Gpu;

/// Sixteen hexadecimal digits, which HIP gives out as text.
pub fn uuid(gpu: Gpu) -> String {
    format!("5e1f7e{:02x}00000000", gpu.0)
}

/// ROCr filters first, and HIP numbers what is left. To HIP an empty list is no list, and to ROCr it is no GPU.
pub fn gpus() -> Vec<Gpu> {
    let for_hip = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]
        .into_iter()
        .find_map(|name| var(name).ok().filter(|list| !list.is_empty()));
    let lists = [var("ROCR_VISIBLE_DEVICES").ok(), for_hip];
    lists.into_iter().flatten().fold(Gpu::all(), |gpus, list| listed(&list, &gpus))
}

/// An entry is an index or the start of a UUID. The list ends at the first entry that is neither.
fn listed(list: &str, gpus: &[Gpu]) -> Vec<Gpu> {
    let named = |entry: &str| match entry.strip_prefix("GPU-") {
        Some(start) => gpus.iter().find(|gpu| uuid(**gpu).starts_with(start)),
        None => gpus.get(entry.parse::<usize>().ok()?),
    };
    let mut listed = Vec::new();
    for gpu in list.split(',').map_while(named) {
        if !listed.contains(gpu) {
            listed.push(*gpu);
        }
    }
    listed
}
