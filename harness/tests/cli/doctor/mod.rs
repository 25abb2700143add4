//! `selftest doctor` and `selftest explain`.
