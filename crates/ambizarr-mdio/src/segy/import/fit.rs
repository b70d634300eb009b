//! Whether a swath, and the options that come with it, go with a dataset.

use ambizarr::internal::little_endian;
use ambizarr::{Array, Region, Remedy, Result, ensure, error};
use serde_json::Value;

use super::options::Import;
use super::traces::{Traces, sample_type};
use crate::Dataset;
use crate::cells::Cells;
use crate::names::{AMPLITUDE, EXTENSIONS, HEADERS, MASK};
use crate::segy::coordinates::{Measure, is_map_coordinate};
use crate::segy::field::{Coding, Field};
use crate::segy::file_header::FileHeader;
use crate::segy::geometry::{Geometry, Overrides};
use crate::segy::header_fields::HeaderFields;
use crate::segy::survey::files::Survey;
use crate::segy::templates::Variable;
use crate::segy::time::TimeAxis;

impl Import {
    /// The dataset's template, overrides and header fields, if the options agree with them.
    pub(super) fn agreed_geometry(&self, dataset: &Dataset) -> Result<Geometry> {
        let (store, root) = (dataset.store(), Value::Object(dataset.metadata()));
        let missing: Vec<_> = [AMPLITUDE, HEADERS, MASK]
            .into_iter()
            .filter(|name| dataset.variable(name).is_err())
            .collect();
        ensure!(
            missing.is_empty(),
            InvalidInput,
            "{store}: lacks `{}`, which a dataset needs to take SEG-Y traces; give its spec those \
             variables, or import into a new dataset",
            missing.join("` and `")
        );
        let (stored, given) =
            (Overrides::of(&root["attributes"]["gridOverrides"]), &self.overrides);
        let agrees = (!given.duplicates || stored.duplicates || !stored.unbinned.is_empty())
            && (!given.wrap_channels || stored.wrap_channels)
            && (given.unbinned.is_empty() || given.unbinned == stored.unbinned);
        ensure!(
            agrees,
            error!(
                InvalidInput,
                "{store}: was imported under other grid overrides, and keeps them"
            )
            .suggest(
                "leave out {}, or import all the files together",
                given.remedies().into_iter().take(1)
            )
        );
        let name = self.template.as_deref().or(root["name"].as_str()).unwrap_or_default();
        let geometry = Geometry::new(name, stored, self.agreed_fields(dataset)?).map_err(
            |error| match self.template {
                None => error.at(store).suggest("name it with {}", [Remedy::option("template")]),
                Some(_) => error.at(store),
            },
        )?;
        let names: Vec<_> =
            dataset.variable(AMPLITUDE)?.dimension_names().iter().flatten().cloned().collect();
        ensure!(
            names == geometry.template.dimensions(),
            InvalidInput,
            "{store}: has the dimensions {names:?}, which are not those of {}",
            geometry.template.name
        );
        self.check_fast(&names).map(|()| geometry)
    }

    /// Trace headers are stored as they are, so all of a dataset's must have one layout. That of
    /// another tool's dataset is not on record, and is taken as given.
    fn agreed_fields(&self, dataset: &Dataset) -> Result<HeaderFields> {
        let Some(fields) = FileHeader::of(dataset)?.headers else {
            return Ok(self.headers.clone());
        };
        for (name, &given) in &self.headers.by_name {
            let stored = fields.field(name).ok();
            ensure!(
                stored == Some(given),
                InvalidInput,
                "{}: its trace headers have {}, not {given}; change the field in the file, or \
                 import all the files again",
                dataset.store(),
                stored.map_or(format!("no `{name}`"), |stored| format!("{name}={stored}"))
            );
        }
        Ok(fields)
    }

