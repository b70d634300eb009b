//! A first import, which creates the dataset.

use std::sync::atomic::Ordering::Relaxed;

use ambizarr::internal::{Advice, Draft, files, notify};
use ambizarr::{DataType, Result, Store};

use super::notices;
use super::options::{Import, Report};
use super::outline::outline;
use super::traces::{Traces, sample_type};
use crate::names::AMPLITUDE;
use crate::segy::field::Field;
use crate::segy::file::Segy;
use crate::segy::geometry::Geometry;
use crate::segy::survey::axis::Axis;
use crate::segy::survey::files::Survey;
use crate::segy::survey::grid::Grid;
use crate::segy::survey::guess;
use crate::segy::survey::keys::MAX_CELLS_PER_TRACE;
use crate::segy::templates::Template;
use crate::{Dataset, statistics};

impl Import {
    /// `what` describes the import in the record of its draft.
    pub(super) fn create(
        &self,
        store: &Store,
        survey: &Survey,
        what: &str,
        overwrite: bool,
    ) -> Result<Report> {
        self.files.iter().try_for_each(|file| files::check_outside(file, store))?;
        if self.dry_run {
            Draft::check(store, overwrite)?;
        }
        let geometry = self.geometry(&survey.files[0])?;
        self.check_fast(&geometry.template.dimensions())?;
        let (keys, axes, grid) = survey
            .new_grid(&geometry, self.fill_gaps, |error| guess::advise(error, survey, &geometry))?;
        let (time, written) = (keys.census.time(survey)?, keys.census.live());
        self.check_set(survey, &geometry, &keys)?;
        notices::of_headers(survey, &geometry, &keys)?.into_iter().for_each(notify::notice);
        drop(keys);
        if self.fill_gaps
            && grid.cells.bounds.size() > MAX_CELLS_PER_TRACE * u64::from(survey.traces)
        {
            notify::notice(format!(
                "with its gaps, the grid has {} cells",
                grid.cells.bounds.size()
            ));
        }
        let mut data_type = sample_type(survey, None)?;
        check_first_trace(&survey.files[0], &data_type)?;
        loop {
            let spec = self.spec(&geometry, survey, &axes, &grid.cells.bounds, time, &data_type)?;
            let draft =
                (!self.dry_run).then(|| Draft::begin(store, overwrite, what)).transpose()?;
            let place = draft.as_ref().map_or_else(Store::memory, |draft| draft.store().clone());
            let mut dataset = Dataset::create_in(&spec, &place)?;
            let traces = Traces::new(survey, &dataset, &geometry, time, self.data_memory(&grid))?;
            let filled =
                traces.check_on_grid(&geometry, &axes, &grid).and_then(|()| match self.dry_run {
                    true => traces.check_samples().map(drop),
                    false => fill(&traces, &axes, &grid),
                });
            if filled.is_err() && traces.is_inexact.load(Relaxed) && data_type == DataType::Float32
            {
                notify::notice(Advice::new(
                    "some samples are beyond float32, so the amplitude is float64",
                ));
                data_type = DataType::Float64;
                continue;
            }
            filled?;
            notices::of_traces(&traces);
            let dataset = match draft {
                None => outline(&dataset, traces.amplitude.bounds(), &axes, time)?,
                Some(draft) => {
                    if !self.fast.is_empty() {
                        dataset = Dataset::open(draft.store())?;
                    }
                    self.fast.iter().try_for_each(|name| dataset.make_copy(name, self.memory))?;
                    draft.publish().and_then(|()| Dataset::open(store))?
                }
            };
            if self.add {
                let tense = if self.dry_run { "would be" } else { "has been" };
                notify::notice(format!(
                    "there was no dataset to add to, so {store} {tense} created"
                ));
            }
            return Ok(Report {
                dataset,
                written,
                replaced: 0,
                skipped: 0,
                form_before: None,
                notices: Vec::new(),
            });
        }
    }

    /// Field data seldom has a shot point, and numbers its shots as field records.
    fn geometry(&self, first: &Segy) -> Result<Geometry> {
        let name = self.template.as_deref().unwrap_or(Template::DEFAULT);
        let mut geometry = Geometry::new(name, self.overrides.clone(), self.headers.clone())?;
        if geometry.template.uses("shot_point")
            && Field::new(197, 4).get(&first.live_header, false) == 0
        {
            geometry.headers.by_name.entry("shot_point".to_owned()).or_insert(Field::new(9, 4));
        }
        Ok(Geometry { allow_sparse: self.allow_sparse, ..geometry })
    }
}

fn fill(traces: &Traces, axes: &[Axis], grid: &Grid) -> Result<()> {
    let mut amplitude = traces.dataset.variable(AMPLITUDE)?.clone();
    let token = statistics::begin(&mut amplitude)?.for_empty();
    token.finish(&mut amplitude, &traces.store(axes, grid)?)
}

/// A wrong sample format shows at once, before anything is replaced.
fn check_first_trace(file: &Segy, data_type: &DataType) -> Result<()> {
    let mut reader = file.reader()?;
    let stored = &reader.bytes(0, file.trace_bytes())?[file.headers_bytes()..];
    let mut samples = vec![0; file.samples * data_type.size().unwrap_or(0)];
    let decoded = file.format.decode(stored, data_type, &mut samples);
    decoded.map(drop).map_err(|error| error.at(file.path.display()))
}
