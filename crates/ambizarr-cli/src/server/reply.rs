//! HTTP answers: ranges, ETags and CORS.

use std::hash::{DefaultHasher, Hasher};
use std::ops::{Bound, Range};

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use headers::{AcceptRanges, ContentRange, ETag, HeaderMapExt, IfMatch, IfNoneMatch, IfRange};

/// The page may load only what this server gives it.
const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'";

pub fn text(status: StatusCode, message: impl ToString) -> Response {
    (status, message.to_string()).into_response()
}

/// Answers with `body`, or the part of it that is asked for.
pub fn content(request: &HeaderMap, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let body: Bytes = body.into();
    let (tag, length, mut headers) = (tag_of(&body), body.len() as u64, HeaderMap::new());
    let answer = match asked_range(request, &tag, length) {
        _ if request.typed_get::<IfMatch>().is_some_and(|own| !own.precondition_passes(&tag)) => {
            StatusCode::PRECONDITION_FAILED.into_response()
        }
        _ if request
            .typed_get::<IfNoneMatch>()
            .is_some_and(|own| !own.precondition_passes(&tag)) =>
        {
            StatusCode::NOT_MODIFIED.into_response()
        }
        Some(range) if range.is_empty() => {
            headers.typed_insert(ContentRange::unsatisfied_bytes(length));
            StatusCode::RANGE_NOT_SATISFIABLE.into_response()
        }
        Some(range) => {
            let part = body.slice(range.start as usize..range.end as usize);
            headers.typed_insert(ContentRange::bytes(range, length).expect("is within the body"));
            (StatusCode::PARTIAL_CONTENT, part).into_response()
        }
        None => body.into_response(),
    };
    headers.typed_insert(tag);
    headers.typed_insert(AcceptRanges::bytes());
    (headers, [(header::CONTENT_TYPE, kind)], answer).into_response()
}

/// No CRC will do: a chunk may end in its own, and the CRC of the whole is then a constant.
fn tag_of(body: &[u8]) -> ETag {
    let mut hasher = DefaultHasher::new();
    hasher.write(body);
    format!("\"{:016x}\"", hasher.finish()).parse().expect("hexadecimal digits in quotes")
}

/// The bytes that a request asks for, which are none if it starts beyond the end. `None` where HTTP
/// says to answer in full: for several ranges, a malformed one, or one of another version.
fn asked_range(request: &HeaderMap, tag: &ETag, length: u64) -> Option<Range<u64>> {
    if request.typed_get::<IfRange>().is_some_and(|own| own.is_modified(Some(tag), None)) {
        return None;
    }
    let asked = request.typed_get::<headers::Range>()?;
    match Vec::from_iter(asked.satisfiable_ranges(length))[..] {
        [(Bound::Included(first), Bound::Unbounded)] => Some(first..length),
        [(Bound::Included(first), Bound::Included(last))] if first <= last => {
            Some(first..length.min(last.saturating_add(1)))
        }
        _ => None,
    }
}

/// Any page may read, since it must know the token. The token must then not leak as a referrer.
pub fn finish(mut response: Response) -> Response {
    for (name, value) in [
        ("access-control-allow-origin", "*"),
        ("access-control-allow-methods", "GET, HEAD, OPTIONS"),
        ("access-control-allow-headers", "*"),
        ("access-control-allow-private-network", "true"),
        ("access-control-expose-headers", "*"),
        ("access-control-max-age", "86400"),
        ("cache-control", "no-cache"),
        ("content-security-policy", POLICY),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
