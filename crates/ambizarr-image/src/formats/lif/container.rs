//! A LIF file's blocks: one of XML that describes the images, and then one of pixels for each.

use std::collections::HashMap;
use std::ops::Range;

use ambizarr::{Result, ensure, error};
use openreadout_core::bytes::utf16le;
use openreadout_core::limits::MAX_METADATA_BYTES;
use openreadout_lif::ImageNode;
use openreadout_lif::container::looks_like_lif;

use crate::error::damaged;
use crate::formats::source::{Source, little};
use crate::formats::vendor::failed;
use crate::nesting::check_xml_depth;

/// Every block starts with this number, and every length in it follows this byte.
const BLOCK_MARK: u64 = 0x70;
const LENGTH_MARK: u8 = 0x2a;

pub(super) struct Container {
    pub images: Vec<ImageNode>,
    /// The bytes of each block of pixels, by its name.
    pub blocks: HashMap<String, Range<u64>>,
}

impl Container {
    pub fn read(source: &Source) -> Result<Self> {
        let head = source.read(0, source.size.min(128))?;
        ensure!(
            looks_like_lif(&head),
            error!(InvalidInput, "is a part of a Leica project, such as an XLEF, XLIF or LOF file")
                .advise("save the project from LAS X as one .lif file")
        );
        let length = 2 * little::<4>(&head, 9);
        ensure!(length <= MAX_METADATA_BYTES, damaged("its XML is too long"));
        let xml = utf16le(&source.read(13, length)?);
        check_xml_depth(&xml)?;
        ensure!(
            xml.split(" BitInc=\"").skip(1).all(|rest| rest.starts_with("0\"")),
            error!(InvalidInput, "has samples that do not start on a byte (BitInc)")
                .advise("export it from LAS X as TIFF")
        );
        let images = openreadout_lif::xml::parse_images(&xml).map_err(failed)?;
        let is_first_version =
            xml.split('>').next().is_some_and(|tag| tag.contains("Version=\"1\""));
        Ok(Self { images, blocks: blocks(source, 13 + length, is_first_version)? })
    }
}

fn blocks(
    source: &Source,
    mut at: u64,
    is_first_version: bool,
) -> Result<HashMap<String, Range<u64>>> {
    let (mut blocks, head_bytes) = (HashMap::new(), if is_first_version { 18 } else { 22 });
    while at < source.size {
        let head = source.read(at, head_bytes as u64)?;
        let is_marked = [head[8], head[head_bytes - 5]] == [LENGTH_MARK; 2];
        // What follows the last block is no image's, and a block that is lacking is refused by name.
        if little::<4>(&head, 0) != BLOCK_MARK || !is_marked {
            break;
        }
        let length = if is_first_version { little::<4>(&head, 9) } else { little::<8>(&head, 9) };
        let name_bytes = 2 * little::<4>(&head, head_bytes - 4);
        ensure!(name_bytes <= 1 << 12, damaged("the name of a block is too long"));
        let name = utf16le(&source.read(at + head_bytes as u64, name_bytes)?);
        let start = at + head_bytes as u64 + name_bytes;
        source.check_holds(start, length)?;
        at = start + length;
        blocks.insert(name, start..at);
    }
    Ok(blocks)
}
