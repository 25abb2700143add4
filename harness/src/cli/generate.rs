//! `selftest generate`: manual pages and shell completions, laid out as a `share` folder is.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, Command};
use clap_complete::Shell;

use super::Error;
use crate::report::Verdict;

const NAME: &str = "selftest";
const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions", "selftest"),
    (Shell::Zsh, "zsh/site-functions", "_selftest"),
    (Shell::Fish, "fish/vendor_completions.d", "selftest.fish"),
];

#[derive(Args)]
pub struct Options {
    /// The folder to fill, such as ~/.local/share
    #[arg(value_name = "DIR")]
    share: PathBuf,
}

pub fn run(options: &Options, command: &Command) -> Result<Verdict, Error> {
    write(&options.share, command)
        .map(|()| Verdict::Pass)
        .map_err(|error| Error::Usage(format!("cannot write in {}: {error}", options.share.display())))
}

fn write(share: &Path, command: &Command) -> io::Result<()> {
    let folder = |name| fs::create_dir_all(share.join(name)).map(|()| share.join(name));
    for (shell, place, file) in COMPLETIONS {
        // In memory first, because the generators panic when a write fails.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut without_hidden(command), NAME, &mut script);
        fs::write(folder(place)?.join(file), script)?;
    }
    clap_mangen::generate_to(command.clone(), folder("man/man1")?)
}

/// The completion generators would offer hidden commands too.
fn without_hidden(command: &Command) -> Command {
    Command::new(NAME)
        .version(env!("CARGO_PKG_VERSION"))
        .args(command.get_arguments())
        .subcommands(command.get_subcommands().filter(|command| !command.is_hide_set()))
}
