//! Each section's list of tiles, which says what its pixels are, and what writers compete for.
//!
//! The records lie inside level 0's directory, where no reader looks for members of a group. They
//! count from the array's origin, so they survive a translation. A *page* holds 256 sections. A long
//! list is an object of its own that never changes, so an arrival costs its own list and one page.

mod contents;
mod copy;
mod failures;
mod found;
mod mark;
mod page;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use crate::stamp::{Stamp, checksum};
use ambizarr::internal::parallel;
use ambizarr::{Array, ErrorKind, Region, Result};
pub(crate) use contents::{ChannelLabel, Contents, Placed, Recorded, Superseded, hash, is_default};
pub(crate) use copy::{PublicNames, Settled, public_name};
pub use failures::FailedFile;
pub use found::Unmatched;
pub(crate) use found::{
    Brightness, Lean, Methods, Move, Pose, SectionFindings, SectionMatch, TileFindings,
};
pub(crate) use mark::{Extent, Mark, dead_marks, live_marks};
use page::{Entry, Pages};
pub(crate) use page::{PageAt, SECTIONS_PER_PAGE};

use crate::roles::{Roles, SectionAt};

pub(crate) type Sections = BTreeMap<SectionAt, Recorded>;

/// The records of a volume.
pub(crate) struct Records<'a> {
    pages: Pages<'a>,
    roles: Roles,
    /// In t, c, z, y and x.
    origin: [i64; 5],
    names: Option<&'a PublicNames>,
}

/// What a page says of a section, without its list.
pub(crate) struct State {
    pub is_drawn: bool,
    pub is_blank: bool,
    pub is_unmatched: bool,
}

/// What a writer means a section to become.
pub(crate) struct Claim<'a> {
    pub at: SectionAt,
    /// What it was when the writer looked.
    pub before: Option<&'a Recorded>,
    pub contents: Contents,
}

impl<'a> Records<'a> {
    pub fn new(base: &'a Array, roles: Roles) -> Self {
        Self { pages: Pages(base.store()), origin: roles.five(&base.origin()), roles, names: None }
    }

    /// A section's page, and its z as that has it.
    fn locate(&self, [t, z]: SectionAt) -> (PageAt, i64) {
        let z = z.saturating_sub(self.origin[2]);
        (PageAt::of(t.saturating_sub(self.origin[0]), z), z)
    }

    fn section_at(&self, page: PageAt, z: i64) -> SectionAt {
        [page.t.saturating_add(self.origin[0]), z.saturating_add(self.origin[2])]
    }

    fn shift(&self, sign: i64) -> [i64; 3] {
        [1, 3, 4].map(|axis| sign * self.origin[axis])
    }

    fn entry(&self, contents: &Contents, is_drawn: bool) -> Entry {
        Entry::new(contents.clone().shifted(self.shift(-1)), is_drawn)
    }

    /// The sections of a page that `wanted` picks.
    fn read(&self, page: PageAt, wanted: impl Fn(SectionAt, &Entry) -> bool) -> Result<Sections> {
        let entries = self.pages.read(page, |z, entry| wanted(self.section_at(page, z), entry))?;
        let recorded = |(z, id, is_drawn, mut contents): (_, _, _, Contents)| {
            self.names.iter().for_each(|names| names.restore(&mut contents));
            (
                self.section_at(page, z),
                Recorded { id, is_drawn, contents: contents.shifted(self.shift(1)) },
            )
        };
        Ok(entries.into_iter().map(recorded).collect())
    }

    /// These sections, and those of their neighbours that cost nothing more to read.
    pub fn load(&self, sections: impl IntoIterator<Item = SectionAt>) -> Result<Sections> {
        let wanted: BTreeSet<_> = sections.into_iter().collect();
        let pages: BTreeSet<_> = wanted.iter().map(|&at| self.locate(at).0).collect();
        let read = |page| self.read(page, |at, entry| entry.is_inline() || wanted.contains(&at));
        Ok(parallel::map(8, pages.into_iter(), read)?.into_iter().flatten().collect())
    }

    /// The pages that are stored. A web server cannot be listed, and shows none.
    pub fn pages(&self) -> Result<Vec<PageAt>> {
        match self.pages.all() {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(Vec::new()),
            pages => pages,
        }
    }

    /// Every section of a page.
    pub fn page(&self, page: PageAt) -> Result<Sections> {
        self.read(page, |_, _| true)
    }

    /// The state of every section. No long list is read.
    pub fn states(&self) -> Result<BTreeMap<SectionAt, State>> {
        let read = |page| {
            let state = |(z, entry): (_, Entry)| {
                (
                    self.section_at(page, z),
                    State {
                        is_drawn: entry.is_drawn,
                        is_blank: entry.is_blank(),
                        is_unmatched: entry.is_unmatched,
                    },
                )
            };
            Ok(Vec::from_iter(self.pages.entries(page)?.into_iter().map(state)))
        };
        Ok(parallel::map(8, self.pages()?.into_iter(), read)?.into_iter().flatten().collect())
    }

    /// Visits every section that `wanted` picks, given whether it is drawn, a page at a time.
    pub fn scan(
        &self,
        wanted: impl Fn(SectionAt, bool) -> bool,
        mut visit: impl FnMut(Sections) -> Result<()>,
    ) -> Result<()> {
        self.pages()?
            .into_iter()
            .try_for_each(|page| visit(self.read(page, |at, entry| wanted(at, entry.is_drawn))?))
    }

