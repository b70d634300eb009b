//! An ingest into a plate or a collection: a layer over the ingest of one volume.
//!
//! [`route`] says which image each file belongs to. Each image then gets an ordinary [`Run`], at whose
//! end the container lists it. [`member`] has what those runs share.

mod member;
mod route;
mod setup;

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path};
use std::sync::Arc;

use ambizarr::internal::input::absolute;
use ambizarr::internal::{Draft, files, parallel};
use ambizarr::{ErrorKind, Result, Store, ensure};
pub(super) use member::Member;
use member::{Job, Told};
use route::{Place, Routed};
pub(super) use setup::Setup;
use setup::replaces_all;

use super::commit::Progress;
use super::context::Context;
use super::discover::{self, Source};
use super::dry_run::{self, DryRun};
use super::options::Report;
use super::run::Run;
use super::tally::Tally;
use super::watch;
use crate::containers::{Container, Record};

/// How many images are stored at once if they are small, since each spends most of its time waiting for the store.
const WORKERS: usize = 4;

/// The images of one ingest.
pub(super) struct Images<'a> {
    setup: &'a Setup,
    /// The container's place, or its draft's.
    store: Store,
    container: Option<Container>,
    told: Told,
    /// The report of each image so far, by its path. A watcher's counts go on from its tally.
    reports: BTreeMap<String, (Report, Tally)>,
}

impl Setup {
    /// Checks the files of every image, and then stores them.
    pub fn run(&self) -> Result<Report> {
        let (mut scout, mut images) = self.start()?;
        let sources = Self::sources(&mut scout)?;
        let routed = route::route(&scout, self, sources.clone())?;
        let sizes =
            parallel::map(parallel::threads(), images.preview(&routed)?.iter(), Job::check)?;
        let replaces = replaces_all(&self.ingest);
        let draft = replaces.then(|| Draft::begin(&self.store, true, "an ingest")).transpose()?;
        draft.iter().for_each(|draft| images.store = draft.store().clone());

        let mut jobs = images.claim(&routed)?;
        let are_small =
            sizes.iter().all(|own| own.bytes <= self.ingest.memory / (8 * WORKERS as u64));
        let workers = if are_small && !self.ingest.executor.is_cluster() { WORKERS } else { 1 };
        let progress = Arc::new(Progress::new(sizes.iter().map(|own| own.images).sum()));
        jobs.iter_mut().for_each(|job| job.share(&progress, workers));
        let reports = parallel::map(workers, jobs.iter(), |job| {
            let mut run = Run::start(&job.ingest, &job.store)?;
            run.take(job.sources.clone())?;
            Ok((job.path.clone(), (end(run, &scout)?, Tally::default())))
        })?;
        images.reports.extend(reports);
        images.record_failures(&scout, &sources)?;
        let report = images.report(&scout);
        ensure!(
            draft.is_none() || report.failed == 0,
            InvalidInput,
            "{}: is as it was, since {} of the files could not be read",
            self.store,
            report.failed
        );
        draft.map_or(Ok(()), Draft::publish).map(|()| report)
    }

    pub fn watch(&self, stop: impl Fn() -> bool) -> Result<Report> {
        let (mut scout, mut images) = self.start()?;
        watch::watch(&mut scout, Some(&mut images), stop)?;
        images.record_failures(&scout, &[])?;
        Ok(images.report(&scout))
    }

    /// The dry runs of all images, as one.
    pub fn foresee(&self) -> Result<DryRun> {
        let (mut scout, images) = self.start()?;
        let sources = Self::sources(&mut scout)?;
        let jobs = images.preview(&route::route(&scout, self, sources)?)?;
        let foresee =
            |job: &Job| dry_run::foresee(&job.ingest, &job.store, Some(job.sources.clone()));
        let plans = Vec::from_iter(jobs.iter().map(foresee));
        let (mut planned, mut volumes, mut tasks) = (Vec::new(), Vec::new(), 0);
        for (job, plan) in jobs.iter().zip(plans) {
            let mut plan = plan?;
            plan.volume.path = Some(job.path.clone());
            plan.images.iter_mut().for_each(|image| image.volume = Some(job.path.clone()));
            planned.append(&mut plan.images);
            volumes.push(plan.volume);
            tasks += plan.tasks;
        }
        ensure!(!volumes.is_empty(), InvalidInput, "none of the files could be read");
        Ok(DryRun { images: planned, tasks, volume: volumes[0].clone(), volumes })
    }

    /// The scout is a run that has no volume. It finds the files, and logs all that fail.
    fn start(&self) -> Result<(Run<'_>, Images<'_>)> {
        let mut scout = Run::start(&self.scouting, &Store::memory())?;
        scout.target.inputs = self.store.inputs();
        if self.ingest.overwrite {
            self.ingest
                .sources
                .iter()
                .try_for_each(|own| files::check_outside(own, &self.store))?;
        }
        let (store, container) = (self.store.clone(), self.container.clone());
        Ok((
            scout,
            Images {
                setup: self,
                store,
                container,
                told: Told::default(),
                reports: BTreeMap::new(),
            },
        ))
    }

    fn sources(scout: &mut Run) -> Result<Vec<Source>> {
        let Run { ingest, target, log, scheme, .. } = scout;
        discover::sources(Context { ingest, target, log }, scheme)
    }
}

