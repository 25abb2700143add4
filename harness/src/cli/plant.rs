//! The values of `--plant`.

use std::time::Duration;

use clap::ValueEnum;
use selftest_protocol::injection::Fault;
use thiserror::Error;

use crate::profiler::reference::SamplerFault;
use crate::units::{Bytes, QuantityError, number_and_unit, parse_duration};

const MOST_LEAK: Bytes = Bytes(1 << 20);

/// An example of every fault.
pub const FAULTS: &str = "\
In its library: cost=25us, linger=25us, background=25us, sleep=100us, stall=50ms, leak=300B, gpu-leak=32KiB, drop=5%, hang, crash, \
no-cupti, init-fails, no-subscribe, miss-launch-ex, drop-pc-samples. In its agent: service=25us, sample-cost=15ms, no-attach, \
ignore-pid, truncate-stacks, drop-output";

/// A fault to plant, and the text that named it.
#[derive(Debug, Clone)]
pub struct Plant {
    pub text: String,
    pub site: Site,
}

/// The part of the reference profiler that a fault is in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Site {
    Library(Fault),
    Sampler,
    /// The collector's time for a record of the library's, and for a CPU sample.
    Service(Duration),
    SampleCost(Duration),
}

/// Why a text names no fault.
#[derive(Debug, Error)]
pub enum PlantError {
    #[error(transparent)]
    Amount(#[from] QuantityError),
    #[error("a leak can be at most {MOST_LEAK} a launch")]
    LeakTooLarge,
    #[error("give a share above 0% and up to 100%, such as drop=5%")]
    Share,
    #[error("the reference profiler has no such fault. {FAULTS}")]
    Unknown,
}

pub fn parse(text: &str) -> Result<Plant, PlantError> {
    let text = text.trim();
    let site = match text.split_once('=') {
        Some(("service", time)) => Site::Service(cost(time)?),
        Some(("sample-cost", time)) => {
            Site::SampleCost(parse_duration(time, Duration::from_nanos(1)..=Duration::from_secs(1))?)
        }
        _ if SamplerFault::from_str(text, false).is_ok() => Site::Sampler,
        _ => Site::Library(library_fault(text)?),
    };
    Ok(Plant { text: text.into(), site })
}

fn cost(time: &str) -> Result<Duration, PlantError> {
    Ok(parse_duration(time, Duration::from_nanos(1)..=Duration::from_millis(5))?)
}

fn leaked_bytes(size: &str) -> Result<u64, PlantError> {
    match size.parse()? {
        size if size > MOST_LEAK => Err(PlantError::LeakTooLarge),
        Bytes(bytes) => Ok(bytes),
    }
}

fn library_fault(text: &str) -> Result<Fault, PlantError> {
    match text.split_once('=').unwrap_or((text, "")) {
        ("cost", time) => cost(time).map(Fault::Cost),
        ("linger", time) => cost(time).map(Fault::Linger),
        ("background", time) => cost(time).map(Fault::Background),
        ("sleep", time) => cost(time).map(Fault::Sleep),
        ("stall", time) => {
            Ok(Fault::Stall(parse_duration(time, Duration::from_micros(1)..=Duration::from_secs(1))?))
        }
        ("leak", size) => Ok(Fault::Leak { bytes: leaked_bytes(size)? }),
        ("gpu-leak", size) => Ok(Fault::GpuLeak { bytes: leaked_bytes(size)? }),
        ("drop", share) => match number_and_unit(share) {
            Some((percent, "%")) if percent > 0.0 && percent <= 100.0 => {
                Ok(Fault::Drop { share: percent / 100.0 })
            }
            _ => Err(PlantError::Share),
        },
        ("hang", "") => Ok(Fault::Hang),
        ("crash", "") => Ok(Fault::Crash),
        ("no-cupti", "") => Ok(Fault::NoCupti),
        ("init-fails", "") => Ok(Fault::InitFails),
        ("no-subscribe", "") => Ok(Fault::NoSubscribe),
        ("miss-launch-ex", "") => Ok(Fault::MissLaunchEx),
        ("drop-pc-samples", "") => Ok(Fault::DropPcSamples),
        _ => Err(PlantError::Unknown),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::controls::CONTROLS;

    #[test]
    fn every_fault_has_one_control() {
        let name = |fault: &'static str| fault.split('=').next().unwrap();
        let examples = FAULTS.split([',', '.']).map(|item| item.rsplit(' ').next().unwrap());
        let mut faults: Vec<_> = examples.inspect(|fault| drop(parse(fault).unwrap())).map(name).collect();
        let mut planted: Vec<_> = CONTROLS.iter().filter_map(|control| control.fault).map(name).collect();
        faults.sort_unstable();
        planted.sort_unstable();
        assert_eq!(faults, planted);
    }

    #[test]
    fn each_documented_fault_parses() {
        let faults =
            ["cost=25us", "leak=300B", "drop=5%", "hang", "crash"].map(|text| library_fault(text).unwrap());
        let cost = Fault::Cost(Duration::from_micros(25));
        assert_eq!(
            faults,
            [cost, Fault::Leak { bytes: 300 }, Fault::Drop { share: 0.05 }, Fault::Hang, Fault::Crash]
        );
    }

    #[test]
    fn a_fault_that_would_do_nothing_or_too_much_is_refused() {
        for text in [
            "cost",
            "cost=25",
            "cost=0us",
            "cost=1h",
            "leak=1Gi",
            "drop=0%",
            "drop=5",
            "drop=101%",
            "hang=1",
            "x",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
