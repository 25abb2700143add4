//! `selftest qualify` under a policy, and text that would break a careless format.

use std::path::Path;
use std::process::Command;

use super::{BINARY, as_user, isolated};

pub const HOSTILE: &str = "-x\"} 1\\\n<b a='1'>&amp;]]>|`[l](http://e.test)*\x1b[2J\u{ffff}=é www.e.test \\";

/// Run by a user with no privileges, for whom the CPU scenario ends at once.
pub fn qualify_as_user(folder: &Path, policy: &str) -> Command {
    with_policy(as_user(folder, "qualify"), folder, policy)
}

pub fn qualify(folder: &Path, policy: &str) -> Command {
    let mut command = isolated(BINARY);
    command.arg("qualify");
    with_policy(command, folder, policy)
}

fn with_policy(mut command: Command, folder: &Path, policy: &str) -> Command {
    std::fs::write(folder.join("policy.toml"), policy).unwrap();
    command.arg("--policy").arg(folder.join("policy.toml"));
    command
}

/// It fails at once, with `HOSTILE` in the node's name, the profiler's name and the agent's last words.
pub fn hostile_qualification(folder: &Path) -> Command {
    let text = serde_json::to_string(HOSTILE).unwrap();
    let command = format!(r#"["sh", "-c", 'printf %s "$0"; exit 1', {text}]"#);
    let description = format!("name = {text}\nkind = 'agent'\nunwinds = 'dwarf'\ncommand = {command}");
    std::fs::write(folder.join("hostile.toml"), description).unwrap();
    let mut command = qualify(folder, "profilers = ['hostile.toml']");
    command.env("SELFTEST_NODE_NAME", HOSTILE);
    command
}
