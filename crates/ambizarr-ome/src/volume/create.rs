//! Creating a volume, or joining one that a concurrent writer has created.

use ambizarr::internal::create_whole;
use ambizarr::{DataType, Error, ErrorKind, Form, Group, Remedy, Result, Store, ensure, error};

use super::axes::StoredAxis;
use super::display::Display;
use super::transformations::is_0_6;
use super::versions::as_version;
use super::{Description, Downsample, Settings, Sighting, Volume, VolumeOptions};

impl Volume {
    /// Stores an empty volume, whatever lies above it.
    pub(crate) fn create_unlisted(
        store: &Store,
        data_type: DataType,
        options: VolumeOptions,
    ) -> Result<Self> {
        let described = options.channel_names.len().max(options.channel_colors.len()) as u64;
        let channels = options.channels.or((described > 0).then_some(described));
        Self::create_exactly(store, data_type, &VolumeOptions { channels, ..options }, &mut || {
            Ok(())
        })
    }

    /// Here a name does not make a channel axis, since an image without one has a name too.
    /// `on_group` is called once the group is stored, and before the volume opens.
    fn create_exactly(
        store: &Store,
        data_type: DataType,
        options: &VolumeOptions,
        on_group: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        let describe = || {
            options.base_level(&data_type)?.check()?;
            options.check_channels(options.channels.unwrap_or(1), true)?;
            let (downsample, axes) = (options.downsample.unwrap_or_default(), options.axes()?);
            drop(downsample.kernel(&data_type, &vec![0; data_type.size().unwrap_or(0)], &[])?);
            let mut settings = Settings::new(
                axes.iter().map(|axis| axis.offset.unwrap_or(0.0)).collect(),
                downsample,
                options.level_count(options.form)?,
            );
            settings.keeps_layout = options.has_a_layout();
            settings
                .display
                .extend((downsample != Downsample::Mode).then(|| (0, Display::default())));
            let scale = axes.iter().map(|axis| axis.scale.unwrap_or(1.0)).collect();
            let axes = Vec::from_iter(axes.iter().map(StoredAxis::of));
            let mut attributes = Description::compose(&axes, scale, &settings);
            if let Some(name) = &options.name {
                attributes["ome"]["multiscales"][0]["name"] = name.as_str().into();
            }
            as_version(attributes, options.version()?)
        };
        let attributes = describe().map_err(|error: Error| error.at(store))?;
        let create = |store: &Store| {
            Group::create(store, attributes, false)?;
            on_group()?;
            Self::complete(store, &data_type, options)
        };
        match options.overwrite {
            true => {
                create_whole(store, true, "a new volume", create).and_then(|_| Self::open(store))
            }
            false => create(store),
        }
    }

    /// Creates a volume, or else opens one that a concurrent writer has created. Says whether the
    /// volume is ours. `on_group` is called before it can open.
    pub(crate) fn create_or_join(
        store: &Store,
        data_type: &DataType,
        options: &VolumeOptions,
        on_group: &mut dyn FnMut() -> Result<()>,
    ) -> Result<(Self, bool)> {
        match Self::create_exactly(store, data_type.clone(), options, on_group) {
            Err(error)
                if error.kind() == ErrorKind::AlreadyExists && Group::open(store).is_ok() =>
            {
                // A volume that does not open yet was left by a creator that may have been killed.
                if Self::open(store).is_err() {
                    on_group()?;
                }
                Ok((Self::complete(store, data_type, options)?, false))
            }
            created => Ok((created?, true)),
        }
    }

    /// Makes the levels of a volume whose group exists. Its creator may have been killed in
    /// between.
    fn complete(store: &Store, data_type: &DataType, options: &VolumeOptions) -> Result<Self> {
        let description = Description::parse(&Group::open(store)?.attributes())
            .map_err(|error| error.at(store))?;
        if description.settings.is_some() && description.datasets.len() == 1 {
            options
                .base_level(data_type)?
                .create_or_open(&store.child(&description.datasets[0].path)?)?;
        }
        let mut volume = Self::open(store)?;
        if volume.levels[0].bounds().is_empty() {
            volume.update_pyramid(&[])?;
            let given = options
                .described_channels()?
                .into_iter()
                .map(|given| Sighting { given, ..Sighting::default() });
            volume.describe_channels(&(0..).zip(given).collect::<Vec<_>>())?;
        }
        Ok(volume)
    }

