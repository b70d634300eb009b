//! Joining a swath to a dataset.
//!
//! Everything is checked first, and the files are then put on record. The variables grow, and get
//! the line numbers, the traces, and last the mask and the statistics. Each step can be repeated, so
//! running an interrupted import again finishes it.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;

use ambizarr::internal::{Intent, Pending, record};
use ambizarr::{Array, Change, JsonObject, Region, Result, ensure};
use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::survey::Survey;
use super::traces::Traces;
use super::{Import, Report, notices, sample_type};
use crate::names::{AMPLITUDE, EXTENSIONS};
use crate::segy::HeaderFields;
use crate::segy::cells::with_all_samples;
use crate::segy::file_header::FileHeader;
use crate::segy::lines::Lines;
use crate::segy::templates::Template;
use crate::{Dataset, statistics};

const STEP: &str = "ambizarr:step";

#[derive(Serialize, Deserialize)]
struct Agreed {
    step: i64,
}

impl Import {
    pub(super) fn add_to(&self, dataset: Dataset, survey: &Survey) -> Result<Report> {
        let (template, amplitude) =
            (self.check_fit(&dataset, survey)?, dataset.variable(AMPLITUDE)?);
        let headers = self.agreed_fields(&dataset)?;
        let keys = survey.keys(&template, &headers)?;
        let mut notices = notices(survey, &keys);
        let stored_axis = |(&name, lines): (&&'static str, &Lines)| {
            let array = dataset.variable(name)?;
            let stored: Vec<_> = array
                .read::<i32>(array.bounds())?
                .into_iter()
                .map(|line| (line.to_le_bytes() != array.fill_value()).then_some(line.into()))
                .collect();
            Axis::stored(
                name,
                array.bounds().lower()[0],
                &stored,
                lines,
                agreed_step(&array.attributes()).map_err(|error| error.at(array.store()))?,
            )
        };
        let axes: Vec<_> =
            template.spatial.iter().zip(&keys.lines).map(stored_axis).collect::<Result<_>>()?;
        let mut grid = survey.grid(keys, &axes)?;
        notices.extend(far_lines(&axes, &grid.cells.0, amplitude.bounds()));
        let name_cell = |cell: &[i64]| {
            let name = |(axis, &at): (&Axis, &i64)| {
                format!("{} {}", axis.name, axis.lines(at..at + 1).map_or(0, |lines| lines[0]))
            };
            axes.iter().zip(cell).map(name).collect::<Vec<_>>().join(", ")
        };
        let memory = self.data_memory(&grid);
        let traces = Traces::new(survey, &dataset, &template, &headers, memory)?;
        let skipped = traces.drop_known(&mut grid, name_cell)?;
        traces.rehearse(&grid)?;
        let (written, mut counted) = (u64::from(survey.traces) - skipped, amplitude.clone());
        let files = survey.on_record();
        if written == 0 {
            statistics::settle(&mut counted)?;
        } else {
            let cover = Change::cover(&with_all_samples(&grid.cells.0, amplitude)?);
            dataset.group().preview(&cover)?;
            for (axis, range) in axes.iter().zip(grid.cells.0.ranges()) {
                agree_on_step(dataset.variable(axis.name)?, axis, range)?;
            }
            let options = [
                ("template".to_owned(), template.name.to_string()),
                ("header".to_owned(), self.headers.to_string()),
            ];
            let pending =
                Pending::new(Intent::Import { files: files.clone(), options: options.into() });
            Pending::edit(dataset.store(), |listed| listed.push(pending.clone()))?;
            let token = statistics::begin(&mut counted)?;
            dataset.group().apply(&cover)?;
            let grown = Dataset::open(dataset.store())?;
            let traces = Traces::new(survey, &grown, &template, &headers, memory)?;
            token.finish(&mut counted, &self.store(&traces, &axes, &grid)?)?;
        }
        // The same files may have been moved since an earlier attempt.
        let identity = |(path, size): &(String, u64)| {
            (Path::new(path).file_name().map(ToOwned::to_owned), *size)
        };
        let done: HashSet<_> = files.iter().map(identity).collect();
        let is_done = |pending: &Pending| matches!(&pending.intent, Intent::Import { files, .. } if files.iter().all(|file| done.contains(&identity(file))));
        Pending::edit(dataset.store(), |listed| listed.retain(|pending| !is_done(pending)))?;
        let form_before = Some(amplitude.form());
        Ok(Report {
            dataset: Dataset::open(dataset.store())?,
            written,
            skipped,
            form_before,
            notices,
        })
    }