    /// Records the new lists, as not yet drawn. If another writer has changed one of these sections
    /// meanwhile, records none and gives false.
    pub fn claim(&self, claims: &[Claim]) -> Result<bool> {
        let entries: Vec<_> =
            claims.iter().map(|claim| self.entry(&claim.contents, false)).collect();
        for (page, members) in &self.by_page(claims.iter().map(|claim| claim.at)) {
            let is_ours = self.pages.edit(*page, |stored| {
                // A concurrent writer with the very same list draws the very same pixels.
                let is_free = members.iter().all(|&(z, at)| {
                    let id = stored.get(&z).map(|entry| entry.id);
                    id == claims[at].before.map(|before| before.id) || id == Some(entries[at].id)
                });
                stored.extend(
                    members.iter().filter(|_| is_free).map(|&(z, at)| (z, entries[at].clone())),
                );
                Ok(is_free)
            })?;
            if !is_ours {
                return self.withdraw_before(Some(*page), claims).map(|()| false);
            }
        }
        Ok(true)
    }

    /// Puts back what was on record before these claims, where they still stand.
    pub fn withdraw(&self, claims: &[Claim]) -> Result<()> {
        self.withdraw_before(None, claims)
    }

    fn withdraw_before(&self, end: Option<PageAt>, claims: &[Claim]) -> Result<()> {
        let pages = self.by_page(claims.iter().map(|claim| claim.at)).into_iter();
        for (page, members) in pages.take_while(|own| Some(own.0) != end) {
            self.pages.edit(page, |stored| {
                for &(z, at) in &members {
                    let id = self.entry(&claims[at].contents, false).id;
                    if stored.get(&z).is_some_and(|entry| entry.id == id && !entry.is_drawn) {
                        stored.remove(&z);
                        let before = claims[at].before;
                        stored.extend(before.map(|own| {
                            (z, self.entry(&own.contents, own.is_drawn).with_id(own.id))
                        }));
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Records that these claims are drawn, with the checksums and probes that they now have. Gives
    /// the sections whose list is another by now.
    pub fn confirm(&self, claims: &[Claim]) -> Result<Vec<SectionAt>> {
        let confirm = |(page, members): (PageAt, Vec<(i64, usize)>)| {
            self.pages.edit(page, |stored| {
                let mut overtaken = Vec::new();
                for (z, claim) in members.iter().map(|&(z, at)| (z, &claims[at])) {
                    let mut contents = claim.contents.clone();
                    contents.settle();
                    let (entry, id) =
                        (self.entry(&contents, true), stored.get(&z).map(|own| own.id));
                    // A writer with the same list may have withdrawn the claim that we shared.
                    if id == Some(entry.id) || id == claim.before.map(|before| before.id) {
                        stored.insert(z, entry);
                    } else {
                        overtaken.push(claim.at);
                    }
                }
                Ok(overtaken)
            })
        };
        let pages = self.by_page(claims.iter().map(|claim| claim.at));
        Ok(parallel::map(8, pages.into_iter(), confirm)?.concat())
    }

    /// The sections that are claimed and not drawn.
    pub fn undrawn(&self) -> Result<Sections> {
        let mut undrawn = Sections::new();
        self.scan(
            |_, is_drawn| !is_drawn,
            |page| {
                undrawn.extend(page);
                Ok(())
            },
        )?;
        Ok(undrawn)
    }

    /// For each page, the z that it knows each of these sections by, and that section's number.
    fn by_page(
        &self,
        sections: impl Iterator<Item = SectionAt>,
    ) -> BTreeMap<PageAt, Vec<(i64, usize)>> {
        let mut pages = BTreeMap::<_, Vec<_>>::new();
        for (number, (page, z)) in sections.map(|at| self.locate(at)).enumerate() {
            pages.entry(page).or_default().push((z, number));
        }
        pages
    }

    /// Notes that only `kept` is left of `bounds`, so that what was cut can be ingested again.
    pub fn trim(&self, bounds: &Region, kept: &Region) -> Result<()> {
        for page in self.pages.all()? {
            self.pages.edit(page, |stored| {
                for (z, entry) in std::mem::take(stored) {
                    let at = self.section_at(page, z);
                    let entry = match (self.roles.within(bounds, at), self.roles.within(kept, at)) {
                        (before, after) if before == after => entry,
                        (_, None) => continue,
                        (_, Some(kept)) => {
                            let contents = self.pages.contents(&entry)?.shifted(self.shift(1));
                            self.entry(&contents.trimmed(&kept), entry.is_drawn)
                        }
                    };
                    stored.insert(z, entry);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// The tiles that may have put data into `region`, which is made of whole objects, in order.
    pub fn tiles_within(&self, region: &Region) -> Result<Vec<(SectionAt, Placed)>> {
        let mut tiles = Vec::new();
        self.scan(
            |at, _| self.roles.within(region, at).is_some(),
            |sections| {
                for (at, Recorded { contents, .. }) in sections {
                    let Some(part) = self.roles.within(region, at) else { continue };
                    if contents.may_have_data_in(&part) {
                        let own = contents.tiles.into_iter().filter(|tile| tile.overlaps(&part));
                        tiles.extend(own.map(|tile| (at, tile)));
                    }
                }
                Ok(())
            },
        )?;
        Ok(tiles)
    }

    /// The files of those tiles.
    pub fn files_within(&self, region: &Region) -> Result<Vec<String>> {
        Ok(files_of(&self.tiles_within(region)?))
    }
}

/// The names of these tiles' files, each once.
pub(crate) fn files_of(tiles: &[(SectionAt, Placed)]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    tiles.iter().map(|own| &own.1.file).filter(|&file| seen.insert(file)).cloned().collect()
}
