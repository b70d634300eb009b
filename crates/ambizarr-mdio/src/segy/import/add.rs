//! Joining a swath to a dataset.
//!
//! Everything is checked first, and the files are then put on record. The variables grow, and get
//! the line numbers, the traces, the mask, and last the copies and the statistics. Each step can be
//! repeated, so running an interrupted import again finishes it.

use ambizarr::internal::{Advice, notify};
use ambizarr::{Change, Region, Remedy, Result, ensure, error};

use super::notices;
use super::numbering::{self, agree_on_step};
use super::options::{Import, Report};
use super::outline::outline;
use super::record::ImportRecord;
use super::traces::Traces;
use super::turn::{earlier_attempts, take_turn};
use super::vertical::sample_range;
use crate::names::AMPLITUDE;
use crate::segy::field::Field;
use crate::segy::fingerprint::Fingerprint;
use crate::segy::geometry::Geometry;
use crate::segy::survey::axis::Axis;
use crate::segy::survey::files::Survey;
use crate::segy::survey::grid::{EMPTY, Grid};
use crate::segy::survey::guess;
use crate::segy::survey::keys::Numbering;
use crate::segy::templates::{SHOT_INDEX, TRACE};
use crate::segy::time::TimeAxis;
use crate::{Dataset, statistics};

/// What adding a swath comes to.
struct Addition {
    geometry: Geometry,
    axes: Vec<Axis>,
    /// The vertical axis afterwards.
    time: TimeAxis,
    /// The swath's cells, with all of that axis.
    region: Region,
    /// Whether the vertical axis grows, or `trace_extent` is made. Other imports would miss either.
    reshapes: bool,
    /// The swath's live traces.
    live: u64,
    /// Without the traces that are stored already.
    grid: Grid,
    skipped: u64,
    replaced: u64,
    fingerprints: Vec<Fingerprint>,
    /// Held back, since an import may be planned more than once.
    notices: Vec<Advice>,
}

impl Import {
    pub(super) fn add_to(&self, mut dataset: Dataset, survey: &Survey) -> Result<Report> {
        let (plan, copies, attempts, running) = loop {
            let plan = self.plan(&dataset, survey)?;
            if self.dry_run {
                let bounds = plan.region.hull(dataset.variable(AMPLITUDE)?.bounds());
                let after = outline(&dataset, &bounds, &plan.axes, plan.time)?;
                return self.report(&dataset, after, plan);
            }
            let template = &plan.geometry.template.name;
            let mut record = ImportRecord::new(self, template, &survey.files, &plan.fingerprints);
            let (attempts, begun): (Vec<_>, Vec<_>) =
                earlier_attempts(&dataset, &record)?.into_iter().unzip();
            // An earlier attempt may have left a copy half made.
            let mut copies: Vec<_> =
                begun.iter().flat_map(ImportRecord::fast).map(str::to_owned).collect();
            copies.extend(self.fast.iter().filter(|name| !dataset.has_copy(name)).cloned());
            if plan.skipped == plan.live && attempts.is_empty() && copies.is_empty() {
                statistics::settle(&mut dataset.variable(AMPLITUDE)?.clone())?;
                return self.report(&dataset, Dataset::open(dataset.store())?, plan);
            }
            let is_alone = self.replace
                || plan.reshapes
                || !(copies.is_empty() && dataset.copies().is_empty())
                || order_axis(&plan.geometry).is_some()
                || plan
                    .axes
                    .iter()
                    .any(|axis| axis.is_packed() || [TRACE, SHOT_INDEX].contains(&axis.name));
            if is_alone {
                record.run_alone();
            }
            if let Some(running) = take_turn(&dataset, &record, &attempts)? {
                break (plan, copies, attempts, running);
            }
            dataset = Dataset::open(dataset.store())?;
        };
        let mut counted = dataset.variable(AMPLITUDE)?.clone();
        let token = statistics::begin(&mut counted)?;
        dataset.group().apply(&Change::cover(&plan.region))?;
        let mut grown = Dataset::open(dataset.store())?;
        let traces =
            Traces::new(survey, &grown, &plan.geometry, plan.time, self.data_memory(&plan.grid))?;
        let added = traces.store(&plan.axes, &plan.grid)?;
        notices::of_traces(&traces);
        grown.update_copies(&plan.region, self.memory)?;
        copies.iter().try_for_each(|dimension| grown.make_copy(dimension, self.memory))?;
        match plan.replaced {
            0 => token.finish(&mut counted, &added)?,
            _ => statistics::recount(&mut counted)?,
        }
        grown.share_statistics()?;
        attempts.iter().try_for_each(|attempt| attempt.remove(dataset.store()))?;
        running.finish()?;
        self.report(&dataset, Dataset::open(dataset.store())?, plan)
    }

