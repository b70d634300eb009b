//! What OME-XML says of one image: its dimensions, the pages of its planes, and its sizes.

use std::collections::BTreeMap;

use ambizarr::{Remedy, Result, ensure, error};
use openreadout_tiff::{OmeDocument, OmeImage, OmePixels, OmePlane, OmeTiffData};

use super::page::Page;
use super::steps::steady_spacing;
use crate::formats::vendor::time_step;
use crate::metadata::{Channel, ImageMetadata};
use crate::stack::{Dimension, plane_count};

pub(super) fn describe(image: &OmeImage) -> String {
    let OmePixels { size_t, size_c, size_z, size_y, size_x, pixel_type, .. } = &image.pixels;
    let name = image.name.as_ref().unwrap_or(&image.id);
    format!("`{name}`, t {size_t}, c {size_c}, z {size_z}, y {size_y}, x {size_x}, {pixel_type}")
}

/// `SizeC` counts samples, and a page may hold several.
pub(super) fn dimensions(pixels: &OmePixels, samples: u64) -> Result<Vec<Dimension>> {
    let order = pixels.dimension_order.to_lowercase().replace(['x', 'y'], "");
    let order = if order.is_empty() { "czt" } else { &order };
    ensure!(
        order.len() == 3 && "czt".chars().all(|axis| order.contains(axis)),
        InvalidInput,
        "its OME-XML has no valid `DimensionOrder`"
    );
    let length = |axis| match axis {
        'c' => u64::from(pixels.size_c) / samples,
        'z' => pixels.size_z.into(),
        _ => pixels.size_t.into(),
    };
    let dimensions: Vec<_> = order.chars().rev().map(|axis| (axis, length(axis).max(1))).collect();
    plane_count(&dimensions).map(|_| dimensions)
}

/// The index and the page of each plane that one `TiffData` names, in a file of `pages`.
pub(super) fn planes(
    data: &OmeTiffData,
    dimensions: &[Dimension],
    pixels: &OmePixels,
    pages: usize,
) -> Result<Vec<(u64, usize)>> {
    let mut first = 0;
    for &(axis, length) in dimensions {
        let at = u64::from(match axis {
            'c' => data.first_c,
            'z' => data.first_z,
            _ => data.first_t,
        });
        // Some writers count the samples of RGB pages here too.
        let at = if axis == 'c' && at >= length {
            at * length / u64::from(pixels.size_c.max(1))
        } else {
            at
        };
        ensure!(at < length, InvalidInput, "its OME-XML names a plane that it lacks");
        first = first * length + at;
    }
    let left = plane_count(dimensions)? - first;
    let count = data
        .plane_count
        .map_or(if data.ifd.is_some() { 1 } else { pages as u64 }, u64::from)
        .min(left);
    let start = u64::from(data.ifd.unwrap_or(0));
    ensure!(
        start + count <= pages as u64,
        InvalidInput,
        "is truncated: its OME-XML names {} pages, but it has {pages}",
        start + count
    );
    Ok((0..count).map(|step| (first + step, (start + step) as usize)).collect())
}

/// Refuses an image whose z or t has another dimension folded into it, such as angles or tiles.
/// Whatever is folded into c is still channels.
pub(super) fn check_unfolded(document: &OmeDocument, image: &OmeImage) -> Result<()> {
    // Older writers refer to the annotation from `Pixels`, where the library does not look.
    let is_unclaimed = |id| document.images.iter().all(|own| !own.annotation_refs.contains(id));
    let annotations = document.annotations.iter().filter(|own| !own.modulo.is_empty());
    let mut folded = annotations
        .filter(|own| image.annotation_refs.contains(&own.id) || is_unclaimed(&own.id))
        .flat_map(|own| &own.modulo);
    match folded.find(|own| own.along != 'C' && own.size() != Some(1)) {
        Some(found) => {
            let (along, kind) = (found.along, found.kind.as_deref().unwrap_or("other"));
            Err(error!(
                InvalidInput,
                "has a dimension `{kind}` folded into {along} (ModuloAlong{along})"
            )
            .suggest(
                "to keep it folded, say what its dimensions are with {}",
                [Remedy::option("axes")],
            ))
        }
        None => Ok(()),
    }
}

/// Whether a page has the size that the XML gives. A tool that resizes pages keeps their XML.
pub(super) fn fits(pixels: &OmePixels, page: &Page) -> bool {
    let stated = [pixels.size_y, pixels.size_x].map(u64::from);
    let stored = [page.height, page.width];
    [[0, 0], stored, page.orientation.unwrap_or_default().upright(stored)].contains(&stated)
}

pub(super) fn describe_pixels(pixels: &OmePixels, first: &Page, about: &mut ImageMetadata) {
    // The values of the first channel's planes along one axis, at the start of the other.
    let along = |of: fn(&OmePlane) -> (u32, u32, Option<f64>)| {
        let planes = pixels.planes.iter().filter(|plane| plane.the_c == 0).map(of);
        let values = planes
            .filter_map(|(at, other, value)| Some((at.into(), value.filter(|_| other == 0)?)));
        Vec::from_iter(values.collect::<BTreeMap<u64, f64>>())
    };
    let z = pixels
        .physical_size_z
        .or_else(|| steady_spacing(along(|own| (own.the_z, own.the_t, own.position_z))));
    let sizes = [pixels.physical_size_y, pixels.physical_size_x];
    let [y, x] = first.orientation.unwrap_or_default().upright(sizes);
    if fits(pixels, first) {
        about.measure([z, y, x], "micrometer");
    }
    about.stage = pixels.planes.iter().find_map(|own| Some([own.position_y?, own.position_x?]));
    let lowest = pixels.planes.iter().find(|own| own.the_z == 0);
    about.stage_z = lowest.and_then(|own| own.position_z);
    about.bits =
        pixels.significant_bits.map(u64::from).filter(|bits| (1..first.bits).contains(bits));
    about.time_step =
        time_step(pixels.time_increment, &along(|own| (own.the_t, own.the_z, own.delta_t)));
    let channel = |own: &openreadout_tiff::OmeChannel| Channel {
        name: own.name.clone().filter(|name| !name.is_empty()),
        colour: own.color.map(|rgba| format!("{:06X}", rgba as u32 >> 8)),
        window: None,
    };
    about.channels =
        pixels.channels.iter().filter(|own| own.samples_per_pixel <= 1).map(channel).collect();
}
