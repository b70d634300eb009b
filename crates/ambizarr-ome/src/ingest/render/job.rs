//! What there is to paint in one section. A job can be sent to another process.

use std::collections::HashMap;

use ambizarr::internal::input::{Inputs, absolute};
use ambizarr::{Region, Result};
use serde::{Deserialize, Serialize};

use crate::ingest::plan::SectionPlan;
use crate::ingest::tile::Pixels;
use crate::placement::Blend;
use crate::provenance::Placed;
use crate::resample::Footprint;
use crate::roles::{SectionAt, holds};

/// The part of a section's plan that lies within one window.
#[derive(Serialize, Deserialize)]
pub(in crate::ingest) struct RenderJob {
    pub at: SectionAt,
    pub blend: Blend,
    pub erased: Vec<Footprint>,
    /// In the order that they are painted.
    pub tiles: Vec<TileOp>,
    /// The probes that are on record within the window.
    pub probes: Vec<[i64; 3]>,
}

/// One tile, and the boxes in which it is painted.
#[derive(Serialize, Deserialize)]
pub(in crate::ingest) struct TileOp {
    /// The tile's number in its section's list.
    pub slot: usize,
    /// Its `path` opens the file anywhere, so a worker lists no folder and reads no table.
    pub placed: Placed,
    /// `None` in a worker, until it has opened the file.
    #[serde(skip)]
    pixels: Option<Pixels>,
    pub parts: Vec<Region>,
    /// Whether to find the file's checksum too, while the file is in the cache.
    pub is_summed: bool,
    /// Whether the file is read as a label.
    is_label: bool,
}

/// The window that holds all of any section.
pub(in crate::ingest) fn everywhere() -> Region {
    Region::new(vec![-(1 << 62)..1 << 62; 3]).expect("within the limits of a coordinate")
}

impl RenderJob {
    /// `window` is a box in c, y and x. The file of a stack is summed only if `sums_stacks`, since
    /// on a cluster many tasks would each read all of it.
    pub fn new(plan: &SectionPlan, window: &Region, sums_stacks: bool) -> Self {
        let erased = plan.erased.iter().filter_map(|own| {
            Some(Footprint { bounds: own.bounds.intersection(window)?, ..own.clone() })
        });
        let tile = |(number, parts): (usize, &[Region])| {
            let slot = &plan.list.slots[number];
            let parts: Vec<_> = parts.iter().filter_map(|part| part.intersection(window)).collect();
            let pixels = slot.pixels.as_ref().filter(|_| !parts.is_empty())?;
            let image = &pixels.opened.image;
            let path = absolute(&image.path).to_str().map(str::to_owned);
            Some(TileOp {
                slot: number,
                placed: Placed { path, ..slot.placed.clone() },
                pixels: Some(pixels.clone()),
                parts,
                is_label: pixels.opened.reading.is_label,
                is_summed: slot.placed.lacks_checksum()
                    && (sums_stacks || image.sections.len() == 1),
            })
        };
        Self {
            at: plan.at,
            blend: plan.list.blend,
            erased: erased.collect(),
            tiles: plan.painted().into_iter().filter_map(tile).collect(),
            probes: plan.probes().iter().copied().filter(|at| holds(window, at)).collect(),
        }
    }
}

/// Opens the files of jobs that another process has sent.
pub(in crate::ingest) fn open_files(jobs: &mut [RenderJob], inputs: &Inputs) -> Result<()> {
    let mut opened = HashMap::new();
    for job in jobs {
        for TileOp { placed, pixels, is_label, .. } in &mut job.tiles {
            let file = inputs.at(placed.path.as_ref().unwrap_or(&placed.file));
            let found = Pixels::of_record(placed, job.at[1], &file, *is_label, &mut opened);
            *pixels = Some(found.map_err(|error| {
                error.advise("every worker must see the files as the driver does")
            })?);
        }
    }
    Ok(())
}

impl TileOp {
    pub fn pixels(&self) -> &Pixels {
        self.pixels.as_ref().expect("opened before it is painted")
    }
}
