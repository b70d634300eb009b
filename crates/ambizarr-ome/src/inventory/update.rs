//! Changing the inventory: for a write, a trim, a copy, or another tool's image.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};

use ambizarr::{Region, Result};

use super::{Area, Inventory, Page, Plane, PlaneAt, Planes};
use crate::provenance::{PageAt, Placed};
use crate::roles::SectionAt;

/// What one write means for the inventory.
#[derive(Clone)]
pub(crate) struct Update {
    /// Regions of level 0 that hold all that the write changes.
    pub regions: Vec<Region>,
    /// For an ingest, the box in c, y and x of each tile that its sections now have, and whether the
    /// tile is new. Any other write has stored all of its regions.
    sections: Option<BTreeMap<SectionAt, Vec<(Region, bool)>>>,
    when: u64,
    /// Regions whose weights an earlier try at this write may have changed.
    stale: Vec<Region>,
}

impl Update {
    /// A write of these regions.
    pub fn written(mut regions: Vec<Region>) -> Self {
        regions.retain(|region| !region.is_empty());
        let when = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
        Self { regions, sections: None, when, stale: Vec::new() }
    }

    /// An ingest's write within these regions, after which its sections have these tiles.
    pub fn drawn<'t>(
        inventory: &Inventory,
        regions: Vec<Region>,
        sections: impl IntoIterator<Item = (SectionAt, Vec<&'t Placed>)>,
    ) -> Result<Self> {
        let mut boxes = BTreeMap::<_, Vec<_>>::new();
        for (at, tiles) in sections {
            let (bounds, own) =
                (inventory.roles.within(inventory.base.bounds(), at), boxes.entry(at).or_default());
            for tile in tiles {
                let whole = tile.bounds()?;
                let is_clipped = (tile.is_cut && !tile.is_fresh) || tile.channels.is_none();
                let part = match is_clipped {
                    true => bounds.as_ref().and_then(|bounds| whole.intersection(bounds)),
                    false => Some(whole).filter(|whole| !whole.is_empty()),
                };
                own.extend(part.map(|part| (part, tile.is_fresh)));
            }
        }
        Ok(Self { sections: Some(boxes), ..Self::written(regions) })
    }

    /// Several writes of one kind, as one.
    pub fn together<'u>(updates: impl IntoIterator<Item = &'u Self>) -> Self {
        let mut all = Self::written(Vec::new());
        for Self { regions, sections, stale, .. } in updates.into_iter().cloned() {
            all.regions.extend(regions);
            all.stale.extend(stale);
            sections.into_iter().for_each(|own| all.sections.get_or_insert_default().extend(own));
        }
        all
    }

    pub fn with_stale(self, stale: Vec<Region>) -> Self {
        Self { stale, ..self }
    }

    /// The pages whose planes it changes.
    pub(super) fn pages(&self, inventory: &Inventory) -> BTreeSet<PageAt> {
        match &self.sections {
            Some(sections) => sections.keys().map(|&[t, z]| inventory.locate(t, z)).collect(),
            None => (self.regions.iter().map(|region| inventory.roles.leading(region)))
                .flat_map(|[ts, _, zs]| inventory.all_pages(ts, zs))
                .collect(),
        }
    }

    /// Changes a page's planes. Gives the parts that a plane has gained or given up, other than by
    /// being written there.
    pub(super) fn apply(
        &self,
        inventory: &Inventory,
        at: PageAt,
        page: &mut Page,
    ) -> Result<Vec<Region>> {
        let (t, zs) = inventory.span(at);
        // For each plane, its boxes and whether each is new.
        let mut parts = BTreeMap::<[i64; 2], Vec<(Area, bool)>>::new();
        match &self.sections {
            Some(sections) => {
                for (&[_, z], tiles) in sections.range([t, zs.start]..[t, zs.end]) {
                    let earlier = page.planes.keys().filter(|at| at[1] == z);
                    parts.extend(earlier.map(|&at| (at, Vec::new())));
                    for (tile, is_new) in tiles {
                        let part = (Area::of(tile), *is_new);
                        tile.range(0).for_each(|c| parts.entry([c, z]).or_default().push(part));
                    }
                }
            }
            None => {
                for region in &self.regions {
                    let [ts, channels, own] = inventory.roles.leading(region);
                    for c in channels.filter(|_| ts.contains(&t)) {
                        for z in own.start.max(zs.start)..own.end.min(zs.end) {
                            parts.entry([c, z]).or_default().push((Area::of(region), true));
                        }
                    }
                }
            }
        }
        let mut changed = Vec::new();
        for ([c, z], parts) in parts {
            let mut plane = page.planes.remove(&[c, z]).unwrap_or_default();
            let (before, areas) = (plane.area(), parts.iter().map(|part| part.0));
            match self.sections {
                Some(_) => plane.drawn = Area::around(areas),
                None => plane.written = Area::around(areas.chain(plane.written)),
            }
            if parts.iter().any(|part| part.1) {
                (plane.when, plane.is_assumed) = (Some(self.when), false);
            }
            page.planes.extend(plane.area().map(|_| ([c, z], plane)));
            let is_written = |own: Area| {
                parts.iter().any(|part| part.1 && part.0.intersection(own) == Some(own))
            };
            let between = inventory.between([t, c, z], [before, plane.area()])?;
            changed.extend(between.into_iter().filter(|own| !is_written(Area::of(own))));
        }
        Ok(changed)
    }
}

