//! Sending a large body, for as long as it keeps moving.
//!
//! `object_store`'s own client counts the whole upload against `read_timeout`, and does not show how
//! far a body has come. So these go through a client of ours, with the same settings.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use object_store::client::{HttpError, HttpErrorKind, HttpRequest, HttpResponse};
use object_store::{ClientConfigKey as Key, ClientOptions};
use once_cell::sync::OnceCell;

use crate::support::parallel::lock;

/// Progress is seen in steps of this size.
const STEP: usize = 64 << 10;

pub(super) struct Uploader {
    options: ClientOptions,
    client: OnceCell<reqwest::Client>,
}

impl Uploader {
    pub fn new(options: &ClientOptions) -> Self {
        Self { options: options.clone(), client: OnceCell::new() }
    }

    pub fn suits(request: &HttpRequest) -> bool {
        request.method() == http::Method::PUT && request.body().content_length() > STEP
    }

    pub async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let client = self.client.get_or_try_init(|| self.connect()).map_err(failed)?;
        let (mut head, body) = request.into_parts();
        head.headers.insert(http::header::CONTENT_LENGTH, body.content_length().into());
        let started = Instant::now();
        let moved = Arc::new(Mutex::new(started));
        let steps = body.into_data_stream().map_ok({
            let moved = moved.clone();
            move |bytes| {
                let moved = moved.clone();
                stream::iter((0..bytes.len()).step_by(STEP)).map(move |start| {
                    *lock(&moved) = Instant::now();
                    Ok::<_, HttpError>(http_body::Frame::data(
                        bytes.slice(start..bytes.len().min(start + STEP)),
                    ))
                })
            }
        });
        let body = reqwest::Body::wrap(StreamBody::new(steps.try_flatten()));
        let request = http::Request::from_parts(head, body).try_into().map_err(failed)?;
        let exchange = async {
            let reply = client.execute(request).await?;
            let (head, body) = http::Response::from(reply).into_parts();
            Ok(HttpResponse::from_parts(head, body.collect().await?.to_bytes().into()))
        };
        let mut exchange = std::pin::pin!(exchange);
        let quiet = self.duration(Key::ReadTimeout).unwrap_or(Duration::from_secs(60));
        loop {
            // The system's buffers hide the last of a slow upload, so that has more time.
            let last = *lock(&moved);
            let allowed = quiet + (last - started).min(quiet);
            let Some(left) = allowed.checked_sub(last.elapsed()) else {
                return Err(HttpError::new_boxed(
                    HttpErrorKind::Timeout,
                    "the upload stalled".into(),
                ));
            };
            if let Ok(outcome) = tokio::time::timeout(left, &mut exchange).await {
                return outcome.map_err(failed);
            }
        }
    }

    fn duration(&self, key: Key) -> Option<Duration> {
        humantime::parse_duration(&self.options.get_config_value(&key)?).ok()
    }

    fn connect(&self) -> reqwest::Result<reqwest::Client> {
        let text = |key| self.options.get_config_value(&key);
        let is_on = |key| {
            text(key)
                .is_some_and(|own| ["1", "true", "on", "yes", "y"].contains(&&*own.to_lowercase()))
        };
        let mut builder = reqwest::Client::builder()
            .https_only(!is_on(Key::AllowHttp))
            .danger_accept_invalid_certs(is_on(Key::AllowInvalidCertificates))
            .connect_timeout(self.duration(Key::ConnectTimeout).unwrap_or(Duration::from_secs(5)))
            .user_agent(text(Key::UserAgent).unwrap_or("ambizarr".to_owned()))
            .http1_only();
        if let Some(most) = self.duration(Key::Timeout) {
            builder = builder.timeout(most);
        }
        if let Some(url) = text(Key::ProxyUrl) {
            let excludes =
                text(Key::ProxyExcludes).and_then(|own| reqwest::NoProxy::from_string(&own));
            builder = builder.proxy(reqwest::Proxy::all(url)?.no_proxy(excludes));
        }
        let authority =
            text(Key::ProxyCaCertificate).map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()));
        builder.tls_certs_merge(authority.transpose()?).build()
    }
}

/// Shows no setting, since any may be a secret.
impl std::fmt::Debug for Uploader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Uploader").finish_non_exhaustive()
    }
}

fn failed(cause: reqwest::Error) -> HttpError {
    let kind = if cause.is_connect() { HttpErrorKind::Connect } else { HttpErrorKind::Interrupted };
    HttpError::new(kind, cause.without_url())
}
