//! Saving a region as an ImageJ hyperstack or an OME-TIFF.
//!
//! The first directory comes first, then all pixels in one stretch, as ImageJ expects, and then the
//! other directories. Every page's place is so known beforehand, and blocks are written in any order.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};

use ambizarr::internal::notify;
use ambizarr::{Array, DataType, Region, Result, ensure, error};

use super::descriptions::{Calibration, Pages};
use super::picture::{ReadBlock, picture_axes};
use crate::axis::{Axis, Role};
use crate::order::Order;

/// A tag, its type, its count, and its bytes.
type Field = (u16, u16, u64, Vec<u8>);

pub(super) fn export(
    array: &Array,
    read: &ReadBlock,
    region: &Region,
    calibration: &Calibration,
    is_ome: bool,
    file: &mut File,
) -> Result<()> {
    let (data_type, item) = (array.dtype(), array.fill_value().len() as u64);
    // The values of the tag SampleFormat.
    let format: u16 = match data_type {
        _ if data_type.is_unsigned() => 1,
        _ if data_type.is_integer() => 2,
        DataType::Float16 | DataType::Float32 | DataType::Float64 => 3,
        _ => return Err(error!(InvalidInput, "a TIFF cannot hold {data_type}; save a .npy")),
    };
    let axes = picture_axes(region, &calibration.axes)?;
    let pages = pages(&calibration.axes, region, &axes);
    let description = pages.as_ref().and_then(|pages| {
        if is_ome {
            calibration.ome(pages, data_type)
        } else {
            calibration.imagej(pages, data_type)
        }
    });
    ensure!(
        description.is_some() || !is_ome,
        InvalidInput,
        "OME-TIFF cannot hold {data_type} with {} axes; save a .npy",
        axes.len()
    );
    if description.is_none() {
        let rank = axes.len();
        notify::notice(format!(
            "ImageJ cannot hold {data_type} with {rank} axes, so these are plain pages"
        ));
    }
    let pages = pages.filter(|_| description.is_some());
    let [height, width] = [2, 1].map(|from_end| region.shape()[axes[axes.len() - from_end]]);
    let (page_bytes, count) = (height * width * item, region.size() / (height * width));
    let is_large = (page_bytes + 256).saturating_mul(count) > 0xfe00_0000;
    // ImageJ reads no BigTIFF, but takes any number of pages after one directory.
    let has_one_directory = is_large && !is_ome && pages.is_some() && page_bytes < 0xfe00_0000;
    let encoding = Encoding { is_big: is_large && !has_one_directory };

    let short = |tag, value: u16| (tag, 3, 1, value.to_le_bytes().to_vec());
    let long = |tag, value: u64| (tag, 4, 1, (value as u32).to_le_bytes().to_vec());
    let fields = |start: u64, extra: &[Field]| {
        let mut fields = vec![
            long(256, width),
            long(257, height),
            short(258, item as u16 * 8),
            short(259, 1),
            short(262, 1),
        ];
        fields.extend([
            encoding.offset(273, start),
            short(277, 1),
            long(278, height),
            encoding.offset(279, page_bytes),
            short(339, format),
        ]);
        fields.extend_from_slice(extra);
        fields.sort_by_key(|field| field.0);
        fields
    };
    let extra = pages
        .iter()
        .zip(description)
        .flat_map(|(pages, text)| first_fields(calibration, pages, text, is_ome))
        .collect::<Vec<_>>();
    let header = encoding.header();
    let start = (header.len() + encoding.directory(0, &fields(0, &extra), 0).len())
        .next_multiple_of(16) as u64;
    let (end, others) = (
        (start + count * page_bytes).next_multiple_of(2),
        if has_one_directory { 0 } else { count - 1 },
    );
    file.write_all(&header)?;
    file.write_all(&encoding.directory(
        header.len() as u64,
        &fields(start, &extra),
        if others > 0 { end } else { 0 },
    ))?;
    let order = pages
        .as_ref()
        .map_or(axes, |pages| pages.leading.into_iter().flatten().chain(pages.plane).collect());
    let order = Order::ending_with(region.rank(), order.into_iter());
    super::write_elements(array, read, region, &order, start, file)?;
    file.seek(SeekFrom::Start(end))?;
    let (mut writer, size) =
        (BufWriter::new(file), encoding.directory(0, &fields(0, &[]), 0).len() as u64);
    for page in 1..=others {
        let next = if page < others { end + page * size } else { 0 };
        writer.write_all(&encoding.directory(0, &fields(start + page * page_bytes, &[]), next))?;
    }
    Ok(writer.flush()?)
}