    /// Refuses another version of OME-Zarr than the one that the volume and its labels have.
    pub(crate) fn check_version(&self, options: &VolumeOptions) -> Result<()> {
        let (asked, stored) = (options.version()?, &self.group.attributes()["ome"]["version"]);
        ensure!(
            options.ome_version.is_none() || is_0_6(stored) == (asked == "0.6"),
            error!(InvalidInput, "{}: is OME-Zarr {stored}, not {asked:?}", self.store())
                .suggest("leave out {}, or give it to `copy`", [Remedy::option("ome_version")])
        );
        Ok(())
    }

    /// Refuses options that an existing volume does not have, rather than ignore them.
    pub(crate) fn check_options(&self, options: &VolumeOptions) -> Result<()> {
        self.check_version(options)?;
        let (base, store) = (&self.levels[0], self.store());
        let last = |sizes: &[u64]| format!("{:?}", &sizes[sizes.len().saturating_sub(3)..]);
        let scale = self.voxel_size();
        let unit = self.unit().unwrap_or("none").to_owned();
        let compressor = base
            .codecs()
            .get(1)
            .filter(|codec| codec["name"] != "crc32c")
            .cloned()
            .unwrap_or_default();
        let item = base.fill_value().len();
        let comparisons = [
            (
                "voxel size",
                options.voxel_size.map(|size| format!("{size:?}")),
                format!("{:?}", &scale[scale.len().saturating_sub(3)..]).replace("NaN", "unknown"),
            ),
            (
                "time step",
                options
                    .time_step
                    .filter(|_| self.axis_names().contains(&"t"))
                    .map(|step| format!("{step} s")),
                self.time_step().map_or("none".to_owned(), |step| format!("{step} s")),
            ),
            (
                "layout",
                options
                    .layout
                    .filter(|_| options.shards.is_none() && options.chunks.is_none())
                    .map(|own| own.to_string()),
                self.layout(options.layout).to_string(),
            ),
            ("unit", options.unit.as_ref().and(options.unit_name()?).map(str::to_owned), unit),
            ("chunks", options.chunks.map(|sizes| last(&sizes)), last(&base.chunks())),
            (
                "shards",
                options.shards.map(|sizes| last(&sizes)),
                last(&base.shards().unwrap_or_default()),
            ),
            (
                "compressor",
                options.compressor.map(|c| c.to_json(item).unwrap_or_default().to_string()),
                compressor.to_string(),
            ),
            (
                "form",
                options.form.filter(|_| base.form() != Form::Plain).map(|form| form.to_string()),
                base.form().to_string(),
            ),
            (
                "downsampling",
                options
                    .downsample
                    .filter(|_| self.description.settings.is_some())
                    .map(|method| method.to_string()),
                self.downsample().to_string(),
            ),
        ];
        for (name, asked, stored) in comparisons {
            let Some(asked) = asked.filter(|asked| *asked != stored) else { continue };
            let ways = match name {
                "voxel size" | "time step" | "unit" | "downsampling" => {
                    "correct the volume with `set`, leave that option out, or start afresh with {}"
                }
                _ => "leave that option out, or start afresh with {}",
            };
            return Err(error!(InvalidInput, "{store}: has {name} {stored}, not {asked}")
                .suggest(ways, [Remedy::switch("overwrite")]));
        }
        let levels = options.level_count(options.form)?;
        let count = self.levels.len();
        ensure!(
            levels.is_none_or(|levels| levels >= count),
            InvalidInput,
            "{store}: has {count} levels already, and none is ever removed"
        );
        Ok(())
    }

    /// Records the options that an existing volume can take on.
    pub(crate) fn take_options(&mut self, options: &VolumeOptions) -> Result<()> {
        let levels = options.level_count(options.form)?.filter(|_| !self.is_label());
        if levels.is_some() || options.downsample.is_some() {
            self.update_settings(|settings| {
                settings.levels = levels.or(settings.levels);
                settings.downsample = options.downsample.unwrap_or(settings.downsample);
            })?;
        }
        Ok(())
    }
}
