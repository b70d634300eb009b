//! Which registration a run does: what it is told, and what the volume remembers.

use ambizarr::{Remedy, Result, ensure, error};

use super::options::Ingest;
use super::target::Target;
use super::tile::Tile;
use crate::provenance::Methods;
use crate::volume::{Shift, SourceRules};

#[derive(Clone, Copy, Default)]
pub(super) struct Registration {
    pub methods: Methods,
    /// The z of the section that stays where it is, once there is one.
    pub anchor: Option<i64>,
    /// Whether the volume's sections were stored under other methods.
    pub redoes_all: bool,
    /// What the volume had when this was settled.
    stored: (Methods, Option<i64>),
}

impl Registration {
    /// Adds what the user asks for to what the volume remembers. Refuses to mix sections that are
    /// registered with others that are not.
    pub fn new(ingest: &Ingest, target: &Target) -> Result<Self> {
        let (asked, rules) = (ingest.methods(), target.source_rules()?);
        let stored = rules.registration;
        let methods = Methods {
            stitch: asked.stitch || stored.stitch,
            align: asked.align.or(stored.align),
            match_intensity: asked.match_intensity || stored.match_intensity,
        };
        ensure!(
            asked.is_none() || !target.holds_labels(ingest),
            error!(InvalidInput, "labels cannot be stitched, aligned or matched in intensity")
                .suggest(
                    "place them as their image is placed, with {}",
                    [Remedy::option("positions")]
                )
        );
        let mut redoes_all = false;
        if let Some(records) = target.records().filter(|_| methods != stored) {
            // A concurrent writer stores its methods before its sections.
            redoes_all = !records.pages()?.is_empty()
                && target.refreshed()?.source_rules()?.registration != methods;
        }
        let differences = [
            (methods.stitch != stored.stitch, Remedy::switch("stitch")),
            (methods.align != stored.align, Remedy::option("align")),
            (true, Remedy::switch("match_intensity")),
        ];
        if let Some((_, option)) = differences.into_iter().find(|own| own.0) {
            ensure!(
                !redoes_all || ingest.replace,
                error!(
                    AlreadyExists,
                    "{}: has sections that were registered otherwise, or not at all",
                    target.destination
                )
                .suggest(
                    "leave out {}, or give {} to draw all of them again from their files",
                    [option, Remedy::switch("replace")]
                )
            );
        }
        let origin = target.volume.as_ref().map(|own| own.section_origin()).transpose()?;
        let anchor = rules.anchor.zip(origin).map(|(z, origin)| z.saturating_add(origin[1]));
        Ok(Self { methods, anchor, redoes_all, stored: (stored, rules.anchor) })
    }

    /// Takes in what the volume has by now. If that has no anchor, the first of these tiles' sections
    /// becomes it.
    pub fn settle(&mut self, ingest: &Ingest, target: &Target, tiles: &[Tile]) -> Result<()> {
        let now = Self::new(ingest, target)?;
        let first = tiles.iter().map(|tile| tile.at[1]).min();
        let anchor = now.anchor.or(self.anchor).or(first).filter(|_| now.methods.chain_sections());
        *self = Self { anchor, ..now };
        if let Some(tile) = tiles.iter().find(|tile| tile.placed.effects.warp.is_some()) {
            ensure!(
                !self.methods.move_tiles(),
                InvalidInput,
                "{}: has a warp, which fixes its place, so it can be neither stitched nor aligned",
                tile.path.display()
            );
        }
        check_labels(target, tiles)
    }

    /// False if a concurrent writer has stored other methods, or another anchor, meanwhile.
    pub fn agrees_with(&self, rules: &SourceRules, origin: Shift) -> bool {
        [self.stored, self.to_store(origin)].contains(&(rules.registration, rules.anchor))
    }

    pub fn to_store(self, origin: Shift) -> (Methods, Option<i64>) {
        (self.methods, self.anchor.map(|z| z.saturating_sub(origin[1])))
    }
}

/// A mask that only its name places may have been drawn on a raw image, which has since moved.
fn check_labels(target: &Target, tiles: &[Tile]) -> Result<()> {
    let Some((image, _)) = &target.image else { return Ok(()) };
    if !image.source_rules()?.registration.move_tiles() {
        return Ok(());
    }
    let (roles, bounds) = (image.roles()?, image.levels()[0].bounds());
    let ([.., top, left], [.., bottom, right]) =
        (roles.five(bounds.lower()), roles.five(bounds.upper()));
    for tile in tiles.iter().filter(|own| own.row.is_none() && !own.pixels.opened.input.is_dir()) {
        let own = tile.placed.bounds()?;
        ensure!(
            [own.range(1), own.range(2)] == [top..bottom, left..right],
            error!(
                InvalidInput,
                "{}: has no place of its own, and registration has moved the images of {}, which starts at y = {top}, x = {left}",
                tile.path.display(),
                image.store()
            )
            .suggest(
                "give {}, in which a mask of a raw image has that image's row from {}",
                [Remedy::option("positions"), Remedy::option("save_positions")]
            )
        );
    }
    Ok(())
}
