//! What `selftest inspect` adds to a report.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Inspection {}
