//! From a key of a `[[scenario]]` to the flag that it stands for.

use std::error::Error as _;

use clap::{Arg, CommandFactory, Parser};
use thiserror::Error;

use crate::cli::scenario::ScenarioLine;
use crate::plan::beside;
use crate::policy::key_value::nearest;
use crate::policy::scenario::{Key, Scenario};
use crate::policy::{self, values};

/// These flags are about the report, of which a qualification has only one.
const OF_THE_WHOLE_RUN: [&str; 9] =
    ["json", "json_line", "out", "prometheus", "labels", "bundle", "bundle_profiles", "baseline", "plan"];
const PATHS: [&str; 4] = ["inject", "profiler_path", "cupti", "agent_log"];

/// Why a key of a scenario is refused.
#[derive(Debug, Error)]
pub enum BadKey {
    #[error("{name}: a qualification has one report, so give {flag} to selftest qualify")]
    OfTheWholeRun { name: String, flag: String },
    #[error(
        "`{name}` is no flag of `{command}`. As a key of the whole policy, it must stand above the first [[scenario]]"
    )]
    OfThePolicy { name: String, command: &'static str },
    #[error("unknown key `{name}` for `{command}`; the nearest is `{nearest}`")]
    Unknown { name: String, command: &'static str, nearest: String },
    #[error("{0}: {1}")]
    Value(String, values::BadValue),
    #[error("{name}: {why}", name = .0, why = in_one_line(.1))]
    Flag(String, clap::Error),
}

/// Gives `None` for a switch that is off.
pub fn word_of(scenario: &Scenario, key: &Key) -> Result<Option<String>, BadKey> {
    let Key { name, value, .. } = key;
    let bad_value = |why| BadKey::Value(name.clone(), why);
    if !argument_of(scenario, key)?.get_action().takes_values() {
        let is_on = values::boolean(value).map_err(bad_value)?;
        return Ok(if is_on { Some(key.flag()) } else { None });
    }
    let is_path = PATHS.contains(&name.as_str()) || name == "python" && value.contains('/');
    let value = match (name.as_str(), value.as_str()) {
        ("beside", beside::FRAMEWORK) => value.clone(),
        ("profiler" | "beside", _) => values::profiler(value, &scenario.folder).map_err(bad_value)?,
        ("pc_sampling" | "frame_pointers", "true") => "on".into(),
        ("pc_sampling" | "frame_pointers", "false") => "off".into(),
        _ if is_path => scenario.folder.join(value).to_string_lossy().into_owned(),
        _ => value.clone(),
    };
    let word = format!("{}={value}", key.flag());
    // The flag is tried alone, so that a bad value is given its own line.
    match ScenarioLine::try_parse_from([scenario.command.name(), &word]) {
        Ok(_) => Ok(Some(word)),
        Err(error) => Err(BadKey::Flag(name.clone(), error)),
    }
}

fn argument_of(scenario: &Scenario, key: &Key) -> Result<Arg, BadKey> {
    let name = key.name.clone();
    let command = scenario.command.name();
    if OF_THE_WHOLE_RUN.contains(&name.as_str()) {
        return Err(BadKey::OfTheWholeRun { name, flag: key.flag() });
    }
    let mut known = Vec::new();
    for argument in ScenarioLine::command().find_subcommand(command).iter().flat_map(|it| it.get_arguments())
    {
        let as_key = argument.get_long().unwrap_or_default().replace('-', "_");
        if as_key == name {
            return Ok(argument.clone());
        }
        if !OF_THE_WHOLE_RUN.contains(&as_key.as_str()) {
            known.push(as_key);
        }
    }
    if policy::KEYS.contains(&name.as_str()) {
        return Err(BadKey::OfThePolicy { name, command });
    }
    let known: Vec<_> = known.iter().map(String::as_str).collect();
    let nearest = nearest(&name, &known).to_owned();
    Err(BadKey::Unknown { name, command, nearest })
}

pub fn in_one_line(error: &clap::Error) -> String {
    if let Some(why) = error.source() {
        return why.to_string();
    }
    let text = error.to_string();
    let lines: Vec<_> = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
    lines.join(" ").trim_start_matches("error: ").into()
}
