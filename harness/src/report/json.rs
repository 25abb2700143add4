//! The report as JSON.

pub fn render(report: &impl serde::Serialize) -> serde_json::Result<String> {
    let mut value = serde_json::to_value(report)?;
    drop_nulls(&mut value);
    Ok(serde_json::to_string_pretty(&value)? + "\n")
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
