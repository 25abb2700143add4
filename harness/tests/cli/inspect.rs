//! `selftest inspect`, on files that the tests make.
