//! The checks of `selftest inspect`.
