//! The value of `--profiler`: a built-in name, or a file.

use std::fs::File;
use std::io::Read;

use crate::profiler::description::{BUILT_IN, Description};
use crate::profiler::reference;
use crate::text::decode;

const MOST_DESCRIPTION_BYTES: u64 = 1 << 20;

pub fn read_description(name: &str) -> Result<Description, String> {
    let name = if name == "rocprof-sys-run" { "rocprof-sys" } else { name };
    if let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
        return Description::parse(text);
    }
    let mut bytes = Vec::new();
    File::open(name).and_then(|file| file.take(MOST_DESCRIPTION_BYTES + 1).read_to_end(&mut bytes)).map_err(
        |error| {
            let known = BUILT_IN.map(|(known, _)| known).join(", ");
            format!(
                "--profiler {name} is none of {}, {known}, and cannot be read as a description: {error}",
                reference::NAME
            )
        },
    )?;
    if bytes.len() as u64 > MOST_DESCRIPTION_BYTES {
        return Err(format!("{name}: a description can be at most 1 MiB"));
    }
    decode(&bytes).and_then(|text| Description::parse(&text)).map_err(|error| format!("{name}, {error}"))
}
