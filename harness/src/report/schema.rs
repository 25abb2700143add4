//! The JSON Schema of what the commands print, made from the types. Their doc comments are its descriptions.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use super::Report;
use super::comparison::Diff;
use super::fleet::Fleet;

pub fn render() -> String {
    // Draft 7 is the one that every validator reads.
    let settings = SchemaSettings::draft07().for_serialize().with_transform(RecursiveTransform(tighten));
    let mut generator = settings.into_generator();
    let command_is = |name| json!({"properties": {"command": {"const": name}}});
    let schema = json!({
        "$schema": generator.settings().meta_schema,
        "title": "selftest report",
        "description": "What was not measured is absent, never null. Later releases may add fields, checks and causes.",
        "type": "object",
        "required": ["schema", "command", "verdict"],
        "if": command_is("fleet"),
        "then": generator.subschema_for::<Fleet>(),
        "else": {
            "if": command_is("diff"),
            "then": generator.subschema_for::<Diff>(),
            "else": generator.subschema_for::<Report>(),
        },
        "definitions": generator.take_definitions(true),
    });
    format!("{schema:#}\n")
}

/// A field that serde would write as null is left out of the report.
fn tighten(schema: &mut Schema) {
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    let optional: Vec<Value> =
        fields.filter_map(|(name, field)| drop_null(field).then(|| json!(name))).collect();
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !optional.contains(name));
    }
    if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
        schema.remove("additionalProperties");
    }
    // Rust's names for numbers, such as uint32, are no formats of the standard, and strict validators refuse them.
    schema.remove("format");
}

/// Gives whether the field could be null.
fn drop_null(field: &mut Value) -> bool {
    let Some(field) = field.as_object_mut() else { return false };
    let mut dropped = false;
    for (keyword, null) in
        [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({"type": "null"}))]
    {
        let Some(Value::Array(choices)) = field.get_mut(keyword) else { continue };
        dropped |= choices.contains(&null);
        choices.retain(|choice| *choice != null);
        if let ("type", [only]) = (keyword, choices.as_slice()) {
            let only = only.clone();
            field.insert(keyword.into(), only);
        }
    }
    dropped
}
