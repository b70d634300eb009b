//! How a new volume is stored.

use ambizarr::{Array, ArrayBuilder, Compressor, DataType, Form, Remedy, Result, ensure, error};
use ambizarr_image::units::{length_unit, ratio, tidy};
use ambizarr_image::{Axis, Channel};

use super::Downsample;
use super::Layout;

pub(super) const MAX_LEVELS: usize = 32;

/// How a volume is stored. Sizes are for z, y and x.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct VolumeOptions {
    pub(crate) voxel_size: Option<[f64; 3]>,
    pub(crate) unit: Option<String>,
    pub(crate) channels: Option<u64>,
    pub(crate) channel_names: Vec<String>,
    pub(crate) channel_colors: Vec<String>,
    pub(crate) has_times: bool,
    pub(crate) time_step: Option<f64>,
    /// The axes t, z, y and x as the first image has them, with the offsets of coordinate 0.
    pub(crate) source: Option<Box<[Axis; 4]>>,
    /// On z, y and x, a position of the stage in micrometres, and the coordinate that lies there.
    pub(crate) stage: [Option<[f64; 2]>; 3],
    pub(crate) name: Option<String>,
    /// The number of sections, where that is known to be all there will be.
    pub(crate) depth: Option<u64>,
    /// The height and the width of a section, where they are known.
    pub(crate) section: Option<[u64; 2]>,
    pub(crate) layout: Option<Layout>,
    pub(crate) chunks: Option<[u64; 3]>,
    pub(crate) shards: Option<[u64; 3]>,
    pub(crate) compressor: Option<Compressor>,
    pub(crate) form: Option<Form>,
    pub(crate) levels: Option<usize>,
    pub(crate) downsample: Option<Downsample>,
    pub(crate) ome_version: Option<String>,
    pub(crate) overwrite: bool,
}

/// OME-Zarr's name for a unit of length that the user gives.
pub(super) fn unit_name(unit: &str) -> Result<&'static str> {
    length_unit(unit).map(|(name, _)| name).ok_or_else(|| {
        error!(
            InvalidInput,
            "`{unit}` is not a unit of length; use pm, angstrom, nm, um, mm, cm or m"
        )
    })
}

impl VolumeOptions {
    /// The size of a voxel, in nanometres unless a unit is given. It decides the pyramid's factors.
    pub fn voxel_size(self, size: [f64; 3]) -> Self {
        Self { voxel_size: Some(size), ..self }
    }

    /// The unit of the voxel size, such as `nm` or `micrometer`.
    pub fn unit(self, unit: &str) -> Self {
        Self { unit: Some(unit.to_owned()), ..self }
    }

    /// Adds a leading axis `c` of this length.
    pub fn channels(self, channels: u64) -> Self {
        Self { channels: Some(channels), ..self }
    }

    /// A name for each channel.
    pub fn channel_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { channel_names: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// A colour for each channel, such as `00FF00`.
    pub fn channel_colors(self, colors: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { channel_colors: colors.into_iter().map(Into::into).collect(), ..self }
    }

    /// Adds a first axis `t`, whose elements are this many seconds apart. An ingest adds it only for
    /// images that have times.
    pub fn time_step(self, seconds: f64) -> Self {
        Self { has_times: true, time_step: Some(seconds), ..self }
    }

    /// What the chunks and shards are shaped for, unless they are given.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// By default 16 x 128 x 128.
    pub fn chunks(self, chunks: [u64; 3]) -> Self {
        Self { chunks: Some(chunks), ..self }
    }

    /// By default 32 sections deep, and about 32 MiB.
    pub fn shards(self, shards: [u64; 3]) -> Self {
        Self { shards: Some(shards), ..self }
    }

    /// By default zstd at level 1.
    pub fn compressor(self, compressor: Compressor) -> Self {
        Self { compressor: Some(compressor), ..self }
    }

    /// With a form other than plain, the bounds fit the data. By default the volume is plain, and
    /// so starts at 0, until something lands below 0.
    pub fn form(self, form: impl Into<Option<Form>>) -> Self {
        Self { form: form.into(), ..self }
    }

    /// The number of levels, level 0 included. By default they are added as the volume grows.
    pub fn levels(self, levels: usize) -> Self {
        Self { levels: Some(levels), ..self }
    }

    /// How coarser levels are computed.
    pub fn downsample(self, downsample: Downsample) -> Self {
        Self { downsample: Some(downsample), ..self }
    }

    /// The version of OME-Zarr: 0.5, which is the default, or 0.6.
    pub fn ome_version(self, version: &str) -> Self {
        Self { ome_version: Some(version.to_owned()), ..self }
    }

    /// Replaces an array or group that is there.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// The version of OME-Zarr that a new volume gets.
    pub(crate) fn version(&self) -> Result<&str> {
        let version = self.ome_version.as_deref().unwrap_or("0.5");
        ensure!(
            ["0.5", "0.6"].contains(&version),
            InvalidInput,
            "a new volume is OME-Zarr 0.5 or 0.6, not {version:?}; `copy` makes 0.4 of it"
        );
        Ok(version)
    }

    pub(crate) fn unit_name(&self) -> Result<Option<&'static str>> {
        self.unit.as_deref().or(self.voxel_size.map(|_| "nm")).map(unit_name).transpose()
    }

