//! Tries what profilers need of the node.

mod amd;
pub mod ask;
pub mod credentials;
mod folder;
pub mod kernel;
pub mod probes;

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use selftest_bpf::access::{Call, Outcome, attempt, page_size};

use super::processes::in_initial_pid_namespace;
use super::system_files::{entries, read_text};
use crate::profiler::need::Need;
use crate::record::node::{Attempt, NodeFacts};

/// Tries what these needs call for, and leaves nothing behind.
pub fn examine(needs: &[Need]) -> NodeFacts {
    let ourselves = Path::new("/proc/self");
    let mut facts = NodeFacts {
        kernel: kernel::read(),
        caller: credentials::read(ourselves).unwrap_or_default(),
        ..NodeFacts::default()
    };
    for need in needs {
        log::debug!("trying the node for {need:?}");
        match need {
            Need::Linux(major, minor) if facts.kernel.is_before(*major, *minor) => {
                facts.bpf_ring_buffer = attempt(Call::RingBuffer).ok();
            }
            Need::Bpf if !facts.kernel.locks_up() => {
                facts.bpf = try_call(Call::Program, Call::MalformedBpf);
                facts.bpf_reads_kernel = attempt(Call::KernelReader).ok();
            }
            Need::PerfEvents => {
                facts.perf_events = try_call(Call::OwnEvent, Call::MalformedEvent);
                facts.perf_mapping = attempt(Call::OwnEventMapped(buffer_bytes())).ok();
            }
            Need::CpuPerfEvents => facts.cpu_perf_events = try_call(Call::CpuEvent, Call::MalformedEvent),
            Need::Btf => facts.btf = Some(kernel::has_btf(Path::new("/"))),
            Need::Tracefs => facts.tracefs = kernel::tracefs(ourselves),
            Need::Kallsyms => facts.kallsyms = Some(kernel::kallsyms()),
            Need::InitialPidNamespace => facts.initial_pid_namespace = Some(in_initial_pid_namespace()),
            Need::Tmpdir => facts.tmpdir = Some(folder::try_out(tmpdir())),
            Need::Tmp => facts.tmp = Some(folder::try_out("/tmp".into())),
            Need::Shm => facts.shm = Some(folder::try_out("/dev/shm".into())),
            Need::Loopback => facts.loopback = Some(connect_to_ourselves().into()),
            Need::SelinuxPermissive => {
                facts.selinux_enforcing = Some(read_text("/sys/fs/selinux/enforce").as_deref() == Some("1"));
            }
            Need::Kfd => facts.kfd = Some(amd::kfd()),
            Need::AmdSmi => facts.amd_smi = Some(amd::smi()),
            Need::Linux(..) | Need::Bpf | Need::CudaDriver | Need::Cupti => {}
        }
    }
    facts
}

fn try_call(call: Call, malformed: Call) -> Option<Attempt> {
    let outcome = attempt(call).ok()?;
    let malformed = if outcome == Outcome::Worked { None } else { attempt(malformed).ok() };
    Some(Attempt { outcome, malformed })
}

fn tmpdir() -> PathBuf {
    match env::var_os("TMPDIR") {
        Some(path) if !path.is_empty() => path.into(),
        _ => "/tmp".into(),
    }
}

/// What perf maps by default: the largest buffer that fits a user's allowance for one CPU.
fn buffer_bytes() -> usize {
    let allowance = kernel::setting::<usize>("perf_event_mlock_kb").unwrap_or(516).min(516) << 10;
    // One page holds the header, and the number of the others must be a power of two.
    let data_pages = (allowance / page_size()).saturating_sub(1).max(1);
    page_size() << data_pages.ilog2()
}

fn connect_to_ourselves() -> io::Result<TcpStream> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    TcpStream::connect_timeout(&listener.local_addr()?, Duration::from_secs(2))
}

/// Whether the PCI bus has a display controller or an accelerator of this vendor's, such as `0x10de`.
pub fn has_pci_gpu(vendor: &str) -> bool {
    entries("/sys/bus/pci/devices").any(|device| {
        if read_text(device.join("vendor")).as_deref() != Some(vendor) {
            return false;
        }
        let class = read_text(device.join("class")).unwrap_or_default();
        class.starts_with("0x03") || class.starts_with("0x12")
    })
}
