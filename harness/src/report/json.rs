//! The report as JSON.

use serde::Serialize;

pub fn render(report: &impl Serialize) -> serde_json::Result<String> {
    Ok(format!("{:#}\n", value(report)?))
}

pub fn value(report: &impl Serialize) -> serde_json::Result<serde_json::Value> {
    let mut value = serde_json::to_value(report)?;
    drop_nulls(&mut value);
    Ok(value)
}

/// What was not measured is absent.
fn drop_nulls(value: &mut serde_json::Value) {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    } else if let Some(items) = value.as_array_mut() {
        items.iter_mut().for_each(drop_nulls);
    }
}
