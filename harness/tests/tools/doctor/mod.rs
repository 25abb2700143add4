//! Causes that `selftest doctor` names, staged for real.

pub fn tests() -> Vec<libtest_mimic::Trial> {
    Vec::new()
}
