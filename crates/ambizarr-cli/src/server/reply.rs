//! HTTP answers: ranges, ETags and CORS.

use std::ops::Range;

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

/// The page may load only what this server gives it.
const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'";

pub fn text(status: StatusCode, message: impl ToString) -> Response {
    (status, message.to_string()).into_response()
}

/// Answers with `body`, or the part of it that is asked for.
pub fn content(request: &HeaderMap, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let body: Bytes = body.into();
    let tag = format!("\"{:08x}-{:x}\"", crc_fast::crc32_iscsi(&body), body.len());
    let asked = |name| request.get(name).and_then(|value| value.to_str().ok());
    let names_us = |tags: &str| {
        tags.split(',').any(|one| [&*tag, "*"].contains(&one.trim().trim_start_matches("W/")))
    };
    let range =
        asked(header::RANGE).filter(|_| asked(header::IF_RANGE).is_none_or(|known| known == tag));
    let length = body.len();
    let answer = match range.and_then(|range| parse_range(range, length)) {
        _ if asked(header::IF_MATCH).is_some_and(|tags| !names_us(tags)) => {
            StatusCode::PRECONDITION_FAILED.into_response()
        }
        _ if asked(header::IF_NONE_MATCH).is_some_and(names_us) => {
            StatusCode::NOT_MODIFIED.into_response()
        }
        Some(range) if range.is_empty() => (
            StatusCode::RANGE_NOT_SATISFIABLE,
            [(header::CONTENT_RANGE, format!("bytes */{length}"))],
        )
            .into_response(),
        Some(range) => {
            let place = format!("bytes {}-{}/{length}", range.start, range.end - 1);
            (StatusCode::PARTIAL_CONTENT, [(header::CONTENT_RANGE, place)], body.slice(range))
                .into_response()
        }
        None => body.into_response(),
    };
    ([(header::CONTENT_TYPE, kind), (header::ETAG, &tag), (header::ACCEPT_RANGES, "bytes")], answer)
        .into_response()
}

/// `None` for several ranges or a malformed one, which HTTP says to answer in full.
fn parse_range(text: &str, length: usize) -> Option<Range<usize>> {
    let number = |text: &str| {
        text.trim().parse::<u128>().ok().map(|number| number.min(length as u128) as usize)
    };
    match text.strip_prefix("bytes=")?.split_once('-')? {
        ("", count) => Some(length - number(count)?..length),
        (first, "") => Some(number(first)?..length),
        (first, last) => Some(number(first)?..length.min(number(last)? + 1))
            .filter(|_| number(first) <= number(last)),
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
