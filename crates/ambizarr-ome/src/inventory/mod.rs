//! What a volume has stored, however it was written: which planes, how far each reaches, and which
//! objects of level 0 hold them.
//!
//! Zarr reads zero, missing and lost alike. Here a plane of zeros is listed though it has no object,
//! a missing plane is not listed, and a lost object is listed though it is absent.
//!
//! 1. A writer stores its pixels, then records them, and then computes the pyramid, which weighs
//!    planes by this record. So a kill can leave data that is not listed, and a repair lists it.
//! 2. An object that is listed is deleted only by a trim, which takes it off the list first.
//! 3. A write changes the pages of its own sections, each under a swap. Its cost does not grow with
//!    the volume, and the result does not depend on the order of writers.
//!
//! Earlier releases kept no inventory. A page that is absent is worked out from the ingest's records.

mod objects;
mod page;
mod update;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use ambizarr::internal::expect_objects;
use ambizarr::internal::parallel;
use ambizarr::{Array, Error, ErrorKind, Region, Remedy, Result};
use page::Page;
pub(crate) use page::{Area, Plane};
pub(crate) use update::Update;

use crate::provenance::{PageAt, Records, SECTIONS_PER_PAGE};
use crate::roles::{Roles, one};

const DIRECTORY: &str = "ambizarr-ingest/stored";
/// With more pages than this to look at, listing those that exist is likely to be quicker.
const FEW_PAGES: u64 = 32;
/// How many pages are read or changed at once.
const CONCURRENCY: usize = 8;

/// A plane's t, c and z.
pub(crate) type PlaneAt = [i64; 3];
pub(crate) type Planes = BTreeMap<PlaneAt, Plane>;

/// The inventory of a level 0. A handle and its clones read each page once, and keep what they saw.
#[derive(Clone)]
pub(crate) struct Inventory {
    base: Array,
    pub roles: Roles,
    /// In t, c, z, y and x.
    origin: [i64; 5],
    blanked: Blanked,
    /// What the pages are shown with, although it is not yet recorded.
    coming: Option<Arc<Update>>,
    seen: Arc<RwLock<Seen>>,
}

/// Gives the numbers of those absent cells of a level 0 that an earlier release deleted for being
/// blank. Only the volume can tell, from its level 1.
type Blanked = fn(&Array, &[Region]) -> Result<Vec<usize>>;

#[derive(Default)]
struct Seen {
    pages: HashMap<PageAt, Arc<Page>>,
    listed: Option<Arc<[PageAt]>>,
}

impl Inventory {
    pub fn new(base: &Array, roles: Roles, blanked: Blanked) -> Self {
        let (base, origin) = (expect_objects(base.clone(), None), roles.five(&base.origin()));
        Self { base, roles, origin, blanked, coming: None, seen: Arc::default() }
    }

    /// A handle that reads the pages again.
    pub fn afresh(&self) -> Self {
        Self { coming: None, seen: Arc::default(), ..self.clone() }
    }

    /// The inventory as it will be once `update` is recorded.
    pub fn after(&self, update: &Update) -> Self {
        Self { coming: Some(Arc::new(update.clone())), ..self.afresh() }
    }

    /// Whether any page is stored.
    pub fn exists(&self) -> Result<bool> {
        let store = self.base.store();
        Ok(!store.is_unlisted() && !store.names(DIRECTORY)?.is_empty())
    }

    /// The planes that reach into `region`, cut to it.
    pub fn planes(&self, region: &Region) -> Result<Planes> {
        let ([_, channels, zs], area) = (self.roles.leading(region), Area::of(region));
        let mut planes = Planes::new();
        for (t, page) in self.load(region)? {
            let inside =
                page.planes.iter().filter(|([c, z], _)| channels.contains(c) && zs.contains(z));
            planes.extend(inside.filter_map(|(&[c, z], own)| Some(([t, c, z], own.within(area)?))));
        }
        Ok(planes)
    }

    /// The area of each plane of one time and channel, in a range of z.
    pub fn areas(&self, t: i64, c: i64, zs: Range<i64>) -> Result<Vec<Area>> {
        let mut areas = Vec::new();
        for at in self.pages_within(one(t), zs.clone())? {
            let page = self.page(at)?;
            areas.extend(
                page.planes.range([c, zs.start]..[c, zs.end]).filter_map(|own| own.1.area()),
            );
        }
        Ok(areas)
    }

