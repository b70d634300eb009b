//! Saying what an ingest would do.

use std::collections::{BTreeMap, HashSet};

use ambizarr::{Change, Result, Store};
use serde_json::{Value, json};

use super::Ingest;
use super::create::hull;
use super::run::Run;
use super::tasks::windows;
use super::tile::Tile;
use crate::placement::IDENTITY;

impl Ingest {
    /// Checks all that [`run`](Self::run) checks first, and writes nothing. Gives what
    /// `--dry-run --json` prints: the `images` with their places, the `volume` as it would be,
    /// and how many `tasks` a cluster would draw it in.
    pub fn dry_run(&self, store: &Store) -> Result<Value> {
        let mut run = Run::start(self, store, true)?;
        let sources = run.all_sources()?;
        let files = run.open(sources)?;
        let placed = run.place(&files)?;
        let plan = run.plan(placed)?;
        let first = plan
            .placed
            .tiles
            .first()
            .ok_or_else(|| ambizarr::error!(InvalidInput, "none of the files could be read"))?;
        run.check_channels(&plan)?;
        let exists = run.volume.is_some();
        let volume = match run.volume.clone() {
            Some(volume) => volume,
            None => {
                run.check_new_form(&plan)
                    .and_then(|()| run.create(&Store::memory(), &plan, first, true))?
                    .0
            }
        };
        let base = &volume.levels()[0];
        let (mut bounds, mut form) = (base.bounds().clone(), base.form());
        if let Some(hull) = hull(&volume, &plan)? {
            let outcome = volume.check(&Change::cover(&hull).form(self.options.form))?;
            // An empty volume that need not start at 0 moves to its first data.
            let fits = bounds.is_empty()
                && !matches!(form, ambizarr::Form::Plain | ambizarr::Form::OffsetKeys);
            (bounds, form) = (if fits { hull } else { outcome.after }, outcome.form_after);
        }
        let mut layers = BTreeMap::<_, Vec<_>>::new();
        for drawing in &plan.drawings {
            layers.entry(volume.layer_of(drawing.at)?).or_default().push(drawing);
        }
        let tasks = layers.values().map(|layer| Ok(windows(&volume, layer, layers.len())?.len()));
        let tasks = tasks.sum::<Result<usize>>()?;
        let mut names = volume.channel_names();
        for (c, sighting) in
            run.sightings(&volume, plan.drawings.iter())?.into_iter().filter(|own| own.0 >= 0)
        {
            names.resize(names.len().max(c as usize + 1), None);
            names[c as usize] =
                sighting.given.name.or(names[c as usize].take()).or(sighting.found.name);
        }
        let fresh = plan.drawings.iter().flat_map(|own| {
            own.list
                .slots
                .iter()
                .filter(|slot| slot.placed.is_fresh)
                .filter_map(move |slot| Some(&own.request.tiles[slot.brought?]))
        });
        let key = |tile: &Tile| (tile.at, tile.row, tile.path.clone());
        let fresh: HashSet<_> = fresh.map(key).collect();
        let image = |tile: &Tile| {
            let ([y, x], matrix) =
                (tile.placed.placement.position(), tile.placed.placement.matrix());
            json!({
                "file": tile.path.to_string_lossy(),
                "t": tile.at[0],
                "c": tile.placed.channels.map(|own| own.0),
                "z": tile.at[1],
                "y": y,
                "x": x,
                "matrix": (matrix != IDENTITY).then_some(matrix),
                "channels": tile.placed.channels.map(|own| own.1),
                "shape": tile.placed.shape,
                "done": !fresh.contains(&key(tile)),
            })
        };
        Ok(json!({
            "images": plan.placed.tiles.iter().map(image).collect::<Value>(),
            "tasks": tasks,
        "volume": {
                "exists": exists,
                "axes": volume.axis_names(),
                "dtype": base.dtype().to_string(),
                "lower": bounds.lower(),
                "upper": bounds.upper(),
                "shape": bounds.shape(),
                "form": form.to_string(),
                "chunks": base.chunks(),
                "shards": base.shards(),
                "voxel_size": volume.voxel_size(),
                "unit": volume.unit(),
                "channel_names": names,
            },
        }))
    }
}
