//! The names of the kernel's program and map types, in the order of their numbers.

const PROGRAMS: &str = "unspec socket_filter kprobe sched_cls sched_act tracepoint xdp perf_event cgroup_skb \
    cgroup_sock lwt_in lwt_out lwt_xmit sock_ops sk_skb cgroup_device sk_msg raw_tracepoint cgroup_sock_addr \
    lwt_seg6local lirc_mode2 sk_reuseport flow_dissector cgroup_sysctl raw_tracepoint_writable cgroup_sockopt \
    tracing struct_ops ext lsm sk_lookup syscall netfilter";

const MAPS: &str = "unspec hash array prog_array perf_event_array percpu_hash percpu_array stack_trace \
    cgroup_array lru_hash lru_percpu_hash lpm_trie array_of_maps hash_of_maps devmap sockmap cpumap xskmap \
    sockhash cgroup_storage reuseport_sockarray percpu_cgroup_storage queue stack sk_storage devmap_hash \
    struct_ops ringbuf inode_storage task_storage bloom_filter user_ringbuf cgrp_storage arena";

pub fn program(number: usize) -> String {
    name(PROGRAMS, number)
}

pub fn map(number: usize) -> String {
    name(MAPS, number)
}

fn name(names: &str, number: usize) -> String {
    names.split(' ').nth(number).map_or_else(|| format!("type_{number}"), str::to_owned)
}
