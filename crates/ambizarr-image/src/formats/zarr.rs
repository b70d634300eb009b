//! A Zarr array as a source, with its axes in any order.

use std::path::Path;
use std::sync::{Arc, Mutex};

use ambizarr::internal::input::Input;
use ambizarr::internal::parallel::lock;
use ambizarr::{Array, Region, Remedy, Result, ensure, error};

use crate::axis::{Axis, Role};
use crate::limits::STEP_BYTES;
use crate::metadata::ImageMetadata;
use crate::order::Order;
use crate::plane::{Decoder, Drain, Plane, in_steps};
use crate::reading::{Reading, choose_series};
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
    axes: &[Axis],
    mut about: ImageMetadata,
    reading: &Reading,
) -> Result<Stack> {
    choose_series(1, reading, |_| array.bounds().to_string())?;
    let (shape, lower) = (array.bounds().shape(), array.bounds().lower());
    let within = plane_axes(axes, reading)?;
    ensure!(!array.bounds().is_empty(), InvalidInput, "holds no image");
    let leading: Vec<_> = (0..axes.len()).filter(|axis| !within.contains(axis)).collect();
    let given = reading.axes.as_ref().filter(|given| given.leading.len() == leading.len());
    let kind = |(place, &axis): (usize, &usize)| {
        let letter = given.map_or(axes[axis].role.letter(), |given| given.leading[place]);
        (if "tcz".contains(letter) { letter } else { '?' }, shape[axis])
    };
    let dimensions: Vec<_> = leading.iter().enumerate().map(kind).collect();
    let find = |wanted: char| {
        let places = (0..leading.len()).filter(|&place| dimensions[place].0 == wanted);
        places.max_by_key(|&place| dimensions[place].1).map(|place| leading[place])
    };
    let unnamed = find('?');
    let z = find('z').filter(|&z| shape[z] > 1 || unnamed.is_none_or(|own| shape[own] == 1));
    let (t, z, y, x) = (find('t'), z.or(unnamed), Some(within[0]), Some(within[1]));
    about.corner = [t, z, y, x].map(|axis| axis.map_or(0, |axis| lower[axis]));
    // An axis that the user takes for another kind has a scale that means nothing there.
    about.time = t.map(|t| axes[t].clone()).filter(|axis| axis.role == Role::Time);
    about.time_step = about.time.as_ref().and_then(|axis| axis.size_in("second"));
    about.space = [z, y, x].map(|axis| {
        axis.map(|axis| axes[axis].clone()).filter(|own| own.role.is_spatial()).unwrap_or_default()
    });
    let (height, width) = (shape[within[0]], shape[within[1]]);
    let samples = within.get(2).map_or(1, |&axis| shape[axis]);
    let (count, data_type) = (plane_count(&dimensions)?, array.dtype().clone());
    let is_rgb = samples == 3 && about.channels.is_empty();
    let slabs = Mutex::default();
    let decoder = Arc::new(Planes { path: path.to_owned(), array, leading, within, slabs });
    let planes =
        (0..count).map(|number| Plane { height, width, samples, decoder: decoder.clone(), number });
    Ok(Stack { about, is_rgb, ..Stack::new(data_type, dimensions, planes) })
}

/// The axes of a plane's rows and columns, and of its samples if those come last.
fn plane_axes(axes: &[Axis], reading: &Reading) -> Result<Vec<usize>> {
    let find = |role| axes.iter().position(|axis| axis.role == role);
    let ends_in_channels = axes.last().is_some_and(|axis| axis.role == Role::Channel);
    let is_interleaved = reading.axes.as_ref().map_or(ends_in_channels, |own| own.is_interleaved);
    let is_open = |axis: usize, role| [role, Role::Other].contains(&axes[axis].role);
    let last = axes.len().checked_sub(2 + usize::from(is_interleaved)).map(|rows| (rows, rows + 1));
    let found = match reading.axes {
        Some(_) => last,
        None => (find(Role::Y).zip(find(Role::X)))
            .or(last.filter(|&(y, x)| is_open(y, Role::Y) && is_open(x, Role::X))),
    };
    let (rows, columns) = found.ok_or_else(|| {
        let names = Vec::from_iter(axes.iter().map(|axis| &axis.name));
        error!(InvalidInput, "has the axes {names:?}, and an image needs y and x")
            .suggest("if it has others in their place, say so with {}", [Remedy::option("axes")])
    })?;
    Ok([rows, columns].into_iter().chain(is_interleaved.then(|| axes.len() - 1)).collect())
}

#[derive(Debug)]
struct Planes {
    path: Input,
    array: Array,
    /// The axes that count planes, slowest first.
    leading: Vec<usize>,
    /// The axes of a plane, slowest first.
    within: Vec<usize>,
    /// The newest last.
    slabs: Mutex<Vec<(Region, Arc<Vec<u8>>)>>,
}

impl Planes {
    /// The elements of a region, plane after plane and row after row.
    fn read(&self, region: &Region) -> Result<Vec<u8>> {
        let axes = self.leading.iter().chain(&self.within).copied();
        let (bytes, item) = (self.array.read_bytes(region)?, self.array.fill_value().len());
        Ok(Order::ending_with(region.rank(), axes).arrange(bytes, region, item))
    }

    /// The decoded planes that share chunks with `plane`, and where it starts in them.
    fn slab(&self, plane: &Region, bytes: u64) -> Result<Option<(Arc<Vec<u8>>, usize)>> {
        let chunks = self.array.chunks();
        let Some(&axis) = self.leading.iter().max_by_key(|&&axis| chunks[axis]) else {
            return Ok(None);
        };
        let depth = chunks[axis].min(SLAB_BYTES / bytes) as i64;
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
            slabs.push((slab.clone(), Arc::new(self.read(&slab)?)));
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
        for &axis in self.leading.iter().rev() {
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
        let y = self.within[0];
        let step = (STEP_BYTES / row_bytes as u64).max(1).next_multiple_of(self.array.chunks()[y]);
        in_steps(plane, step, row_bytes, drain, |first, rows| {
            let first = region.lower()[y] + first as i64;
            self.read(&region.with_range(y, first..first + rows as i64)?)
        })
    }
}
