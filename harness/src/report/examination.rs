//! What `selftest doctor` adds to a report.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Examination {}
