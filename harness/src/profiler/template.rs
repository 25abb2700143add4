//! Text with `${name}` in it, in a profiler's command, output path or query.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use thiserror::Error;

/// Something that is known only when a trial runs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Variable {
    Pid,
    Out,
    Rate,
    CallGraph,
    Otlp,
    Marker,
    /// Only a query has these two.
    Start,
    End,
}

impl Variable {
    const ALL: [Self; 8] =
        [Self::Pid, Self::Out, Self::Rate, Self::CallGraph, Self::Otlp, Self::Marker, Self::Start, Self::End];

    fn name(self) -> &'static str {
        match self {
            Self::Pid => "${pid}",
            Self::Out => "${out}",
            Self::Rate => "${rate}",
            Self::CallGraph => "${call_graph}",
            Self::Otlp => "${otlp}",
            Self::Marker => "${marker}",
            Self::Start => "${start}",
            Self::End => "${end}",
        }
    }
}

/// A word of a description, with the variables in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Template(Vec<Piece>);

#[derive(Debug, Clone, PartialEq)]
enum Piece {
    Text(String),
    Variable(Variable),
}

/// Why a text cannot be a template.
#[derive(Debug, Error)]
pub enum TemplateError {
    #[error("a zero byte cannot be passed to a program")]
    ZeroByte,
    #[error("unknown variable {0}; there are {known}", known = Variable::ALL.map(Variable::name).join(", "))]
    UnknownVariable(String),
}

impl TryFrom<String> for Template {
    type Error = TemplateError;

    fn try_from(text: String) -> Result<Self, TemplateError> {
        if text.contains('\0') {
            return Err(TemplateError::ZeroByte);
        }
        let mut pieces = Vec::new();
        let mut rest = text.as_str();
        while let Some(start) = rest.find("${") {
            let (before, from_variable) = rest.split_at(start);
            let name = from_variable.split_inclusive('}').next().unwrap_or_default();
            let Some(variable) = Variable::ALL.into_iter().find(|variable| variable.name() == name) else {
                return Err(TemplateError::UnknownVariable(name.into()));
            };
            pieces.extend([Piece::Text(before.into()), Piece::Variable(variable)]);
            rest = from_variable.strip_prefix(name).unwrap_or_default();
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self(pieces))
    }
}

impl From<Template> for String {
    fn from(template: Template) -> Self {
        template.to_string()
    }
}

impl From<Variable> for Template {
    fn from(variable: Variable) -> Self {
        Self(vec![Piece::Variable(variable)])
    }
}

/// It is written as a description has it.
impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.fill(|variable| variable.name().into()))
    }
}

impl Template {
    pub fn literal(text: impl Into<String>) -> Self {
        Self(vec![Piece::Text(text.into())])
    }

    #[must_use]
    pub fn followed_by(mut self, text: &str) -> Self {
        self.0.push(Piece::Text(text.into()));
        self
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.0.contains(&Piece::Variable(variable))
    }

    pub fn fill(&self, value: impl Fn(Variable) -> String) -> String {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Variable(variable) => value(*variable),
        };
        self.0.iter().map(text).collect()
    }
}

/// What the variables stand for in one trial.
#[derive(Debug, Clone, Default)]
pub struct Values {
    /// The workload's first process. A launcher starts before there is one.
    pub pid: u32,
    /// A folder that is new for each trial.
    pub out: PathBuf,
    /// The profiler's own folder in the trial's. It is `out` too, unless the output is kept.
    pub scratch: PathBuf,
    pub samples_per_sec: u32,
    pub frame_pointers: bool,
    pub receiver_address: String,
    pub marker: String,
    /// The time that a query is about, in Unix seconds.
    pub start: u64,
    pub end: u64,
}

impl Values {
    pub fn fill(&self, template: &Template) -> String {
        template.fill(|variable| match variable {
            Variable::Pid => self.pid.to_string(),
            Variable::Out => self.out.display().to_string(),
            Variable::Rate => self.samples_per_sec.to_string(),
            Variable::CallGraph if self.frame_pointers => "fp".into(),
            Variable::CallGraph => "dwarf".into(),
            Variable::Otlp => self.receiver_address.clone(),
            Variable::Marker => self.marker.clone(),
            Variable::Start => self.start.to_string(),
            Variable::End => self.end.to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::property::config;

    #[test]
    fn values_are_not_expanded_again_and_other_dollars_stay() {
        let template = Template::try_from("$1 ${out}/${pid}".to_owned()).unwrap();
        let filled =
            template.fill(|variable| if variable == Variable::Out { "${pid}".into() } else { "7".into() });
        assert_eq!(filled, "$1 ${pid}/7");
        assert!(template.uses(Variable::Pid) && !template.uses(Variable::Rate));
    }

    proptest! {
        #![proptest_config(config(256))]

        #[test]
        fn every_variable_is_filled_or_the_template_is_refused(
            text in r"(\$\{(pid|out|otlp|PID)?\}|[${}µa ]){0,8}",
        ) {
            let by_hand = Variable::ALL.iter().fold(text.clone(), |text, variable| text.replace(variable.name(), "7"));
            let filled = Template::try_from(text).map(|template| template.fill(|_| "7".into()));
            prop_assert_eq!(filled.ok(), Some(by_hand).filter(|text| !text.contains("${")));
        }
    }
}
