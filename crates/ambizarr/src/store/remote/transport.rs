//! What real networks need of each request, beyond what `object_store` does: our retry scheme,
//! replies of unstated length, and the region that a bucket says it is in.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use http::Method;
use http::header::CONTENT_LENGTH;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

use super::failure::{self, Cause, Failure};
use super::upload::Uploader;
use crate::store::Fence;
use crate::store::backoff::{Backoff, Setback};
use crate::support::notify::{self, Listener};
use crate::support::parallel::lock;
use crate::support::process::PerProcess;

/// The longest reply that is taken without a stated length.
const MAX_UNSTATED: usize = 2 << 30;

tokio::task_local! {
    /// Those who listen to the thread that is waiting for this request.
    pub(super) static LISTENER: Listener;
    /// What this request has passed, and must pass again before each retry.
    pub(super) static FENCE: Option<Arc<Fence>>;
}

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
        let mut backoff = Backoff::default();
        loop {
            let failure = match self.attempt(&request).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let pause = match failure.cause {
                Cause::Transient(setback) if self.retrying => {
                    pause(&mut backoff, setback, &self.shown)
                }
                _ => None,
            };
            let Some(pause) = pause else { return Err(failure.into_http()) };
            tokio::time::sleep(pause).await;
            pass_fence().await.map_err(Failure::into_http)?;
        }
    }
}

async fn pass_fence() -> Result<(), Failure> {
    let Ok(Some(fence)) = FENCE.try_with(Clone::clone) else { return Ok(()) };
    let waiting = Instant::now();
    while !fence.is_open(waiting)? {
        tokio::time::sleep(Fence::POLL_INTERVAL).await;
    }
    Ok(())
}

impl Transport {
    async fn attempt(&self, request: &HttpRequest) -> Result<HttpResponse, Failure> {
        let reply = self.send(request.clone()).await?;
        let region = failure::header(reply.headers(), "x-amz-bucket-region");
        if let Some(region) = region.filter(|_| !reply.status().is_success()) {
            lock(regions()).insert(self.shown.clone(), region.to_owned());
        }
        failure::check(request, reply).await
    }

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

/// As [`Backoff::pause`], with a notice if a busy server keeps the user waiting.
pub(super) fn pause(backoff: &mut Backoff, setback: Setback, shown: &str) -> Option<Duration> {
    let pause = backoff.pause(setback)?;
    // Many requests wait at once, and one line says it for all.
    static TOLD: PerProcess<Mutex<Option<Instant>>> = PerProcess::new();
    let mut told = lock(TOLD.get(Mutex::default));
    if matches!(setback, Setback::Busy(_))
        && backoff.elapsed() + pause > Duration::from_secs(1)
        && told.is_none_or(|told| told.elapsed() > Duration::from_secs(30))
    {
        *told = Some(Instant::now());
        drop(told);
        let tell = || notify::notice(format!("{shown} is busy; waiting for up to two minutes"));
        LISTENER.try_with(|listener| listener.during(tell)).unwrap_or_else(|_| tell());
    }
    Some(pause)
}

/// The region that a bucket has named while refusing a request.
pub(super) fn found_region(shown: &str) -> Option<String> {
    lock(regions()).get(shown).cloned()
}

fn regions() -> &'static Mutex<HashMap<String, String>> {
    static REGIONS: PerProcess<Mutex<HashMap<String, String>>> = PerProcess::new();
    REGIONS.get(Mutex::default)
}
