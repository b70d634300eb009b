//! The records that a copy of a volume gets.
//!
//! A copy is not made in one instant, and a writer may be at work on its source:
//!
//! 1. Take every record, before any pixel is read.
//! 2. Copy the pixels.
//! 3. Read the records again. A tile is settled if it was drawn in step 1 and is unchanged now. The
//!    copy claims only those, and the boxes of all other tiles are cleared in it.
//!
//! That is right for tiles that are new. Where a stored tile is being replaced, the copy could hold
//! neither the old pixels nor the new, and is refused.
//!
//! A copy is made to be handed on, so its records name no folder of the machine that ingested.

use std::collections::{BTreeSet, HashMap};

use ambizarr::{Region, Result, ensure};

use super::{Contents, Placed, Recorded, Records, Sections};
use crate::roles::{SectionAt, describe, holds};

/// What a copy may claim, and what it must not hold.
pub(crate) struct Settled {
    pub sections: Vec<(SectionAt, Contents)>,
    /// For each section that was being drawn, the boxes of level 0 whose pixels may be torn.
    pub torn: Vec<Vec<Region>>,
}

/// The names of an ingest's files that a copy would not publish, by their [`public_name`].
#[derive(Clone, Debug, Default)]
pub(crate) struct PublicNames(HashMap<String, String>);

impl PublicNames {
    pub fn add(&mut self, name: &str) {
        let public = public_name(name);
        if public != name {
            self.0.insert(public, name.to_owned());
        }
    }

    /// Gives the tiles of a copy's record the names that the ingest has for them.
    pub fn restore(&self, contents: &mut Contents) {
        for tile in contents.tiles.iter_mut().chain(&mut contents.erased) {
            if let Some(name) = self.0.get(&tile.file) {
                tile.file.clone_from(name);
            }
        }
    }
}

impl<'a> Records<'a> {
    /// These records, read with the `names` that a copy has left out of them.
    pub fn knowing(self, names: &'a PublicNames) -> Self {
        Self { names: Some(names), ..self }
    }

    /// Every section's record as it is now.
    pub fn snapshot(&self) -> Result<Sections> {
        let mut all = Sections::new();
        self.scan(
            |_, _| true,
            |page| {
                all.extend(page);
                Ok(())
            },
        )?;
        Ok(all)
    }

    /// The same, for a copy of `kept`. Refuses if a tile there is being replaced.
    pub fn snapshot_for_copy(&self, kept: &Region) -> Result<Sections> {
        let all = self.snapshot()?;
        for (&at, section) in all.iter().filter(|(_, section)| !section.is_drawn) {
            self.check_not_replaced(at, &section.contents.erased, kept)?;
        }
        Ok(all)
    }

    fn check_not_replaced(&self, at: SectionAt, replaced: &[Placed], kept: &Region) -> Result<()> {
        let part = self.roles.within(kept, at);
        ensure!(
            !part.is_some_and(|part| replaced.iter().any(|tile| tile.overlaps(&part))),
            Conflict,
            "{}: an ingest is replacing {}; try again when it has ended",
            self.pages.0,
            describe(at)
        );
        Ok(())
    }

    /// Compares the records with an earlier [`snapshot`](Self::snapshot), within `kept`.
    pub fn settled_since(&self, before: &Sections, kept: &Region) -> Result<Settled> {
        let now = self.snapshot_for_copy(kept)?;
        let mut settled = Settled { sections: Vec::new(), torn: Vec::new() };
        for &at in BTreeSet::from_iter(before.keys().chain(now.keys())) {
            let Some(part) = self.roles.within(kept, at) else { continue };
            let (contents, replaced, new) = settle(before.get(&at), now.get(&at));
            self.check_not_replaced(at, &replaced, kept)?;
            let torn: Vec<_> = new.iter().map(Placed::bounds).collect::<Result<_>>()?;
            let contents = without(contents, &torn);
            let torn = torn.iter().filter_map(|own| own.intersection(&part));
            let torn: Vec<_> =
                torn.map(|own| self.roles.region(at, &own)).collect::<Result<_>>()?;
            settled.torn.extend((!torn.is_empty()).then_some(torn));
            let contents = contents.trimmed(&part);
            settled.sections.extend((!contents.tiles.is_empty()).then_some((at, contents)));
        }
        Ok(settled)
    }

