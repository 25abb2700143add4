use std::io;

use selftest_capture::{Address, Clock, Error, Labels, read_otlp};

use crate::encode::{bytes, gzip, gzip_bomb, int, nested, packed, strings, value_type};
use crate::{assert_refused, assert_survives_damage, summary};

pub const SAMPLES: [u64; 2] = [1, 2];
const CPU: [u64; 2] = [3, 4];
const OFF_CPU: [u64; 2] = [5, 4];

pub fn timestamps(count: usize) -> Vec<u8> {
    bytes(5, &vec![1; 8 * count])
}

/// One sample, of stack 1 unless its fields say otherwise.
pub fn resource(pid: Option<u64>, sample_type: [u64; 2], sample: &[Vec<u8>]) -> Vec<u8> {
    let attribute = pid.map(|pid| nested(1, &[bytes(1, b"process.pid"), nested(2, &[int(3, pid)])]));
    let sample = nested(2, &[int(1, 1), sample.concat()]);
    let profile = nested(2, &[value_type(1, sample_type), sample, value_type(5, CPU), int(6, 1000)]);
    nested(1, &[nested(1, attribute.as_slice()), nested(2, &[profile])])
}

/// Stack 1 is `named` below an address in `app`. Attribute 1 says that the pid is 77.
pub fn request(resources: &[Vec<u8>], named: &str) -> Vec<u8> {
    let blanks = [1, 2, 3, 6, 7].map(|table| bytes(table, b"")).concat();
    let dictionary = [
        blanks,
        nested(1, &[int(4, 6)]),
        nested(2, &[nested(3, &[int(1, 1)])]),
        nested(2, &[int(1, 1), int(2, 0x1234)]),
        nested(3, &[int(1, 7)]),
        strings(5, &["", "samples", "count", "cpu", "nanoseconds", "off_cpu", "app", named, "process.pid"]),
        nested(6, &[int(1, 8), nested(2, &[int(3, 77)])]),
        nested(7, &[packed(1, &[1, 2])]),
    ];
    [resources.concat(), nested(2, &dictionary)].concat()
}

/// Three samples of pid 77, in each way that the two layouts can say so.
pub fn layouts() -> [Vec<u8>; 7] {
    [
        vec![packed(2, &[1]), timestamps(3)],
        vec![packed(2, &[1]), int(3, 9), timestamps(3)],
        vec![packed(2, &[1]), packed(4, &[3])],
        vec![packed(2, &[1]), packed(4, &[1, 1, 1]), timestamps(3)],
        // Version 1.9.
        vec![packed(3, &[1]), timestamps(3)],
        vec![packed(2, &[3]), packed(3, &[1]), int(4, 9)],
        vec![packed(2, &[1]), packed(3, &[1]), timestamps(3)],
    ]
    .map(|sample| request(&[resource(None, SAMPLES, &sample)], "leaf"))
}

fn read(resources: &[Vec<u8>]) -> Result<Vec<String>, Error> {
    read_otlp(&*request(resources, "leaf")).map(|capture| summary(&capture))
}

#[test]
fn both_layouts_give_the_same_samples() {
    for request in layouts() {
        let capture = read_otlp(&*request).unwrap();
        assert_eq!(summary(&capture), ["Some(77) ?;leaf 3"]);
        let root = &capture.stacks[0].frames[1];
        assert_eq!((root.file.as_deref(), root.address), (Some("app"), Some(Address::Virtual(0x1234))));
        assert_eq!(read_otlp(&*gzip(&request)), Ok(capture));
    }
    assert_eq!(read(&[resource(Some(5), SAMPLES, &[packed(2, &[3])])]).unwrap(), ["Some(5) ?;leaf 3"]);
}

#[test]
fn only_time_on_a_cpu_counts() {
    let waiting = resource(Some(5), OFF_CPU, &[packed(4, &[9000]), timestamps(1)]);
    let running = resource(Some(5), CPU, &[packed(4, &[2000])]);
    assert_eq!(read(&[waiting.clone(), running]).unwrap(), ["Some(5) ?;leaf 2"]);
    assert_eq!(read(&[waiting]), Err(Error::Empty));
}

#[test]
fn a_timestamp_counts_as_its_own_value_if_it_has_one() {
    let counted =
        |values: &[u64]| read(&[resource(Some(5), SAMPLES, &[packed(4, values), timestamps(4)])]).unwrap();
    assert_eq!(counted(&[2, 2, 3, 3]), ["Some(5) ?;leaf 10"]);
    assert_eq!(counted(&[1]), ["Some(5) ?;leaf 4"]);
}