    /// The parts of `region` in which this handle and `other` see different planes.
    pub fn differences(&self, other: &Self, region: &Region) -> Result<Vec<Region>> {
        let both = [self.planes(region)?, other.planes(region)?];
        let mut differences = Vec::new();
        for &at in both[0].keys().chain(both[1].keys().filter(|at| !both[0].contains_key(*at))) {
            differences.extend(self.between(at, both.each_ref().map(|own| own.get(&at)?.area()))?);
        }
        Ok(differences)
    }

    /// The parts of a plane that lie in just one of two areas.
    fn between(&self, at: PlaneAt, areas: [Option<Area>; 2]) -> Result<Vec<Region>> {
        Ok(match areas {
            [old, new] if old == new => Vec::new(),
            [Some(old), Some(new)] => {
                let (old, new) = (self.region(at, old)?, self.region(at, new)?);
                [old.minus(&new), new.minus(&old)].concat()
            }
            [old, new] => Vec::from_iter(old.or(new).map(|own| self.region(at, own)).transpose()?),
        })
    }

    /// Level 0's region for an area of a plane.
    pub fn region(&self, [t, c, z]: PlaneAt, area: Area) -> Result<Region> {
        let [y, x] = area.ranges();
        self.roles.region([t, z], &Region::new([one(c), y, x])?)
    }

    /// Each plane that `region` reaches, stored or not, in C order if times come before channels.
    pub fn places(&self, region: &Region) -> impl Iterator<Item = PlaneAt> + use<> {
        let [ts, channels, zs] = self.roles.leading(region);
        let pairs = ts.flat_map(move |t| channels.clone().map(move |c| [t, c]));
        pairs.flat_map(move |[t, c]| zs.clone().map(move |z| [t, c, z]))
    }

    /// Deletes every page.
    pub fn remove(&self) -> Result<()> {
        let names = self.base.store().names(DIRECTORY)?;
        self.base.store().delete_many(names.iter().map(|name| format!("{DIRECTORY}/{name}")))
    }

    fn locate(&self, t: i64, z: i64) -> PageAt {
        PageAt::of(t.saturating_sub(self.origin[0]), z.saturating_sub(self.origin[2]))
    }

    /// The time of a page, and its range of z.
    fn span(&self, page: PageAt) -> (i64, Range<i64>) {
        let first = page.number.saturating_mul(SECTIONS_PER_PAGE).saturating_add(self.origin[2]);
        (page.t.saturating_add(self.origin[0]), first..first.saturating_add(SECTIONS_PER_PAGE))
    }

    /// Every page of these times and sections, stored or not.
    fn all_pages(&self, ts: Range<i64>, zs: Range<i64>) -> impl Iterator<Item = PageAt> + use<> {
        let (first, last) = (self.locate(ts.start, zs.start), self.locate(ts.end - 1, zs.end - 1));
        (first.t..=last.t)
            .flat_map(move |t| (first.number..=last.number).map(move |number| PageAt { t, number }))
    }

    /// Pages that include all that are stored for these times and sections.
    fn pages_within(&self, ts: Range<i64>, zs: Range<i64>) -> Result<Vec<PageAt>> {
        if ts.is_empty() || zs.is_empty() {
            return Ok(Vec::new());
        }
        let layers = zs.end.abs_diff(zs.start) / SECTIONS_PER_PAGE as u64 + 1;
        if layers.saturating_mul(ts.end.abs_diff(ts.start)) <= FEW_PAGES {
            return Ok(self.all_pages(ts, zs).collect());
        }
        let (first, last) = (self.locate(ts.start, zs.start), self.locate(ts.end - 1, zs.end - 1));
        let is_inside = |page: &PageAt| {
            (first.t..=last.t).contains(&page.t)
                && (first.number..=last.number).contains(&page.number)
        };
        Ok(self.listed()?.iter().copied().filter(is_inside).collect())
    }

    /// Every thread that computes a level asks for each chunk, so readers do not exclude each other.
    fn seen(&self) -> RwLockReadGuard<'_, Seen> {
        self.seen.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn seen_mut(&self) -> RwLockWriteGuard<'_, Seen> {
        self.seen.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn listed(&self) -> Result<Arc<[PageAt]>> {
        if let Some(listed) = self.seen().listed.clone() {
            return Ok(listed);
        }
        let store = self.base.store();
        let mut pages: Vec<_> = if store.is_unlisted() {
            let [ts, _, zs] = self.roles.leading(self.base.bounds());
            self.all_pages(ts, zs).collect()
        } else {
            let own = store.names(DIRECTORY)?.into_iter().filter_map(|name| PageAt::parse(&name));
            own.chain(self.records().pages()?).collect()
        };
        pages.extend(self.coming.iter().flat_map(|update| update.pages(self)));
        pages.sort_unstable();
        pages.dedup();
        Ok(self.seen_mut().listed.get_or_insert(pages.into()).clone())
    }

