//! The metadata of an array's copy.

use serde_json::{Value, json};

use super::{CopyOptions, Window};
use crate::array::{Array, ArrayBuilder};
use crate::codec::Compressor;
use crate::dtype::DataType;
use crate::metadata::Form;
use crate::{Result, ensure};

/// `dimensions` are those that the shapes in `options` refer to. A plain array that is cut in front
/// takes the `shared_form`, to keep its coordinates if the arrays beside it keep theirs.
pub(super) fn describe(
    array: &Array,
    window: &Window,
    dimensions: &[Option<String>],
    options: &CopyOptions,
    shared_form: Form,
) -> Result<ArrayBuilder> {
    let (metadata, options) = (&array.metadata, &options_for(array, dimensions, options));
    ensure!(metadata.pending_trim.is_none(), array.unfinished_trim(metadata).at(array.store()));
    array.objects().chunks()?;
    let chunks = options.chunks.clone().unwrap_or_else(|| array.chunks());
    let round_up = |shards: Vec<u64>| {
        let multiple =
            |(shard, &chunk): (u64, &u64)| shard.checked_next_multiple_of(chunk).unwrap_or(shard);
        shards.into_iter().zip(&chunks).map(multiple).collect()
    };
    let is_cut = !window.is_an_image && window.span.lower() != array.bounds().lower();
    let own = if is_cut && array.form() == Form::Plain { shared_form } else { array.form() };
    let form = if options.is_plain() { Form::Plain } else { options.form.unwrap_or(own) };
    let shards = options.shards.clone().unwrap_or_else(|| array.shards().map(round_up));
    let shards = shards.filter(|_| !options.is_v2());
    let compressor = options.compressor.or_else(|| needed_compressor(array, options));
    ensure!(
        !window.is_an_image || compressor.is_none_or(|own| !own.is_lossy()),
        InvalidInput,
        "{}: a pyramid needs exact values; choose another compressor",
        array.store()
    );
    let mut builder = ArrayBuilder::like(array, &window.span.shape()).chunks(&chunks).form(form);
    let (listed, stored) = (&metadata.codecs.listed, &array.metadata()["codecs"]);
    let has_checksum = listed.iter().any(is_a_checksum);
    let checksum = options.checksum.unwrap_or(has_checksum);
    if let Some(compressor) = compressor {
        builder = builder.compressor(compressor).checksum(checksum && !options.is_v2());
    } else if options.checksum == Some(false) {
        builder = builder.codecs(without_checksums(listed));
    } else if checksum && !has_checksum {
        builder = builder.codecs([&listed[..], &[json!({"name": "crc32c"})]].concat());
    }
    let keeps_checksums = checksum == has_checksum;
    let is_alike = keeps_checksums
        && compressor.is_none()
        && chunks == array.chunks()
        && shards == array.shards();
    if let Some(shards) = shards {
        builder = match stored.as_array().filter(|_| options.link && is_alike) {
            // Another tool's shards may have their index elsewhere.
            Some(codecs) => builder.chunks(&shards).codecs(codecs.clone()),
            None => builder.shards(&shards),
        };
    }
    // On a disk, the directory `c` is what tells a copy from the array that it replaced.
    let builder = builder.v2_keys(options.is_v2());
    Ok(match form {
        Form::Plain => builder,
        Form::OffsetKeys => builder.lower(window.span.lower()),
        _ => builder.lower(window.span.lower()).origin(array.origin()),
    })
}

pub(super) fn is_a_checksum(codec: &Value) -> bool {
    codec["name"] == "crc32c"
}

/// Also without those of chunks that are nested in a chunk. A shard's index keeps its own, since
/// z5py, which has no such codec, takes that one for granted.
fn without_checksums(codecs: &[Value]) -> Vec<Value> {
    let mut kept = Vec::from_iter(codecs.iter().filter(|own| !is_a_checksum(own)).cloned());
    for codec in &mut kept {
        if let Some(inner) =
            codec.pointer_mut("/configuration/codecs").and_then(Value::as_array_mut)
        {
            *inner = without_checksums(inner);
        }
    }
    kept
}

/// The compressor to use where the copy's readers would not take the source's codecs.
fn needed_compressor(array: &Array, options: &CopyOptions) -> Option<Compressor> {
    if !options.is_v2() {
        return has_big_endian_records(array).then(Compressor::default);
    }
    let stays_cheap = options.link && array.shards().is_none() || array.metadata.document.is_v2;
    match array.metadata.v2_compressor() {
        // The Java readers of v2 know Blosc, but not all of them know zstd alone.
        Some(name) if name != "zstd" || stays_cheap => None,
        _ => "blosc:zstd:1".parse().ok(),
    }
}

/// Zarr v2 has them, but readers of v3 take every record for little-endian.
pub(crate) fn has_big_endian_records(array: &Array) -> bool {
    let is_big = |codec: &Value| codec["configuration"]["endian"] == "big";
    matches!(array.dtype(), DataType::Struct(_)) && array.codecs().iter().any(is_big)
}

fn options_for(array: &Array, dimensions: &[Option<String>], options: &CopyOptions) -> CopyOptions {
    let mut own = options.clone();
    let names = array.dimension_names();
    if names == dimensions {
        return own;
    }
    // Coordinates and headers must stay exact.
    own.compressor = own.compressor.filter(|compressor| !compressor.is_lossy());
    let by_name = |sizes: &Vec<u64>| -> Option<Vec<u64>> {
        let size = |name: &Option<String>| {
            Some(sizes[dimensions.iter().position(|d| d.is_some() && d == name)?])
        };
        names.iter().map(size).collect::<Option<_>>().filter(|_| names.len() > 1)
    };
    own.chunks = options.chunks.as_ref().and_then(by_name);
    if let Some(Some(shards)) = &options.shards {
        // Its chunks were not chosen with these shards in mind, and a shard of one chunk is no use.
        let chunks = own.chunks.clone().unwrap_or_else(|| array.chunks());
        let fit =
            |(shard, chunk): (u64, &u64)| shard.checked_next_multiple_of(*chunk).unwrap_or(shard);
        let fitted =
            by_name(shards).map(|shards| shards.into_iter().zip(&chunks).map(fit).collect());
        own.shards = fitted.filter(|shards| *shards != chunks).map(Some);
    }
    own
}
