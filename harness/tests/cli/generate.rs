//! The manual pages and the shell completions.

use std::fs;

use crate::common::{BINARY, isolated, run, scratch};

#[test]
fn bash_completes_the_commands_that_are_not_hidden() {
    let share = scratch();
    run(isolated(BINARY).arg("generate").arg(share.path())).exits(0);
    let complete = |words: &str| {
        let script = format!(
            ". bash-completion/completions/selftest; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _selftest selftest \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        let output = isolated("bash").args(["-c", &script]).current_dir(share.path()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(complete("selftest g"), "gpu\n");
    assert_eq!(complete("selftest gpu --kernels"), "--kernels-per-sec\n");

    let page = |name: &str| fs::read_to_string(share.path().join("man/man1").join(name));
    assert!(page("selftest.1").unwrap().contains("Exit status"));
    assert!(page("selftest-gpu.1").unwrap().contains(r"\-\-kernels\-per\-sec"));
    assert!(page("selftest-generate.1").is_err());
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    let output = isolated(BINARY).args(["generate", "/dev/null/share"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write in /dev/null/share"));
}
