//! What a copy does differently from its source.

use crate::codec::Compressor;
use crate::geometry::Region;
use crate::metadata::Form;
use crate::store::tasks::Executor;
use crate::support::notify::Listener;
use crate::{Remedy, Result, ensure, error};

/// What a copy does differently from its source.
///
/// ```
/// use ambizarr::{Array, CopyOptions, DataType, Form, Store};
/// let array = Array::builder(&[3], DataType::UInt8).lower(&[-2]).create(&Store::memory())?;
/// array.write(array.bounds(), &[1u8, 2, 3])?;
///
/// let plain = array.copy_to(&Store::memory(), &CopyOptions::default().form(Form::Plain))?;
/// assert_eq!(plain.bounds().lower(), [0]);
/// assert_eq!(plain.read::<u8>(plain.bounds())?, [1, 2, 3]);
/// assert!(plain.verify(false)?.is_empty());
/// # Ok::<(), ambizarr::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CopyOptions {
    pub(super) chunks: Option<Vec<u64>>,
    pub(super) shards: Option<Option<Vec<u64>>>,
    pub(super) compressor: Option<Compressor>,
    pub(super) form: Option<Form>,
    pub(super) overwrite: bool,
    pub(super) link: bool,
    pub(super) pad: bool,
    pub(super) memory: Option<u64>,
    region: Option<Vec<(Option<i64>, Option<i64>)>>,
    zarr_format: Option<u8>,
    pub(super) listener: Listener,
    executor: Executor,
}

impl CopyOptions {
    /// Another chunk shape. Shards that it does not divide are rounded up.
    pub fn chunks(self, chunks: &[u64]) -> Self {
        Self { chunks: Some(chunks.to_vec()), ..self }
    }

    /// Another shard shape, or `None` for no shards.
    pub fn shards(self, shards: Option<&[u64]>) -> Self {
        Self { shards: Some(shards.map(<[u64]>::to_vec)), ..self }
    }

    /// Another compressor.
    pub fn compressor(self, compressor: Compressor) -> Self {
        Self { compressor: Some(compressor), ..self }
    }

    /// Another form. [`Form::Plain`] moves the first element to 0; the others keep coordinates.
    pub fn form(self, form: impl Into<Option<Form>>) -> Self {
        Self { form: form.into(), ..self }
    }

    /// Replaces an array or group at the destination.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Reports the steps done, and their total, for the array being copied.
    pub fn on_progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { listener: self.listener.on_progress(move |at| report(at.done, at.total)), ..self }
    }

    /// Shares stored objects with the source wherever the two grids agree: as hard links on a disk,
    /// and by copies on the server within a bucket.
    pub fn link(self, link: bool) -> Self {
        Self { link, ..self }
    }

    /// Lets a plain copy start before the lower bound, where the grids agree.
    pub fn pad(self, pad: bool) -> Self {
        Self { pad, ..self }
    }

    /// Copies only what lies within these lower and upper bounds. `None` leaves a side as it is, and
    /// later axes may be left out.
    pub fn region(self, sides: impl IntoIterator<Item = (Option<i64>, Option<i64>)>) -> Self {
        Self { region: Some(sides.into_iter().collect()), ..self }
    }

    /// About the most decoded data to hold, unless single chunks are larger.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// 3, or 2 for a copy that is plain and unsharded.
    pub fn zarr_format(self, version: u8) -> Self {
        Self { zarr_format: Some(version), ..self }
    }

    /// Leaves the copying of objects to this executor's workers.
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor, ..self }
    }

    /// The [`executor`](Self::executor) that copies the objects.
    pub fn executed_by(&self) -> &Executor {
        &self.executor
    }

    /// Whether the copy is Zarr v2.
    pub fn is_v2(&self) -> bool {
        self.zarr_format == Some(2)
    }

    /// Whether [`pad`](Self::pad) is on.
    pub fn is_padded(&self) -> bool {
        self.pad
    }

    /// Whether a [`region`](Self::region) is given.
    pub fn has_region(&self) -> bool {
        self.region.is_some()
    }

    /// The part of `bounds` that is to be copied.
    pub fn kept(&self, bounds: &Region) -> Result<Region> {
        let Some(sides) = &self.region else { return Ok(bounds.clone()) };
        let (given, rank) = (sides.len(), bounds.rank());
        ensure!(given <= rank, InvalidInput, "has {rank} axes, but the region has {given}");
        let kept = Region::new(bounds.ranges().enumerate().map(|(axis, all)| {
            let (lower, upper) = self.sides(axis);
            lower.unwrap_or(all.start)..upper.unwrap_or(all.end)
        }))?;
        let is_inside = !kept.is_empty() && bounds.contains(&kept);
        ensure!(is_inside, OutOfBounds, "the region {kept} is no part of the bounds {bounds}");
        Ok(kept)
    }

    /// The lower and upper bound that the region gives for an axis.
    pub(super) fn sides(&self, axis: usize) -> (Option<i64>, Option<i64>) {
        self.region.iter().flatten().nth(axis).copied().unwrap_or_default()
    }

    pub(super) fn is_plain(&self) -> bool {
        self.form == Some(Form::Plain) || self.is_v2()
    }

    pub(super) fn check(&self) -> Result<()> {
        let version = self.zarr_format.unwrap_or(3);
        ensure!(matches!(version, 2 | 3), InvalidInput, "the Zarr format is 2 or 3, not {version}");
        let is_beyond_v2 = self.form.is_some_and(|form| form != Form::Plain)
            || matches!(self.shards, Some(Some(_)));
        ensure!(
            !(self.is_v2() && is_beyond_v2),
            error!(InvalidInput, "Zarr v2 is always plain and unsharded")
                .suggest("leave out {} and {}", ["form", "shards"].map(Remedy::option))
        );
        ensure!(
            !self.pad || self.is_plain(),
            error!(InvalidInput, "only a plain copy is padded")
                .suggest("give {}", [Remedy::value("form", "plain")])
        );
        Ok(())
    }
}
