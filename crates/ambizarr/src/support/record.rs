//! Our own records in a store: JSON objects that carry a `version`.
//!
//! The version is looked at before anything else, so that a record from a later release is never
//! taken for a damaged one, nor rewritten without the members that we do not know.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Result, ensure, error};

const VERSION: u64 = 1;

#[derive(Serialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    record: T,
}

/// A record as it is stored.
pub fn print(record: impl Serialize) -> Value {
    print_as(VERSION, record)
}

/// A record that has a later version than the first.
pub fn print_as(version: u64, record: impl Serialize) -> Value {
    json!(Versioned { version, record })
}

/// Refuses the record that is stored as `name`, unless this release knows its version.
pub fn check_version(name: &str, stored: &Value) -> Result<()> {
    version(name, stored, VERSION).map(drop)
}

/// The version of a record, unless it is later than the `latest` that this release knows.
pub fn version(name: &str, stored: &Value, latest: u64) -> Result<u64> {
    let version = stored["version"].as_u64().filter(|&version| version > 0);
    let version = version.ok_or_else(|| error!(Corrupt, "the record `{name}` has no version"))?;
    ensure!(
        version <= latest,
        Unsupported,
        "the record `{name}` was written by a later ambizarr; upgrade this one"
    );
    Ok(version)
}

/// Reads the record that is stored as `name`.
pub fn parse<T: DeserializeOwned>(name: &str, stored: &Value) -> Result<T> {
    parse_up_to(VERSION, name, stored)
}

/// Reads a record whose type can hold every version up to the `latest`.
pub fn parse_up_to<T: DeserializeOwned>(latest: u64, name: &str, stored: &Value) -> Result<T> {
    version(name, stored, latest)?;
    T::deserialize(stored)
        .map_err(|cause| error!(Corrupt, "the record `{name}` is damaged: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind::{Corrupt, Unsupported};

    #[test]
    fn only_the_known_version_is_read() {
        let refusal = |stored| parse::<Value>("r", &stored).err().map(|error| error.kind());
        assert_eq!(refusal(json!({"version": 1})), None);
        assert_eq!(refusal(json!({})), Some(Corrupt));
        assert_eq!(refusal(json!({"version": 0})), Some(Corrupt));
        assert_eq!(refusal(json!({"version": 2})), Some(Unsupported));
    }
}
