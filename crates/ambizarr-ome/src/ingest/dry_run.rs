//! Saying what an ingest would do: discover, register and plan, and no more.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use ambizarr::internal::mask_urls;
use ambizarr::internal::parallel::lock;
use ambizarr::{Form, Remedy, Result, Store, ensure, error};
use serde::Serialize;

use super::context::Context;
use super::discover::{self, Scheme, Source};
use super::log::Log;
use super::many::Setup;
use super::options::{Event, Ingest};
use super::target::Target;
use super::tile::Tile;
use super::{commit, plan};
use crate::Volume;
use crate::placement::IDENTITY;
use crate::provenance::Placed;

/// What an ingest would do. It serializes as `--dry-run --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DryRun {
    /// Every image, with its place. A page of a stack counts as an image.
    pub images: Vec<PlannedImage>,
    /// How many tasks a cluster would draw level 0 in.
    pub tasks: usize,
    /// The volume as it would be. Of a plate or a collection, the first.
    pub volume: PlannedVolume,
    /// Each of them, for a plate or a collection.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<PlannedVolume>,
}

/// Where an image would go.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlannedImage {
    /// The path of its file.
    pub file: String,
    /// The path of its volume within a plate or a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<String>,
    /// Its time.
    pub t: i64,
    /// Its first channel.
    pub c: i64,
    /// Its section.
    pub z: i64,
    /// Where its first row lands.
    pub y: f64,
    /// Where its first column lands.
    pub x: f64,
    /// How it is turned or stretched, unless it is only shifted.
    pub matrix: Option<[[f64; 2]; 2]>,
    /// How many channels it has.
    pub channels: u64,
    /// Its height and width.
    pub shape: [u64; 2],
    /// Whether an earlier run has stored it.
    pub done: bool,
}

/// A volume's level 0 as an ingest would leave it. Lists have an entry for each axis.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlannedVolume {
    /// Its path within a plate or a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Whether the volume is there already.
    pub exists: bool,
    /// The names of the axes.
    pub axes: Vec<String>,
    /// The name of the elements' type.
    pub dtype: String,
    /// The first coordinate.
    pub lower: Vec<i64>,
    /// The coordinate after the last.
    pub upper: Vec<i64>,
    /// The number of elements.
    pub shape: Vec<u64>,
    /// The name of the form.
    pub form: String,
    /// The shape of a chunk.
    pub chunks: Vec<u64>,
    /// The shape of a shard, if there are shards.
    pub shards: Option<Vec<u64>>,
    /// The size of an element.
    pub voxel_size: Vec<f64>,
    /// The unit of that size in space.
    pub unit: Option<String>,
    /// The name of each channel that has one.
    pub channel_names: Vec<Option<String>>,
}

/// Goes on past each bad file, and in the end refuses for all of them.
pub(super) fn dry_run(ingest: &Ingest, store: &Store) -> Result<DryRun> {
    let failures = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&failures);
    let note = move |event| {
        if let Event::Failed(error) = event {
            lock(&noted).push(error);
        }
    };
    let lenient =
        Ingest { skips_bad_files: true, on_event: Some(Arc::new(note)), ..ingest.clone() };
    let outcome = match Setup::new(&lenient, store)? {
        Some(setup) => setup.foresee(),
        None => foresee(&lenient, store, None),
    };
    let mut failures = std::mem::take(&mut *lock(&failures));
    let count = failures.len();
    match &failures[..] {
        [] => return outcome,
        [only] => return Err(only.clone()),
        _ => {}
    }
    let summary = error!(InvalidInput, "{count} files cannot be ingested")
        .suggest("mend them, or leave them out with {}", [Remedy::option("exclude")]);
    failures.extend(outcome.err().filter(|error| !error.remedies().is_empty()));
    failures.into_iter().for_each(|error| ingest.tell(Event::Failed(error)));
    Err(summary)
}