/// Gives the leading axes their meaning: by role, or else as the last of t, z and c that fit.
fn pages(described: &[Axis], region: &Region, axes: &[usize]) -> Option<Pages> {
    let (others, &plane) = axes.split_last_chunk::<2>()?;
    // An axis that lies among those of the plane has length 1, unless it is one of them.
    let mut leading = [Role::Time, Role::Z, Role::Channel].map(|role| {
        described.iter().position(|axis| axis.role == role).filter(|axis| !plane.contains(axis))
    });
    let unnamed: Vec<_> =
        others.iter().copied().filter(|axis| !leading.contains(&Some(*axis))).collect();
    let mut free: Vec<_> = [1, 0, 2]
        .into_iter()
        .filter(|&place| leading[place].is_none())
        .take(unnamed.len())
        .collect();
    free.sort();
    (free.len() == unnamed.len()).then_some(())?;
    free.into_iter().zip(unnamed).for_each(|(place, axis)| leading[place] = Some(axis));
    let length = |axis: Option<usize>| axis.map_or(1, |axis| region.shape()[axis]);
    Some(Pages {
        leading,
        plane,
        lengths: [leading[0], leading[1], leading[2], Some(plane[0]), Some(plane[1])].map(length),
    })
}

fn first_fields(
    calibration: &Calibration,
    pages: &Pages,
    description: String,
    is_ome: bool,
) -> Vec<Field> {
    let text = [description.as_bytes(), b"\0"].concat();
    // Pixels to the centimetre, or for ImageJ to its own unit.
    let sizes = pages.plane.map(|axis| match is_ome {
        true => calibration.axes[axis].size_in("centimeter"),
        false => calibration.measure(Some(axis)).map(|own| own.size),
    });
    let unit: u16 = if is_ome && !sizes.contains(&None) { 3 } else { 1 };
    let mut fields =
        vec![(270, 2, text.len() as u64, text), (296, 3, 1, unit.to_le_bytes().to_vec())];
    for (tag, size) in [283, 282].into_iter().zip(sizes) {
        let density = size.filter(|_| unit == 3 || !is_ome).map_or(1.0, f64::recip);
        let scale = (f64::from(u32::MAX) / density.max(1.0)).log10().floor().clamp(0.0, 9.0);
        let ratio = [density * 10f64.powf(scale), 10f64.powf(scale)]
            .map(|part| (part.round() as u32).max(1).to_le_bytes());
        fields.push((tag, 5, 1, ratio.concat()));
    }
    if let Some(parts) = calibration.imagej_colours(pages.lengths[2]).filter(|_| !is_ome) {
        fields.push((
            50838,
            4,
            parts.len() as u64,
            parts.iter().flat_map(|part| (part.len() as u32).to_le_bytes()).collect(),
        ));
        fields.push((50839, 1, parts.concat().len() as u64, parts.concat()));
    }
    fields
}

/// Classic TIFF or BigTIFF, which differ in the width of offsets and counts.
#[derive(Clone, Copy)]
struct Encoding {
    is_big: bool,
}

impl Encoding {
    fn word(self, value: u64) -> Vec<u8> {
        value.to_le_bytes()[..if self.is_big { 8 } else { 4 }].to_vec()
    }

    fn offset(self, tag: u16, value: u64) -> Field {
        (tag, if self.is_big { 16 } else { 4 }, 1, self.word(value))
    }

    fn header(self) -> Vec<u8> {
        if self.is_big {
            [&b"II\x2b\0\x08\0\0\0"[..], &self.word(16)].concat()
        } else {
            [&b"II\x2a\0"[..], &self.word(8)].concat()
        }
    }

    /// A directory that starts `at`, followed by the values that do not fit in it.
    fn directory(self, at: u64, fields: &[Field], next: u64) -> Vec<u8> {
        let word = self.word(0).len();
        let mut table =
            (fields.len() as u64).to_le_bytes()[..if self.is_big { 8 } else { 2 }].to_vec();
        let (end, mut values) =
            (at + (table.len() + fields.len() * (4 + 2 * word) + word) as u64, Vec::new());
        for (tag, kind, count, bytes) in fields {
            table
                .extend([&tag.to_le_bytes()[..], &kind.to_le_bytes(), &self.word(*count)].concat());
            if bytes.len() <= word {
                table.extend(bytes.iter().chain(&[0; 8]).take(word));
            } else {
                table.extend(self.word(end + values.len() as u64));
                values.extend(bytes.iter().chain(&[0]).take(bytes.len().next_multiple_of(2)));
            }
        }
        [table, self.word(next), values].concat()
    }
}
