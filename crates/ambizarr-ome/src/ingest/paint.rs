//! Painting sections into a batch. A worker can be sent all that this needs.

use std::collections::BTreeMap;
use std::sync::Mutex;

use ambizarr::internal::Spares;
use ambizarr::internal::parallel::lock;
use ambizarr::{Batch, Region, Result};
use serde::{Deserialize, Serialize};

use super::presence::Witnesses;
use super::tile::Pixels;
use crate::Volume;
use crate::placement::Blend;
use crate::provenance::Placed;
use crate::render::{Emit, Failure, Footprint, Layer, Renderer, Scene, extremes};
use crate::roles::SectionAt;

/// The share of the memory that decoded tiles may take, as a divisor. The batch has the rest.
const FOR_TILES: u64 = 4;

/// What is to be painted in one section.
#[derive(Serialize, Deserialize)]
pub(super) struct Sheet {
    pub at: SectionAt,
    pub blend: Blend,
    pub erased: Vec<Footprint>,
    pub strokes: Vec<Stroke>,
    /// Those on record.
    pub witnesses: Vec<[i64; 3]>,
}

/// One tile, and the boxes in which it is painted.
#[derive(Serialize, Deserialize)]
pub(super) struct Stroke {
    pub placed: Placed,
    #[serde(skip)]
    pub pixels: Option<Pixels>,
    pub parts: Vec<Region>,
    /// Whether to find its file's checksum too, while that is in the cache.
    pub is_summed: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Painter {
    pub memory: u64,
    pub holds_labels: bool,
    /// Whether to find the range of each channel's values.
    pub measures: bool,
}

/// The least and the greatest value of each channel.
pub(super) type Extremes = BTreeMap<i64, [f64; 2]>;

pub(super) struct Painted {
    pub batch: Batch,
    pub failures: Vec<Failure>,
    /// For each sheet.
    pub witnesses: Vec<Vec<[i64; 3]>>,
    pub values: Extremes,
}

pub(super) fn widen(values: &mut Extremes, channel: i64, [low, high]: [f64; 2]) {
    let known = values.entry(channel).or_insert([low, high]);
    *known = [known[0].min(low), known[1].max(high)];
}

impl Painter {
    /// `progress` is called for each tile.
    pub fn paint(
        self,
        volume: &Volume,
        sheets: &[Sheet],
        spares: &Spares,
        progress: &(dyn Fn() + Sync),
    ) -> Result<Painted> {
        let (base, roles, memory) = (&volume.levels()[0], volume.roles()?, self.memory);
        let (batch, fill) =
            (volume.batch(memory - memory / FOR_TILES).spares(spares), base.fill_value());
        let witnesses = sheets.iter().map(|sheet| Witnesses::new(base, &roles, &sheet.witnesses));
        let (witnesses, values) = (Vec::from_iter(witnesses.map(Mutex::new)), Mutex::default());
        let sink = |at: usize, part: &Region, bytes: Option<Vec<u8>>| {
            lock(&witnesses[at]).note(part, bytes.as_deref(), fill);
            let region = roles.region(sheets[at].at, part)?;
            let Some(bytes) = bytes else { return batch.clear(&region) };
            if let Some(range) = self.measures.then(|| extremes(base.dtype(), &bytes)).flatten() {
                widen(&mut lock(&values), part.lower()[0], range);
            }
            batch.write_bytes(&region, bytes)
        };
        let scenes: Vec<_> =
            sheets.iter().map(|sheet| sheet.scene(spares)).collect::<Result<_>>()?;
        let renderer = Renderer {
            data_type: base.dtype(),
            fill,
            is_nearest: self.holds_labels,
            memory: memory / FOR_TILES,
        };
        let failures = renderer.render(&scenes, &sink, &|_, _| progress())?;
        let witnesses = witnesses.into_iter().filter_map(|own| own.into_inner().ok());
        let (witnesses, values) =
            (witnesses.map(Witnesses::into_list).collect(), lock(&values).clone());
        Ok(Painted { batch, failures, witnesses, values })
    }
}

impl Sheet {
    fn scene<'a>(&'a self, spares: &'a Spares) -> Result<Scene<'a>> {
        let layers = self.strokes.iter().map(|own| own.layer(spares)).collect::<Result<_>>()?;
        Ok(Scene { erased: self.erased.clone(), layers, blend: self.blend })
    }

    /// Its part of a box in c, y and x, and the numbers here of the strokes that are left.
    pub fn within(&self, window: &Region) -> (Self, Vec<usize>) {
        let erased = |own: &Footprint| {
            Some(Footprint { bounds: own.bounds.intersection(window)?, ..own.clone() })
        };
        let stroke = |(number, own): (usize, &Stroke)| {
            let parts: Vec<_> =
                own.parts.iter().filter_map(|part| part.intersection(window)).collect();
            let stroke = |parts| Stroke {
                placed: own.placed.clone(),
                pixels: own.pixels.clone(),
                parts,
                is_summed: own.is_summed,
            };
            (!parts.is_empty()).then(|| (stroke(parts), number))
        };
        let (strokes, numbers) = self.strokes.iter().enumerate().filter_map(stroke).unzip();
        let witnesses = self.witnesses.iter().copied().filter(|at| holds(window, at)).collect();
        let erased = self.erased.iter().filter_map(erased).collect();
        (Self { at: self.at, blend: self.blend, erased, strokes, witnesses }, numbers)
    }
}

pub(super) fn holds(window: &Region, at: &[i64; 3]) -> bool {
    (0..3).all(|axis| window.range(axis).contains(&at[axis]))
}

impl Stroke {
    pub fn pixels(&self) -> &Pixels {
        self.pixels.as_ref().expect("opened before it is painted")
    }

    fn layer<'a>(&'a self, spares: &'a Spares) -> Result<Layer<'a>> {
        let (Placed { placement, shape, .. }, pixels) = (self.placed.clone(), self.pixels());
        let decode = move |band_bytes, emit: &mut Emit| {
            pixels.opened.image.decode(pixels.section(), band_bytes, spares, |band| {
                emit(band.channel, band.rows, band.bytes)
            })?;
            self.is_summed.then(|| pixels.checksum()).transpose().map(drop)
        };
        Ok(Layer {
            footprint: Footprint { placement, shape, bounds: self.placed.bounds()? },
            parts: self.parts.clone(),
            pixels: Box::new(decode),
        })
    }
}