    pub(super) fn check_fit(
        &self,
        dataset: &Dataset,
        survey: &Survey,
        geometry: &Geometry,
    ) -> Result<()> {
        let (store, amplitude, first, template) =
            (dataset.store(), dataset.variable(AMPLITUDE)?, &survey.files[0], &geometry.template);
        let compressor =
            self.compressor.map(|own| own.after(little_endian(), amplitude.fill_value().len()));
        let agrees = self.chunks.as_ref().is_none_or(|chunks| *chunks == amplitude.chunks())
            && (self.shards.is_none() || self.shards == amplitude.shards())
            && compressor.is_none_or(|codecs| codecs.last() == amplitude.codecs().last());
        ensure!(
            agrees,
            InvalidInput,
            "{store}: keeps its chunks, shards and compressor; leave those options out, or copy \
             it afterwards"
        );
        let is_on_the_map = |variable: &&Variable| is_map_coordinate(variable.name);
        let located = dataset
            .variable(template.coordinates.iter().find(is_on_the_map).map_or("", |own| own.name))
            .map(Array::attributes)
            .unwrap_or_default();
        if let Some(unit) = located.get("unitsV1").and_then(|units| units["length"].as_str()) {
            survey.check_unit(unit, store)?;
        }
        let are_angles = located.get("unitsV1").is_some_and(|units| units["angle"].is_string());
        let kind = |are_angles| if are_angles { "angles" } else { "lengths" };
        ensure!(
            located.is_empty() || are_angles == (survey.measure(geometry) == Measure::Angles),
            InvalidInput,
            "{}: has its coordinates as {}, by bytes 89 and 90, but {store} as {}; import all the files again",
            first.path.display(),
            kind(!are_angles),
            kind(are_angles)
        );
        let extensions = dataset.variable(EXTENSIONS).map_or(0, |array| array.fill_value().len());
        ensure!(
            extensions == first.extensions * 240,
            InvalidInput,
            "{}: differs from {store} in its number of further trace headers",
            first.path.display()
        );
        sample_type(survey, Some(amplitude.dtype())).map(drop)
    }
}

pub(super) fn check_time(
    dataset: &Dataset,
    survey: &Survey,
    geometry: &Geometry,
    time: TimeAxis,
) -> Result<()> {
    let (store, first, template) = (dataset.store(), &survey.files[0], &geometry.template);
    let (stored, own) = (dataset.numbers(template.vertical)?, time.values());
    // mdio-python counts from 0, in whole milliseconds.
    let as_mdio_python: Vec<_> = own.iter().map(|at| (at - own[0]).trunc()).collect();
    let span = |values: &[f64]| {
        format!(
            "{} samples from {} to {}",
            values.len(),
            values.first().unwrap_or(&0.0),
            values.last().unwrap_or(&0.0)
        )
    };
    ensure!(
        stored == own || (stored == as_mdio_python && !dataset.is_ours()),
        InvalidInput,
        "{}: has {}, but {store} has {}",
        first.path.display(),
        span(&own),
        span(&stored)
    );
    Ok(())
}

impl Traces<'_> {
    /// Refuses a file whose coordinates lie near the dataset's only if they are coded otherwise.
    pub fn check_codings(&self) -> Result<()> {
        let stored = self.dataset.variable(MASK)?;
        let Some(live) = stored.read_bytes(stored.bounds())?.iter().position(|&own| own != 0)
        else {
            return Ok(());
        };
        let cell = Cells::new(stored.bounds().clone()).coordinates(live);
        for own in self.coordinates.iter().filter(|own| own.field.width == 4) {
            let place = Region::at(
                &Vec::from_iter(own.axes.iter().map(|&axis| cell[axis])),
                &vec![1; own.axes.len()],
            )?;
            let known = own.element.number(&own.array.read_bytes(place)?, true);
            let is_near =
                |value: f64, factor: f64| (1.0 / factor..factor).contains(&(value / known));
            for (file, reader) in self.survey.files.iter().zip(&own.on_the_map) {
                let Some(reader) = reader.filter(|own| !is_near(own.read(&file.first_header), 1.5))
                else {
                    continue;
                };
                let fits =
                    |coding: &Coding| is_near(reader.coded(*coding).read(&file.first_header), 1.2);
                if let Some(coding) =
                    [Coding::Signed, Coding::Ibm, Coding::Ieee].into_iter().find(fits)
                {
                    return Err(error!(
                        InvalidInput,
                        "{}: seems to code `{}` as {}, but {} has {}; change the field in the file, or import it elsewhere",
                        file.path.display(),
                        own.name,
                        Field { coding, ..own.field }.type_name(),
                        self.dataset.store(),
                        own.field.type_name()
                    ));
                }
            }
        }
        Ok(())
    }
}
