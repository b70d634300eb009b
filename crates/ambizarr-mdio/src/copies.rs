//! Copies of the amplitude in other chunks, such as `fast_time`, from which a time slice is quick.
//!
//! mdio-python's `optimize_access_patterns` makes them, and so does an import that is asked to. Their
//! chunks are always computed whole from the amplitude, so that a lossy copy loses only once.

use ambizarr::internal::Optional;
use ambizarr::{Array, ArrayBuilder, Finding, Problem, Region, Remedy, Result, error};

use crate::Dataset;
use crate::names::{AMPLITUDE, MASK};

pub(crate) const PREFIX: &str = "fast_";
/// A copy's chunks are this thick, which is one block of ZFP, and hold at most so many samples.
const THICKNESS: u64 = 4;
const CHUNK_SAMPLES: u64 = 1 << 20;
const CHUNKS_PER_SHARD: u64 = 16;
const VERIFY_BYTES: u64 = 256 << 20;

impl Dataset {
    pub(crate) fn copies(&self) -> Vec<&Array> {
        let Ok(amplitude) = self.variable(AMPLITUDE) else { return Vec::new() };
        let is_a_copy = |(name, array): &(&String, &Array)| {
            name.strip_prefix(PREFIX).is_some_and(|dimension| amplitude.axis(dimension).is_ok())
                && (array.dimension_names(), array.dtype())
                    == (amplitude.dimension_names(), amplitude.dtype())
        };
        self.variables.iter().filter(is_a_copy).map(|(_, array)| array).collect()
    }

    pub(crate) fn has_copy(&self, dimension: &str) -> bool {
        self.variables.contains_key(&format!("{PREFIX}{dimension}"))
    }

    /// Makes, or makes again, the copy for slices across a dimension.
    pub(crate) fn make_copy(&mut self, dimension: &str, memory: u64) -> Result<()> {
        let (amplitude, name) = (self.variable(AMPLITUDE)?, format!("{PREFIX}{dimension}"));
        let (axis, bounds) = (amplitude.axis(dimension)?, amplitude.bounds());
        let mut chunks: Vec<_> =
            bounds.shape().iter().map(|length| length.next_power_of_two().clamp(16, 512)).collect();
        chunks[axis] = THICKNESS;
        let chunks = crate::spec::variable::halved_to_fit(chunks, CHUNK_SAMPLES);
        let mut shards = chunks.clone();
        shards[axis] *= CHUNKS_PER_SHARD;
        let mut attributes = amplitude.attributes();
        attributes.retain(|name, _| !name.starts_with("ambizarr"));
        let names: Vec<_> = amplitude.dimension_names().iter().flatten().collect();
        let builder = crate::spec::variable::builder(
            &bounds.shape(),
            amplitude.dtype(),
            &names,
            amplitude.codecs().to_vec(),
        );
        let builder = builder
            .lower(bounds.lower())
            .form(amplitude.form())
            .chunks(&chunks)
            .attributes(attributes);
        let builder =
            builder.maybe(amplitude.shards().and(Some(&shards[..])), ArrayBuilder::shards);
        let copy = builder.create_or_open(&self.store().child(&name)?)?;
        self.refill(&copy, bounds, memory)?;
        self.variables.insert(name, copy);
        Ok(())
    }

    /// Brings every copy up to date in a region of the amplitude.
    pub(crate) fn update_copies(&self, region: &Region, memory: u64) -> Result<()> {
        self.copies().into_iter().try_for_each(|copy| self.refill(copy, region, memory))
    }

    /// mdio-python gives its copies the amplitude's statistics.
    pub(crate) fn share_statistics(&self) -> Result<()> {
        for copy in self.copies().into_iter().filter(|own| own.attributes().contains_key("statsV1"))
        {
            let stated =
                Array::open(self.variable(AMPLITUDE)?.store())?.attributes().remove("statsV1");
            copy.clone().update_attributes(|attributes| {
                attributes.extend(stated.clone().map(|own| ("statsV1".to_owned(), own)));
                Ok(())
            })?;
        }
        Ok(())
    }

