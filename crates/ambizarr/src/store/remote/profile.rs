//! AWS's profile files.

use std::path::PathBuf;

use ini::{Ini, ParseOption};

use crate::{Result, ensure, error};

const CREDENTIALS: [&str; 3] = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];

/// What the profile adds to the settings that are `given`, which are in lower case and overrule it.
pub(super) fn settings(given: &[&(String, String)]) -> Result<Vec<(String, String)>> {
    let bare = |name: &str| name.trim_start_matches("aws_").to_owned();
    let value = |name: &str| {
        given
            .iter()
            .rfind(|own| bare(&own.0) == name && !own.1.is_empty())
            .map(|own| own.1.as_str())
    };
    let named = value("profile").or(value("default_profile"));
    let name = named.unwrap_or("default");
    let heading = if name == "default" { name.to_owned() } else { format!("profile {name}") };
    let signs =
        ["access_key_id", "web_identity_token_file"].into_iter().all(|name| value(name).is_none())
            && value("skip_signature").is_none_or(|own| own.eq_ignore_ascii_case("false"));
    let (mut found, mut exists) = (Vec::new(), false);
    for (variable, file, heading) in
        [("config_file", "config", &*heading), ("shared_credentials_file", "credentials", name)]
    {
        let usual = || Some(std::env::home_dir()?.join(".aws").join(file));
        let path = value(variable).map(PathBuf::from).or_else(usual).filter(|path| path.is_file());
        let Some(path) = path else { continue };
        let plain =
            ParseOption { enabled_escape: false, enabled_quote: false, ..Default::default() };
        // The parser's own message could show a secret.
        let unreadable =
            || error!(InvalidInput, "{}: cannot be read as a profile file", path.display());
        let file = match Ini::load_from_file_opt(&path, plain) {
            Err(_) if named.is_none() && !signs => continue,
            file => file.map_err(|_| unreadable())?,
        };
        let section = file.section(Some(heading));
        exists |= section.is_some();
        found.extend(
            section.into_iter().flatten().map(|(key, own)| (key.to_lowercase(), own.to_owned())),
        );
    }
    if signs {
        ensure!(exists || named.is_none(), InvalidInput, "there is no AWS profile `{name}`");
        // Passing over such a profile would sign as this machine's own role, if it has one. As in
        // AWS's tools, a role or SSO overrules a profile's keys, and its keys overrule a program.
        let has_keys = found.iter().any(|(key, _)| key == CREDENTIALS[0]);
        let indirect = found.iter().map(|(key, _)| key.as_str()).find(|&key| {
            key.starts_with("sso_")
                || key == "role_arn"
                || (key == "credential_process" && !has_keys)
        });
        if let Some(key) = indirect {
            return Err(error!(
                Unsupported,
                "the AWS profile `{name}` gets its keys through `{key}`, which is not supported"
            )
            .advise(format_args!(
                "set the variables that `aws configure export-credentials --profile {name} --format \
                 env` prints, or for public data set skip_signature=true"
            )));
        }
    }
    let has = |part: &str| given.iter().any(|own| own.0.contains(part));
    found.retain(|(key, _)| match key.as_str() {
        "region" => !has("region"),
        "endpoint_url" => !has("endpoint"),
        key => signs && CREDENTIALS.contains(&key),
    });
    Ok(found.into_iter().map(|(key, value)| (format!("aws_{}", bare(&key)), value)).collect())
}
