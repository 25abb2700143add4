//! Tests that need a mount namespace or a terminal.

use crate::common::{BINARY, isolated, run, scratch};
use crate::toolbox::Missing;

pub fn a_noexec_temporary_folder_is_worked_around() -> Result<(), Missing> {
    let folder = scratch();
    let on_noexec = |script: &str| {
        let mut command = isolated("unshare");
        if !nix::unistd::geteuid().is_root() {
            command.arg("--map-root-user");
        }
        let script = format!(r#"mount -t tmpfs -o noexec tmpfs "$TMPDIR" && {script}"#);
        command.args(["--mount", "sh", "-c", &script, BINARY]).env("TMPDIR", folder.path());
        command
    };
    if !on_noexec("true").output().is_ok_and(|output| output.status.success()) {
        return Err(Missing::Needed("unshare cannot make a mount namespace here".into()));
    }
    let run = run(&mut on_noexec(r#""$0" gpu --simulate --json --duration 1s"#)).exits(0);
    assert!(!run.stdout.contains(folder.path().to_str().unwrap()));
    Ok(())
}

pub fn a_terminal_gets_a_bar_and_colour_unless_no_color() -> Result<(), Missing> {
    if !isolated("script").arg("--version").output().is_ok_and(|output| output.status.success()) {
        return Err(Missing::Needed("util-linux's script is not installed".into()));
    }
    let screen = |no_color: &str| {
        let mut command = isolated("script");
        command.args([
            "--quiet",
            "--return",
            "--command",
            r#""$SELFTEST" gpu --simulate --plant crash"#,
            "/dev/null",
        ]);
        run(command
            .env("SELFTEST", BINARY)
            .env("TERM", "xterm")
            .env("NO_COLOR", no_color)
            .env("SHELL", "/bin/sh"))
        .exits(1)
        .stdout
    };
    let (coloured, plain) = (screen(""), screen("1"));
    assert!(coloured.contains("\x1b[31mFAIL") && coloured.contains("] 0s"), "{coloured:?}");
    assert!(plain.contains("FAIL") && !plain.contains("\x1b[31m") && !plain.contains("\x1b[1m"), "{plain:?}");
    Ok(())
}
