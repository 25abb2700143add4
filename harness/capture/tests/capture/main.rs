//! Tests of the public interface.

#![cfg(test)]

mod encode;
mod files;
mod folded;
mod formats;
mod limits;
mod otlp;
mod perf;
mod pprof;
mod properties;
mod receiver;
mod symbols;
mod timeline;
mod traces;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::Command;

use proptest::test_runner::{Config, RngSeed};
use selftest_capture::{Capture, Error, Stack};

/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` give other cases, and more.
fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Root first, with `?` for a frame without a name.
fn names(stack: &Stack) -> String {
    let names = stack.frames.iter().rev().map(|frame| frame.function.as_deref().unwrap_or("?"));
    names.collect::<Vec<_>>().join(";")
}

fn summary(capture: &Capture) -> Vec<String> {
    let line = |stack: &Stack| format!("{:?} {} {}", stack.pid, names(stack), stack.count);
    let mut lines: Vec<_> = capture.stacks.iter().map(line).collect();
    lines.sort();
    lines
}

fn samples_with(capture: &Capture, chain: &str) -> u64 {
    capture.stacks.iter().filter(|stack| names(stack).contains(chain)).map(|stack| stack.count).sum()
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T, Error>, kind: &str, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.starts_with(kind) && message.contains(words), "{message}");
}

/// No cut may pass for the whole, and no changed byte may cause a panic.
fn assert_survives_damage(bytes: &[u8], read: impl Fn(&[u8]) -> Result<Capture, Error>) {
    let whole = read(bytes).unwrap();
    for at in 0..bytes.len() {
        if let Ok(cut) = read(&bytes[..at]) {
            assert_eq!(cut, whole, "cut at {at}");
        }
        for byte in [0, 1, 0x7f, 0x80, 0xff] {
            let mut damaged = bytes.to_vec();
            damaged[at] = byte;
            if let Ok(capture) = read(&damaged) {
                assert!(!capture.stacks.is_empty());
            }
        }
    }
}

fn compile(source: &str, output: &Path, flags: &[&str]) -> PathBuf {
    let path = output.with_extension("c");
    std::fs::write(&path, source).unwrap();
    assert!(Command::new("cc").args(flags).arg("-o").args([output, &path]).status().unwrap().success());
    output.to_owned()
}

const CHAIN_C: &str = include_str!("../fixtures/chain.c");
