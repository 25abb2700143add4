//! The commands that write a report.

use std::fmt;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

/// The command that a report is of. Match it without a catch-all, so that whoever adds one has to decide what its
/// report says of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, JsonSchema)]
// The schema allows any string, because a later release may add commands.
#[schemars(with = "String", inline, description = "")]
pub enum Command {
    Cpu,
    Gpu,
    Sweep,
    Qualify,
    Doctor,
    Inspect,
    Controls,
    Fleet,
    Diff,
    Run,
}

impl Command {
    const ALL: [Self; 10] = [
        Self::Cpu,
        Self::Gpu,
        Self::Sweep,
        Self::Qualify,
        Self::Doctor,
        Self::Inspect,
        Self::Controls,
        Self::Fleet,
        Self::Diff,
        Self::Run,
    ];

    /// The name on the command line and in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Sweep => "sweep",
            Self::Qualify => "qualify",
            Self::Doctor => "doctor",
            Self::Inspect => "inspect",
            Self::Controls => "controls",
            Self::Fleet => "fleet",
            Self::Diff => "diff",
            Self::Run => "run",
        }
    }

    /// Returns `None` for a name that this build does not know.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|command| command.name() == name)
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Command {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