    /// Gives `copy` these sections, moved `by` as their pixels were, and without local folders.
    pub fn publish(
        &self,
        sections: Vec<(SectionAt, Contents)>,
        copy: &Records,
        by: &[i64],
    ) -> Result<()> {
        let [t, c, z, y, x] = self.roles.five(by);
        let moved = |(at, mut contents): (SectionAt, Contents)| {
            for tile in &mut contents.tiles {
                (tile.file, tile.path) = (public_name(&tile.file), None);
                for own in tile.effects.companions_mut() {
                    (own.file, own.path) = (public_name(&own.file), None);
                }
            }
            ([at[0] + t, at[1] + z], copy.entry(&contents.shifted([c, y, x]), true))
        };
        let moved: Vec<_> = sections.into_iter().map(moved).collect();
        for (page, members) in copy.by_page(moved.iter().map(|own| own.0)) {
            copy.pages.edit(page, |stored| {
                stored.extend(members.iter().map(|&(z, at)| (z, moved[at].1.clone())));
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// One section's settled tiles, the stored ones that have been replaced, and the new ones.
fn settle(
    before: Option<&Recorded>,
    now: Option<&Recorded>,
) -> (Contents, Vec<Placed>, Vec<Placed>) {
    if let Some((before, now)) = before.zip(now)
        && before.id == now.id
        && before.is_drawn
        && now.is_drawn
    {
        return (before.contents.clone(), Vec::new(), Vec::new());
    }
    let [mut old, now] =
        [before, now].map(|own| own.map(|own| own.contents.clone()).unwrap_or_default());
    // Pixels depend on the order of the tiles and on their blend, so the tiles that count as
    // settled are found in order.
    let (mut replaced, mut new, mut rest) = (Vec::new(), Vec::new(), &now.tiles[..]);
    for tile in std::mem::take(&mut old.tiles) {
        let found = rest.iter().position(|other| is_drawn_alike(&tile, other));
        match found.filter(|_| old.blend == now.blend) {
            Some(at) => {
                new.extend_from_slice(&rest[..at]);
                rest = &rest[at + 1..];
                old.tiles.push(tile);
            }
            None if tile.is_fresh => new.push(tile),
            None => replaced.push(tile),
        }
    }
    new.extend_from_slice(rest);
    old.settle();
    (old, replaced, new)
}

/// The record of a section in which the `torn` boxes of c, y and x are cleared.
fn without(mut contents: Contents, torn: &[Region]) -> Contents {
    // A tile that loses pixels is marked as a trim would mark it, so that an ingest draws it again.
    for tile in &mut contents.tiles {
        tile.is_cut |= torn.iter().any(|part| tile.overlaps(part));
    }
    contents.probes.retain(|at| !torn.iter().any(|part| holds(part, at)));
    contents
}

fn is_drawn_alike(a: &Placed, b: &Placed) -> bool {
    !a.is_fresh
        && !b.is_fresh
        && a.is_named_like(b)
        && a.is_drawn_like(b)
        && (a.stamp.size, a.crc32c) == (b.stamp.size, b.crc32c)
}

/// The name under which a copy records a file. A name that leads outside its table's folder, as an
/// absolute path or a URL does, has a checksum in place of its folders. That tells namesakes apart,
/// and lets an ingest recognize the file.
pub(crate) fn public_name(name: &str) -> String {
    let is_url = name.contains("://");
    let name = if is_url { name.split(['?', '#']).next().unwrap_or(name) } else { name };
    let Some((folder, file)) = name.rsplit_once(['/', '\\']) else { return name.to_owned() };
    let is_outside = is_url
        || name.starts_with(['/', '\\', '~'])
        || name.get(1..2) == Some(":")
        || folder.split(['/', '\\']).any(|part| part == "..");
    if !is_outside {
        return name.to_owned();
    }
    // A checksum of a password could be searched, so a URL's user and password are left out.
    let folder = if is_url { folder.rsplit('@').next().unwrap_or(folder) } else { folder };
    format!("[{:08x}]/{file}", crc_fast::crc32_iscsi(folder.as_bytes()))
}
