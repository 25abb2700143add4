//! The screen of `selftest inspect`.

use super::page::Page;
use crate::report::Report;

pub fn sections(page: &Page, report: &Report) -> Vec<Vec<String>> {
    vec![page.heading(report), page.advice(&report.checks)]
}
