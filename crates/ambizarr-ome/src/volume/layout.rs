//! The shapes of a volume's chunks and shards.

use std::fmt;
use std::str::FromStr;

use ambizarr::internal::json;
use ambizarr::{Array, CopyOptions, DataType, Error, Form, Result, error};
use num_integer::gcd;
use serde_json::Value;

use super::{Volume, VolumeOptions};

/// A section that arrives alone recodes the chunks that it crosses and copies their shards, so both
/// are thin in z.
const CHUNKS: [u64; 3] = [16, 128, 128];
const SHARD_BYTES: u64 = 32 << 20;

/// What a volume's chunks and shards are shaped for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Layout {
    /// Reading in any direction.
    #[default]
    Blocks,
    /// Sections that arrive alone. Each has objects of its own, and so rewrites no other.
    Sections,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::names()[*self as usize])
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut all = [Self::Blocks, Self::Sections].into_iter();
        all.find(|own| own.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| error!(InvalidInput, "`{text}` is not a layout; use blocks or sections"))
    }
}

impl Layout {
    /// The name of every layout.
    pub fn names() -> Vec<&'static str> {
        vec!["blocks", "sections"]
    }
}

impl Volume {
    /// Its layout. Blocks of data that is one section deep are sections too, if that is `asked`.
    pub(super) fn layout(&self, asked: Option<Layout>) -> Layout {
        let base = &self.levels[0];
        let z = |sizes: Vec<u64>| sizes.iter().rev().nth(2).copied().unwrap_or(1);
        match (z(base.shards().unwrap_or_else(|| base.chunks())), z(base.bounds().shape())) {
            (1, ..=1) => asked.unwrap_or_default(),
            (1, _) => Layout::Sections,
            _ => Layout::Blocks,
        }
    }

    /// Gives a copy of the volume the chunks and shards of a layout.
    pub fn lay_out(&self, layout: Layout, options: CopyOptions) -> Result<CopyOptions> {
        let base = &self.levels[0];
        let shape = base.bounds().shape();
        self.roles()?;
        let own = VolumeOptions { section: shape.last_chunk().copied(), ..Default::default() };
        let [chunks, shards] = (own.layout(layout).shapes(base.dtype()))
            .map(|space| [&vec![1; shape.len() - 3][..], &space].concat());
        let options = options.chunks(&chunks);
        Ok(if options.is_v2() { options } else { options.shards(Some(&shards)) })
    }

    /// Gives an empty volume the layout `Sections`, unless the user has chosen its layout.
    pub(super) fn prefer_sections(&mut self) -> Result<()> {
        let base = &self.levels[0];
        let shapes = |layout| {
            let shapes = VolumeOptions::default().layout(layout).shapes(base.dtype());
            shapes.map(|space| [&vec![1; base.bounds().rank() - 3][..], &space].concat())
        };
        let is_open = self.description.settings.as_ref().is_some_and(|own| !own.keeps_layout);
        let is_default =
            [base.chunks(), base.shards().unwrap_or_default()] == shapes(Layout::Blocks);
        if is_open && is_default && base.bounds().is_empty() && base.form() != Form::OffsetKeys {
            let wanted = shapes(Layout::Sections);
            self.levels.iter().try_for_each(|level| reshape_if_empty(level, &wanted))?;
            self.refresh()?;
        }
        Ok(())
    }
}

/// Gives a sharded array other chunks and shards, unless a concurrent writer has changed it. Since a
/// writer grows an array before it stores anything, an array that is still empty has no objects.
fn reshape_if_empty(array: &Array, [chunks, shards]: &[Vec<u64>; 2]) -> Result<()> {
    let (store, key) = (array.store(), "zarr.json");
    let before = store.get(key)?;
    if !Array::open(store)?.bounds().is_empty() {
        return Ok(());
    }
    store.update(key, |stored| {
        let Some(stored) = stored.filter(|_| stored == before.as_deref()) else { return Ok(None) };
        let mut document = json::parse(stored)?;
        for (owner, shape) in [("/chunk_grid", shards), ("/codecs/0", chunks)] {
            let member = document.pointer_mut(&format!("{owner}/configuration/chunk_shape"));
            let Some(member) = member else { return Ok(None) };
            *member = Value::from(shape.clone());
        }
        Ok(Some(json::print(&document).into_bytes()))
    })
}

impl VolumeOptions {
    /// Whether they say anything of the chunks and shards.
    pub(crate) fn has_a_layout(&self) -> bool {
        self.layout.is_some() || self.chunks.is_some() || self.shards.is_some()
    }

    /// The chunks and the shards, in z, y and x.
    pub(crate) fn shapes(&self, data_type: &DataType) -> [[u64; 3]; 2] {
        let item = data_type.size().unwrap_or(1) as u64;
        let is_flat = self.layout == Some(Layout::Sections);
        // Chunks that are deeper than the data would be mostly fill, and are coded all the same.
        let depth =
            if is_flat { 1 } else { self.depth.unwrap_or(u64::MAX).clamp(1, 2 * CHUNKS[0]) };
        let is_large = self.section.is_some_and(|sides| sides.iter().all(|side| *side >= 2048));
        let usual = match depth {
            1 if is_flat && is_large => [1, 512, 512],
            ..=4 => [depth, 256, 256],
            _ => [depth.min(CHUNKS[0]), CHUNKS[1], CHUNKS[2]],
        };
        // A shard such as 50 has no large power of two in it.
        let fit = |shard: u64, chunk: u64| match shard.is_multiple_of(chunk / 4) {
            true => gcd(shard, chunk),
            false => shard,
        };
        let fitting = |shards: [u64; 3]| [0, 1, 2].map(|axis| fit(shards[axis], CHUNKS[axis]));
        let chunks = self.chunks.or(self.shards.map(fitting)).unwrap_or(usual);
        let shards = self.shards.unwrap_or_else(|| {
            let depth = if depth > CHUNKS[0] { 2 * CHUNKS[0] } else { depth };
            let area = SHARD_BYTES * (1 + u64::from(is_flat)) / depth.next_power_of_two() / item;
            let width = 1 << (area.max(1).ilog2() / 2);
            let mut wanted = [depth, area / width, width];
            // Room for the section to double, without an index that outweighs it.
            for (side, own) in
                wanted[1..].iter_mut().zip(self.section.into_iter().flatten().filter(|_| is_flat))
            {
                *side = (*side).min(2 * own.next_power_of_two());
            }
            [0, 1, 2].map(|axis| (wanted[axis] / chunks[axis].max(1)).max(1) * chunks[axis])
        });
        [chunks, shards]
    }
}
