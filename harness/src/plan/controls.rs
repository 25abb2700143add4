//! The plan of `selftest controls`: every fault of the reference profiler, and how each must be caught.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::cpu::CpuScenario;
use super::gpu::Plan;

/// One run of the reference profiler, and how it must come out. It is saved as its id.
#[derive(Debug, Clone, Copy)]
pub struct Control {
    /// The id of its check in the report.
    pub id: &'static str,
    /// The fault, as `--plant` takes it.
    pub fault: Option<&'static str>,
    /// The rest of the command line.
    pub command: &'static str,
    pub expects: Expectation,
}

/// How a control must come out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Expectation {
    Pass,
    /// This check holds, and none fails.
    Holds(&'static str),
    /// This check decides the verdict, with this cause.
    Breaks {
        check: &'static str,
        cause: &'static str,
    },
    /// This check warns with this cause, and none fails.
    Warns {
        check: &'static str,
        cause: &'static str,
    },
}

/// The run that a control makes.
pub enum Scenario {
    Gpu(Box<Plan>),
    Cpu(Box<CpuScenario>),
}

const GPU: &str = "gpu --duration 500ms";
const CPU: &str = "cpu --duration 1s";
const SAMPLING: &str = "gpu --duration 500ms --pc-sampling on";
/// This is slow enough for the planted time to fit between two launches.
const SLOW: &str = "gpu --duration 500ms --kernels-per-sec 1k";
/// Going to sleep and waking up take CPU time too, and that must not be what is caught.
const SLEEPING: &str = "gpu --duration 500ms --kernels-per-sec 1k --max-overhead 1ms --max-slowdown 5%";
const STALLING: &str = "gpu --duration 1s --kernels-per-sec 1k --max-stall 10ms";
/// An agent that is behind is busy too, and that must not be what is caught.
const BACKLOG: &str = "gpu --duration 1s --kernels-per-sec 4k --max-overhead 1ms";

const fn healthy(id: &'static str, command: &'static str, expects: Expectation) -> Control {
    Control { id, fault: None, command, expects }
}

macro_rules! planted {
    ($name:literal $(= $amount:literal)?, $command:expr, $check:literal, $cause:literal) => {
        Control {
            id: concat!("controls.", $name),
            fault: Some(concat!($name $(, "=", $amount)?)),
            command: $command,
            expects: Expectation::Breaks { check: $check, cause: $cause },
        }
    };
}

/// The faults are in the order of the checks that they break.
pub const CONTROLS: [Control; 25] = [
    healthy("controls.healthy-before", GPU, Expectation::Pass),
    healthy("controls.healthy-pc-sampling", SAMPLING, Expectation::Holds("gpu.pc-sampling")),
    planted!("no-cupti", GPU, "host.ready", "gpu.cupti-missing"),
    planted!("crash", GPU, "workload.ran", "workload.crashed"),
    planted!("hang", GPU, "workload.ran", "workload.hung"),
    planted!("no-attach", CPU, "cpu.attached", "agent.not-sampling"),
    planted!("init-fails", GPU, "gpu.injected", "injection.init-failed"),
    planted!("ignore-pid", CPU, "cpu.unwound", "agent.not-sampling"),
    planted!("truncate-stacks", CPU, "cpu.unwound", "data.truncated-stacks"),
    planted!("no-subscribe", GPU, "gpu.intercepted", "injection.not-intercepting"),
    planted!("miss-launch-ex", GPU, "gpu.intercepted", "injection.not-intercepting"),
    planted!("drop-pc-samples", SAMPLING, "gpu.pc-sampling", "data.empty"),
    planted!("drop-output", CPU, "cpu.delivered", "data.empty"),
    planted!("drop" = "5%", GPU, "gpu.delivered", "data.lost"),
    planted!("cost" = "200us", SLOW, "cost.time", "cost.over-budget"),
    planted!("background" = "200us", SLOW, "cost.time", "cost.over-budget"),
    planted!("sleep" = "300us", SLEEPING, "cost.slowdown", "cost.slow-launches"),
    planted!("stall" = "100ms", STALLING, "cost.stalls", "cost.stalled-launch"),
    planted!("leak" = "300B", GPU, "cost.memory", "memory.unbounded"),
    planted!("service" = "1ms", BACKLOG, "cost.memory", "memory.unbounded"),
    planted!("sample-cost" = "200ms", BACKLOG, "cost.memory", "memory.unbounded"),
    planted!("gpu-leak" = "32KiB", GPU, "cost.gpu-memory", "memory.gpu-leak"),
    Control {
        id: "controls.linger",
        fault: Some("linger=20us"),
        command: SLOW,
        expects: Expectation::Warns { check: "cost.after-stop", cause: "cost.stays" },
    },
    // Nothing need be planted, since CUPTI takes one subscriber.
    Control {
        id: "controls.beside-framework",
        fault: None,
        command: "gpu --duration 500ms --beside framework",
        expects: Expectation::Breaks { check: "beside.works", cause: "injection.subscriber-conflict" },
    },
    healthy("controls.healthy-after", GPU, Expectation::Pass),
];

impl Control {
    /// What to give `selftest` to run it by hand.
    pub fn arguments(&self) -> String {
        match self.fault {
            Some(fault) => format!("{} --plant {fault}", self.command),
            None => self.command.into(),
        }
    }

    /// Leaves out the trials that say nothing of this control, since on a GPU each has to make a context.
    pub fn shorten(&self, plan: Plan) -> Plan {
        match self.expects {
            Expectation::Pass => plan,
            Expectation::Breaks { check: "cost.time" | "cost.slowdown", .. } => Plan { cpu: None, ..plan },
            Expectation::Holds(_) | Expectation::Breaks { .. } | Expectation::Warns { .. } => {
                Plan { cpu: None, round_pairs: 0, ..plan }
            }
        }
    }
}

impl Serialize for Control {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id)
    }
}

impl<'de> Deserialize<'de> for Control {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        let known = CONTROLS.into_iter().find(|control| control.id == id);
        known.ok_or_else(|| de::Error::custom(format!("unknown control {id}")))
    }
}

impl Scenario {
    pub fn expected_length(&self) -> Duration {
        match self {
            Self::Gpu(plan) => plan.expected_length(),
            Self::Cpu(cpu) => cpu.plan.duration,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check_id::CheckId;

    #[test]
    fn every_check_of_a_profiler_has_a_control_that_breaks_it() {
        for id in CheckId::OF_A_PROFILER {
            let breaks_it =
                |it: &Control| matches!(it.expects, Expectation::Breaks { check, .. } if check == id.name());
            assert!(CONTROLS.iter().any(breaks_it), "{}", id.name());
        }
    }
}
