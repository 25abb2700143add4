//! JSON or YAML as people save it, as plain values: keys in lower case, and every scalar a string.

use std::io::Read;

use regex_lite::Regex;
use serde_json::Value;

use crate::text::plain::{Utf8, tidy};

const MOST_BYTES: usize = 128 << 20;

/// An error never quotes the file, which may hold secrets.
pub fn read(input: impl Read) -> Result<Vec<Value>, String> {
    let mut bytes = Vec::new();
    if Utf8::new(input)
        .and_then(|mut input| input.read_into(&mut bytes, MOST_BYTES))
        .map_err(|error| error.to_string())?
    {
        return Err("it is over 128 MiB: ask kubectl for one namespace or one node".into());
    }
    tidy(&mut bytes);
    let text = without_clutter(&String::from_utf8_lossy(&bytes));
    let documents = if text.trim_start().starts_with(['{', '[']) { json(&text) } else { yaml(&text) }?;
    Ok(documents.into_iter().map(plain).collect())
}

/// Takes out what a log or a terminal adds: prefixes, the command, and warnings. Lines keep their numbers.
fn without_clutter(text: &str) -> String {
    let prefix = Regex::new(
        r"^(?:\[pod/[^\]]*\] ?|\[?\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:[\d.,:+Zz-]+\]?(?: (?:stdout|stderr) F)? ?)+",
    )
    .ok();
    let is_chatter = |line: &str| {
        ["Warning: ", "```", "No resources found"].iter().any(|start| line.starts_with(start))
            || !line.starts_with([' ', '-', '{', '[', '"']) && line.contains("kubectl ")
    };
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace(['\u{feff}', '\u{fffd}'], "");
    let mut plain = String::with_capacity(text.len());
    for line in text.lines() {
        let may_have_prefix = line.starts_with(|first: char| first == '[' || first.is_ascii_digit());
        let start = prefix
            .as_ref()
            .filter(|_| may_have_prefix)
            .and_then(|prefix| prefix.find(line))
            .map_or(0, |found| found.end());
        plain.extend(line.get(start..).filter(|line| !is_chatter(line)));
        plain.push('\n');
    }
    plain.retain(|character| !character.is_control() || character.is_ascii_whitespace());
    plain
}

fn json(text: &str) -> Result<Vec<Value>, String> {
    let values = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>();
    values.map_err(|error| {
        format!(
            "line {}: the JSON {}",
            error.line(),
            if error.is_eof() { "is cut off" } else { "is not valid" }
        )
    })
}

/// The output of two commands, one after the other, has no `---`. A top-level key that comes again starts a document too.
fn yaml(text: &str) -> Result<Vec<Value>, String> {
    let (mut documents, mut keys) = (vec![(0, String::new())], Vec::new());
    for (number, line) in text.lines().enumerate() {
        let key = line.split_once(':').map(|(key, _)| key).filter(|_| line.starts_with(char::is_alphabetic));
        if line.starts_with("---") || key.is_some_and(|key| keys.contains(&key)) {
            documents.push((number, String::new()));
            keys.clear();
        }
        keys.extend(key.filter(|_| keys.len() < 64));
        documents.last_mut().into_iter().for_each(|(_, document)| document.extend([line, "\n"]));
    }
    let parse = |(first, document): (usize, String)| {
        serde_yaml_ng::from_str(&document).map_err(|error| {
            format!(
                "line {}: this is neither JSON nor YAML",
                first + error.location().map_or(1, |at| at.line())
            )
        })
    };
    documents.into_iter().map(parse).collect()
}

fn plain(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().map(|(key, value)| (key.to_lowercase(), plain(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(plain).collect(),
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        Value::Null | Value::String(_) => value,
    }
}