impl Inventory {
    /// Records a write whose pixels are stored. Gives the regions, beside the write's own, in which
    /// the pyramid now weighs a plane differently.
    pub fn record(&self, update: &Update) -> Result<Vec<Region>> {
        let (before, cells) = (self.afresh(), self.cells(&update.regions));
        let mut gone = Vec::new();
        let [there, absent] = self.look_for(cells)?;
        for cell in absent {
            // A lost object that has been written anew with nothing but fill is lost no longer.
            if before.lists(&cell)? && !self.base.has_object_at(&cell)? {
                gone.push(cell);
            }
        }
        let (there, gone) = (self.by_page(&there), self.by_page(&gone));
        let mut pages = update.pages(self);
        pages.extend(there.keys().chain(gone.keys()));
        let changed = self.edit(pages, |at, page| {
            page.objects.extend(there.get(&at).into_iter().flatten());
            page.objects.retain(|object| gone.get(&at).is_none_or(|gone| !gone.contains(object)));
            update.apply(self, at, page)
        })?;
        Ok([changed.concat(), update.stale.clone()].concat())
    }

    /// Forgets all that lies outside `kept`, before a trim clears it. An object that the cut goes
    /// through may then be deleted, so it is forgotten too, unless it is lost. Gives those objects.
    pub fn trim(&self, kept: &Region) -> Result<Vec<Region>> {
        let ([ts, channels, zs], area) = (self.roles.leading(kept), Area::of(kept));
        let cut = self.base.bounds().minus(kept);
        let mut pages = BTreeSet::new();
        for part in &cut {
            let [ts, _, zs] = self.roles.leading(&self.base.round_to_objects(part));
            pages.extend(self.pages_within(ts, zs)?);
        }
        let across = self.edit(pages, |at, page| {
            let (t, mut across) = (self.span(at).0, Vec::new());
            let keep = |([c, z], plane): ([i64; 2], Plane)| {
                let is_kept = ts.contains(&t) && channels.contains(&c) && zs.contains(&z);
                Some(([c, z], plane.within(area).filter(|_| is_kept)?))
            };
            page.planes = std::mem::take(&mut page.planes).into_iter().filter_map(keep).collect();
            for object in std::mem::take(&mut page.objects) {
                let span = self.object_span(t, object)?;
                match span.intersection(kept) {
                    None => {}
                    Some(part) if part != span && self.base.has_object_at(&span)? => {
                        across.push(span)
                    }
                    Some(_) => _ = page.objects.insert(object),
                }
            }
            Ok(across)
        })?;
        Ok(across.concat())
    }

    /// Lists these planes, in place of what is listed for them.
    pub fn insert(&self, planes: impl IntoIterator<Item = (PlaneAt, Plane)>) -> Result<()> {
        self.add(planes, |old, new| *old = new)
    }

    /// Lists these planes as written over all of the bounds, at a time that is not known.
    pub fn widen(&self, places: impl IntoIterator<Item = PlaneAt>, is_assumed: bool) -> Result<()> {
        let whole =
            Plane { written: Some(Area::of(self.base.bounds())), is_assumed, ..Plane::default() };
        self.add(places.into_iter().map(|at| (at, whole)), |old, new| {
            old.is_assumed = new.is_assumed && (old.is_assumed || old.area().is_none());
            old.written = Area::around(old.written.into_iter().chain(new.written));
        })
    }

    fn add(
        &self,
        planes: impl IntoIterator<Item = (PlaneAt, Plane)>,
        join: impl Fn(&mut Plane, Plane) + Sync,
    ) -> Result<()> {
        let mut pages = BTreeMap::<_, Planes>::new();
        for (at, plane) in planes {
            pages.entry(self.locate(at[0], at[2])).or_default().insert(at, plane);
        }
        let add = |at, page: &mut Page| {
            for (&[_, c, z], &plane) in &pages[&at] {
                join(page.planes.entry([c, z]).or_default(), plane);
            }
            Ok(())
        };
        self.edit(pages.keys().copied(), add).map(drop)
    }
}
