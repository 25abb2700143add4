//! `selftest inspect`, on what real profilers wrote.

pub fn tests() -> Vec<libtest_mimic::Trial> {
    Vec::new()
}