impl Images<'_> {
    /// Stores a watcher's arrivals. The fault of one image does not stop the others.
    pub fn store(&mut self, scout: &Run, due: Vec<Source>) -> Result<()> {
        let routed = route::route(scout, self.setup, due.clone())?;
        let jobs = if routed.is_empty() { Vec::new() } else { self.claim(&routed)? };
        for job in jobs {
            let mut tally =
                self.reports.get(&job.path).map(|own| own.1.clone()).unwrap_or_default();
            let outcome = Run::start(&job.ingest, &job.store).and_then(|mut run| {
                run.scheme.tally = tally.clone();
                watch::store(&mut run, job.sources.clone())?;
                tally = run.scheme.tally.clone();
                end(run, scout)
            });
            match outcome {
                Ok(report) => _ = self.reports.insert(job.path, (report, tally)),
                Err(error)
                    if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::NotFound) =>
                {
                    job.sources.iter().for_each(|own| scout.log.fail(&own.path, error.clone()));
                }
                Err(error) => return Err(error),
            }
        }
        self.record_failures(scout, &due)
    }

    /// The jobs as they would be, without writing anything.
    fn preview(&self, routed: &[Routed]) -> Result<Vec<Job>> {
        let mut record =
            self.container.as_ref().map_or(Ok(Record::default()), Container::record)?;
        let (ingest, known) = (&self.setup.ingest, record.keys.len());
        self.setup.note(&mut record, routed);
        let mut jobs = self.jobs(
            &if replaces_all(ingest) { Store::memory() } else { self.store.clone() },
            record,
            routed,
        )?;
        for job in &mut jobs {
            // A collection has no place yet for a number that it has not given out.
            if job.path.parse().is_ok_and(|number: usize| number >= known) && ingest.label.is_none()
            {
                job.store = Store::memory();
            }
        }
        Ok(jobs)
    }

    /// Makes the container, and agrees with concurrent writers on the images' numbers and channels.
    fn claim(&mut self, routed: &[Routed]) -> Result<Vec<Job>> {
        if self.setup.ingest.label.is_some() {
            return self.preview(routed);
        }
        let wells = Vec::from_iter(routed.iter().filter_map(|own| match own.place {
            Place::Field(well, _) => well,
            _ => None,
        }));
        let mut container = match self.container.take() {
            Some(container) => container,
            None => Container::create(
                &self.store,
                self.setup.ingest.options.version()?,
                self.setup.is_plate.then_some(&wells[..]),
            )?,
        };
        container.update_record(|record| self.setup.note(record, routed))?;
        let record = container.record()?;
        self.container = Some(container);
        self.jobs(&self.store, record, routed)
    }

    fn jobs(&self, store: &Store, mut record: Record, routed: &[Routed]) -> Result<Vec<Job>> {
        let job = |routed: &Routed| {
            let path = match &routed.place {
                Place::Field(well, field) => {
                    let well = match (well, &self.container) {
                        (Some(well), Some(plate)) => plate.path_of(*well)?,
                        (Some(well), None) => well.to_string(),
                        (None, _) => self.setup.well.clone().unwrap_or_default(),
                    };
                    format!("{well}/{field}")
                }
                Place::Series(key) => record.number(key).to_string(),
            };
            Ok(Job::new(self.setup, &record, routed, store.child(&path)?, path, &self.told))
        };
        routed.iter().map(job).collect()
    }

    /// Tells the container of the failed files that have no image, and forgets those that are now
    /// excluded, or are among the `tried` and have not failed.
    fn record_failures(&mut self, scout: &Run, tried: &[Source]) -> Result<()> {
        let Some(container) = &mut self.container else { return Ok(()) };
        let news = scout.log.take_unrecorded();
        if news.is_empty() && (tried.is_empty() || container.record()?.failed.is_empty()) {
            return Ok(());
        }
        let name = |path: &Path| {
            let whole = absolute(path).to_string_lossy().replace(MAIN_SEPARATOR, "/");
            let last = whole.rsplit('/').next().unwrap_or_default();
            scout.scheme.matcher.as_ref().map_or(last, |own| own.tail(&whole)).to_owned()
        };
        let folder = format!("{}/", self.store);
        container.update_record(|record| {
            record.failed.retain(|file, _| !scout.target.excluded.has(Path::new(file)));
            for source in tried.iter().filter(|own| !scout.log.has_failed(&own.path)) {
                record.failed.remove(&name(&source.path));
            }
            for (path, cause) in &news {
                let Some(cause) = cause else { continue };
                let cause = cause.replace(&path.display().to_string(), &name(path));
                record.failed.insert(name(path), cause.replace(&folder, ""));
            }
        })
    }

    fn report(&self, scout: &Run) -> Report {
        let mut all = Report::default();
        for (path, (own, _)) in &self.reports {
            all.written += own.written;
            all.skipped += own.skipped;
            all.shards += own.shards;
            all.pyramid_shards += own.pyramid_shards;
            all.unmatched.extend(own.unmatched.iter().cloned());
            all.volumes.extend(own.volume.is_some().then(|| path.clone()));
        }
        all.volumes.sort_by(|one, other| numeric_sort::cmp(one, other));
        let ((failed, images), has_some) = (scout.log.failed(), all.written + all.skipped > 0);
        Report {
            failed,
            unstored: if self.setup.ingest.watches && has_some { images } else { failed },
            ..all
        }
    }
}

/// Ends an image's run, and leaves its failures to the scout.
fn end(run: Run, scout: &Run) -> Result<Report> {
    run.record_failures(&[])?;
    scout.log.take_in(&run.log);
    run.finish()
}
