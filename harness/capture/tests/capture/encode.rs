//! Writes protobuf fields, to be joined with `concat`.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 0x7f {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

pub fn int(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

pub fn bytes(field: u64, bytes: &[u8]) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(bytes.len() as u64), bytes].concat()
}

pub fn nested(field: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    bytes(field, &fields.concat())
}

pub fn packed(field: u64, values: &[u64]) -> Vec<u8> {
    bytes(field, &values.iter().copied().flat_map(varint).collect::<Vec<_>>())
}

pub fn strings(field: u64, strings: &[&str]) -> Vec<u8> {
    strings.iter().flat_map(|text| bytes(field, text.as_bytes())).collect()
}

pub fn value_type(field: u64, [kind, unit]: [u64; 2]) -> Vec<u8> {
    nested(field, &[int(1, kind), int(2, unit)])
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Four GiB of zeros in four MiB.
pub fn gzip_bomb() -> Vec<u8> {
    gzip(&vec![0; 1 << 20]).repeat(4096)
}
