//! Keeping the passwords and signatures of URLs out of messages and records.

const MASK: &str = "***";

/// One URL with its user, password, query and fragment masked. Anything else is kept as it is.
pub fn mask_url(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let kind = scheme.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or(scheme);
    let kind = kind.to_lowercase();
    if kind == "file" {
        return url.to_owned();
    }
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit(['@', ']']).next().unwrap_or(authority);
    let is_bucket = ["s3", "s3a", "gs", "az", "abfs", "abfss"].contains(&kind.as_str());
    let is_port = |text: &str| !is_bucket && text.parse::<u16>().is_ok();
    let user_end = match host.split_once(':') {
        // The colon begins a password with a slash in it, as AWS's secret keys often have.
        Some((_, after)) if !is_port(after) => rest.rfind('@'),
        // Azure spells a container as if it were a user.
        _ if kind.starts_with("a") && is_bucket && !authority.contains(':') => None,
        _ => authority.rfind('@'),
    };
    let (user, rest) = user_end.map_or(("", rest), |at| (MASK, &rest[at..]));
    // In a bucket, `#` is a letter of the key.
    match rest.find(|c| c == '?' || (c == '#' && !is_bucket)) {
        Some(at) => format!("{scheme}://{user}{}{MASK}", &rest[..=at]),
        None => format!("{scheme}://{user}{rest}"),
    }
}

/// Text with every URL in it masked.
pub fn mask_urls(text: String) -> String {
    if !text.contains("://") {
        return text;
    }
    let mask = |word: &str| {
        let url = word.trim_end_matches(|c: char| c.is_whitespace() || ":;,`'\")]".contains(c));
        mask_url(url) + &word[url.len()..]
    };
    text.split_inclusive(char::is_whitespace).map(mask).collect()
}

#[test]
fn only_secrets_are_masked() {
    for (text, masked) in [
        ("https://me:p@ss@host:8/a.tif?sig=x: gone", "https://***@host:8/a.tif?***: gone"),
        ("at `HTTP://token@[::1]:80/a@b#key`, then", "at `HTTP://***@[::1]:80/a@b#***`, then"),
        ("s3://AKIA:12/x+y@bucket/a#1", "s3://***@bucket/a#1"),
        ("ftp://me:a?b/c@host/a", "ftp://***@host/a"),
        ("abfss://box@account.net/a?sig=x", "abfss://box@account.net/a?***"),
    ] {
        assert_eq!(mask_urls(text.to_owned()), masked);
        assert_eq!(mask_urls(masked.to_owned()), masked);
    }
    for text in ["http://host:9000/a@2x.png: why? so", "file:///a?b", "a s3:// URL", "me:x@y?z"] {
        assert_eq!(mask_urls(text.to_owned()), text);
    }
}
