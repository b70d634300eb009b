//! The files of a Micro-Manager acquisition, and the index that NDTiff keeps beside them.

use std::collections::HashMap;
use std::io::Read;

use ambizarr::Result;
use ambizarr::internal::input::Input;
use ambizarr::internal::json;
use serde_json::Value;

const MAX_INDEX_BYTES: u64 = 1 << 30;

/// The axes of each image, by its file's name and the offset of its pixels.
pub(super) type Index = HashMap<(String, u64), Value>;

/// All files of the acquisition that this one is part of. At 4 GiB, `a.tif` goes on in `a_1.tif`.
pub(super) fn files(path: &Input) -> Vec<Input> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let found = || {
        let (stem, extension) = name.split_at(name.rfind(".ome.").or(name.rfind('.'))?);
        let numbered = stem.rsplit_once('_').filter(|(_, number)| number.parse::<u16>().is_ok());
        let stem = numbered.map_or(stem, |(stem, _)| stem);
        let file = |number: u32| {
            let suffix = if number == 0 { String::new() } else { format!("_{number}") };
            path.at(path.with_file_name(format!("{stem}{suffix}{extension}")))
        };
        (stem.contains("NDTiffStack") || stem.contains("MMStack")).then_some(())?;
        let files: Vec<_> = (0..).map(file).take_while(Input::exists).collect();
        files.iter().any(|file| **file == **path).then_some(files)
    };
    found().unwrap_or_else(|| vec![path.clone()])
}

/// The index beside a file, as far as it has been written.
pub(super) fn index(path: &Input) -> Result<Index> {
    let (path, mut bytes) = (path.at(path.with_file_name("NDTiff.index")), Vec::new());
    if path.exists() {
        path.open()?.take(MAX_INDEX_BYTES).read_to_end(&mut bytes)?;
    }
    let mut rest = &bytes[..];
    Ok(std::iter::from_fn(|| entry(&mut rest)).collect())
}

/// An entry is its axes, its file's name, and eight numbers, of which the first is the offset.
fn entry(rest: &mut &[u8]) -> Option<((String, u64), Value)> {
    let word = |bytes: &[u8]| Some(u32::from_le_bytes(*bytes.first_chunk()?));
    let mut text = || {
        let length = word(rest.split_off(..4)?)?;
        rest.split_off(..length as usize)
    };
    let (axes, name) = (json::parse(text()?).ok()?, String::from_utf8_lossy(text()?).into_owned());
    Some(((name, word(rest.split_off(..32)?)?.into()), axes))
}
