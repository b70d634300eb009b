use std::collections::BTreeMap;

use ambizarr::internal::{Optional, json};
use ambizarr_ome::{Correction, Role, VolumeOptions};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::array::{Array, Batch, data_type};
use crate::bridge::{self, Corners, parsed, raise, region, released};
use crate::cluster::{Message, messages};
use crate::store::Store;

#[pyclass(frozen)]
pub struct Volume(pub ambizarr_ome::Volume);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Description {
    voxel_size: Option<[f64; 3]>,
    unit: Option<String>,
    channels: Option<u64>,
    channel_names: Option<Vec<String>>,
    channel_colors: Option<Vec<String>>,
    time_step: Option<String>,
    layout: Option<String>,
    chunks: Option<[u64; 3]>,
    shards: Option<[u64; 3]>,
    compressor: Option<String>,
    form: Option<String>,
    levels: Option<usize>,
    downsample: Option<String>,
    ome_version: Option<String>,
    overwrite: bool,
}

impl Description {
    pub fn options(self) -> PyResult<VolumeOptions> {
        let time_step = self.time_step.as_deref().map(ambizarr_image::units::duration);
        Ok(VolumeOptions::default()
            .maybe(self.voxel_size, VolumeOptions::voxel_size)
            .maybe(self.unit.as_deref(), VolumeOptions::unit)
            .maybe(self.channels, VolumeOptions::channels)
            .maybe(self.channel_names, VolumeOptions::channel_names)
            .maybe(self.channel_colors, VolumeOptions::channel_colors)
            .maybe(time_step.transpose().map_err(raise)?, VolumeOptions::time_step)
            .maybe(self.chunks, VolumeOptions::chunks)
            .maybe(self.shards, VolumeOptions::shards)
            .maybe(self.levels, VolumeOptions::levels)
            .maybe(parsed(self.layout.as_deref())?, VolumeOptions::layout)
            .form(parsed(self.form.as_deref())?)
            .maybe(parsed(self.compressor.as_deref())?, VolumeOptions::compressor)
            .maybe(parsed(self.downsample.as_deref())?, VolumeOptions::downsample)
            .maybe(self.ome_version.as_deref(), VolumeOptions::ome_version)
            .overwrite(self.overwrite))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Changes {
    voxel_size: Option<Vec<f64>>,
    unit: Option<String>,
    time_step: Option<String>,
    channel_names: Option<Vec<String>>,
    channel_colors: Option<Vec<String>>,
    display_range: Option<Vec<Option<[f64; 2]>>>,
    downsample: Option<String>,
}

/// A name, a role, a unit, a scale and an offset.
type Axis = (String, Option<char>, Option<String>, Option<f64>, Option<f64>);

#[pymethods]
impl Volume {
    #[staticmethod]
    fn create(py: Python, store: &Store, descr: &str, given: Description) -> PyResult<Self> {
        let (data_type, options) = (data_type(descr)?, given.options()?);
        released(py, || ambizarr_ome::Volume::create(&store.0, data_type, &options)).map(Self)
    }

    #[staticmethod]
    fn open(py: Python, store: &Store) -> PyResult<Self> {
        released(py, || ambizarr_ome::Volume::open(&store.0)).map(Self)
    }

    /// Each level's path, factors and array.
    fn levels(&self) -> Vec<(&str, Vec<u64>, Array)> {
        let levels = self.0.paths().into_iter().zip(self.0.factors()).zip(self.0.levels());
        levels.map(|((path, factors), array)| (path, factors, Array(array.clone()))).collect()
    }

    fn voxel(&self) -> (&[f64], Option<&str>) {
        (self.0.voxel_size(), self.0.unit())
    }

    fn axes(&self, level: usize) -> Vec<Axis> {
        let axis = |own: ambizarr_ome::Axis| {
            let role = (own.role != Role::Other).then(|| own.role.letter());
            (own.name, role, own.unit, own.scale, own.offset)
        };
        self.0.axes(level).into_iter().map(axis).collect()
    }

    /// Each channel's colour and display range.
    fn channels(&self) -> Vec<(Option<String>, Option<[f64; 2]>)> {
        self.0.channels().into_iter().map(|channel| (channel.colour, channel.window)).collect()
    }

    fn downsample(&self) -> String {
        self.0.downsample().to_string()
    }

    fn set(&self, py: Python, given: Changes) -> PyResult<Self> {
        let seconds = |text: &str| match text {
            "unknown" => Ok(f64::NAN),
            _ => ambizarr_image::units::duration(text).map_err(raise),
        };
        let correction = Correction::default()
            .maybe(given.voxel_size, Correction::voxel_size)
            .maybe(given.unit.as_deref(), Correction::unit)
            .maybe(given.time_step.as_deref().map(seconds).transpose()?, Correction::time_step)
            .maybe(given.channel_names, Correction::channel_names)
            .maybe(given.channel_colors, Correction::channel_colors)
            .maybe(given.display_range, Correction::display_range)
            .maybe(parsed(given.downsample.as_deref())?, Correction::downsample);
        let mut volume = self.0.clone();
        released(py, || volume.set(&correction)).map(|()| Self(volume))
    }

    fn delete_label(&self, py: Python, name: &str) -> PyResult<()> {
        released(py, || self.0.delete_label(name))
    }

    fn write(
        &self,
        py: Python,
        at: Vec<i64>,
        shape: Vec<u64>,
        data: PyReadonlyArray1<u8>,
    ) -> PyResult<Self> {
        let (mut volume, region, data) = (self.0.clone(), region(&at, &shape)?, data.as_slice()?);
        released(py, || volume.write_bytes(&region, data)).map(|()| Self(volume))
    }

    /// `pages` are the corner and the shape on the axes before y.
    fn write_pages(
        &self,
        py: Python,
        pages: Corners,
        at: [f64; 2],
        matrix: [[f64; 2]; 2],
        shape: [u64; 2],
        data: PyReadonlyArray1<u8>,
    ) -> PyResult<Self> {
        let (mut volume, pages, data) =
            (self.0.clone(), region(&pages.0, &pages.1)?, data.as_slice()?);
        released(py, || volume.write_pages(&pages, at, matrix, shape, data)).map(|()| Self(volume))
    }

    fn time_step(&self) -> Option<f64> {
        self.0.time_step()
    }

    fn channel_names(&self) -> Vec<Option<String>> {
        self.0.channel_names()
    }

    fn attributes(&self) -> String {
        json::print(&self.0.group().attributes())
    }

    fn edit_attributes(&self, py: Python, set: &str, remove: Vec<String>) -> PyResult<Self> {
        let (mut volume, edit) = (self.0.clone(), bridge::edit(set, remove)?);
        released(py, || volume.update_attributes(edit)).map(|()| Self(volume))
    }

    fn labels(&self, py: Python) -> PyResult<BTreeMap<String, Self>> {
        let labels = released(py, || self.0.labels())?.into_iter();
        Ok(labels.map(|(name, label)| (name, Self(label))).collect())
    }

    fn create_label(&self, py: Python, name: &str, descr: &str, overwrite: bool) -> PyResult<Self> {
        let data_type = data_type(descr)?;
        released(py, || self.0.create_label(name, data_type, overwrite)).map(Self)
    }

    /// Gives the grown volume, and the rounds of tasks that build its pyramid.
    fn begin_shared_write(
        &self,
        py: Python,
        all: Corners,
        form: Option<&str>,
    ) -> PyResult<(Self, Vec<Vec<Message>>)> {
        let (mut volume, all, form) = (self.0.clone(), region(&all.0, &all.1)?, parsed(form)?);
        let rounds = released(py, || volume.begin_shared_write(&all, form))?;
        Ok((Self(volume), rounds.into_iter().map(messages).collect()))
    }

    /// The JSON that `ambizarr status` prints.
    fn status(
        &self,
        py: Python,
        expect: Option<(i64, i64)>,
        files: bool,
        at: Option<Vec<i64>>,
    ) -> PyResult<String> {
        let expect = expect.map(|(start, end)| start..end);
        released(py, || self.0.report(expect, files, at.as_deref())).map(|all| json::print(&all))
    }

    fn commit(&self, py: Python, batch: &Batch) -> PyResult<Self> {
        let mut volume = self.0.clone();
        released(py, || volume.commit(batch.take()?)).map(|_| Self(volume))
    }
}
