//! `-v`: what the probes and the harness log, on standard error.

use std::io::{self, Write};

use log::{LevelFilter, Log, Metadata, Record};

use crate::text::printable;

struct StandardError;

impl Log for StandardError {
    /// aya's own notes on loading run to thousands of lines.
    fn enabled(&self, metadata: &Metadata) -> bool {
        !metadata.target().starts_with("aya") || metadata.level() <= LevelFilter::Warn
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let _ =
                writeln!(io::stderr(), "{}", printable(&format!("{}: {}", record.target(), record.args())));
        }
    }

    fn flush(&self) {}
}

pub fn enable() {
    if log::set_logger(&StandardError).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}