    /// The import that a record of intent describes.
    pub(crate) fn recorded(
        files: &[(String, u64)],
        options: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let headers = options.get("header").map(|fields| fields.parse()).transpose()?;
        let import = Self::new(files.iter().map(|file| &file.0))
            .add(true)
            .header(headers.unwrap_or_default());
        Ok(Self { template: options.get("template").cloned(), ..import })
    }

    /// Trace headers are stored as they are, so all of a dataset's must have one layout. That of
    /// another tool's dataset is not on record, and is taken as given.
    fn agreed_fields(&self, dataset: &Dataset) -> Result<HeaderFields> {
        let mut fields = FileHeader::of(dataset)?.headers;
        for (name, &given) in &self.headers.0 {
            let stored = fields.field(name)?;
            ensure!(
                stored == given || !dataset.is_ours(),
                InvalidInput,
                "{}: its trace headers have {name}={stored}, not {given}; move the field in the \
                 file, or import it elsewhere",
                dataset.store()
            );
            fields.0.insert(name.clone(), given);
        }
        Ok(fields)
    }

    /// Gives the dataset's template, if the files and the options agree with it.
    fn check_fit(&self, dataset: &Dataset, survey: &Survey) -> Result<Template> {
        let (store, amplitude, first) =
            (dataset.store(), dataset.variable(AMPLITUDE)?, &survey.files[0]);
        let named = dataset.group().attributes()["name"].as_str().unwrap_or_default().to_owned();
        let template = Template::named(self.template.as_ref().unwrap_or(&named))
            .map_err(|error| error.at(store))?;
        let names: Vec<_> = amplitude.dimension_names().iter().flatten().cloned().collect();
        ensure!(
            names == template.dimensions(),
            InvalidInput,
            "{store}: has the dimensions {names:?}, which are not those of {}",
            template.name
        );
        let compressor =
            self.compressor.map(|compressor| compressor.to_json(amplitude.fill_value().len()));
        let agrees = self.chunks.as_ref().is_none_or(|chunks| *chunks == amplitude.chunks())
            && (self.shards.is_none() || self.shards == amplitude.shards())
            && compressor.is_none_or(|compressor| compressor.as_ref() == amplitude.codecs().get(1));
        ensure!(
            agrees,
            InvalidInput,
            "{store}: keeps its chunks, shards and compressor; leave those options out, or copy \
             it afterwards"
        );
        let (stored, own) = (dataset.numbers(template.vertical)?, survey.vertical());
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
        let located =
            dataset.variable(template.coordinates[0].0).map(Array::attributes).unwrap_or_default();
        if let Some(unit) = located.get("unitsV1").and_then(|units| units["length"].as_str()) {
            survey.check_unit(unit, store)?;
        }
        let extensions = dataset.variable(EXTENSIONS).map_or(0, |array| array.fill_value().len());
        ensure!(
            extensions == first.extensions * 240,
            InvalidInput,
            "{}: differs from {store} in its number of further trace headers",
            first.path.display()
        );
        sample_type(survey, Some(amplitude.dtype())).map(|_| template)
    }
}

/// A swath far from the dataset is more often a wrong line number than a survey with a hole.
fn far_lines(axes: &[Axis], swath: &Region, dataset: &Region) -> Option<String> {
    axes.iter().zip(swath.ranges().zip(dataset.ranges())).find_map(|(axis, (new, old))| {
        let gap = (new.start - old.end).max(old.start - new.end);
        let is_far = gap > 10 * (new.end - new.start + old.end - old.start);
        is_far.then(|| {
            format!(
                "{gap} empty places lie between the swath and the dataset along `{}`",
                axis.name
            )
        })
    })
}

fn agreed_step(attributes: &JsonObject) -> Result<Option<i64>> {
    let agreed = attributes.get(STEP).map(|stored| record::parse::<Agreed>(STEP, stored));
    Ok(agreed.transpose()?.map(|agreed| agreed.step))
}

/// A single line gives no step, and rivals could infer different ones. So the first records its
/// own.
fn agree_on_step(array: &Array, axis: &Axis, wanted: Range<i64>) -> Result<()> {
    let Some(step) = axis.inferred_step(wanted) else { return Ok(()) };
    array.clone().update_attributes(|attributes| {
        let agreed = agreed_step(attributes)?.unwrap_or(step);
        ensure!(
            agreed == step,
            Conflict,
            "another import has just given it a step of {agreed}; repeat this one"
        );
        attributes.insert(STEP.to_owned(), record::print(Agreed { step }));
        Ok(())
    })
}
