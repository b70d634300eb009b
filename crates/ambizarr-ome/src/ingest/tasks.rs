//! The tasks of an ingest on a cluster. Each paints a window of one layer of shards at level 0, so
//! that every stored object has one writer.

use std::collections::{BTreeSet, HashMap};

use ambizarr::internal::Spares;
use ambizarr::internal::input::absolute;
use ambizarr::internal::workers::{MOST_JOBS, part};
use ambizarr::{Region, Result, Store};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Ingest;
use super::drawing::Drawing;
use super::paint::{Extremes, Painted, Painter, Sheet};
use super::tile::Pixels;
use crate::Volume;

/// A window is at least this many tiles wide and high, since each task decodes whole every tile that
/// crosses its edge.
const TILES_ACROSS: u64 = 4;

/// What a task did. Sheets and strokes are counted as in its job.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub shards: u64,
    /// The strokes that could not be decoded, and why. If there are any, nothing was stored.
    pub failures: Vec<(usize, usize, String)>,
    pub witnesses: Vec<Vec<[i64; 3]>>,
    pub checksums: Vec<Vec<Option<u32>>>,
    pub values: Extremes,
}

/// Boxes in c, y and x, of whole objects, that hold all that one of so many `layers` changes.
pub(super) fn windows(volume: &Volume, layer: &[&Drawing], layers: usize) -> Result<Vec<Region>> {
    let (base, roles) = (&volume.levels()[0], volume.roles()?);
    let object = base.shards().unwrap_or(base.chunks()).into_iter().map(|side| side as i64);
    let (origin, object) = (roles.five(&base.origin()), roles.five(&Vec::from_iter(object)));
    let tiles = || layer.iter().flat_map(|own| &own.list.slots).map(|slot| slot.placed.shape);
    let Some(hull) = layer.iter().flat_map(|own| own.changed()).cloned().reduce(|a, b| a.hull(&b))
    else {
        return Ok(Vec::new());
    };
    let least = [0, 1].map(|axis| {
        let tile = tiles().map(|shape| shape[axis]).max().unwrap_or(1);
        (TILES_ACROSS * tile).next_multiple_of(object[3 + axis] as u64)
    });
    // Windows are counted from the layer's first object, so a section of one file stays whole.
    let first = |axis: usize| {
        hull.lower()[axis - 2] - (hull.lower()[axis - 2] - origin[axis]).rem_euclid(object[axis])
    };
    let whole = Region::new([hull.range(0), first(3)..hull.upper()[1], first(4)..hull.upper()[2]])?;
    let mut sides = [whole.shape()[0], least[0], least[1]];
    loop {
        let cut = |part: &Region| part.blocks(whole.lower(), &[&sides], 1).collect::<Vec<_>>();
        let corner = |piece: Region| {
            [1, 2].map(|axis| {
                piece.lower()[axis]
                    - (piece.lower()[axis].abs_diff(whole.lower()[axis]) % sides[axis]) as i64
            })
        };
        let corners: BTreeSet<_> =
            layer.iter().flat_map(|own| own.changed()).flat_map(cut).map(corner).collect();
        if corners.len() <= (MOST_JOBS / layers).max(4) {
            return corners
                .iter()
                .map(|&[y, x]| Region::at(&[whole.lower()[0], y, x], &sides))
                .collect();
        }
        sides = [sides[0], 2 * sides[1], 2 * sides[2]];
    }
}

/// A job of the kind `draw`.
pub(super) fn job(painter: Painter, mut sheets: Vec<Sheet>) -> Value {
    for stroke in sheets.iter_mut().flat_map(|sheet| &mut sheet.strokes) {
        let image = &stroke.pixels().opened.image;
        // Many tasks share a stack, so the driver sums that, once.
        (stroke.placed.path, stroke.is_summed) =
            (absolute(&image.path).to_str().map(str::to_owned), image.sections.len() == 1);
    }
    // As text, which takes a tenth of the memory.
    json!({"kind": "draw", "painter": painter, "sheets": json!(sheets).to_string()})
}

impl Ingest {
    /// Runs a job of the kind `draw`. It may be repeated.
    #[doc(hidden)]
    pub fn run_draw_job(store: &Store, job: &Value) -> Result<Value> {
        let text: String = part(&job["sheets"])?;
        let mut sheets: Vec<Sheet> = part(&ambizarr::internal::json::parse(text.as_bytes())?)?;
        let (mut volume, inputs, mut opened) =
            (Volume::open(store)?, store.inputs(), HashMap::new());
        for Sheet { at, strokes, .. } in &mut sheets {
            for stroke in strokes {
                let file = inputs.at(stroke.placed.path.as_ref().unwrap_or(&stroke.placed.file));
                let pixels = Pixels::of_record(&stroke.placed, at[1], &file, &mut opened);
                stroke.pixels = Some(pixels.map_err(|error| {
                    error.advise("every worker must see the files as the driver does")
                })?);
            }
        }
        let Painted { batch, failures, witnesses, values } = part::<Painter>(&job["painter"])?
            .paint(&volume, &sheets, &Spares::default(), &|| ())?;
        if !failures.is_empty() {
            let failures = failures
                .into_iter()
                .map(|(sheet, stroke, error)| (sheet, stroke, error.to_string()));
            return Ok(json!(Outcome { failures: failures.collect(), ..Outcome::default() }));
        }
        let checksums = |sheet: &Sheet| {
            sheet
                .strokes
                .iter()
                .map(|own| own.is_summed.then(|| own.pixels().checksum()).transpose())
                .collect()
        };
        let checksums = sheets.iter().map(checksums).collect::<Result<_>>()?;
        let shards = volume.commit_part(batch)?;
        Ok(json!(Outcome { shards, failures: Vec::new(), witnesses, checksums, values }))
    }
}
