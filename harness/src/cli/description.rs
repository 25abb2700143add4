//! The value of `--profiler`: a built-in name, or a file.

use std::io::{self, ErrorKind};

use thiserror::Error;

use crate::profiler::description::{BUILT_IN, Description, DescriptionError, built_in};
use crate::profiler::reference;
use crate::text::{DecodeError, decode, file, remember_passed};

const MOST_MIB: u64 = 1;

/// Why a name gives no description. Each starts with the name that was given.
#[derive(Debug, Error)]
pub enum ReadDescriptionError {
    #[error("{0}: a description can be at most {MOST_MIB} MiB")]
    TooLarge(String),
    #[error(
        "the profiler {0} is none of {reference}, {known}, and cannot be read as a description: {1}",
        reference = reference::NAME,
        known = BUILT_IN.map(|(known, _)| known).join(", ")
    )]
    Unreadable(String, io::Error),
    #[error("{0}, {1}")]
    NotText(String, DecodeError),
    #[error("{0}, {1}")]
    Invalid(String, DescriptionError),
}

pub fn read_description(name: &str) -> Result<Description, ReadDescriptionError> {
    let text = match built_in(name) {
        Some(text) => text.to_owned(),
        None => read_text(name)?,
    };
    let description =
        Description::parse(&text).map_err(|error| ReadDescriptionError::Invalid(name.into(), error))?;
    let arguments: Vec<_> = description.command.iter().flatten().skip(1).map(ToString::to_string).collect();
    remember_passed(&arguments, description.workload_env.clone().into_iter());
    let query = description.output.iter().flat_map(|output| output.query.iter().flatten());
    remember_passed(&query.skip(1).map(ToString::to_string).collect::<Vec<_>>(), std::iter::empty());
    Ok(description)
}

fn read_text(name: &str) -> Result<String, ReadDescriptionError> {
    log::info!("reading the description {name}");
    match file::read(name.as_ref(), MOST_MIB) {
        Ok(bytes) => decode(&bytes).map_err(|error| ReadDescriptionError::NotText(name.into(), error)),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            Err(ReadDescriptionError::TooLarge(name.into()))
        }
        Err(error) => Err(ReadDescriptionError::Unreadable(name.into(), error)),
    }
}
