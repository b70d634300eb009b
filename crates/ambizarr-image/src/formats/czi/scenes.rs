//! The images of a CZI file: one for each scene, view, illumination, phase and so on.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use ambizarr::{DataType, Result, ensure, error};
use openreadout_czi::ImageXml;

use super::directory::Subblock;
use super::subblock::EXPORT;
use crate::formats::samples::common_type;
use crate::formats::vendor::describe_series;

/// The index along S, those along the rarer dimensions, and the zoom in millionths.
type SceneKey = (i64, BTreeMap<char, i64>, u64);

pub(super) struct Scene<'a> {
    pub name: Option<String>,
    /// At full resolution, and in the order that they are painted.
    pub subblocks: Vec<&'a Subblock>,
    /// The stored pixels for each of the document's. A super-resolved rendering has more than 1.
    pub zoom: f64,
    /// The file's own indices along T, Z and C.
    pub ranges: [Range<i64>; 3],
}

/// The pyramid is left out. Older files do not flag it, and then its subblocks are only smaller.
pub(super) fn scenes<'a>(all: &'a [Subblock], xml: &ImageXml) -> Result<Vec<Scene<'a>>> {
    let (reduced, full): (Vec<_>, Vec<_>) = all.iter().partition(|own| own.is_reduced());
    let full: Vec<_> = full.into_iter().filter(|own| !own.is_in_pyramid).collect();
    let whole: HashSet<_> = full.iter().map(|own| own.along('C').start).collect();
    ensure!(
        reduced.iter().all(|own| own.is_in_pyramid || whole.contains(&own.along('C').start)),
        error!(InvalidInput, "has a channel with fewer pixels than it covers, as raw Airyscan has")
            .advise("process it in ZEN first")
    );
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &subblock in &full {
        let others = subblock.dimensions.iter().filter(|own| !"XYZCTSM".contains(own.0));
        if let Some((letter, _)) = others.clone().find(|own| own.1.size > 1) {
            let error = error!(InvalidInput, "has a subblock with several planes along {letter}");
            return Err(error.advise(EXPORT));
        }
        let others: BTreeMap<_, _> = others.map(|own| (own.0, own.1.start)).collect();
        let x = subblock.along('X');
        let zoom = (x.stored as f64 / x.size as f64 * 1e6).round() as u64;
        groups.entry((subblock.along('S').start, others, zoom)).or_default().push(subblock);
    }
    let varies =
        |letter| full.iter().any(|own| own.along(letter).start != full[0].along(letter).start);
    let letters: HashSet<_> =
        groups.keys().flat_map(|key| key.1.keys().copied()).chain(['S']).collect();
    let varying: HashSet<_> = letters.into_iter().filter(|&letter| varies(letter)).collect();
    let [first_t, first_z] = ['T', 'Z'].map(|letter| first_index(&full, letter, xml));
    let scene = |((index, others, zoom), mut subblocks): (SceneKey, Vec<&'a Subblock>)| {
        subblocks.sort_by_key(|own| (own.along('M').start, own.part, own.position));
        let name = xml.scene_names.get(&(index as u32)).cloned();
        let mut words =
            Vec::from_iter(name.or(varying.contains(&'S').then(|| format!("Scene {index}"))));
        let others = others.iter().filter(|own| varying.contains(own.0));
        words.extend(others.map(|(letter, at)| format!("{letter}={at}")));
        let zoom = zoom as f64 / 1e6;
        words.extend((zoom != 1.0).then(|| format!("rendered at {zoom}x")));
        let [t, z, c] = ['T', 'Z', 'C'].map(|letter| span(&subblocks, letter));
        let name = (!words.is_empty()).then(|| words.join(" "));
        Scene { name, subblocks, zoom, ranges: [first_t..t.end, first_z..z.end, c] }
    };
    Ok(groups.into_iter().map(scene).collect())
}

fn span(subblocks: &[&Subblock], letter: char) -> Range<i64> {
    let extents = subblocks.iter().map(|own| own.along(letter));
    let start = extents.clone().map(|own| own.start).min().unwrap_or(0);
    start..extents.map(|own| own.start + own.size as i64).max().unwrap_or(0)
}

/// A subset keeps its source's indices, and starts at its lowest. But if the XML's size reaches from
/// 0 to past the last, the first planes are missing.
fn first_index(subblocks: &[&Subblock], letter: char, xml: &ImageXml) -> i64 {
    let present = span(subblocks, letter);
    let is_from_zero = xml.size.get(&letter).is_some_and(|&size| i64::from(size) >= present.end);
    if is_from_zero { present.start.min(0) } else { present.start }
}

impl Scene<'_> {
    /// The y and x of a subblock's first pixel, in the document's frame.
    pub fn corner(&self, subblock: &Subblock) -> [i64; 2] {
        ['Y', 'X'].map(|letter| (subblock.along(letter).start as f64 * self.zoom).round() as i64)
    }

    /// The lowest y and x of any pixel.
    pub fn origin(&self) -> [i64; 2] {
        [0, 1]
            .map(|axis| self.subblocks.iter().map(|own| self.corner(own)[axis]).min().unwrap_or(0))
    }

    /// The lengths along T, Z and C.
    pub fn lengths(&self) -> [u64; 3] {
        self.ranges.each_ref().map(|range| range.end.abs_diff(range.start))
    }

    /// The type that holds the samples of every channel, and how many of them a pixel has.
    pub fn format(&self) -> Result<(DataType, u64)> {
        let formats = self.subblocks.iter().map(|own| own.format()).collect::<Result<Vec<_>>>()?;
        let (types, samples): (Vec<_>, Vec<_>) = formats.into_iter().unzip();
        ensure!(
            samples.iter().all(|&own| (own == 1) == (samples[0] == 1)),
            error!(InvalidInput, "has both colour and grey channels (PixelType)")
                .advise("split them in ZEN, with Create Image Subset")
        );
        Ok((common_type(&types), samples[0].min(3) as u64))
    }

    /// The height and the width of the box around its pixels.
    pub fn shape(&self) -> [u64; 2] {
        let origin = self.origin();
        [0, 1].map(|axis| {
            let end =
                |own: &&Subblock| self.corner(own)[axis].abs_diff(origin[axis]) + own.shape()[axis];
            self.subblocks.iter().map(end).max().unwrap_or(0)
        })
    }

    pub fn describe(&self) -> String {
        let ([t, z, c], [y, x]) = (self.lengths(), self.shape());
        let kind = self.format().map_or("unsupported".into(), |format| format.0.to_string());
        describe_series(self.name.as_deref(), [t, c, z, y, x], &kind)
    }
}
