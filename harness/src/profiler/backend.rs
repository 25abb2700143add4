//! The value of `--backend`: a server that stores profiles, and its address.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use thiserror::Error;
use ureq::http::Uri;

/// A backend that the user named. It holds no credentials.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Backend {
    pub kind: BackendKind,
    /// It has no query, and no slash at its end.
    pub address: String,
    /// The tenant or the database to look in, where that is not the usual one.
    pub scope: Option<String>,
}

/// The backends whose API we know.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    Parca,
    Pyroscope,
    Zymtrace,
}

impl BackendKind {
    const ALL: [Self; 3] = [Self::Parca, Self::Pyroscope, Self::Zymtrace];

    pub fn name(self) -> &'static str {
        match self {
            Self::Parca => "parca",
            Self::Pyroscope => "pyroscope",
            Self::Zymtrace => "zymtrace",
        }
    }

    /// The key after `?` in an address that gives [`Backend::scope`].
    fn scope_key(self) -> Option<&'static str> {
        match self {
            Self::Parca => None,
            Self::Pyroscope => Some("tenant"),
            Self::Zymtrace => Some("database"),
        }
    }

    /// Agents upload every 10 or 15 seconds, and zymtrace's rows can take minutes more.
    pub fn usual_flush_within(self) -> Duration {
        match self {
            Self::Parca | Self::Pyroscope => Duration::from_secs(60),
            Self::Zymtrace => Duration::from_secs(180),
        }
    }
}

/// Why a text names no backend. No message repeats the text, which may hold a credential.
#[derive(Debug, Error)]
pub enum BadBackend {
    #[error("give KIND=URL, where KIND is parca, pyroscope or zymtrace, such as parca=http://parca:7070")]
    Kind,
    #[error("the URL must start with http:// or https://, and name a host")]
    Address,
    #[error(
        "the URL must not hold credentials. Set SELFTEST_BACKEND_TOKEN, or SELFTEST_BACKEND_USER and \
         SELFTEST_BACKEND_PASSWORD"
    )]
    Credentials,
    #[error(
        "the URL can end only in ?tenant=NAME for pyroscope, or in ?database=NAME for zymtrace. A name has letters, \
         digits and any of - _ . |"
    )]
    Scope,
}

impl FromStr for Backend {
    type Err = BadBackend;

    fn from_str(text: &str) -> Result<Self, BadBackend> {
        let (kind, url) = text.split_once('=').ok_or(BadBackend::Kind)?;
        let kind = BackendKind::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(kind.trim()));
        let kind = kind.ok_or(BadBackend::Kind)?;
        if url.contains('@') {
            return Err(BadBackend::Credentials);
        }
        let (address, option) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        let parsed: Uri = address.parse().map_err(|_| BadBackend::Address)?;
        let has_host = parsed.host().is_some_and(|host| !host.is_empty());
        if !matches!(parsed.scheme_str(), Some("http" | "https")) || !has_host || address.contains('#') {
            return Err(BadBackend::Address);
        }
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.|".contains(letter);
        let scope = match option.split_once('=') {
            None if option.is_empty() => None,
            Some((key, name))
                if Some(key) == kind.scope_key() && !name.is_empty() && name.chars().all(is_plain) =>
            {
                Some(name.to_owned())
            }
            _ => return Err(BadBackend::Scope),
        };
        Ok(Self { kind, address: address.trim_end_matches('/').into(), scope })
    }
}

/// It is written as `--backend` takes it.
impl fmt::Display for Backend {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}={}", self.kind.name(), self.address)?;
        match (self.kind.scope_key(), &self.scope) {
            (Some(key), Some(scope)) => write!(out, "?{key}={scope}"),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_kept_with_its_path_and_its_scope() {
        for (given, kept) in [
            (" Parca = http://parca:7070/ ", "parca=http://parca:7070"),
            ("pyroscope=https://[::1]/p/?tenant=a|b", "pyroscope=https://[::1]/p?tenant=a|b"),
            ("zymtrace=http://db:8123?database=other", "zymtrace=http://db:8123?database=other"),
        ] {
            assert_eq!(given.parse::<Backend>().unwrap().to_string(), kept);
        }
    }

    #[test]
    fn a_bad_one_is_refused_without_being_repeated() {
        for (given, why) in [
            ("http://hunter2", "give KIND=URL"),
            ("jaeger=http://hunter2", "give KIND=URL"),
            ("parca=hunter2:7070", "must start with"),
            ("parca=file:///hunter2", "must start with"),
            ("parca=http://me:hunter2@parca", "must not hold credentials"),
            ("zymtrace=http://db?password=hunter2", "?database=NAME"),
            ("zymtrace=http://db?database=hunter2`;DROP", "?database=NAME"),
        ] {
            let error = given.parse::<Backend>().unwrap_err().to_string();
            assert!(error.contains(why) && !error.contains("hunter2"), "{given}: {error}");
        }
    }
}
