//! A Zarr array as a source.

use std::path::Path;
use std::sync::{Arc, Mutex};

use ambizarr::internal::input::Input;
use ambizarr::internal::parallel::lock;
use ambizarr::{Array, Region, Result, ensure};

use crate::limits::STEP_BYTES;
use crate::metadata::ImageMetadata;
use crate::plane::{Decoder, Drain, Plane, in_steps};
use crate::reading::Reading;
use crate::stack::{Stack, plane_count};

/// Chunks span several planes, so this much of the planes that share them is kept decoded.
const SLAB_BYTES: u64 = 64 << 20;

/// Whether a folder is a Zarr array or group, of either version.
pub fn is_zarr(path: &Input) -> bool {
    ["zarr.json", ".zarray", ".zgroup"].iter().any(|name| path.at(path.join(name)).open().is_ok())
}

pub(super) fn open(
    path: &Input,
    array: Array,
    names: &[&str],
    mut about: ImageMetadata,
    reading: &Reading,
) -> Result<Stack> {
    let mut kinds: Vec<_> = names.iter().map(|name| kind(name)).collect();
    let (shape, rank) = (array.bounds().shape(), kinds.len());
    let is_interleaved =
        reading.axes.as_ref().map_or(kinds.last() == Some(&'c'), |axes| axes.is_interleaved);
    let rows = rank.checked_sub(2 + usize::from(is_interleaved));
    let is_upright = |rows: &usize| {
        reading.axes.is_some()
            || (matches!(kinds[*rows], 'y' | '?') && matches!(kinds[rows + 1], 'x' | '?'))
    };
    let Some(rows) = rows.filter(is_upright) else {
        return Err(ambizarr::error!(
            InvalidInput,
            "has the axes {names:?}, and an image's last are y and x"
        ));
    };
    ensure!(!array.bounds().is_empty(), InvalidInput, "holds no image");
    if let Some(axes) = reading.axes.as_ref().filter(|axes| axes.leading.len() == rows) {
        kinds[..rows].copy_from_slice(&axes.leading);
    }
    let dimensions: Vec<_> = kinds[..rows]
        .iter()
        .map(|&kind| if "tcz".contains(kind) { kind } else { '?' })
        .zip(shape.clone())
        .collect();
    let lower = array.bounds().lower();
    let start = |kinds: &str| {
        dimensions.iter().rposition(|&(kind, _)| kinds.contains(kind)).map_or(0, |axis| lower[axis])
    };
    about.corner = [start("t"), start("z?"), lower[rows], lower[rows + 1]];
    let (height, width, samples) =
        (shape[rows], shape[rows + 1], shape.get(rows + 2).copied().unwrap_or(1));
    let (count, data_type) = (plane_count(&dimensions)?, array.dtype().clone());
    let decoder = Arc::new(Planes { path: path.to_owned(), array, rows, slabs: Mutex::default() });
    let planes =
        (0..count).map(|number| Plane { height, width, samples, decoder: decoder.clone(), number });
    Ok(Stack { about, is_rgb: samples == 3, ..Stack::new(data_type, dimensions, planes) })
}

fn kind(name: &str) -> char {
    match name.to_lowercase().as_str() {
        "t" | "time" => 't',
        "c" | "channel" | "channels" => 'c',
        "z" => 'z',
        "y" => 'y',
        "x" => 'x',
        _ => '?',
    }
}

#[derive(Debug)]
struct Planes {
    path: Input,
    array: Array,
    /// The axis of y.
    rows: usize,
    /// The newest last.
    slabs: Mutex<Vec<(Region, Arc<Vec<u8>>)>>,
}

impl Planes {
    /// The decoded planes around `plane`, on the axis before y, and where it starts in them.
    fn slab(&self, plane: &Region, bytes: u64) -> Result<Option<(Arc<Vec<u8>>, usize)>> {
        let Some(axis) = self.rows.checked_sub(1) else { return Ok(None) };
        let depth = self.array.chunks()[axis].min(SLAB_BYTES / bytes) as i64;
        if depth < 2 {
            return Ok(None);
        }
        let (at, all) = (plane.lower()[axis], self.array.bounds().range(axis));
        let first = at - (at - self.array.origin()[axis]).rem_euclid(depth);
        let slab = plane.with_range(axis, first.max(all.start)..all.end.min(first + depth))?;
        let mut slabs = lock(&self.slabs);
        if !slabs.iter().any(|(region, _)| *region == slab) {
            while slabs.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>() > SLAB_BYTES {
                slabs.remove(0);
            }
            slabs.push((slab.clone(), Arc::new(self.array.read_bytes(&slab)?)));
        }
        let offset = (at - slab.lower()[axis]) as usize * bytes as usize;
        Ok(slabs
            .iter()
            .find(|(region, _)| *region == slab)
            .map(|(_, bytes)| (bytes.clone(), offset)))
    }
}

impl Decoder for Planes {
    fn path(&self) -> &Path {
        &self.path
    }

    fn decode(&self, plane: &Plane, row_bytes: usize, drain: &mut Drain) -> Result<()> {
        let (mut region, mut rest) = (self.array.bounds().clone(), plane.number);
        for axis in (0..self.rows).rev() {
            let length = region.shape()[axis];
            let at = region.lower()[axis] + (rest % length) as i64;
            (region, rest) = (region.with_range(axis, at..at + 1)?, rest / length);
        }
        let bytes = plane.height * row_bytes as u64;
        if let Some((slab, offset)) = self.slab(&region, bytes)? {
            return in_steps(plane, plane.height, row_bytes, drain, |_, _| {
                Ok(slab[offset..][..bytes as usize].to_vec())
            });
        }
        let step =
            (STEP_BYTES / row_bytes as u64).max(1).next_multiple_of(self.array.chunks()[self.rows]);
        in_steps(plane, step, row_bytes, drain, |first, rows| {
            let first = region.lower()[self.rows] + first as i64;
            self.array.read_bytes(region.with_range(self.rows, first..first + rows as i64)?)
        })
    }
}
