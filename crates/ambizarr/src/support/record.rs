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
    json!(Versioned { version: VERSION, record })
}

/// Refuses the record that is stored as `name`, unless this release knows its version.
pub fn check_version(name: &str, stored: &Value) -> Result<()> {
    let version = stored["version"].as_u64().filter(|&version| version > 0);
    let version = version.ok_or_else(|| error!(Corrupt, "the record `{name}` has no version"))?;
    ensure!(
        version <= VERSION,
        Unsupported,
        "the record `{name}` was written by a later ambizarr; upgrade this one"
    );
    Ok(())
}

/// Reads the record that is stored as `name`.
pub fn parse<T: DeserializeOwned>(name: &str, stored: &Value) -> Result<T> {
    check_version(name, stored)?;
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
