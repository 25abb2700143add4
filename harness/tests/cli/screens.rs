//! What holds of every screen, at every width.

use std::fs;
use std::path::PathBuf;

use crate::common::{BINARY, Run, isolated, repository, scratch};
use crate::stored::selftest;

fn recorded() -> Vec<PathBuf> {
    let files = fs::read_dir(repository("harness/tests/recorded")).unwrap().map(|file| file.unwrap().path());
    files.filter(|file| file.extension() == Some("record".as_ref())).collect()
}

fn screen(record: &PathBuf, width: usize) -> Run {
    isolated(BINARY).arg("replay").arg(record).env("COLUMNS", width.to_string()).output().unwrap().into()
}

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

#[test]
fn a_narrow_screen_has_every_word_of_a_wide_one_and_none_is_private() {
    for record in recorded() {
        let wide = screen(&record, 1000);
        assert_eq!(words(&screen(&record, 60).stdout), words(&wide.stdout), "{record:?}");
        for private in ["…", "ladder", "rung", "witness", "uretprobe", "(observed)", "profiler any", "BREAKS"]
        {
            assert!(!wide.stdout.contains(private), "{private} in {}", wide.stdout);
        }
        if wide.exit != Some(0) {
            assert!(
                ["\nCause ", "\nFix ", "\nNext "].iter().all(|part| wide.stdout.contains(part)),
                "{}",
                wide.stdout
            );
        }
    }
}

#[test]
fn the_first_line_has_the_profiler_the_time_and_what_was_not_proven() {
    let first_line = |name: &str| {
        let record = repository(&format!("harness/tests/recorded/{name}.record"));
        screen(&record, 200).stdout.lines().next().unwrap().to_owned()
    };
    assert_eq!(first_line("cpu-pass"), "PASS  selftest's own profiler tested for 1.00 s; nothing unproven");
    assert!(first_line("qualify").ends_with("; not proven: cost.stalls"));
    assert_eq!(
        first_line("gpu-no-driver"),
        "INCONCLUSIVE  selftest's own profiler was not tested; not proven: host.ready"
    );
}

#[test]
fn a_command_that_never_started_a_workload_claims_no_time_tested() {
    let folder = scratch();
    let agent = "name = 'absent'\nkind = 'agent'\nunwinds = 'dwarf'\nprocess_name = 'no-such-agent'";
    fs::write(folder.path().join("absent.toml"), agent).unwrap();
    fs::write(folder.path().join("policy.toml"), "profilers = ['absent.toml']").unwrap();
    let screen = selftest(folder.path(), "qualify --policy policy.toml").exits(1).stdout;
    assert!(screen.starts_with("FAIL  absent was not tested; "), "{screen}");

    let mut on_no_gpu = isolated(BINARY);
    on_no_gpu.args(["controls", "--simulate"]).env("CUDA_VISIBLE_DEVICES", "");
    let screen = Run::from(on_no_gpu.output().unwrap()).exits(3).stdout;
    assert!(screen.contains("own profiler was not tested; "), "{screen}");
}

#[test]
fn a_pid_from_a_pgrep_that_found_none_or_many_is_explained() {
    for (pid, why) in [("", "no such process is running"), ("12\n13", "give one pid"), ("0", "from 1 up")] {
        let said =
            Run::from(isolated(BINARY).args(["doctor", "--pid", pid]).output().unwrap()).exits(2).stderr;
        assert!(said.contains(why), "{said}");
    }
}

#[test]
fn every_check_of_every_recorded_run_can_be_explained() {
    let mut ids = std::collections::BTreeSet::new();
    for record in recorded() {
        let report =
            Run::from(isolated(BINARY).arg("replay").arg(record).arg("--json").output().unwrap()).json();
        ids.extend(
            report["checks"].as_array().unwrap().iter().map(|check| check["id"].as_str().unwrap().to_owned()),
        );
    }
    for id in ids {
        let explained = Run::from(isolated(BINARY).args(["explain", &id]).output().unwrap()).exits(0);
        assert!(explained.stdout.contains("A failure"), "{id}");
    }
}
