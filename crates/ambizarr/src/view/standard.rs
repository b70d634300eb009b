//! Which codecs every reader runs. A view hands those on, and recodes chunks under any other.

use serde_json::Value;

/// Whether a codec is one of the specification's own, spelled as the specification has it. Strings
/// have no codec there, so the two that zarr-python gives them count as well.
///
/// `sharding_indexed` is left out, since a view has no shards at any depth.
pub(super) fn is_standard(codec: &Value) -> bool {
    let given = &codec["configuration"];
    let has_only = |object: &Value, names: &[&str]| {
        object.as_object().into_iter().flatten().all(|(name, _)| names.contains(&name.as_str()))
    };
    let is_within = |name: &str, least, most| {
        given[name].as_i64().is_some_and(|own| (least..=most).contains(&own))
    };
    let is_among = |name: &str, words: &[&str]| words.iter().any(|word| given[name] == *word);
    let (members, is_sound): (&[&str], _) = match codec["name"].as_str() {
        Some("bytes") => (&["endian"], true),
        Some("transpose") => (&["order"], given["order"].is_array()),
        Some("crc32c" | "vlen-utf8" | "vlen-bytes") => (&[], true),
        Some("gzip") => (&["level"], is_within("level", 0, 9)),
        Some("zstd") => (&["level", "checksum"], is_within("level", -131_072, 22)),
        Some("blosc") => (
            &["cname", "clevel", "shuffle", "typesize", "blocksize"],
            // numcodecs is built without Snappy.
            is_among("cname", &["blosclz", "lz4", "lz4hc", "zlib", "zstd"])
                && is_among("shuffle", &["noshuffle", "shuffle", "bitshuffle"])
                && is_within("clevel", 0, 9)
                && is_within("blocksize", 0, i32::MAX.into())
                && (is_within("typesize", 1, 255) || given["shuffle"] == "noshuffle"),
        ),
        _ => return false,
    };
    is_sound && has_only(given, members) && has_only(codec, &["name", "configuration"])
}
