//! A first import, which creates the dataset.

use std::sync::atomic::Ordering::Relaxed;

use ambizarr::internal::{Draft, files};
use ambizarr::{DataType, Result, Store};

use super::axis::Axis;
use super::survey::{Grid, SPARSEST, Survey};
use super::traces::Traces;
use super::{Import, Report, notices, sample_type};
use crate::names::AMPLITUDE;
use crate::segy::HeaderFields;
use crate::segy::field::Field;
use crate::segy::file::Segy;
use crate::segy::templates::Template;
use crate::{Dataset, statistics};

impl Import {
    pub(super) fn create(&self, store: &Store, survey: &Survey) -> Result<Report> {
        let template = Template::named(self.template.as_deref().unwrap_or(Template::DEFAULT))?;
        self.files.iter().try_for_each(|file| files::check_outside(file, store))?;
        let headers = self.header_fields(&template, &survey.files[0]);
        let keys = survey.keys(&template, &headers)?;
        let mut notices = notices(survey, &keys);
        let axis = |(name, lines): (&&'static str, _)| Axis::new(name, lines, self.fill_gaps);
        let axes: Vec<_> = template.spatial.iter().zip(&keys.lines).map(axis).collect();
        let grid = survey.grid(keys, &axes)?;
        if self.add {
            notices.push(format!("there was no dataset to add to, so {store} has been created"));
        }
        if self.fill_gaps && grid.cells.0.size() > SPARSEST * u64::from(survey.traces) {
            notices.push(format!("with its gaps, the grid has {} cells", grid.cells.0.size()));
        }
        let mut data_type = sample_type(survey, None)?;
        let what = format!("an import of {}", survey.files[0].path.display());
        check_first_trace(&survey.files[0], &data_type)?;
        loop {
            let spec = self.spec(&template, survey, &headers, &grid.cells.0.shape(), &data_type)?;
            let draft = Draft::begin(store, self.overwrite, &what)?;
            let dataset = Dataset::create_in(&spec, draft.store())?;
            let traces =
                Traces::new(survey, &dataset, &template, &headers, self.data_memory(&grid))?;
            let filled = self.fill(&traces, &template, &axes, &grid);
            if filled.is_err() && traces.is_inexact.load(Relaxed) && data_type == DataType::Float32
            {
                notices.push("some samples are beyond float32, so the amplitude is float64".into());
                data_type = DataType::Float64;
                continue;
            }
            filled?;
            draft.publish()?;
            let (dataset, written) = (Dataset::open(store)?, survey.traces.into());
            return Ok(Report { dataset, written, skipped: 0, form_before: None, notices });
        }
    }

    /// Field data seldom has a shot point, and numbers its shots as field records.
    fn header_fields(&self, template: &Template, first: &Segy) -> HeaderFields {
        let mut headers = self.headers.clone();
        if template.spatial.contains(&"shot_point")
            && Field::new(197, 4).get(&first.first_header, false) == 0
        {
            headers.0.entry("shot_point".to_owned()).or_insert(Field::new(9, 4));
        }
        headers
    }

    fn fill(&self, traces: &Traces, template: &Template, axes: &[Axis], grid: &Grid) -> Result<()> {
        let mut amplitude = traces.dataset.variable(AMPLITUDE)?.clone();
        let token = statistics::begin(&mut amplitude)?.for_empty();
        let (vertical, values) =
            (traces.dataset.variable(template.vertical)?, traces.survey.vertical());
        if *vertical.dtype() == DataType::Int32 {
            let whole: Vec<_> = values.iter().map(|&at| at as i32).collect();
            vertical.write(vertical.bounds(), &whole)?;
        } else {
            vertical.write(vertical.bounds(), &values)?;
        }
        token.finish(&mut amplitude, &self.store(traces, axes, grid)?)
    }
}

/// A wrong sample format shows at once, before anything is replaced.
fn check_first_trace(file: &Segy, data_type: &DataType) -> Result<()> {
    let mut reader = file.reader()?;
    let stored = &reader.bytes(0, file.trace_bytes())?[file.headers_bytes()..];
    let mut samples = vec![0; file.samples * data_type.size().unwrap_or(0)];
    let decoded = file.format.decode(stored, data_type, &mut samples);
    decoded.map(drop).map_err(|error| error.at(file.path.display()))
}
