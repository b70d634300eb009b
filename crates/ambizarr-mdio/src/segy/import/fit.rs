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
use crate::segy::survey::files::Survey;
use crate::segy::templates::Variable;

impl Import {
    /// The dataset's template and overrides, if the options agree with them. Header fields are where
    /// the dataset has them, unless the options say otherwise.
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
        let (stored, given) = (Overrides::of(dataset), &self.overrides);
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
        let fields = FileHeader::of(dataset)?.headers.unwrap_or_default().with(&self.headers);
        let geometry =
            Geometry::new(name, stored, fields).map_err(|error| match self.template {
                None => error.at(store).suggest("name it with {}", [Remedy::option("template")]),
                Some(_) => error.at(store),
            })?;
        let names: Vec<_> =
            dataset.variable(AMPLITUDE)?.dimension_names().iter().flatten().cloned().collect();
        ensure!(
            names == geometry.template.dimensions(),
            InvalidInput,
            "{store}: has the dimensions {names:?}, which are not those of {}",
            geometry.template.name
        );
        self.check_fast(&names).map(|()| Geometry { allow_sparse: self.allow_sparse, ..geometry })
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
            && compressor.is_none_or(|codecs| {
                codecs.last() == amplitude.codecs().iter().rfind(|own| own["name"] != "crc32c")
            });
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
                        "{}: seems to code `{}` as {}, not as {}",
                        file.path.display(),
                        own.name,
                        Field { coding, ..own.field }.type_name(),
                        own.field.type_name()
                    )
                    .suggest("say so in {}", [Remedy::option("header")]));
                }
            }
        }
        Ok(())
    }
}
