use std::io::{self, Read};

use selftest_capture::{Error, read_folded};

use crate::{assert_refused, summary};

fn read(text: &str) -> Vec<String> {
    summary(&read_folded(text.as_bytes()).unwrap())
}

#[test]
fn frames_are_leaf_first_and_equal_stacks_are_merged() {
    let capture = read_folded(&b"a;b 2\na;c 1\na;b+0x1f 3\na;d 0\n 4\n"[..]).unwrap();
    assert_eq!(summary(&capture), ["None  4", "None a;b 5", "None a;c 1"]);
    assert_eq!(capture.stacks[1].frames[0].function.as_deref(), Some("b"));
}

#[test]
fn the_ways_a_file_is_saved_make_no_difference() {
    for text in [
        "main;f(int, char) const 12\r\n",
        "\u{feff}main;f(int, char) const 12\n",
        "\n# by hand\n  main; f(int, char) const\t12 \n\n  ",
        "main;f(int, char) const;  12.0\n",
        "app`main+0x10;app`f(int, char) const_[k] 12\n",
    ] {
        assert_eq!(read(text), ["None main;f(int, char) const 12"], "{text:?}");
    }
}

#[test]
fn only_a_pid_with_a_tid_is_taken_for_one() {
    assert_eq!(read("my-app-41/42;main 1\n"), ["Some(41) main 1"]);
    assert_eq!(read("worker-3;main 1\n"), ["None worker-3;main 1"]);
    let capture = read_folded(&b"my-app-41/42;main 1\n"[..]).unwrap();
    assert_eq!(capture.stacks[0].labels.thread.as_deref(), Some("my-app"));
    assert_eq!(capture.stacks[0].times, None);
}

#[test]
fn placeholders_are_not_names() {
    let capture = read_folded(&b"[unknown];0x7f12;[libm.so.6];libc.so.6`0x12 1\n"[..]).unwrap();
    assert_eq!(summary(&capture), ["None ?;?;?;? 1"]);
    let files: Vec<_> = capture.stacks[0].frames.iter().map(|frame| frame.file.as_deref()).collect();
    assert_eq!(files, [Some("libc.so.6"), Some("libm.so.6"), None, None]);
}

#[test]
fn bad_files_say_what_is_wrong() {
    for text in ["", "\u{feff}\r\n", "a 0\n"] {
        assert_eq!(read_folded(text.as_bytes()), Err(Error::Empty));
    }
    for (text, kind, words) in [
        ("a 120\nb 12", "truncated", "line 2"),
        ("a 120\nb;c", "truncated", "line 2"),
        ("a 1\nb;c\n", "malformed", "line 2"),
        ("a -1\n", "malformed", "whole number"),
        ("a 1.5\n", "malformed", "whole number"),
        ("a 1\rb 2\r", "malformed", "carriage return"),
        ("a\0 \x001\0\n\0", "malformed", "UTF-16"),
        ("a 1\nb 18446744073709551615\n", "too large", "samples"),
    ] {
        assert_refused(read_folded(text.as_bytes()), kind, words);
    }
}

#[test]
fn endless_lines_and_stacks_meet_a_limit() {
    assert_refused(read_folded(io::repeat(b'a')), "too large", "4 MiB");
    assert_refused(read_folded("a;".repeat(70_000).as_bytes().chain(&b" 1\n"[..])), "too large", "65536");
}

#[test]
fn py_spy_s_frames_for_processes_give_the_pid_whatever_their_command_lines_hold() {
    let text = "process 7:\"python -c a; b\nc 3\";process 9:\"python -c x(\"y\"); z\";main (a.py:3);work (a.py:9) 5\n\
                process 7:\"python -c a; b\nc 3\" 2\n";
    let capture = read_folded(text.as_bytes()).unwrap();
    let stacks: Vec<_> =
        capture.stacks.iter().map(|stack| (stack.pid, stack.frames.len(), stack.count)).collect();
    assert_eq!(stacks, [(Some(7), 0, 2), (Some(9), 2, 5)]);
    assert!(capture.stacks[1].frames.iter().all(|frame| frame.is_python()));
    assert_eq!(
        read_folded(selftest_capture::write_folded(&capture).as_bytes()).unwrap().stacks[1].frames,
        capture.stacks[1].frames
    );
    assert!(read_folded("process 7:\"python -c a\n".as_bytes()).is_err());
}