    fn refill(&self, copy: &Array, region: &Region, memory: u64) -> Result<()> {
        let amplitude = self.variable(AMPLITUDE)?;
        let whole = copy.round_to_objects(region).intersection(copy.bounds());
        let Some(whole) = whole.and_then(|whole| whole.intersection(amplitude.bounds())) else {
            return Ok(());
        };
        blocks(copy, amplitude, &whole, memory / 2)
            .try_for_each(|block| copy.write_bytes(&block, &amplitude.read_bytes(&block)?))
    }

    /// Reports each copy that lacks live traces, or differs in them. With `repair`, computes it again.
    pub(crate) fn verify_copies(&self, repair: bool) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for copy in self.copies() {
            let (amplitude, Ok(mask)) = (self.variable(AMPLITUDE)?, self.variable(MASK)) else {
                continue;
            };
            let mut stale = Vec::new();
            for block in blocks(copy, amplitude, amplitude.bounds(), VERIFY_BYTES / 2) {
                stale.extend(differs(copy, amplitude, mask, &block)?.then_some(block));
            }
            let Some(first) = stale.first() else { continue };
            let cause = error!(
                Conflict,
                "{}: is not a true copy of `{AMPLITUDE}` in {first}",
                copy.store()
            )
            .suggest("{} computes it again", [Remedy::repair(self.store())]);
            stale
                .iter()
                .filter(|_| repair)
                .try_for_each(|block| self.refill(copy, block, VERIFY_BYTES))?;
            findings.push(Finding::new(Problem::Unfinished, cause, repair));
        }
        Ok(findings)
    }
}

/// Blocks of the copy's whole objects, as deep as the amplitude's chunks where memory allows.
fn blocks(
    copy: &Array,
    amplitude: &Array,
    whole: &Region,
    bytes: u64,
) -> impl Iterator<Item = Region> + use<> {
    let objects = copy.shards().unwrap_or(copy.chunks());
    let both: Vec<_> = objects
        .iter()
        .zip(amplitude.chunks())
        .map(|(&own, other)| other.next_multiple_of(own))
        .collect();
    whole.blocks(
        &copy.origin(),
        &[&both, &objects, &copy.chunks()],
        bytes / copy.fill_value().len() as u64,
    )
}

fn differs(copy: &Array, amplitude: &Array, mask: &Array, block: &Region) -> Result<bool> {
    let cells = crate::cells::Cells::new(Region::new(block.ranges().take(mask.bounds().rank()))?);
    let (is_live, ours, theirs) =
        (mask.read_bytes(&cells.bounds)?, amplitude.read_bytes(block)?, copy.read_bytes(block)?);
    let (length, tolerance) =
        (ours.len() / is_live.len(), copy.tolerance() + amplitude.tolerance());
    let (origin, vertical) = (copy.origin(), block.rank() - 1);
    // mdio-python lets dead traces and padding spoil the lossy blocks that they share with live data.
    let is_unspoiled = |cell: usize| {
        let corner = cells
            .coordinates(cell)
            .into_iter()
            .zip(&origin)
            .map(|(at, origin)| at - (at - origin).rem_euclid(4));
        let own = Region::at(&Vec::from_iter(corner), &vec![4; vertical]);
        own.is_ok_and(|own| {
            cells.bounds.contains(&own)
                && cells.rows(&own).into_iter().all(|row| !is_live[row].contains(&0))
        })
    };
    let (range, start) = (block.range(vertical), origin[vertical]);
    let whole = (start - range.start).rem_euclid(4)
        ..range.end - range.start - (range.end - start).rem_euclid(4);
    let is_stale = |(cell, (ours, theirs)): (usize, (&[u8], &[u8]))| {
        if is_live[cell] == 0 || ours == theirs {
            return false;
        }
        let [ours, theirs] = [ours, theirs].map(|own| copy.dtype().to_f64(own).unwrap_or_default());
        let is_off = |at: i64| (ours[at as usize] - theirs[at as usize]).abs() > tolerance;
        tolerance == 0.0
            || theirs.iter().all(|own| own.is_nan())
            || whole.clone().any(is_off) && is_unspoiled(cell)
    };
    Ok(ours.chunks(length).zip(theirs.chunks(length)).enumerate().any(is_stale))
}