    /// Makes every check. It writes nothing but the step of an axis that has a single line.
    fn plan(&self, dataset: &Dataset, survey: &Survey) -> Result<Addition> {
        let geometry = self.agreed_geometry(dataset)?;
        survey.check_fields(&geometry)?;
        self.check_fit(dataset, survey, &geometry)?;
        let mut traces =
            Traces::new(survey, dataset, &geometry, TimeAxis::default(), self.memory / 2)?;
        traces.check_codings()?;
        let advise = |error| guess::advise(error, survey, &geometry);
        let mut keys =
            survey.keys(&geometry, &Numbering::of(dataset, &geometry)?, false, advise)?;
        let live = keys.census.live();
        traces.join_times(&geometry.headers, keys.census.time(survey)?)?;
        self.check_set(survey, &geometry, &keys)?;
        let mut notices = notices::of_headers(survey, &geometry, &keys)?;
        if let Some(axis) = order_axis(&geometry) {
            ensure!(
                !self.replace,
                error!(
                    InvalidInput,
                    "{}: its traces are numbered by their order, so nothing tells which they replace",
                    survey.files[0].path.display()
                )
                .suggest("import the line again, with {}", [Remedy::switch("overwrite")])
            );
            traces.continue_order(&geometry, &mut keys, axis)?;
        }
        let axes = numbering::axes(dataset, &geometry, &mut keys)?;
        let mut grid = survey.grid(&keys, &axes, advise)?;
        if let Some(axis) = geometry.template.axis(TRACE) {
            let places = traces.place_in_gathers(&grid)?;
            let places: Vec<_> = keys.census.traces().map(|own| places[own as usize]).collect();
            let first = traces.amplitude.bounds().lower()[axis];
            let lines = axes[axis].lines(first..places.iter().max().map_or(first, |last| last + 1));
            keys.set(axis, places.iter().map(|at| lines[(at - first) as usize].unwrap_or(0)));
            grid = survey.grid(&keys, &axes, advise)?;
        }
        drop(keys);
        notices.extend(far_lines(&axes, &grid.cells.bounds, traces.amplitude.bounds()));
        notices.append(&mut traces.mapping.notices);
        let name_cell = |cell: &[i64]| {
            let name = |(axis, &at): (&Axis, &i64)| {
                format!("{} {}", axis.name, axis.describe(axis.lines(at..at + 1)[0].unwrap_or(0)))
            };
            axes.iter().zip(cell).map(name).collect::<Vec<_>>().join(", ")
        };
        traces.check_on_grid(&geometry, &axes, &grid)?;
        let [skipped, replaced] = traces.drop_known(&mut grid, self.replace, name_cell)?;
        let fingerprints = traces.check_samples()?;
        let (time, region) = (traces.time, traces.grown_region(&grid.cells.bounds)?);
        let reshapes = region.range(region.rank() - 1) != sample_range(traces.amplitude)
            || traces.lacks_extents(&grid)?;
        dataset.group().preview(&Change::cover(&region))?;
        let numbered = || {
            axes.iter().zip(grid.cells.bounds.ranges()).filter(|(axis, _)| axis.name != SHOT_INDEX)
        };
        numbered().try_for_each(|(axis, range)| {
            axis.elements(dataset.variable(axis.name)?, range).map(drop)
        })?;
        let (has_news, derived) =
            (grid.traces.iter().any(|&trace| trace != EMPTY), dataset.derived_variables());
        if has_news && !derived.is_empty() {
            let names = derived.join("`, `");
            notices.push(format!("compute `{names}` again: an import writes nothing to it").into());
        }
        if has_news && !self.dry_run {
            numbered().try_for_each(|(axis, range)| {
                agree_on_step(dataset.variable(axis.name)?, axis, range)
            })?;
        }
        Ok(Addition {
            geometry,
            axes,
            time,
            region,
            reshapes,
            live,
            grid,
            skipped,
            replaced,
            fingerprints,
            notices,
        })
    }

    fn report(&self, before: &Dataset, dataset: Dataset, plan: Addition) -> Result<Report> {
        plan.notices.into_iter().for_each(notify::notice);
        Ok(Report {
            dataset,
            written: plan.live - plan.skipped,
            replaced: plan.replaced,
            skipped: plan.skipped,
            form_before: Some(before.variable(AMPLITUDE)?.form()),
            notices: Vec::new(),
        })
    }
}

/// The axis whose lines are the traces' places in their files, if there is one.
fn order_axis(geometry: &Geometry) -> Option<usize> {
    let is_counted = |name| geometry.source(name).is_ok_and(|field| field == Some(Field::ORDER));
    geometry.template.spatial.iter().position(|own| own.name != SHOT_INDEX && is_counted(own.name))
}

/// A swath far from the dataset is more often a wrong line number than a survey with a hole.
fn far_lines(axes: &[Axis], swath: &Region, dataset: &Region) -> Option<Advice> {
    axes.iter().zip(swath.ranges().zip(dataset.ranges())).find_map(|(axis, (new, old))| {
        let gap = (new.start - old.end).max(old.start - new.end);
        let is_far = gap > 10 * (new.end - new.start + old.end - old.start);
        is_far.then(|| {
            Advice::new(format!(
                "{gap} empty places lie between the swath and the dataset along `{}`",
                axis.name
            ))
        })
    })
}