#[test]
fn each_timestamp_places_its_own_samples() {
    const SECOND: u64 = 1_000_000_000;
    let start = 1_800_000_000 * SECOND;
    let timestamps = bytes(5, &[start + 5 * SECOND, start, 0].map(u64::to_le_bytes).concat());
    for (values, expected) in [(&[2, 3, 4][..], [3.0, 0.0, 2.0]), (&[9], [1.0, 0.0, 1.0])] {
        let resources = [resource(Some(5), SAMPLES, &[packed(4, values), timestamps.clone()])];
        let capture = read_otlp(&*request(&resources, "leaf")).unwrap();
        let times = capture.stacks[0].times.as_ref().unwrap();
        assert_eq!(
            (times.clock(), times.first_ns(), times.last_ns()),
            (Clock::Unix, start, start + 5 * SECOND)
        );
        let parts = [0, 2, 4].map(|from| times.count_in(start + from * SECOND..start + (from + 2) * SECOND));
        assert_eq!(parts, expected);
    }
    let untimed = request(&[resource(Some(5), SAMPLES, &[packed(4, &[2])])], "leaf");
    assert_eq!(read_otlp(&*untimed).unwrap().stacks[0].times, None);
}

#[test]
fn only_attributes_that_say_whose_a_sample_is_are_kept() {
    let long_id = "c".repeat(1000);
    let attributes = [
        ("process.executable.path", "/home/me/app"),
        ("process.command_line", "app --password x"),
        ("container.id", &long_id),
    ]
    .map(|(key, value)| nested(1, &[bytes(1, key.as_bytes()), nested(2, &[bytes(1, value.as_bytes())])]));
    let profile = nested(2, &[value_type(1, SAMPLES), nested(2, &[int(1, 1), timestamps(1)])]);
    let resources = [nested(1, &[nested(1, &attributes), nested(2, &[profile])])];
    let capture = read_otlp(&*request(&resources, "leaf")).unwrap();
    let expected = Labels { process: Some("app".into()), thread: None, container: Some("c".repeat(128)) };
    assert_eq!(capture.stacks[0].labels, expected);
}

#[test]
fn a_system_name_and_an_address_in_the_process_are_understood() {
    let dictionary = [
        nested(1, &[int(1, 0x5555_0000_1000), int(2, 0x5555_0000_2000), int(3, 0x400)]),
        nested(2, &[int(2, 0x5555_0000_1023), nested(3, &[])]),
        nested(3, &[int(2, 3)]),
        strings(5, &["", "samples", "count", "_Z4leafv", ""]),
        [bytes(7, b""), nested(7, &[packed(1, &[0])])].concat(),
    ];
    let request = [resource(Some(5), SAMPLES, &[timestamps(1)]), nested(2, &dictionary)].concat();
    let frame = &read_otlp(&*request).unwrap().stacks[0].frames[0];
    assert_eq!(
        (frame.function.as_deref(), frame.address),
        (Some("_Z4leafv"), Some(Address::FileOffset(0x423)))
    );
}

#[test]
fn a_layout_before_1_8_is_named() {
    let profile = nested(2, &[value_type(1, SAMPLES), packed(3, &[1, 2]), int(5, 1000)]);
    let old = [nested(1, &[nested(2, &[profile])])];
    assert_refused(read(&old), "not read", "older than 1.8");
    assert_refused(read_otlp(&*old[0]), "not read", "older than 1.8");
}

#[test]
fn bad_requests_say_what_is_wrong() {
    assert_eq!(read_otlp(io::empty()), Err(Error::Empty));
    assert_refused(read_otlp(&*resource(Some(5), SAMPLES, &[timestamps(1)])), "truncated", "dictionary");
    assert_refused(read(&[resource(Some(5), SAMPLES, &[int(1, 2), timestamps(1)])]), "malformed", "stack 2");
    assert_refused(read(&[resource(Some(5), SAMPLES, &[bytes(5, b"abc")])]), "malformed", "field 5");
    assert_refused(read(&[resource(Some(1 << 32 | 5), SAMPLES, &[timestamps(1)])]), "malformed", "pid");
    for request in layouts() {
        assert_survives_damage(&request, |bytes| read_otlp(bytes));
    }
}

#[test]
fn what_expands_meets_a_limit() {
    assert_refused(read_otlp(&*gzip_bomb()), "too large", "32 MiB");
    let name = "x".repeat(1 << 20);
    let resources = |pid: fn(u64) -> u64| {
        (0..1000).map(|index| resource(Some(pid(index)), SAMPLES, &[timestamps(1)])).collect::<Vec<_>>()
    };
    assert_refused(read_otlp(&*request(&resources(|_| 5), &name)), "too large", "512 MiB");
    assert_refused(read_otlp(&*request(&resources(|index| index), &name)), "too large", "256 MiB");
}
