//! The checks of `selftest doctor`.