/// Finds the `sources` itself, unless they are given.
pub(super) fn foresee(
    ingest: &Ingest,
    store: &Store,
    sources: Option<Vec<Source>>,
) -> Result<DryRun> {
    let (target, log) = (Target::open(ingest, store)?, Log::new(ingest));
    let (cx, mut scheme) =
        (Context { ingest, target: &target, log: &log }, Scheme::new(ingest, &target)?);
    let sources = sources.map_or_else(|| discover::sources(cx, &mut scheme), Ok)?;
    let files = discover::open(cx, &scheme, sources)?;
    let found = discover::place(cx, &mut scheme, &files)?;
    ensure!(!found.tiles.is_empty(), InvalidInput, "none of the files could be read");
    let plans = plan::plan(cx, &scheme, &found.tiles, ingest.replace)?;
    plan::check_axes(cx, &found)?;
    plan::stranded_labels(cx, &plans)?;
    let volume = match &target.volume {
        Some(volume) => volume.clone(),
        None => commit::create_apart(cx, &Store::memory(), &found, &plans)?,
    };
    let base = &volume.levels()[0];
    // An empty volume that need not start at 0 moves to its first data.
    let moves = base.bounds().is_empty() && !matches!(base.form(), Form::Plain | Form::OffsetKeys);
    let (bounds, form) = match plan::check_growth(cx, &volume, &plans)? {
        Some((hull, outcome)) => (if moves { hull } else { outcome.after }, outcome.form_after),
        None => (base.bounds().clone(), base.form()),
    };
    let key = |tile: &Tile| (tile.at, tile.row, tile.path.clone(), tile.pixels.number);
    let fresh: HashSet<_> =
        plans.iter().flat_map(plan::SectionPlan::fresh_tiles).map(key).collect();
    let mut places = HashMap::new();
    for plan in &plans {
        let brought = plan.list.slots.iter().filter_map(|slot| Some((slot.brought?, &slot.placed)));
        places.extend(brought.map(|(number, own)| (key(&plan.request.tiles[number]), own)));
    }
    let recorded = target.recorded(scheme.names(), found.tiles.iter().map(|tile| tile.at))?;
    let images = found.tiles.iter().map(|tile| {
        let stored = || {
            let section = &recorded.get(&tile.at)?.contents;
            section.findings.as_ref().and_then(|_| section.namesake(&tile.placed))
        };
        let placed = places.get(&key(tile)).copied().or_else(stored).unwrap_or(&tile.placed);
        PlannedImage::of(tile, placed, !fresh.contains(&key(tile)))
    });
    Ok(DryRun {
        images: images.collect(),
        volumes: Vec::new(),
        volume: PlannedVolume {
            path: None,
            exists: target.volume.is_some(),
            axes: volume.axis_names().into_iter().map(str::to_owned).collect(),
            dtype: base.dtype().to_string(),
            lower: bounds.lower().to_vec(),
            upper: bounds.upper().to_vec(),
            shape: bounds.shape(),
            form: form.to_string(),
            chunks: base.chunks(),
            shards: base.shards(),
            voxel_size: volume.voxel_size().to_vec(),
            unit: volume.unit().map(str::to_owned),
            channel_names: channel_names(cx, &scheme, &volume, &plans)?,
        },
        tasks: commit::for_cluster(&volume, plans)?.iter().map(|batch| batch.windows.len()).sum(),
    })
}

impl PlannedImage {
    fn of(Tile { at: [t, z], path, .. }: &Tile, placed: &Placed, done: bool) -> Self {
        let ([y, x], matrix) = (placed.placement.position(), placed.placement.matrix());
        let ((c, channels), file) =
            (placed.channels.unwrap_or((0, 1)), mask_urls(path.display().to_string()));
        let matrix = (matrix != IDENTITY).then_some(matrix);
        Self {
            file,
            volume: None,
            t: *t,
            c,
            z: *z,
            y,
            x,
            matrix,
            channels,
            shape: placed.shape,
            done,
        }
    }
}

fn channel_names(
    cx: Context,
    scheme: &Scheme,
    volume: &Volume,
    plans: &[plan::SectionPlan],
) -> Result<Vec<Option<String>>> {
    let mut names = volume.channel_names();
    for (c, sighting) in plan::sightings(cx, scheme, volume, plans)? {
        let Ok(c) = usize::try_from(c) else { continue };
        names.resize(names.len().max(c + 1), None);
        names[c] = sighting.given.name.or(names[c].take()).or(sighting.found.name);
    }
    Ok(names)
}
