//! The traces of an import, and the variables that they go into.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use ambizarr::{Array, DataType, Result, error};

use super::relocation::Relocation;
use crate::Dataset;
use crate::names::{AMPLITUDE, HEADERS};
use crate::segy::coordinates::{Coordinate, Measure};
use crate::segy::field::Field;
use crate::segy::file_header::FileHeader;
use crate::segy::geometry::Geometry;
use crate::segy::mapping::Mapping;
use crate::segy::survey::axis::element;
use crate::segy::survey::files::Survey;
use crate::segy::time::TimeAxis;
use crate::segy::trace_header::TraceFields;

pub(super) const BLOCK_BYTES: u64 = 128 << 20;
/// The most to read and convert in one go.
pub(super) const RUN_BYTES: usize = 1 << 20;

pub(super) struct Traces<'a> {
    pub survey: &'a Survey,
    pub dataset: &'a Dataset,
    pub amplitude: &'a Array,
    /// The true times of the amplitude's samples, once it has grown to cover the traces.
    pub time: TimeAxis,
    /// How many of those lie before the samples that it has now.
    pub added_in_front: usize,
    /// For each file.
    pub fields: Vec<TraceFields>,
    /// Those of the stored headers, unless another tool has made the dataset.
    pub stored_fields: Option<TraceFields>,
    /// The variable `trace_extent`, once traces are being stored, if the dataset needs it.
    pub extents: OnceLock<Array>,
    pub mapping: Mapping,
    pub relocation: Relocation,
    pub coordinates: Vec<CoordinateVariable<'a>>,
    pub memory: u64,
    /// Set when a sample is beyond the amplitude's type.
    pub is_inexact: AtomicBool,
    /// Set when a header would not be exported in the very same bytes.
    pub has_odd_words: AtomicBool,
}

/// A coordinate variable, and where its values come from.
pub(super) struct CoordinateVariable<'a> {
    pub name: &'static str,
    pub array: &'a Array,
    /// The spatial dimensions that it has.
    pub axes: Vec<usize>,
    pub field: Field,
    pub element: Field,
    /// For each file, how to read it, if that takes more than its field.
    pub on_the_map: Vec<Option<Coordinate>>,
    /// Whether it was a dimension before `trace` took its place.
    pub is_unbinned: bool,
    pub has_misfits: AtomicBool,
}

impl<'a> Traces<'a> {
    pub fn new(
        survey: &'a Survey,
        dataset: &'a Dataset,
        geometry: &Geometry,
        time: TimeAxis,
        memory: u64,
    ) -> Result<Self> {
        let Geometry { template, headers, overrides, .. } = geometry;
        let is_angular = survey.measure(geometry) == Measure::Angles;
        let mut coordinates = Vec::new();
        for name in template.coordinates.iter().map(|own| own.name) {
            let Ok(array) = dataset.variable(name) else { continue };
            let axes: Option<Vec<_>> =
                array.dimension_names().iter().map(|own| template.axis(own.as_ref()?)).collect();
            let Some(axes) = axes else { continue };
            if headers.lacks(name) {
                continue;
            }
            let field = headers.field(name)?;
            let reader = |file| {
                let on_the_map = Coordinate::of(name, file, headers);
                (on_the_map.map(|own| own.angular(is_angular)))
                    .or_else(|| Coordinate::finer(name, field, file, headers))
            };
            coordinates.push(CoordinateVariable {
                name,
                array,
                axes,
                field,
                element: element(array)?,
                on_the_map: survey.files.iter().map(reader).collect(),
                is_unbinned: overrides.unbinned.iter().any(|own| own == name),
                has_misfits: false.into(),
            });
        }
        let FileHeader { headers: recorded, prologue, .. } = FileHeader::of(dataset)?;
        let record = dataset.variable(HEADERS)?.dtype();
        let stored_fields = recorded.as_ref().map(|own| TraceFields::new(own, &prologue, true));
        let given = if recorded.is_some() { &Default::default() } else { headers };
        let mapping = Mapping::new(record, recorded.as_ref(), given)
            .and_then(|mapping| mapping.check_codings().map(|()| mapping));
        let relocation = recorded.map(|recorded| Relocation::new(headers, &recorded)).transpose();
        let traces = Self {
            relocation: relocation.map_err(|error| error.at(dataset.store()))?.unwrap_or_default(),
            survey,
            dataset,
            amplitude: dataset.variable(AMPLITUDE)?,
            time,
            added_in_front: 0,
            fields: survey.files.iter().map(|file| file.trace_fields(headers)).collect(),
            stored_fields,
            extents: OnceLock::new(),
            mapping: mapping.map_err(|error| error.at(dataset.store()))?,
            coordinates,
            memory,
            is_inexact: false.into(),
            has_odd_words: false.into(),
        };
        traces.check_alike().map(|()| traces)
    }

    pub fn sample_bytes(&self) -> usize {
        self.time.samples * self.amplitude.fill_value().len()
    }

    pub fn cell_bytes(&self) -> usize {
        self.sample_bytes() + self.survey.files[0].headers_bytes()
    }
}

/// The type that holds the samples of all the files, and is the dataset's if there is one.
pub(super) fn sample_type(survey: &Survey, stored: Option<&DataType>) -> Result<DataType> {
    let own = || survey.files.iter().map(|file| file.format.dtype());
    let chosen = stored.cloned().or(own().max_by_key(DataType::size)).unwrap_or(DataType::Float32);
    let is_float =
        |data_type: &DataType| matches!(data_type, DataType::Float32 | DataType::Float64);
    let misfit = own()
        .zip(&survey.files)
        .find(|(own, _)| *own != chosen && !(is_float(own) && is_float(&chosen)));
    misfit.map_or(Ok(chosen.clone()), |(_, file)| {
        Err(error!(
            InvalidInput,
            "{}: its {} samples do not go with {chosen}",
            file.path.display(),
            file.format.name()
        ))
    })
}
