//! The library's dealings with the process that it is in.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use selftest_protocol::injection::{Event, SETTINGS_VARIABLE, Settings, journal_path};
use selftest_protocol::journal::Writer;

pub fn settings() -> Option<&'static Settings> {
    static SETTINGS: LazyLock<Option<Settings>> =
        LazyLock::new(|| serde_json::from_str(&std::env::var(SETTINGS_VARIABLE).ok()?).ok());
    SETTINGS.as_ref()
}

/// Adds to the journal. If that fails the harness finds no evidence, which is never a pass.
pub fn note(event: &Event) {
    if let Some(settings) = settings() {
        let _ = Writer::open(&journal_path(&settings.folder, std::process::id()))
            .and_then(|log| log.append(event));
    }
}

/// Wraps every entry from C, so that a bug here cannot take the host down.
pub fn guard<T: Default>(body: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_a_failed_initialisation() {
        assert_eq!(super::guard::<i32>(|| panic!("a bug")), 0);
    }
}
