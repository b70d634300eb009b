//! JSON as Zarr's writers really produce it.
//!
//! Python writes bare `NaN` and `Infinity`, and integers of any length, none of which a
//! [`Value`] can hold. [`parse`] carries each as a string that starts with a private marker, and
//! [`print`](fn@print) restores it, so a patched document keeps them.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Result, error};

/// A JSON object, with its members in their stored order.
pub type JsonObject = Map<String, Value>;

/// A Unicode noncharacter, reserved for a program's internal use, and our own tag.
const MARKER: &str = "\u{FDD0}literal:";

/// Parses a document, with or without a byte order mark.
pub fn parse(text: &[u8]) -> Result<Value> {
    let text = text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text);
    serde_json::from_slice(&quote_literals(text))
        .map_err(|cause| error!(Corrupt, "not valid JSON: {cause}"))
}

/// Prints a document, indented.
pub fn print(value: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(value).expect("JSON values have string keys");
    let opening = format!("\"{MARKER}");
    let mut pieces = text.split(&opening);
    let mut printed = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('"').filter(|(token, _)| is_literal(token.as_bytes())) {
            Some((token, rest)) => printed.extend([token, rest]),
            None => printed.extend([opening.as_str(), piece]),
        }
    }
    printed
}

/// The text of a string, or of a literal that [`parse`] carried as one.
pub(crate) fn text(value: &Value) -> Option<&str> {
    value.as_str().map(|text| text.strip_prefix(MARKER).unwrap_or(text))
}

/// A value short enough for an error message.
pub(crate) fn brief(value: &Value) -> String {
    let text = value.to_string().replace(MARKER, "");
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// A message, with each literal in it as the user wrote it.
pub(crate) fn unmarked(mut message: String) -> String {
    let escaped = MARKER.escape_debug().to_string();
    for opening in [format!("string \"{escaped}"), format!("\"{escaped}"), format!("\"{MARKER}")] {
        while let Some((before, rest)) = message.split_once(&opening) {
            message = before.to_owned() + &rest.replacen('"', "", 1);
        }
    }
    message.replace(MARKER, "")
}

fn is_literal(token: &[u8]) -> bool {
    let Ok(token) = str::from_utf8(token) else { return false };
    let digits = token.strip_prefix('-').unwrap_or(token);
    let long_integer = digits.len() >= 19
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && token.parse::<i64>().is_err()
        && token.parse::<u64>().is_err();
    long_integer || matches!(token, "NaN" | "Infinity" | "-Infinity")
}

fn quote_literals(mut rest: &[u8]) -> Vec<u8> {
    let in_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let mut quoted = Vec::with_capacity(rest.len());
    while let Some(first) = rest.first() {
        let length = match first {
            b'"' => string_length(rest),
            _ => rest.iter().take_while(|byte| in_token(byte)).count().max(1),
        };
        let token;
        (token, rest) = rest.split_at(length);
        if length >= 3 && is_literal(token) {
            quoted.extend([b"\"", MARKER.as_bytes(), token, b"\""].concat());
        } else {
            quoted.extend_from_slice(token);
        }
    }
    quoted
}

fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != b'"' {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}
