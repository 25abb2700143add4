//! What a profiler needs of the node.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// One thing that a profiler needs of the node, as the `needs` of a description name it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", remote = "Self")]
pub enum Need {
    /// `linux-5.10`: that release, or an older one with newer BPF features backported.
    #[serde(skip)]
    Linux(u32, u32),
    /// A sampler's program loads, on a kernel that is safe for it and not locked down.
    Bpf,
    /// `perf_event_open` on one's own children, and its mapping.
    PerfEvents,
    /// `perf_event_open` on a whole CPU.
    CpuPerfEvents,
    Btf,
    /// tracefs or debugfs.
    Tracefs,
    Kallsyms,
    InitialPidNamespace,
    /// `TMPDIR`, or `/tmp` where that is not set.
    Tmpdir,
    /// `/tmp` itself, whatever `TMPDIR` says.
    Tmp,
    Shm,
    /// SELinux is off, or not enforcing.
    SelinuxPermissive,
    Loopback,
    /// `/dev/kfd`, a render node and the topology, for an AMD GPU.
    Kfd,
    AmdSmi,
    /// Only `doctor` looks at these two, and only on a node with an NVIDIA GPU. `gpu` finds out by using them.
    CudaDriver,
    Cupti,
}

impl Serialize for Need {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Linux(major, minor) => serializer.serialize_str(&format!("linux-{major}.{minor}")),
            _ => Self::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Need {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let Some(release) = name.strip_prefix("linux-") else {
            return Self::deserialize(de::value::StrDeserializer::new(&name));
        };
        match release.split_once('.').map(|(major, minor)| (major.parse(), minor.parse())) {
            Some((Ok(major), Ok(minor))) => Ok(Self::Linux(major, minor)),
            _ => Err(de::Error::custom("give a release such as linux-5.10")),
        }
    }
}

/// Reads a description's needs. One that ends in a CPU's name, as `linux-5.5-aarch64` does, holds only on that CPU.
pub fn on_this_cpu<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Need>, D::Error> {
    on_cpu(std::env::consts::ARCH, &Vec::<String>::deserialize(deserializer)?)
}

fn on_cpu<E: de::Error>(ours: &str, names: &[String]) -> Result<Vec<Need>, E> {
    let mut needs = Vec::new();
    for name in names {
        let (name, cpu) = match name.rsplit_once('-') {
            Some((name, cpu @ ("x86_64" | "aarch64"))) => (name, cpu),
            _ => (name.as_str(), ours),
        };
        let need = <Need as Deserialize>::deserialize(de::value::StrDeserializer::new(name))?;
        if cpu == ours {
            needs.push(need);
        }
    }
    Ok(needs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_need_of_one_cpu_holds_only_there() {
        let names = ["linux-4.19-x86_64", "linux-5.5-aarch64", "cpu-perf-events"].map(String::from);
        let on = |cpu| on_cpu::<de::value::Error>(cpu, &names).unwrap();
        assert_eq!(on("x86_64"), [Need::Linux(4, 19), Need::CpuPerfEvents]);
        assert_eq!(on("aarch64"), [Need::Linux(5, 5), Need::CpuPerfEvents]);
    }
}
