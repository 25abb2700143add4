//! Any part of the JSON report as tables, so that the page leaves out nothing that a command adds.

use serde_json::{Map, Value};

use super::markup::{Html, table};
use crate::units::{bytes, count, nanoseconds, seconds};

/// Longer text may break anywhere, as a path or a mangled name must.
const SHORT_TEXT: usize = 24;

pub fn title(name: &str) -> String {
    let word = |word| match word {
        "ns" | "ms" | "bytes" => None,
        "cpus" => Some("CPUs".into()),
        "cpu" | "gpu" | "bpf" | "pc" | "oom" | "cuda" | "cupti" | "hip" | "uuid" | "sm" | "os" => {
            Some(str::to_uppercase(word))
        }
        _ => Some(word.to_owned()),
    };
    let mut title = name.split('_').filter_map(word).collect::<Vec<_>>().join(" ");
    if let Some(first) = title.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    title
}

/// A field's name gives its unit.
fn figure(name: &str, number: f64) -> String {
    let has = |word| name.split('_').any(|part| part == word);
    match () {
        () if has("ns") => nanoseconds(number),
        () if has("ms") => seconds(number / 1e3),
        () if has("seconds") => seconds(number),
        () if has("bytes") => bytes(number),
        () if has("share") => format!("{:.1}%", number * 100.0),
        () if has("pid") || has("id") || has("users") || number.abs() < 100.0 => number.to_string(),
        () => count(number),
    }
}

fn metric(name: &str, fields: &Map<String, Value>) -> Option<Html> {
    let part = |part| Some(figure(name, fields.get(part)?.as_f64()?));
    let interval = part("low").zip(part("high")).map(|(low, high)| format!(" ({low} to {high})"));
    let interval = interval.map(|interval| Html::text(interval).within("span.muted"));
    Some([Html::text(part("value")?)].into_iter().chain(interval).collect())
}

pub fn field(name: &str, value: &Value) -> Html {
    match value {
        Value::Null => Html::default(),
        Value::Bool(yes) => Html::text(if *yes { "yes" } else { "no" }),
        Value::Number(number) => {
            number.as_f64().map(|number| Html::text(figure(name, number))).unwrap_or_default()
        }
        Value::String(text) if text.len() > SHORT_TEXT => Html::text(text).within("span.long"),
        Value::String(text) => Html::text(text),
        Value::Object(fields) => metric(name, fields).unwrap_or_else(|| facts(fields)),
        Value::Array(items) if items.iter().all(is_flat) => columns(items),
        Value::Array(items) => items.iter().map(|item| field(name, item).within("div")).collect(),
    }
}

fn is_flat(item: &Value) -> bool {
    let is_cell = |value: &Value| value.as_array().is_none_or(|items| !items.iter().any(Value::is_object));
    item.as_object().is_some_and(|fields| fields.values().all(is_cell))
}

fn facts(fields: &Map<String, Value>) -> Html {
    let rows = fields.iter().map(|(name, value)| (name, field(name, value)));
    table(
        &[],
        rows.filter(|(_, cell)| !cell.is_empty()).map(|(name, cell)| vec![Html::text(title(name)), cell]),
    )
}

fn columns(items: &[Value]) -> Html {
    let mut names: Vec<&str> = Vec::new();
    for (name, value) in items.iter().filter_map(Value::as_object).flatten() {
        if !value.is_null() && !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    let titles: Vec<_> = names.iter().map(|name| title(name)).collect();
    let row = |item: &Value| {
        names.iter().map(|name| item.get(name).map(|value| field(name, value)).unwrap_or_default()).collect()
    };
    table(&titles.iter().map(String::as_str).collect::<Vec<_>>(), items.iter().map(row))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_that_the_page_has_never_heard_of_is_shown_in_its_unit() {
        let value = json!({"gpu_wait_ns": {"value": 25_000, "low": 900, "high": 2e6}, "absent": null,
            "steps": [{"pid": 12_345, "peak_bytes": 2048}, {"name": "<b>"}]});
        let html = field("new", &value).to_string();
        for shown in
            ["GPU wait", "25.0 µs", "(900 ns to 2.00 ms)", "12345", "2.00 KiB", "<th>Name", "&lt;b&gt;"]
        {
            assert!(html.contains(shown), "{shown}: {html}");
        }
        assert!(!html.contains("Absent"));
    }
}
