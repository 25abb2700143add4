//! The command that starts a user's own job: its parent, its launcher if it has one, and its gate.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::host::job::gate;
use crate::host::job::parent::Orders;

/// A launcher's part in that command.
#[derive(Default)]
pub struct JobLauncher {
    pub words: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// A command to run first, and the copy of the job's program that it makes.
    pub rewrite: Option<(Vec<String>, PathBuf)>,
    /// It becomes the program that it is given, and would not follow a further exec. The gate goes before it then.
    pub replaces_itself: bool,
}

/// `folder` is the trial's.
pub fn command(job: &Command, launcher: JobLauncher, folder: &Path) -> io::Result<Command> {
    let as_words = |words: Vec<String>| Vec::from_iter(words.into_iter().map(OsString::from));
    let mut commands = Vec::new();
    let mut own_words = vec![job.get_program().to_owned()];
    if let Some((rewrite, copy)) = launcher.rewrite {
        commands.push(as_words(rewrite));
        own_words = vec![copy.into()];
    }
    own_words.extend(job.get_args().map(OsString::from));
    commands.push(if launcher.replaces_itself {
        [gate::words(folder)?, as_words(launcher.words), own_words].concat()
    } else {
        [as_words(launcher.words), gate::words(folder)?, own_words].concat()
    });

    let mut variables = BTreeMap::new();
    for (name, value) in job.get_envs() {
        variables.insert(name.to_string_lossy().into_owned(), value.map(OsString::from));
    }
    variables.extend(launcher.variables.into_iter().map(|(name, value)| (name, Some(value.into()))));
    Orders { commands, variables }.command(folder)
}
