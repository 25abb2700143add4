//! Pyroscope's querier, as `api/querier/v1/querier.proto` publishes it, over the Connect protocol.

use prost::Message;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Bounds;
use super::http::{Client, Request};
use super::labelled::{Span, Store};
use crate::record::query::AskError;

/// A Pyroscope server.
pub struct Pyroscope(Client);

/// An empty list is left out of an answer, so only unknown fields can show that it is some other server's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    names: Vec<String>,
    profile_types: Vec<ProfileType>,
    #[serde(flatten)]
    unknown: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
struct ProfileType {
    #[serde(rename = "ID")]
    id: String,
}

#[derive(Message)]
struct SelectMergeProfileRequest {
    #[prost(string, tag = "1")]
    profile_type_id: String,
    #[prost(string, tag = "2")]
    label_selector: String,
    #[prost(uint64, tag = "3")]
    start_ms: u64,
    #[prost(uint64, tag = "4")]
    end_ms: u64,
}

fn request(method: &str, content_type: &'static str, body: Vec<u8>) -> Request {
    Request {
        path: format!("/querier.v1.QuerierService/{method}"),
        body: Some((content_type, body)),
        ..Request::default()
    }
}

fn in_milliseconds(span: Span) -> Value {
    json!({"start": span.start * 1000, "end": span.end * 1000})
}

impl Pyroscope {
    pub fn new(mut client: Client, tenant: Option<String>) -> Self {
        if let Some(tenant) = tenant {
            client.add_header("X-Scope-OrgID", tenant);
        }
        Self(client)
    }

    fn list(&self, method: &str, body: &Value, bounds: Bounds) -> Result<Listed, AskError> {
        let listed: Listed =
            self.0.json(request(method, "application/json", body.to_string().into()), bounds)?;
        match listed.unknown.keys().next() {
            Some(field) if listed.names.is_empty() && listed.profile_types.is_empty() => {
                Err(AskError::Unreadable(format!("{method} gave the field {}", self.0.quote(field))))
            }
            _ => Ok(listed),
        }
    }
}

impl Store for Pyroscope {
    fn types(&self, span: Span, bounds: Bounds) -> Result<Vec<String>, AskError> {
        let listed = self.list("ProfileTypes", &in_milliseconds(span), bounds)?;
        Ok(listed.profile_types.into_iter().map(|profile_type| profile_type.id).collect())
    }

    fn labels(&self, span: Span, bounds: Bounds) -> Result<Vec<String>, AskError> {
        Ok(self.list("LabelNames", &in_milliseconds(span), bounds)?.names)
    }

    fn values(&self, label: &str, span: Span, bounds: Bounds) -> Result<Vec<String>, AskError> {
        let mut body = in_milliseconds(span);
        if let Some(fields) = body.as_object_mut() {
            fields.insert("name".into(), label.into());
        }
        Ok(self.list("LabelValues", &body, bounds)?.names)
    }

    /// Its answer is a pprof only in protobuf, so this one request is not in JSON.
    fn merge(
        &self,
        profile_type: &str,
        selector: &str,
        span: Span,
        bounds: Bounds,
    ) -> Result<Vec<u8>, AskError> {
        let body = SelectMergeProfileRequest {
            profile_type_id: profile_type.into(),
            label_selector: selector.into(),
            start_ms: span.start * 1000,
            end_ms: span.end * 1000,
        };
        self.0
            .send(request("SelectMergeProfile", "application/proto", body.encode_to_vec()), bounds)?
            .into_answer()
    }
}