    /// The pages of a region, each with its time.
    fn load(&self, region: &Region) -> Result<Vec<(i64, Arc<Page>)>> {
        let [ts, _, zs] = self.roles.leading(region);
        let pages = self.pages_within(ts, zs)?.into_iter();
        parallel::map(CONCURRENCY, pages, |at| Ok((self.span(at).0, self.page(at)?)))
    }

    fn page(&self, at: PageAt) -> Result<Arc<Page>> {
        if let Some(page) = self.seen().pages.get(&at) {
            return Ok(page.clone());
        }
        let (store, key) = (self.base.store(), at.key(DIRECTORY));
        let mut page = match store.get(&key)? {
            Some(bytes) => {
                self.parse(&bytes).map_err(|error| error.at(format_args!("{store}/{key}")))?
            }
            None => self.derive(at)?,
        };
        self.coming.iter().try_for_each(|update| update.apply(self, at, &mut page).map(drop))?;
        Ok(self.seen_mut().pages.entry(at).or_insert(Arc::new(page)).clone())
    }

    fn parse(&self, bytes: &[u8]) -> Result<Page> {
        Page::parse(bytes, self.origin).map_err(|error: Error| match error.kind() {
            ErrorKind::Corrupt => {
                let volume = self.base.store().parent().map(|(volume, _)| Remedy::repair(volume));
                error.suggest("delete it, and have {} list what is stored", volume)
            }
            _ => error,
        })
    }

    fn records(&self) -> Records<'_> {
        Records::new(&self.base, self.roles.clone())
    }

    /// What the ingest's records say of a page that is not stored.
    fn derive(&self, at: PageAt) -> Result<Page> {
        let mut page = Page::default();
        for (section @ [_, z], recorded) in self.records().page(at)? {
            let Some(bounds) = self.roles.within(self.base.bounds(), section) else { continue };
            for tile in recorded.contents.tiles.iter().filter(|tile| !tile.is_fresh) {
                let Some(part) = tile.bounds()?.intersection(&bounds) else { continue };
                for c in part.range(0) {
                    let drawn = &mut page.planes.entry([c, z]).or_default().drawn;
                    *drawn = Area::around(drawn.iter().copied().chain([Area::of(&part)]));
                }
            }
            for probe in &recorded.contents.probes {
                let element = self.roles.region(section, &Region::new(probe.map(one))?)?;
                let (own, object) = self.object_at(&element);
                page.objects.extend((own == at).then_some(object));
            }
        }
        Ok(Page { objects: self.vouched(self.span(at).0, page.objects)?, ..page })
    }

    /// Stores the pages of these regions that have so far only been worked out.
    pub fn store_pages(&self, regions: &[Region]) -> Result<()> {
        let mut pages = BTreeSet::new();
        for region in regions.iter().filter(|region| !region.is_empty()) {
            let [ts, _, zs] = self.roles.leading(&self.base.round_to_objects(region));
            pages.extend(self.pages_within(ts, zs)?);
        }
        self.edit(pages, |_, _| Ok(())).map(drop)
    }

    /// Changes pages as they are stored now. Gives what the last call of `change` gave for each.
    fn edit<T: Send>(
        &self,
        pages: impl IntoIterator<Item = PageAt>,
        change: impl Fn(PageAt, &mut Page) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        parallel::map(CONCURRENCY, Vec::from_iter(pages).into_iter(), |at| {
            let mut answer = None;
            self.base.store().update(&at.key(DIRECTORY), |stored| {
                let before = stored.map_or_else(|| self.derive(at), |bytes| self.parse(bytes))?;
                let mut page = before.clone();
                answer = Some(change(at, &mut page)?);
                // A page that was only worked out must be stored before the ingest's records move on.
                let is_due = page != before || (stored.is_none() && page != Page::default());
                Ok(is_due.then(|| page.print(self.origin)))
            })?;
            Ok(answer.expect("an update that succeeds has asked"))
        })
    }
}
