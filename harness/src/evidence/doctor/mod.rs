//! What `selftest doctor` saw.
