//! Progress on standard error: a bar on a terminal, and a line for each step anywhere else.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Progress {
    /// Hidden off a terminal, and cleared when dropped.
    bar: ProgressBar,
    prefix: &'static str,
    step: &'static str,
}

impl Progress {
    pub fn new(expected: Duration, simulated: bool) -> Self {
        let style = ProgressStyle::with_template("{msg:44} [{bar:22}] {elapsed}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        let bar = ProgressBar::new(expected.as_millis() as u64);
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, prefix: if simulated { "simulated: " } else { "" }, step: "" }
    }

    pub fn show(&mut self, step: &'static str, done: Duration) {
        if std::mem::replace(&mut self.step, step) != step {
            self.bar.set_message(format!("{}{step}", self.prefix));
            if self.bar.is_hidden() {
                let _ = writeln!(io::stderr(), "{}{step}", self.prefix);
            }
        }
        self.bar.set_position(done.as_millis() as u64);
    }
}
