//! What a reply means. Each failure is classified here, from its status, headers and error code.
//!
//! A status of success is not enough. S3 sends 200 before a copy or a bulk delete has ended, and puts
//! a later error in the body. Azure sends 202 for a copy that has only begun, and for a batch in
//! which every part was refused.

use std::fmt;
use std::time::Duration;

use http::header::{RANGE, RETRY_AFTER};
use http::{HeaderMap, Method, StatusCode};
use object_store::client::{HttpError, HttpErrorKind, HttpRequest, HttpResponse};
use serde::Deserialize;

use crate::store::backoff::Setback;
use crate::{Error, ErrorKind, error};

/// A request that failed.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub cause: Cause,
    pub error: Error,
}

/// The distinctions that callers act on, beyond the error's kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    /// The bucket is there, and the object is not.
    Absent,
    /// An empty object has no range, and a simple web server serves none.
    NoRange,
    /// The server is still copying into the object.
    CopyPending,
    /// Another attempt may succeed.
    Transient(Setback),
    Other,
}

/// What we read of a service's XML.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Body {
    code: Option<String>,
    message: String,
    /// Present once a copy is complete.
    e_tag: Option<String>,
    /// The keys that a bulk delete could not remove.
    error: Vec<KeyError>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct KeyError {
    code: String,
    message: String,
}

/// Fails unless `reply` is a true success, or a plain refusal that `object_store` has a kind for.
pub(super) async fn check(
    request: &HttpRequest,
    reply: HttpResponse,
) -> Result<HttpResponse, Failure> {
    let status = reply.status();
    let is_s3_copy = request.headers().contains_key("x-amz-copy-source");
    let is_whole = status.is_success() && status != StatusCode::PARTIAL_CONTENT;
    if status.is_success() {
        check_azure_copy(reply.headers())?;
    }
    if request.headers().contains_key(RANGE)
        && (is_whole || status == StatusCode::RANGE_NOT_SATISFIABLE)
    {
        return Err(Failure::new(Cause::NoRange, error!(Io, "the server did not serve the range")));
    }
    if status.is_success() && !is_s3_copy && request.method() != Method::POST {
        return Ok(reply);
    }
    let (head, bytes) = reply.into_parts();
    let bytes = bytes.bytes().await?;
    let text = String::from_utf8_lossy(&bytes);
    let is_batch = request.uri().query().is_some_and(|query| query.contains("comp=batch"));
    let status = is_batch.then(|| failed_batch(&text)).flatten().unwrap_or(status);
    let body: Body =
        quick_xml::de::from_str(text.trim_start_matches('\u{feff}').trim()).unwrap_or_default();
    let of_a_key = body.error.iter().find(|key| key.code != "NoSuchKey");
    let code = (body.code.as_deref())
        .or(of_a_key.map(|key| key.code.as_str()))
        .or(header(&head.headers, "x-ms-error-code"));
    let message = of_a_key.map_or(&body.message, |key| &key.message);
    if let Some((cause, kind)) = classify(status, code, &head.headers) {
        // The rest of the body can echo the request's headers, and so is not shown.
        let said = code.map_or_else(|| status.to_string(), |code| format!("{code}: {message}"));
        return Err(Failure::new(cause, Error::new(kind, format!("the server answered {said}"))));
    }
    if is_s3_copy && status.is_success() && body.e_tag.is_none() {
        let error = error!(Io, "the server did not confirm the copy");
        return Err(Failure::new(Cause::Transient(Setback::Fault), error));
    }
    Ok(HttpResponse::from_parts(head, bytes.clone().into()))
}

fn classify(
    status: StatusCode,
    code: Option<&str>,
    headers: &HeaderMap,
) -> Option<(Cause, ErrorKind)> {
    let asked = header(headers, RETRY_AFTER.as_str()).and_then(|text| text.parse().ok());
    let busy = Setback::Busy(Duration::from_secs(asked.unwrap_or(0)));
    Some(match (status.as_u16(), code) {
        (429 | 503, _) | (_, Some("SlowDown" | "ServiceUnavailable")) => {
            (Cause::Transient(busy), ErrorKind::Io)
        }
        (501, _) => (Cause::Other, ErrorKind::Unsupported),
        (408 | 500.., _) | (_, Some("InternalError" | "RequestTimeout")) => {
            (Cause::Transient(Setback::Fault), ErrorKind::Io)
        }
        (_, Some("NoSuchBucket" | "ContainerNotFound")) => (Cause::Other, ErrorKind::NotFound),
        (404, _) | (_, None) => return None,
        (401 | 403, _) | (_, Some("AccessDenied")) => (Cause::Other, ErrorKind::PermissionDenied),
        (409 | 412, _) => (Cause::Other, ErrorKind::Conflict),
        _ => (Cause::Other, ErrorKind::Io),
    })
}

/// Azure states the progress of a copy when it begins, and whenever its target is read.
fn check_azure_copy(headers: &HeaderMap) -> Result<(), Failure> {
    match header(headers, "x-ms-copy-status") {
        None | Some("success") => Ok(()),
        Some("pending") => Err(Failure::new(
            Cause::CopyPending,
            error!(Conflict, "the server has not finished copying it"),
        )),
        Some(state) => Err(error!(Io, "the server's copy of it ended as `{state}`").into()),
    }
}

/// The status of an Azure batch of which every part is worth sending again. If only some are, the
/// caller sends those alone.
fn failed_batch(text: &str) -> Option<StatusCode> {
    let status = |line: &str| line.strip_prefix("HTTP/1.1 ")?.get(..3)?.parse::<StatusCode>().ok();
    let statuses: Vec<_> = text.lines().filter_map(status).collect();
    let is_transient = |status: &StatusCode| matches!(status.as_u16(), 408 | 429 | 500..);
    statuses.first().copied().filter(|_| statuses.iter().all(is_transient))
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// An error's message, with that of its deepest cause if it leaves that out.
pub(super) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let (text, deepest) = (error.to_string(), causes(error).last().unwrap_or(error).to_string());
    if text.contains(&deepest) { text } else { format!("{text} ({deepest})") }
}

fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

impl Failure {
    fn new(cause: Cause, error: Error) -> Self {
        Self { cause, error }
    }

    /// Carries it through `object_store`, as a kind of error that the library does not retry.
    pub fn into_http(self) -> HttpError {
        HttpError::new(HttpErrorKind::Unknown, self)
    }

    /// Finds the failure that [`into_http`](Self::into_http) wrapped, or else classifies the
    /// library's own. The message may still hold a secret.
    pub fn of(error: &object_store::Error) -> Self {
        use object_store::Error::*;
        if let Some(ours) = causes(error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        let (cause, kind) = match error {
            NotFound { .. } => (Cause::Absent, ErrorKind::NotFound),
            Precondition { .. } | AlreadyExists { .. } => (Cause::Other, ErrorKind::Conflict),
            PermissionDenied { .. } | Unauthenticated { .. } => {
                (Cause::Other, ErrorKind::PermissionDenied)
            }
            NotSupported { .. } | NotImplemented { .. } => (Cause::Other, ErrorKind::Unsupported),
            _ => (Cause::Other, ErrorKind::Io),
        };
        Self::new(cause, Error::new(kind, describe(error)))
    }
}

impl From<HttpError> for Failure {
    fn from(error: HttpError) -> Self {
        let cause = match error.kind() {
            HttpErrorKind::Decode => Cause::Other,
            _ => Cause::Transient(Setback::Fault),
        };
        Self::new(cause, Error::new(ErrorKind::Io, describe(&error)))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(Cause::Other, error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl std::error::Error for Failure {}
