//! Every function that we call is in a stand-in, or a run on the simulator would fail. So it is enough that the
//! real libraries have all that the stand-ins have.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use object::Object;

use crate::toolbox::{Missing, real_cupti, real_driver, unpacked, wheel};

pub fn exports(library: &Path) -> BTreeSet<String> {
    let bytes = fs::read(library).unwrap();
    let exports = object::File::parse(&*bytes).unwrap().exports().unwrap();
    exports.iter().map(|export| String::from_utf8_lossy(export.name()).into_owned()).collect()
}

/// Those of a stand-in's functions for which `is_real` is false.
pub fn invented(stand_in: &str, is_real: impl Fn(&str) -> bool) -> Vec<String> {
    let (_folder, parts) = unpacked();
    let ours = exports(&parts.libraries.join(stand_in));
    assert!(ours.len() >= 10);
    ours.into_iter().filter(|name| !is_real(name)).collect()
}

pub fn the_driver_has_all_that_the_stand_in_has() -> Result<(), Missing> {
    let real = exports(&real_driver()?);
    assert_eq!(invented("libcuda.so.1", |name| real.contains(name)), [""; 0]);
    Ok(())
}

pub fn cupti_has_all_that_the_stand_in_has(major: u32) -> Result<(), Missing> {
    let real = exports(&real_cupti(major)?);
    // The stand-in has this one for other parties' libraries. We never call it.
    let new_in_13: &[&str] = if major == 12 { &["cuptiSubscribe_v2"] } else { &[] };
    assert_eq!(invented("libcupti.so", |name| real.contains(name)), new_in_13);
    Ok(())
}

/// NVML itself comes only with a driver installation.
pub fn nvml_declares_all_that_the_stand_in_has(major: u32) -> Result<(), Missing> {
    let header = fs::read_to_string(wheel(major, "nvml_dev", "include/nvml.h")?).unwrap();
    assert_eq!(invented("libnvidia-ml.so", |name| header.contains(&format!(" {name}("))), [""; 0]);
    Ok(())
}
