//! `selftest controls`, and the probed trial's one second try.

use std::fs;

use libtest_mimic::Trial;

use crate::common::{BINARY, as_user, compile, isolated, run, scratch, simulated, vendor};
use crate::toolbox::{Missing, privileges};

pub fn tests() -> Vec<Trial> {
    use crate::controls;
    tests![
        controls::every_fault_is_caught(),
        controls::a_missed_fault_fails_and_an_untried_one_is_unproven(),
        controls::only_a_death_that_our_uprobes_cause_is_set_aside(),
    ]
}

fn every_fault_is_caught() -> Result<(), Missing> {
    privileges()?;
    let folder = scratch();
    let run =
        run(isolated(BINARY).args(["controls", "--simulate", "--json", "--out"]).arg(folder.path())).exits(0);
    let report = run.json();
    let controls = report["controls"].as_array().unwrap();
    let (planted, healthy): (Vec<_>, Vec<_>) = controls.iter().partition(|it| it.get("planted").is_some());
    assert_eq!((planted.len(), healthy.len(), &report["simulated"]), (21, 4, &true.into()));
    assert!(planted.iter().all(|it| it["caught"] == true && it["cause"] == it["expected_cause"]));
    assert!(planted.iter().any(|it| it["planted"] == "drop=5%" && it["cause"] == "data.lost"));

    let screen = fs::read_to_string(folder.path().join("report.txt")).unwrap();
    assert!(
        screen.contains("\nleak=300B            caught   cost.memory      memory.unbounded\n"),
        "{screen}"
    );
    let rows = screen.lines().skip_while(|line| !line.starts_with("Planted ")).skip(1);
    assert_eq!(rows.count(), 25, "one line for each control: {screen}");
    Ok(())
}

/// The crash is taken out of the library's settings, so that run passes. The timeout ends the rest.
fn a_missed_fault_fails_and_an_untried_one_is_unproven() -> Result<(), Missing> {
    privileges()?;
    let folder = scratch();
    let source = r#"#include <string.h>
        extern char **environ;
        __attribute__((constructor)) static void disarm(void) {
          for (char **entry = environ, *fault; *entry; entry++)
            if ((fault = strstr(*entry, "\"Crash\""))) memset(fault, ' ', 7);
        }"#;
    let disarm = compile(source, folder.path().join("disarm.so"), &["-shared", "-fPIC"]);
    let mut command = as_user(folder.path(), "controls");
    run(command.args(["--simulate", "--json", "--timeout", "10s"]).env("LD_PRELOAD", disarm))
        .exits(1)
        .has("controls.healthy-pc-sampling", "inconclusive pc-sampling.admin-only")
        .has("controls.no-cupti", "pass")
        .has("controls.crash", "fail controls.missed")
        .has("controls.healthy-after", "inconclusive run.timed-out");
    Ok(())
}

fn only_a_death_that_our_uprobes_cause_is_set_aside() -> Result<(), Missing> {
    privileges()?;
    let folder = scratch();
    let dying = |condition: &str| {
        let library =
            vendor(folder.path(), &["SUBSCRIBES", &format!("ON_INIT=if ({condition}) __builtin_trap()")]);
        run(simulated("--inject").arg(library))
    };
    let first_time = format!(
        "link({0:?}, \"{1}/seen\") == 0",
        folder.path().join("libvendor.so"),
        folder.path().display()
    );
    dying(&first_time).exits(1).has("workload.ran", "fail workload.crashed");

    // A uretprobe swaps the return address for that of a page which is in no library.
    let probed = dying("!dladdr(__builtin_return_address(0), &(Dl_info){0})").exits(0);
    assert!(probed.json()["notes"].to_string().contains("under our BPF probes"), "{}", probed.stdout);
    Ok(())
}
