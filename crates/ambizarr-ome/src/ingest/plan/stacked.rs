//! Refusing tiles that the rows and columns in their names would misplace.

use std::collections::BTreeMap;

use ambizarr::{Error, Remedy, error};

use super::merge::{List, Slot};
use crate::ingest::tile::Tile;
use crate::roles::{SectionAt, describe};

/// No mosaic advances by less than this share of a tile.
const MIN_ADVANCE: u64 = 20;

/// Refuses a new tile that lies nearly on another, where these `fields` of the names have no step.
/// A refusal comes with the number of its tile.
pub(super) fn check_spread(
    at: SectionAt,
    list: &List,
    tiles: &[Tile],
    fields: &[char],
) -> Result<(), (usize, Error)> {
    if fields.is_empty() {
        return Ok(());
    }
    let mut by_corner = BTreeMap::<_, Vec<&Slot>>::new();
    for slot in &list.slots {
        by_corner.entry(slot.placed.placement.corner).or_default().push(slot);
    }
    for slot in list.slots.iter().filter(|slot| slot.is_new) {
        let (new, [y, x]) = (&slot.placed, slot.placed.placement.corner);
        let [down, across] = new.shape.map(|side| (side / MIN_ADVANCE).max(1).min(side - 1) as i64);
        let near =
            (y - down..=y + down).flat_map(|y| by_corner.range([y, x - across]..=[y, x + across]));
        let mut others = near.flat_map(|(_, slots)| slots).map(|other| &other.placed);
        let hidden = others.find(|old| old.file != new.file && old.shares_a_channel(new));
        let Some((number, old)) = slot.brought.zip(hidden) else { continue };
        let [height, width] = new.shape;
        let apart = y.abs_diff(old.placement.corner[0]).max(x.abs_diff(old.placement.corner[1]));
        let error = error!(
            InvalidInput,
            "{}: would lie {apart} pixel(s) from `{}` in {} and hide it, since `{{y}}` and `{{x}}` count pixels",
            tiles[number].path.display(),
            old.file,
            describe(at)
        );
        let steps = [('y', height), ('x', width)].into_iter().filter(|own| fields.contains(&own.0));
        let steps: Vec<_> =
            steps.map(|(field, side)| format!("{field}={}", 1.0 / side as f64)).collect();
        return Err((
            number,
            error.suggest(
                "if they count rows and columns, give {}; {} lays the tiles edge to edge, and {} places them freely",
                [Remedy::option("overlap"), Remedy::value("step", steps.join(",")), Remedy::option("positions")],
            ),
        ));
    }
    Ok(())
}

/// Refuses a new tile of another size than the others, where its size and an overlap place it.
pub(super) fn check_sizes(
    at: SectionAt,
    list: &List,
    tiles: &[Tile],
) -> Result<(), (usize, Error)> {
    let in_the_grid = || list.slots.iter().filter(|slot| slot.placed.table.is_none());
    let Some(usual) = in_the_grid().min_by_key(|slot| slot.is_new) else { return Ok(()) };
    let odd = in_the_grid().find(|slot| slot.is_new && slot.placed.shape != usual.placed.shape);
    let Some(number) = odd.and_then(|slot| slot.brought) else { return Ok(()) };
    let error = error!(
        InvalidInput,
        "{}: is not of the size of `{}` in {}, so its row and column do not say where it lies",
        tiles[number].path.display(),
        usual.placed.file,
        describe(at)
    );
    Err((number, error.suggest("{} places tiles freely", [Remedy::option("positions")])))
}
