//! Creating a volume, or joining one that a rival has created.

use ambizarr::{DataType, ErrorKind, Form, Group, Result, Store, ensure, error};

use super::{Description, Settings, Volume, VolumeOptions};

impl Volume {
    /// Stores an empty volume.
    pub fn create(store: &Store, data_type: DataType, options: &VolumeOptions) -> Result<Self> {
        let base = options.base_level(&data_type);
        let voxel_size = options.voxel_size.unwrap_or([1.0; 3]);
        let describe = || {
            base.check()?;
            let downsample = options.downsample.unwrap_or_default();
            drop(downsample.kernel(&data_type, &vec![0; data_type.size().unwrap_or(0)], &[])?);
            let sound = voxel_size.iter().all(|size| size.is_normal() && *size > 0.0);
            ensure!(sound, InvalidInput, "the voxel size {voxel_size:?} must be positive");
            let rank = 3 + usize::from(options.channels.is_some());
            let settings =
                Settings::new(vec![0.0; rank], downsample, options.level_count(options.form)?);
            Ok(Description::compose(rank == 4, voxel_size, options.unit_name()?, &settings))
        };
        Group::create(store, describe().map_err(|error| error.at(store))?, options.overwrite)?;
        Self::complete(store, &data_type, options)
    }

    /// Opens a volume that agrees with the options, or creates it. Rivals may do the same.
    pub(crate) fn open_or_create(
        store: &Store,
        data_type: &DataType,
        given: &VolumeOptions,
        found: &VolumeOptions,
    ) -> Result<Self> {
        let mut volume = match Self::create(store, data_type.clone(), found) {
            Err(error)
                if error.kind() == ErrorKind::AlreadyExists && Group::open(store).is_ok() =>
            {
                Self::complete(store, data_type, found)?
            }
            created => return created,
        };
        volume.agree_with(given).map(|()| volume)
    }

    /// Makes the levels of a volume whose group exists. Its creator may have been killed in
    /// between.
    fn complete(store: &Store, data_type: &DataType, options: &VolumeOptions) -> Result<Self> {
        let description = Description::parse(&Group::open(store)?.attributes())
            .map_err(|error| error.at(store))?;
        if description.settings.is_some() && description.datasets.len() == 1 {
            options
                .base_level(data_type)
                .create_or_open(&store.child(&description.datasets[0].path)?)?;
        }
        let mut volume = Self::open(store)?;
        if volume.levels[0].bounds().is_empty() {
            volume.update_pyramid(&[])?;
        }
        Ok(volume)
    }

    /// Refuses options that an existing volume does not have, rather than ignore them.
    pub(crate) fn agree_with(&mut self, options: &VolumeOptions) -> Result<()> {
        let (base, store) = (&self.levels[0], self.store());
        let last = |sizes: &[u64]| format!("{:?}", &sizes[sizes.len().saturating_sub(3)..]);
        let scale = &self.description.datasets[0].scale;
        let unit = self
            .description
            .axes
            .last()
            .and_then(|axis| axis.unit.clone())
            .unwrap_or("none".to_owned());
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
                format!("{:?}", &scale[scale.len().saturating_sub(3)..]),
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
            return Err(error!(
                InvalidInput,
                "{store}: has {name} {stored}, not {asked}; leave that option out, or start \
                 afresh with --overwrite"
            ));
        }
        let levels = options.level_count(options.form)?;
        let count = self.levels.len();
        ensure!(
            levels.is_none_or(|levels| levels >= count),
            InvalidInput,
            "{store}: has {count} levels already, and none is ever removed"
        );
        if levels.is_some() || options.downsample.is_some() {
            self.update_settings(|settings| {
                settings.levels = levels.or(settings.levels);
                settings.downsample = options.downsample.unwrap_or(settings.downsample);
            })?;
        }
        Ok(())
    }
}
