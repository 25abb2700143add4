use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use selftest_capture::{Capture, Clock, ConvertError, ConverterCommand, Error, Format, read_perf_script};

use crate::{CHAIN_C, assert_refused, compile, samples_with, summary};

#[test]
fn chains_empty_chains_and_lone_frames_are_read() {
    let text = "   41 \n\
        \tffffffff81000010 [unknown] ([kernel.kallsyms])\n\
        \t            114f call<void (int)> (/opt/my (old) app (deleted))\n\
        \t           27304 start@@GLIBC_2.34 (/lib/libc.so.6)\n\n\
        \x20  41 \n\n\
        \x20  42      5570ea72014f leaf (/opt/app)\n\
        \x20  42      5570ea720145 leaf (/opt/app)\n\
        \x20  -1  ffffffff81000010 [unknown] ([unknown])\n";
    let capture = read_perf_script(text.as_bytes()).unwrap();
    let expected = ["None ? 1", "Some(41)  1", "Some(41) start;call<void (int)>;? 1", "Some(42) leaf 2"];
    assert_eq!(summary(&capture), expected);
    assert_eq!(capture.stacks[2].frames[1].file.as_deref(), Some("/opt/my (old) app (deleted)"));
}

#[test]
fn a_heading_gives_the_thread_s_name_and_the_time() {
    let text = "my 7 x.5: y 41 12.500000: \n\t114f leaf (/app)\n\n\
        \x20    my 7 x.5: y    41    20.000001:      114f leaf (/app)\n\
        \x20       echoed\n    42    21.000000001:      114f a::b (/app)\n\
        \x20                  43    22.000000:      114f leaf (/app)\n\
        \x20            :-1    -1    23.000000:      114f leaf (/app)\n";
    let mut lines = Vec::new();
    for stack in read_perf_script(text.as_bytes()).unwrap().stacks {
        let times = stack.times.unwrap();
        assert_eq!((times.clock(), times.count()), (Clock::Unknown, stack.count));
        lines.push(format!(
            "{:?} {:?} {} {}",
            stack.pid,
            stack.labels.thread,
            times.first_ns(),
            times.last_ns()
        ));
    }
    let expected = [
        r#"None Some(":-1") 23000000000 23000000000"#,
        r#"Some(41) Some("my 7 x.5: y") 12500000000 20000001000"#,
        r#"Some(42) Some("echoed") 21000000001 21000000001"#,
        r#"Some(43) None 22000000000 22000000000"#,
    ];
    assert_eq!(lines, expected);
}

#[test]
fn bad_output_says_what_is_wrong() {
    assert_eq!(read_perf_script(&b""[..]), Err(Error::Empty));
    for (text, kind, words) in [
        ("41 \n\t114f leaf (/app)\n", "truncated", "call chain"),
        ("41 \n\t114f leaf (/app)\n\t  ", "truncated", "call chain"),
        ("41 \n\t114f le", "truncated", "line 2"),
        ("41 \n\t114f leaf (/app)\n42 \n\n", "malformed", "line 3"),
        ("41 \n\t114f leaf\n\n", "malformed", "line 2"),
        ("\t114f leaf (/app)\n", "malformed", "pid"),
        ("app 41 4741.715060: 20408163 cpu-clock: leaf\n", "malformed", "address"),
        ("app\n", "malformed", "pid"),
        ("app\n41 \n\n", "malformed", "pid"),
    ] {
        assert_refused(read_perf_script(text.as_bytes()), kind, words);
    }
}

fn run_perf(command: &ConverterCommand) -> Result<String, ConvertError> {
    let output = Command::new("perf").args(&command.arguments).output().unwrap();
    fs::write(&command.output, output.stdout).unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    if output.status.success() { Ok(log) } else { Err(ConvertError::Refused { why: log.clone(), log }) }
}

/// Records the program with these options, and checks that every stack has its pid.
fn recorded(program: &Path, options: &str) -> Capture {
    let scratch = tempfile::tempdir().unwrap();
    let data = scratch.path().join("perf.data");
    let mut record = Command::new("perf");
    record.args(["record", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", "199", options, "-o"]).arg(&data);
    // Some kernels refuse kernel call chains to a user with no privileges.
    record.arg("--user-callchains");
    // The shell prints its pid, which the program keeps.
    record.args(["sh", "-c", "echo $$; exec \"$0\""]).arg(program).stderr(Stdio::inherit());
    let pid = String::from_utf8(record.output().unwrap().stdout).unwrap().trim().parse().unwrap();
    let converter = Format::Perf.spec().converter.as_ref().unwrap();
    let converted = (converter.convert)(&data, scratch.path(), &run_perf).unwrap();
    let capture = (converter.read)(&data, &converted).unwrap().capture;
    assert!(capture.stacks.iter().all(|stack| stack.pid == Some(pid)));
    capture
}

#[test]
#[ignore = "needs perf, and the right to sample a child"]
fn real_perf_delivers_the_chain() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["-O0", "-g", "-fno-omit-frame-pointer"];
    let program = compile(CHAIN_C, &folder.path().join("my (x) app"), &flags);
    let whole = "main;root;middle;leaf";
    for (option, chain) in [("--call-graph=fp", whole), ("--call-graph=dwarf", whole), ("--quiet", "leaf")] {
        let capture = recorded(&program, option);
        assert!(samples_with(&capture, chain) * 2 > samples_with(&capture, ""), "{:?}", summary(&capture));
    }
}
