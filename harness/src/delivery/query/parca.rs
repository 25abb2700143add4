//! Parca's query service, through its HTTP gateway.

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::Bounds;
use super::http::{Client, Request};
use super::labelled::{Span, Store};
use crate::record::query::AskError;

/// A Parca server.
pub struct Parca(pub Client);

/// The gateway writes every field, even an empty one. So an answer without its field is some other server's.
#[derive(Deserialize)]
struct Types {
    types: Vec<ProfileType>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProfileType {
    name: String,
    sample_type: String,
    sample_unit: String,
    period_type: String,
    period_unit: String,
    delta: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Labels {
    label_names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Values {
    label_values: Vec<String>,
}

#[derive(Deserialize)]
struct Merged {
    pprof: String,
}

fn time(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}

fn request(path: &str, span: Span) -> Request {
    let parameters = vec![("start", time(span.start)), ("end", time(span.end))];
    Request { path: format!("/api/profiles/{path}"), parameters, body: None }
}

impl Store for Parca {
    fn types(&self, span: Span, bounds: Bounds) -> Result<Vec<String>, AskError> {
        let Types { types } = self.0.json(request("types", span), bounds)?;
        let id = |it: ProfileType| {
            let id = [it.name, it.sample_type, it.sample_unit, it.period_type, it.period_unit].join(":");
            if it.delta { id + ":delta" } else { id }
        };
        Ok(types.into_iter().map(id).collect())
    }

    fn labels(&self, span: Span, bounds: Bounds) -> Result<Vec<String>, AskError> {
        Ok(self.0.json::<Labels>(request("labels", span), bounds)?.label_names)
    }

    fn values(&self, label: &str, span: Span, bounds: Bounds) -> Result<Vec<String>, AskError> {
        Ok(self.0.json::<Values>(request(&format!("labels/{label}/values"), span), bounds)?.label_values)
    }

    fn merge(
        &self,
        profile_type: &str,
        selector: &str,
        span: Span,
        bounds: Bounds,
    ) -> Result<Vec<u8>, AskError> {
        let parameters = vec![
            ("mode", "MODE_MERGE".into()),
            ("reportType", "REPORT_TYPE_PPROF".into()),
            ("merge.query", format!("{profile_type}{selector}")),
            ("merge.start", time(span.start)),
            ("merge.end", time(span.end)),
        ];
        let Merged { pprof } = self.0.json(Request { parameters, ..request("query", span) }, bounds)?;
        BASE64_STANDARD.decode(pprof).map_err(|error| AskError::Unreadable(format!("its pprof: {error}")))
    }
}
