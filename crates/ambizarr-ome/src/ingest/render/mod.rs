//! Stage 4: from sections' plans to pixels, gathered in a batch that is not yet stored.
//!
//! This stage decodes the files and keeps track of what it paints. The interpolation and blending
//! are in [`crate::resample`].

mod job;
mod probes;

use std::collections::BTreeMap;
use std::sync::Mutex;

use ambizarr::internal::parallel::lock;
use ambizarr::internal::{Spares, reuse_memory};
use ambizarr::{Batch, Error, Region, Result};
use job::TileOp;
pub(super) use job::{RenderJob, everywhere, open_files};
use probes::Probes;
use serde::{Deserialize, Serialize};

use crate::Volume;
use crate::resample::{Companions, Emit, Layer, Renderer, Scene};
use crate::volume::{LabelValues, Values};

/// The share of the memory that decoded tiles may take, as a divisor. The batch has the rest.
const FOR_TILES: u64 = 4;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct RenderOptions {
    pub memory: u64,
    pub holds_labels: bool,
    /// Whether to find the range of each channel's values.
    pub measures: bool,
}

/// What was learnt while rendering. Jobs are counted in the order that they were given.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rendered {
    /// If there are any, the pixels are incomplete and must not be stored.
    pub failures: Vec<Failure>,
    /// The probes of each job.
    pub probes: Vec<Vec<[i64; 3]>>,
    /// A job, a slot of its section, and the checksum of that tile's file.
    pub checksums: Vec<(usize, usize, u32)>,
    /// What was seen of each channel.
    pub values: BTreeMap<i64, Values>,
    pub label_values: LabelValues,
}

/// A tile that could not be decoded.
#[derive(Serialize, Deserialize)]
pub(super) struct Failure {
    pub job: usize,
    pub slot: usize,
    pub error: Error,
}

/// Paints the jobs into a batch for the volume's level 0. `progress` is called for each tile.
pub(super) fn render(
    volume: &Volume,
    jobs: &[RenderJob],
    RenderOptions { memory, holds_labels, measures }: RenderOptions,
    spares: &Spares,
    progress: &(dyn Fn() + Sync),
) -> Result<(Batch, Rendered)> {
    let (base, roles) = (&volume.levels()[0], volume.roles()?);
    let (batch, fill) = (volume.batch(memory - memory / FOR_TILES), base.fill_value());
    reuse_memory(&batch, spares);
    let probes = jobs.iter().map(|job| Mutex::new(Probes::new(base, &roles, &job.probes)));
    let (probes, values) = (Vec::from_iter(probes), Mutex::<BTreeMap<_, Values>>::default());
    let label_values = volume.lists_colours().then(Mutex::<LabelValues>::default);
    let sink = |job: usize, part: &Region, bytes: Option<Vec<u8>>| {
        lock(&probes[job]).note(part, bytes.as_deref(), fill);
        let region = roles.region(jobs[job].at, part)?;
        let Some(bytes) = bytes else { return batch.clear(&region) };
        if measures {
            let seen = Values::of(base.dtype(), &bytes);
            lock(&values).entry(part.lower()[0]).or_default().merge(seen);
        }
        if let Some(all) = &label_values {
            let seen = LabelValues::of(base.dtype(), &bytes);
            lock(all).merge(seen);
        }
        batch.write_bytes(&region, bytes)
    };
    let mut scenes = Vec::new();
    for job in jobs {
        let layers = job.tiles.iter().map(|tile| layer(tile, spares)).collect::<Result<_>>()?;
        scenes.push(Scene { erased: job.erased.clone(), layers, blend: job.blend });
    }
    let renderer = Renderer {
        data_type: base.dtype(),
        fill,
        is_nearest: holds_labels,
        memory: memory / FOR_TILES,
        companions: &Companions::new(
            crate::images::open,
            volume.store().inputs(),
            memory / FOR_TILES / 4,
        ),
    };
    let failures = renderer.render(&scenes, &sink, &|_, _| progress())?.into_iter();
    let failure = |(job, tile, error): (usize, usize, _)| Failure {
        job,
        slot: jobs[job].tiles[tile].slot,
        error,
    };
    let failures: Vec<_> = failures.map(failure).collect();
    let mut checksums = Vec::new();
    for (number, job) in jobs.iter().enumerate().filter(|_| failures.is_empty()) {
        for tile in job.tiles.iter().filter(|tile| tile.is_summed) {
            checksums.push((number, tile.slot, tile.pixels().checksum()?));
        }
    }
    let probes = probes.iter().map(|own| lock(own).list()).collect();
    let values = lock(&values).clone();
    let label_values = label_values.as_ref().map(|own| lock(own).clone()).unwrap_or_default();
    Ok((batch, Rendered { failures, probes, checksums, values, label_values }))
}

fn layer<'a>(tile: &'a TileOp, spares: &'a Spares) -> Result<Layer<'a>> {
    let Layer { footprint, effects, parts, pixels } =
        tile.pixels().layer(&tile.placed, tile.parts.clone(), spares)?;
    let decode = move |band_bytes, emit: &mut Emit| {
        pixels(band_bytes, emit)?;
        // The opened file keeps its checksum, so asking for it again later reads nothing.
        tile.is_summed.then(|| tile.pixels().checksum()).transpose().map(drop)
    };
    Ok(Layer { footprint, effects, parts, pixels: Box::new(decode) })
}
