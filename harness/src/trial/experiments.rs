//! Reads what rocprof-sys writes in causal mode: `experiments-PID.json`, with its experiments and the places that it
//! sampled. There are no stacks in it, so it is not among the formats of profiles.

use std::collections::BTreeMap;
use std::path::Path;

use selftest_capture::Error;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::record::launcher::Experiments;
use crate::record::output::OutputError;
use crate::text;

/// One short run of our workload writes far less than either of these.
const MOST_MIB: u64 = 64;
const MOST_FILES: usize = 64;

#[derive(Deserialize)]
struct Tool {
    causal: Causal,
}

#[derive(Deserialize)]
struct Causal {
    records: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    experiments: Vec<IgnoredAny>,
    samples: Vec<Sample>,
}

#[derive(Deserialize)]
struct Sample {
    count: u64,
    info: Place,
}

#[derive(Deserialize)]
struct Place {
    func: String,
}

pub fn read(folder: &Path) -> Result<Vec<Experiments>, OutputError> {
    let missing = |why: String| OutputError::Missing(format!("{}: {why}", folder.display()));
    let mut processes = Vec::new();
    for entry in std::fs::read_dir(folder).map_err(|error| missing(error.to_string()))?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some(suffix) = name.strip_prefix("experiments").and_then(|rest| rest.strip_suffix(".json"))
        else {
            continue;
        };
        if processes.len() == MOST_FILES || entry.metadata().is_ok_and(|file| file.len() > MOST_MIB << 20) {
            let limit =
                format!("over the limit of {MOST_FILES} files of experiments, with {MOST_MIB} MiB in each");
            return Err(OutputError::Unreadable(Error::TooLarge(limit)));
        }
        let bytes =
            text::file::read(&entry.path(), MOST_MIB).map_err(|error| missing(format!("{name}: {error}")))?;
        let pid = suffix.strip_prefix('-').and_then(|pid| pid.parse().ok());
        processes.push(Experiments { pid, ..parse(&bytes).map_err(OutputError::Unreadable)? });
    }
    if processes.is_empty() {
        return Err(missing("it holds no experiments*.json file".into()));
    }
    Ok(processes)
}

pub fn parse(bytes: &[u8]) -> Result<Experiments, Error> {
    // The one key at the top is the tool's name, which has changed between releases.
    let tools: BTreeMap<String, Tool> = match serde_json::from_slice(bytes) {
        Ok(tools) => tools,
        Err(_) if bytes.is_empty() => return Err(Error::Empty),
        Err(error) if error.is_eof() => return Err(Error::Truncated(error.to_string())),
        Err(error) => return Err(Error::Malformed(error.to_string())),
    };
    let mut experiments = Experiments::default();
    for run in tools.into_values().flat_map(|tool| tool.causal.records) {
        experiments.count += run.experiments.len() as u64;
        for Sample { count, info } in run.samples {
            let sum = experiments.samples.entry(info.func).or_default();
            *sum = sum.saturating_add(count);
        }
    }
    Ok(experiments)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::property::config;

    proptest! {
        #![proptest_config(config(64))]

        #[test]
        fn a_whole_file_is_summed_by_function_and_a_cut_one_is_refused(
            places in proptest::collection::vec(("[ab]", 0..1000u64), 0..6),
            cut in any::<prop::sample::Index>(),
        ) {
            let samples: Vec<_> = places.iter().map(|(func, count)| json!({"count": count, "info": {"func": func}})).collect();
            let run = json!({"experiments": [{"index": 1}], "samples": samples});
            let text = json!({"rocprofsys": {"causal": {"records": [run]}}}).to_string();
            let read = parse(text.as_bytes()).unwrap();
            let in_a: u64 = places.iter().filter(|(func, _)| func == "a").map(|(_, count)| count).sum();
            prop_assert_eq!((read.count, read.samples.get("a").copied().unwrap_or(0)), (1, in_a));
            let start = &text.as_bytes()[..cut.index(text.len())];
            prop_assert!(matches!(parse(start), Err(Error::Truncated(_) | Error::Empty)));
        }
    }
}
