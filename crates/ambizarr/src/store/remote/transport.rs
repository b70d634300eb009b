//! What real networks need of each request, beyond what `object_store` does: patience with a busy
//! server, replies of unstated length, and the region that a bucket says it is in.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use http::header::{CONTENT_LENGTH, RETRY_AFTER};
use http::{Method, StatusCode};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

use super::upload::Uploader;
use crate::store::backoff::{TIMEOUT, random};
use crate::support::parallel::lock;
use crate::support::process::PerProcess;

/// The longest reply that is taken without a stated length.
const MAX_UNSTATED: usize = 2 << 30;

#[derive(Debug)]
pub(super) struct Connector {
    /// What the bucket is called in notices, and in [`found_region`].
    pub shown: String,
    /// Whether a request may be sent again.
    pub retrying: bool,
}

#[derive(Debug)]
struct Transport {
    shown: String,
    retrying: bool,
    usual: HttpClient,
    uploader: Uploader,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Transport {
            shown: self.shown.clone(),
            retrying: self.retrying,
            usual: ReqwestConnector::default().connect(options)?,
            uploader: Uploader::new(options),
        }))
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut waiting = Waiting::new(&self.shown);
        loop {
            let reply = self.send(request.clone()).await?;
            let header = |name: &str| reply.headers().get(name)?.to_str().ok();
            if let Some(region) =
                header("x-amz-bucket-region").filter(|_| !reply.status().is_success())
            {
                lock(regions()).insert(self.shown.clone(), region.to_owned());
            }
            let is_busy = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE]
                .contains(&reply.status());
            let asked = header(RETRY_AFTER.as_str()).and_then(|text| text.parse().ok());
            match (is_busy && self.retrying).then(|| waiting.next(asked)).flatten() {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Ok(reply),
            }
        }
    }
}

impl Transport {
    async fn send(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if Uploader::suits(&request) {
            return self.uploader.send(request).await;
        }
        let mut reply = self.usual.execute(request.clone()).await?;
        let is_a_read = [Method::GET, Method::HEAD].contains(request.method());
        if !is_a_read
            || !reply.status().is_success()
            || reply.headers().contains_key(CONTENT_LENGTH)
        {
            return Ok(reply);
        }
        // The length is known only once all of it has come.
        if std::mem::replace(request.method_mut(), Method::GET) == Method::HEAD {
            reply = self.usual.execute(request).await?;
        }
        let (mut head, body) = reply.into_parts();
        let (mut pieces, mut bytes) = (body.bytes_stream(), Vec::new());
        while let Some(piece) = pieces.try_next().await? {
            if bytes.len() + piece.len() > MAX_UNSTATED {
                let cause = "a reply of unstated length is over the limit of 2 GiB";
                return Err(HttpError::new_boxed(HttpErrorKind::Decode, cause.into()));
            }
            bytes.extend_from_slice(&piece);
        }
        head.headers.insert(CONTENT_LENGTH, bytes.len().into());
        Ok(HttpResponse::from_parts(head, bytes.into()))
    }
}

/// The pauses between attempts on a busy server.
pub(super) struct Waiting<'a> {
    shown: &'a str,
    since: Instant,
    ceiling: Duration,
}

impl<'a> Waiting<'a> {
    pub fn new(shown: &'a str) -> Self {
        Self { shown, since: Instant::now(), ceiling: Duration::from_millis(200) }
    }

    /// `None` once it is time to give up. The server may have `asked` for some seconds.
    pub fn next(&mut self, asked: Option<u64>) -> Option<Duration> {
        let left = TIMEOUT.checked_sub(self.since.elapsed())?;
        let own = self.ceiling.mul_f64(0.5 + random() as f64 / u64::MAX as f64 / 2.0);
        let pause = own.max(Duration::from_secs(asked.unwrap_or(0))).min(left);
        self.ceiling = (self.ceiling * 2).min(Duration::from_secs(8));
        // Many requests wait at once, and one line says it for all.
        static TOLD: PerProcess<Mutex<Option<Instant>>> = PerProcess::new();
        let mut told = lock(TOLD.get(Mutex::default));
        if self.since.elapsed() + pause > Duration::from_secs(1)
            && told.is_none_or(|told| told.elapsed() > Duration::from_secs(30))
        {
            *told = Some(Instant::now());
            let shown = self.shown;
            _ = writeln!(std::io::stderr(), "note: {shown} is busy; waiting for up to two minutes");
        }
        Some(pause)
    }
}

/// The region that a bucket has named while refusing a request.
pub(super) fn found_region(shown: &str) -> Option<String> {
    lock(regions()).get(shown).cloned()
}

fn regions() -> &'static Mutex<HashMap<String, String>> {
    static REGIONS: PerProcess<Mutex<HashMap<String, String>>> = PerProcess::new();
    REGIONS.get(Mutex::default)
}
