//! `selftest explain`

use clap::Args;

use super::Error;
use crate::report::Verdict;

#[derive(Args)]
pub struct Options {}

pub fn run(_options: &Options) -> Result<Verdict, Error> {
    Err(Error::Usage("not built".into()))
}
