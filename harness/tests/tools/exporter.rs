//! The saved files, as the real node_exporter and a full disk treat them.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::common::qualify::{hostile_qualification, qualify};
use crate::common::{BINARY, Background, run, scratch, simulated};
use crate::toolbox::{Missing, in_private, privileges, tool};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    use crate::exporter;
    tests![
        exporter::serves_every_series_of_a_qualified_node(),
        exporter::serves_hostile_names_beside_another_command_s_file(),
        exporter::a_full_disk_leaves_the_last_report_whole(),
    ]
}

/// What node_exporter serves of this folder, which must be every series in it.
fn scrape(exporter: &Path, folder: &Path) -> String {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = Command::new(exporter);
    command.args(["--collector.disable-defaults", "--collector.textfile", "--web.disable-exporter-metrics"]);
    command.arg(format!("--web.listen-address={address}")).arg("--collector.textfile.directory").arg(folder);
    let _exporter = Background(command.stderr(Stdio::null()).spawn().unwrap());
    let connect =
        |_| TcpStream::connect(address).inspect_err(|_| std::thread::sleep(Duration::from_millis(20))).ok();
    let (mut stream, mut page) = ((0..500).find_map(connect).unwrap(), String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut page).unwrap();
    assert!(page.starts_with("HTTP/1.0 200") && page.contains("\nnode_textfile_scrape_error 0\n"), "{page}");

    let series = |text: &str| text.lines().filter(|line| line.starts_with("selftest_")).count();
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|file| file.extension().is_some_and(|ending| ending == "prom"));
    assert_eq!(series(&page), files.map(|file| series(&fs::read_to_string(file).unwrap())).sum::<usize>());
    page
}

fn exporter() -> Result<std::path::PathBuf, Missing> {
    tool("node-exporter/usr/bin/prometheus-node-exporter")
}

fn value(page: &str, name: &str) -> f64 {
    let line = page.lines().find(|line| line.starts_with(&format!("{name}{{"))).unwrap();
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

/// With no GPU expected nothing is simulated, so this is a real qualification.
pub fn serves_every_series_of_a_qualified_node() -> Result<(), Missing> {
    let (exporter, folder) = (privileges().and_then(|()| exporter())?, scratch());
    let policy = "expected_gpus = 0\nrequired_checks = ['cpu.delivered', 'node.bpf']\nvalid_for = '2h'";
    let mut command = qualify(folder.path(), policy);
    run(command.arg("--out").arg(folder.path()).env("CUDA_VISIBLE_DEVICES", "")).exits(0);
    assert!(fs::read_to_string(folder.path().join("selftest.labels")).unwrap().contains(".qualified=true\n"));
    let page = scrape(&exporter, folder.path());
    let until = value(&page, "selftest_qualified_until_timestamp_seconds");
    assert!((until - value(&page, "selftest_last_run_timestamp_seconds") - 7200.0).abs() <= 1.0, "{page}");
    Ok(())
}

pub fn serves_hostile_names_beside_another_command_s_file() -> Result<(), Missing> {
    let (exporter, folder) = (exporter()?, scratch());
    run(hostile_qualification(folder.path()).arg("--prometheus").arg(folder.path().join("a.prom"))).exits(1);
    let gpu = run(simulated("--kernels-per-sec 2k --prometheus").arg(folder.path().join("b.prom")));
    let page = scrape(&exporter, folder.path());
    assert!(page.contains(r#"hostname="-x\"} 1\\\\n<b a='1'>"#), "{page}");
    assert_eq!(value(&page, "selftest_qualified_until_timestamp_seconds"), 0.0);
    let served = value(&page, "selftest_launch_baseline_seconds");
    assert!((served * 1e9 - gpu.metric("launch_baseline_ns")).abs() < 0.01, "{page}");
    Ok(())
}

/// The disk has room for the trial write and for some of the files, but not for all.
pub fn a_full_disk_leaves_the_last_report_whole() -> Result<(), Missing> {
    let script = r#"mkdir disk; mount -t tmpfs -o size=256k tmpfs disk
        "$0" doctor --simulate --out disk >/dev/null || true; cp -r disk before
        head -c 12k /dev/zero >disk/room; cat /dev/zero >disk/filler || true; rm disk/room
        status=0; "$0" doctor --profiler perf --json --out disk --labels labels || status=$?
        rm disk/filler; cp -r disk after; exit $status"#;
    let folder = scratch();
    let run = run(in_private(script)?.arg(BINARY).current_dir(folder.path())).exits(4);
    assert!(run.stderr.contains("saving the report in --out disk: No space left"), "{}", run.stderr);
    assert!(run.json()["profiler"]["name"] == "perf" && folder.path().join("labels").exists());
    let contents = |name| {
        let files = fs::read_dir(folder.path().join(name)).unwrap().map(Result::unwrap);
        files
            .map(|file| (file.file_name(), fs::read(file.path()).unwrap()))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    assert!(contents("before").len() > 1 && contents("before") == contents("after"));
    Ok(())
}
