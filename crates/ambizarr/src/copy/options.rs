//! What a copy does differently from its source.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::codec::Compressor;
use crate::geometry::Region;
use crate::metadata::Form;
use crate::store::tasks::Executor;
use crate::support::json::JsonObject;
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
    pub(super) checksum: Option<bool>,
    pub(super) form: Option<Form>,
    pub(super) overwrite: bool,
    pub(super) update: bool,
    pub(super) rebuilds_levels: bool,
    pub(super) link: bool,
    pub(super) pad: bool,
    pub(super) memory: Option<u64>,
    pub(super) region: Option<Vec<(Option<i64>, Option<i64>)>>,
    pub(super) zarr_format: Option<u8>,
    pub(super) ome_version: Option<String>,
    pub(super) executor: Executor,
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

    /// Whether chunks carry a CRC-32C, which some readers cannot decode.
    pub fn checksum(self, checksum: bool) -> Self {
        Self { checksum: Some(checksum), ..self }
    }

    /// Another form. [`Form::Plain`] moves the first element to 0; the others keep coordinates.
    pub fn form(self, form: impl Into<Option<Form>>) -> Self {
        Self { form: form.into(), ..self }
    }

    /// Replaces an array or group at the destination.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Brings an earlier copy of the same source up to date in place, or makes the copy if there is
    /// none. It writes only what has changed, and takes the options that the copy was made with.
    ///
    /// Every index of the copy keeps its meaning, so a source that has grown in front of it is refused.
    ///
    /// ```
    /// use ambizarr::{Array, CopyOptions, DataType, Store};
    /// let mut array = Array::builder(&[0], DataType::UInt8).chunks(&[2]).create(&Store::memory())?;
    /// let (store, options) = (Store::memory(), CopyOptions::default().update(true));
    /// array.append(0, &[1u8, 2])?;
    /// array.copy_to(&store, &options)?;
    /// array.append(0, &[3u8])?;
    /// let copy = array.copy_to(&store, &options)?;
    /// assert_eq!(copy.read::<u8>(copy.bounds())?, [1, 2, 3]);
    /// # Ok::<(), ambizarr::Error>(())
    /// ```
    pub fn update(self, update: bool) -> Self {
        Self { update, ..self }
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

    /// The version that `ambizarr-tree` gives the OME-Zarr in a copy: 0.5, 0.6, or 0.4, which is Zarr v2.
    pub fn ome_version(self, version: &str) -> Self {
        let zarr_format = self.zarr_format.or((version == "0.4").then_some(2));
        Self { ome_version: Some(version.to_owned()), zarr_format, ..self }
    }

    /// The [`ome_version`](Self::ome_version), if one is given.
    pub fn wanted_ome_version(&self) -> Option<&str> {
        self.ome_version.as_deref()
    }

    /// Whether the copy may [`link`](Self::link) whole shards.
    pub fn shares_objects(&self) -> bool {
        self.link && !self.is_v2() && !self.changes_objects()
    }

    /// Whether the copy is to have other chunks, shards or codecs than its source.
    pub(super) fn changes_objects(&self) -> bool {
        let is_reshaped = self.chunks.is_some() || self.shards.is_some();
        is_reshaped || self.compressor.is_some() || self.checksum == Some(false)
    }

    /// Whether [`update`](Self::update) is on.
    pub fn is_an_update(&self) -> bool {
        self.update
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

    /// The part of `bounds` that is to be copied. The region of an update may reach beyond them,
    /// since they move.
    pub fn kept(&self, bounds: &Region) -> Result<Region> {
        let Some(sides) = &self.region else { return Ok(bounds.clone()) };
        let (given, rank) = (sides.len(), bounds.rank());
        ensure!(given <= rank, InvalidInput, "has {rank} axes, but the region has {given}");
        let kept = Region::new(bounds.ranges().enumerate().map(|(axis, all)| {
            let (lower, upper) = self.sides(axis);
            lower.unwrap_or(all.start)..upper.unwrap_or(all.end)
        }))?;
        let kept = kept.intersection(bounds).filter(|_| self.update).unwrap_or(kept);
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

    /// The options that shape a copy and are set, by name. A copy that `is_plain` stays so, whatever
    /// form its source takes later.
    pub(super) fn remembered(&self, is_plain: bool) -> JsonObject {
        let form = if is_plain { Some(Form::Plain) } else { self.form };
        self.clone().form(form).zarr_format(self.zarr_format.unwrap_or(3)).given()
    }

    fn given(&self) -> JsonObject {
        let all = [
            ("chunks", json!(self.chunks)),
            ("shards", json!(self.shards.clone().map(Option::unwrap_or_default))),
            ("compressor", json!(self.compressor.map(|own| own.to_string()))),
            ("checksum", json!(self.checksum.map(|own| if own { "crc32c" } else { "none" }))),
            ("ome_version", json!(self.ome_version)),
            ("form", json!(self.form.map(|own| own.to_string()))),
            ("region", json!(self.region)),
            ("zarr_format", json!(self.zarr_format)),
            ("link", json!(self.link)),
            ("pad", json!(self.pad)),
            ("rebuild_levels", json!(self.rebuilds_levels)),
        ];
        let set = all.into_iter().filter(|(_, value)| !value.is_null() && *value != false);
        set.map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// These options with those that an earlier copy has [`remembered`](Self::remembered).
    pub(super) fn continuing(self, earlier: &JsonObject) -> Result<Self> {
        if let Some((name, _)) = self.given().iter().find(|own| earlier.get(own.0) != Some(own.1)) {
            let how = match earlier.get(name) {
                Some(value) => format!("with `{name}` as {value}"),
                None => format!("without `{name}`"),
            };
            return Err(error!(InvalidInput, "was made {how}, and an update cannot change that")
                .suggest(
                    "leave that option out, or replace the copy by {} without {}",
                    ["overwrite", "update"].map(Remedy::switch),
                ));
        }
        fn get<T: DeserializeOwned>(earlier: &JsonObject, name: &str) -> Result<Option<T>> {
            serde_json::from_value(earlier.get(name).cloned().unwrap_or(Value::Null))
                .map_err(|cause| error!(Corrupt, "the record of its `{name}` is damaged: {cause}"))
        }
        let (shards, text) =
            (get::<Vec<u64>>(earlier, "shards")?, |name| get::<String>(earlier, name));
        Ok(Self {
            chunks: get(earlier, "chunks")?,
            shards: shards.map(|shards| (!shards.is_empty()).then_some(shards)),
            compressor: text("compressor")?.map(|own| own.parse()).transpose()?,
            checksum: text("checksum")?.map(|own| own != "none"),
            ome_version: text("ome_version")?,
            form: text("form")?.map(|own| own.parse()).transpose()?,
            region: get(earlier, "region")?,
            zarr_format: get(earlier, "zarr_format")?,
            link: earlier.contains_key("link"),
            pad: earlier.contains_key("pad"),
            rebuilds_levels: earlier.contains_key("rebuild_levels"),
            ..self
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let version = self.zarr_format.unwrap_or(3);
        ensure!(matches!(version, 2 | 3), InvalidInput, "the Zarr format is 2 or 3, not {version}");
        if let Some(ome) = self.wanted_ome_version() {
            let is_known = ["0.4", "0.5", "0.6"].contains(&ome);
            ensure!(is_known, InvalidInput, "the OME-Zarr version is 0.4, 0.5 or 0.6, not {ome:?}");
            ensure!(
                (ome == "0.4") == self.is_v2(),
                error!(InvalidInput, "OME-Zarr {ome} is not stored as Zarr v{version}")
                    .suggest("leave out {}", [Remedy::option("zarr_format")])
            );
        }
        ensure!(
            !(self.is_v2() && self.checksum == Some(true)),
            error!(InvalidInput, "Zarr v2 has no CRC-32C")
                .suggest("leave out {}", [Remedy::option("checksum")])
        );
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