    pub(super) fn level_count(&self, form: Option<Form>) -> Result<Option<usize>> {
        let sound = self.levels.is_none_or(|levels| (1..=MAX_LEVELS).contains(&levels));
        ensure!(sound, InvalidInput, "a volume has 1 to {MAX_LEVELS} levels");
        if form != Some(Form::OffsetKeys) {
            return Ok(self.levels);
        }
        super::check_form(Form::OffsetKeys, self.levels.unwrap_or(1)).map(|()| Some(1))
    }

    /// The axes of a new volume: as the user says, and for the rest as the first image does.
    pub(super) fn axes(&self) -> Result<Vec<Axis>> {
        let (unit, sizes) = (self.unit_name()?, self.voxel_size.unwrap_or([1.0; 3]));
        let is_positive = |size: &f64| size.is_normal() && *size > 0.0;
        ensure!(
            sizes.iter().all(is_positive),
            InvalidInput,
            "the voxel size {sizes:?} must be positive"
        );
        ensure!(
            self.time_step.iter().all(is_positive),
            InvalidInput,
            "the time step must be positive"
        );
        let named = || ["t", "z", "y", "x"].map(Axis::named);
        let [time, mut space @ ..] = self.source.as_deref().cloned().unwrap_or_else(named);
        // As in a correction, the offset stays the same number of elements.
        let resized = |axis: Axis, size: f64, unit: Option<&str>| Axis {
            offset: axis.offset.map(|at| tidy(at / axis.scale.unwrap_or(1.0) * size)),
            scale: Some(size),
            unit: unit.map(str::to_owned),
            ..axis
        };
        let time = match self.time_step {
            Some(step) => resized(time, step, Some("second")),
            None => time.converted("second").unwrap_or(time),
        };
        let (own, is_sized) =
            (space[2].unit.clone(), space.iter().any(|axis| axis.scale.is_some()));
        for (axis, size) in space.iter_mut().zip(sizes) {
            if self.voxel_size.is_some() || (unit.is_some() && !is_sized) {
                *axis = resized(axis.clone(), size, unit);
            } else if let Some(converted) =
                unit.or(own.as_deref()).and_then(|to| axis.converted(to))
            {
                *axis = converted;
            } else if let Some(unit) = unit.filter(|_| own.is_none() && axis.scale.is_some()) {
                axis.unit = Some(unit.to_owned());
            }
        }
        for (axis, stage) in space.iter_mut().zip(self.stage) {
            let factor = axis.unit.as_ref().and_then(|unit| ratio("micrometer", unit));
            if let (None, Some([at, coordinate]), Some(factor), Some(scale)) =
                (axis.offset, stage, factor, axis.scale)
            {
                axis.offset = Some(tidy(at * factor - coordinate * scale));
            }
        }
        let leading = [self.has_times.then_some(time), self.channels.map(|_| Axis::named("c"))];
        Ok(leading.into_iter().flatten().chain(space).collect())
    }

    /// What the user says of each channel.
    pub(crate) fn described_channels(&self) -> Result<Vec<Channel>> {
        let channel = |at: usize| {
            let colour =
                self.channel_colors.get(at).map(|colour| Channel::colour(colour)).transpose()?;
            Ok(Channel { name: self.channel_names.get(at).cloned(), colour, window: None })
        };
        (0..self.channel_names.len().max(self.channel_colors.len())).map(channel).collect()
    }

    /// Refuses names or colours that do not go with so many channels, to which more `may_come`.
    pub(crate) fn check_channels(&self, count: u64, may_come: bool) -> Result<()> {
        for (name, given) in
            [("channel_names", &self.channel_names), ("channel_colors", &self.channel_colors)]
        {
            let length = given.len() as u64;
            ensure!(
                length == 0 || length == count || (may_come && length > count),
                error!(InvalidInput, "there are {count} channel(s), but {length} are described")
                    .suggest("give {} one for each", [Remedy::option(name)])
            );
        }
        self.described_channels().map(drop)
    }

    pub(super) fn base_level(&self, data_type: &DataType) -> Result<ArrayBuilder> {
        ensure!(
            self.compressor.is_none_or(|own| !own.is_lossy()),
            InvalidInput,
            "a pyramid needs exact values; choose another compressor"
        );
        let [chunks, shards] = self.shapes(data_type);
        let full = |[t, c]: [u64; 2], space: [u64; 3]| {
            let leading = [self.has_times.then_some(t), self.channels.map(|_| c)];
            leading.into_iter().flatten().chain(space).collect::<Vec<_>>()
        };
        let names = [self.has_times.then_some("t"), self.channels.map(|_| "c")];
        Ok(Array::builder(&full([0, self.channels.unwrap_or(0)], [0; 3]), data_type.clone())
            .chunks(&full([1; 2], chunks))
            .shards(&full([1; 2], shards))
            .compressor(self.compressor.unwrap_or_default())
            .form(self.form)
            .dimension_names(names.into_iter().flatten().chain(["z", "y", "x"])))
    }
}
