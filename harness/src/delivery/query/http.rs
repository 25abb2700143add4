//! Requests to the one address that the user named. No proxy is used, and no redirect is followed.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, RequestBuilder};

use super::Bounds;
use crate::record::query::AskError;
use crate::text::masked;

const MOST_ANSWER_BYTES: u64 = 32 << 20;
const MOST_QUOTED_CHARACTERS: usize = 200;
const DEADLINE_POLL: Duration = Duration::from_millis(100);

/// A client of one backend.
#[derive(Clone)]
pub struct Client {
    agent: Agent,
    address: String,
    headers: Vec<(&'static str, String)>,
    /// The credentials in each form in which a server might repeat them.
    secrets: Vec<String>,
}

/// One request. It is a GET unless it has a body.
#[derive(Default)]
pub struct Request {
    pub path: String,
    pub parameters: Vec<(&'static str, String)>,
    /// Its content type, and its bytes.
    pub body: Option<(&'static str, Vec<u8>)>,
}

/// What a server said, whether that is an answer or a complaint.
pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    /// The status and the start of the body, masked. It is empty for a success.
    pub complaint: String,
    retry_after: Option<Duration>,
}

impl Client {
    pub fn new(address: &str) -> Self {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("selftest/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build());
        let mut client = Self {
            agent: config.build().into(),
            address: address.into(),
            headers: Vec::new(),
            secrets: Vec::new(),
        };
        // A secret that was read from a file often ends in a newline.
        let variable =
            |name| std::env::var(name).unwrap_or_default().trim_end_matches(['\r', '\n']).to_owned();
        let token = variable("SELFTEST_BACKEND_TOKEN");
        let user = variable("SELFTEST_BACKEND_USER");
        let password = variable("SELFTEST_BACKEND_PASSWORD");
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        if !token.is_empty() {
            client.add_header("Authorization", format!("Bearer {token}"));
        } else if !user.is_empty() || !password.is_empty() {
            client.add_header("Authorization", format!("Basic {encoded}"));
        }
        client.secrets = [encoded, token, password].into_iter().filter(|secret| !secret.is_empty()).collect();
        client
    }

    pub fn add_header(&mut self, name: &'static str, value: String) {
        self.headers.push((name, value));
    }

    /// Looking up a name cannot be interrupted, so the request is made by a thread that is left behind when we must stop.
    pub fn send(&self, request: Request, bounds: Bounds) -> Result<Reply, AskError> {
        log::debug!("asking {}{}", self.address, request.path);
        let (sender, receiver) = mpsc::channel();
        let client = self.clone();
        let timeout = bounds.timeout;
        let thread =
            thread::Builder::new().spawn(move || drop(sender.send(client.exchange(request, timeout))));
        thread.map_err(|error| AskError::Failed(error.to_string()))?;
        loop {
            match receiver.recv_timeout(DEADLINE_POLL) {
                Ok(reply) => return reply,
                Err(RecvTimeoutError::Timeout) if bounds.deadline.stop().is_none() => {}
                Err(_) => return Err(AskError::Unreachable("no answer came in time".into())),
            }
        }
    }

    pub fn json<T: DeserializeOwned>(&self, request: Request, bounds: Bounds) -> Result<T, AskError> {
        self.parse(&self.send(request, bounds)?.into_answer()?)
    }

    pub fn parse<T: DeserializeOwned>(&self, answer: &[u8]) -> Result<T, AskError> {
        serde_json::from_slice(answer).map_err(|_| {
            AskError::Unreadable(format!("it is not the JSON of this API: {}", self.quote(answer)))
        })
    }

    fn exchange(&self, request: Request, timeout: Duration) -> Result<Reply, AskError> {
        let url = format!("{}{}", self.address, request.path);
        let response = match &request.body {
            None => self.prepare(self.agent.get(url), &request, timeout).call(),
            Some((content_type, bytes)) => {
                self.prepare(self.agent.post(url), &request, timeout).content_type(*content_type).send(bytes)
            }
        };
        self.read(response.map_err(|error| AskError::Unreachable(self.quote(error.to_string())))?)
    }

    fn prepare<B>(
        &self,
        mut builder: RequestBuilder<B>,
        request: &Request,
        timeout: Duration,
    ) -> RequestBuilder<B> {
        for (name, value) in &self.headers {
            builder = builder.header(*name, value);
        }
        builder.query_pairs(request.parameters.clone()).config().timeout_global(Some(timeout)).build()
    }

    fn read(&self, mut response: Response<Body>) -> Result<Reply, AskError> {
        let status = response.status();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        if status.is_redirection() {
            // The rest of such an address may be a signed token.
            let place = header("location").and_then(|place| place.split('?').next());
            return Err(AskError::Redirected(self.quote(place.unwrap_or("another address"))));
        }
        let retry_after = header("retry-after").and_then(|seconds| seconds.parse::<u16>().ok());
        let body = response.body_mut().with_config().limit(MOST_ANSWER_BYTES).read_to_vec();
        let body = body.map_err(|error| match error {
            ureq::Error::Timeout(_) => AskError::Unreachable("its answer did not end in time".into()),
            error => AskError::Unreadable(self.quote(error.to_string())),
        })?;
        Ok(Reply {
            status: status.as_u16(),
            complaint: if status.is_success() {
                String::new()
            } else {
                format!("HTTP {status} {}", self.quote(&body))
            },
            body,
            retry_after: retry_after.map(|seconds| Duration::from_secs(seconds.into())),
        })
    }

    /// Makes the server's own words fit to be shown.
    pub fn quote(&self, said: impl AsRef<[u8]>) -> String {
        let mut text = String::from_utf8_lossy(said.as_ref()).into_owned();
        for secret in &self.secrets {
            let as_in_json = serde_json::Value::from(secret.as_str()).to_string();
            text = text.replace(secret, "***").replace(as_in_json.trim_matches('"'), "***");
        }
        let start: String = text.trim().chars().take(MOST_QUOTED_CHARACTERS * 10).collect();
        let words = masked(&start).split_whitespace().collect::<Vec<_>>().join(" ");
        words.chars().take(MOST_QUOTED_CHARACTERS).collect()
    }
}

impl Reply {
    pub fn into_answer(self) -> Result<Vec<u8>, AskError> {
        let why = self.complaint.trim_end().to_owned();
        match self.status {
            200..300 => Ok(self.body),
            401 | 403 => Err(AskError::Refused(why)),
            429 | 503 => Err(AskError::Busy { why, retry_after: self.retry_after }),
            502 | 504 => Err(AskError::Unreachable(why)),
            _ => Err(AskError::Failed(why)),
        }
    }
}
