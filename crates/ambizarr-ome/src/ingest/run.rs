//! One ingest, from finding its volume to its report.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use ambizarr::internal::input::Inputs;
use ambizarr::internal::{Advice, Draft, files};
use ambizarr::{DataType, Error, ErrorKind, Node, Remedy, Result, Store, ensure, error};
use ambizarr_image::Reading;

use super::layouts::Table;
use super::names::Naming;
use super::plan::Plan;
use super::sources::Source;
use super::{Event, Ingest, Report};
use crate::roles::SectionAt;
use crate::{Blend, Downsample, Volume};

pub(super) struct Run<'a> {
    pub ingest: &'a Ingest,
    /// Where the volume is written: the draft, while there is one.
    pub store: Store,
    destination: Store,
    /// What will replace the node at the destination.
    draft: Option<Draft>,
    /// The image that the volume is a label of, and its name there.
    pub image: Option<(Volume, String)>,
    pub volume: Option<Volume>,
    pub naming: Naming,
    pub table: Option<Table>,
    pub reading: Reading,
    pub inputs: Inputs,
    /// The type and channels that images must have, and whose they are.
    pub kind: Option<((DataType, u64), String)>,
    /// Whether a tile that is new to its section may have come from another.
    pub looks_elsewhere: bool,
    /// How many deliveries have gone into each layer.
    pub visits: HashMap<SectionAt, u32>,
    /// The notices that are given only once.
    told: HashSet<String>,
    /// The files that are left out so far, and whether each is an image.
    failures: BTreeMap<PathBuf, bool>,
    pub report: Report,
}

impl<'a> Run<'a> {
    /// Unless `is_dry`, finishes what a killed run left undone in the pyramid.
    pub fn start(ingest: &'a Ingest, store: &Store, is_dry: bool) -> Result<Self> {
        let (image, destination) = match &ingest.label {
            Some(name) => {
                let image = Volume::open(store).map_err(|error| {
                    error.advise("a label needs its image, so ingest that first")
                })?;
                let place = image.label_store(name)?;
                (Some((image, name.clone())), place)
            }
            None => (Volume::above_label(store)?, store.clone()),
        };
        let volume = match Node::open(&destination) {
            _ if ingest.overwrite => None,
            Ok(Node::Group(group)) => Volume::from_group(group).map(Some).or_else(absent)?,
            Ok(Node::Array(_)) => {
                return Err(error!(
                    InvalidInput,
                    "{destination}: is an array, not a volume; choose another path"
                ));
            }
            Err(error) => absent(error)?,
        };
        let inputs = store.inputs();
        let mut run = Self {
            ingest,
            store: destination.clone(),
            destination,
            draft: None,
            image,
            naming: Naming::new(ingest, volume.as_ref())?,
            volume,
            table: ingest.positions.as_ref().map(|path| Table::new(inputs.at(path))),
            inputs,
            reading: Reading {
                axes: ingest.axes.as_deref().map(str::parse).transpose()?,
                series: ingest.series,
                alone: false,
                may_be_partial: ingest.watches,
            },
            kind: None,
            looks_elsewhere: ingest.replace,

            visits: HashMap::new(),
            told: HashSet::new(),
            failures: BTreeMap::new(),
            report: Report::default(),
        };
        ensure!(
            ingest.blend != Some(Blend::Feather) || !run.holds_labels(),
            error!(InvalidInput, "labels cannot be mixed")
                .suggest("leave out {}", [Remedy::option("blend")])
        );
        for path in ingest.sources.iter().chain(&ingest.positions).filter(|_| ingest.watches) {
            files::check_local(path).map_err(|error| error.at("what is watched"))?;
        }
        if ingest.overwrite {
            ingest
                .sources
                .iter()
                .chain(&ingest.positions)
                .try_for_each(|source| files::check_outside(source, &run.destination))?;
        }
        if let Some(volume) = &mut run.volume {
            volume.roles()?;
            if !is_dry {
                volume.levels()[0].check_writable()?;
            }
            volume.check_options(&ingest.options)?;
            let base = &volume.levels()[0];
            (run.report.before, run.report.form_before) =
                (Some(base.bounds().clone()), Some(base.form()));
            if !is_dry {
                volume.take_options(&ingest.options)?;
                if volume.description.settings.is_some() {
                    run.report.pyramid_shards = volume.update_pyramid(&[])?;
                }
            }
        }
        Ok(run)
    }

    /// Whether its values are names, which interpolation would turn into others.
    pub fn holds_labels(&self) -> bool {
        let method =
            self.ingest.options.downsample.or(self.volume.as_ref().map(Volume::downsample));
        self.image.is_some() || method == Some(Downsample::Mode)
    }

    /// Stores these files.
    pub fn take(&mut self, sources: Vec<Source>) -> Result<()> {
        let plan = self.ready(sources)?;
        if self.store.has_workers() {
            self.share_out(plan.drawings)?
        } else {
            self.deliver(plan.drawings)?
        }
        if self.ingest.watches { self.publish() } else { Ok(()) }
    }

    /// Plans these files, and readies the volume for them.
    fn ready(&mut self, sources: Vec<Source>) -> Result<Plan> {
        sources.iter().for_each(|source| self.forget_failure(&source.path));
        let files = self.open(sources)?;
        let skipped = self.report.skipped;
        // A rival may be first to create the volume, or to name a channel.
        loop {
            self.volume.iter_mut().try_for_each(Volume::refresh)?;
            let placed = self.place(&files)?;
            let plan = self.plan(placed)?;
            if self.prepare(&plan)? {
                return Ok(plan);
            }
            (self.kind, self.report.skipped) = (None, skipped);
        }
    }

    /// Makes way for a new volume, and gives the place to create it in.
    pub fn make_way(&mut self) -> Result<Store> {
        if self.ingest.overwrite && self.draft.is_none() {
            let draft = self.draft.insert(Draft::begin(&self.destination, true, "an ingest")?);
            self.store = draft.store().clone();
        }
        Ok(self.store.clone())
    }

    /// Replaces what was at the destination, once there is something to replace it with.
    fn publish(&mut self) -> Result<()> {
        let Some(draft) = self.draft.take_if(|_| self.report.written > 0) else { return Ok(()) };
        draft.publish()?;
        self.store = self.destination.clone();
        self.image.iter_mut().try_for_each(|(image, name)| image.take_in_label(name))?;
        Volume::open(&self.store).map(|volume| self.volume = Some(volume))
    }

    pub fn finish(mut self) -> Result<Report> {
        if self.draft.is_some() && (self.report.failed > 0 || self.report.written == 0) {
            return Err(error!(
                InvalidInput,
                "{}: is as it was, since {} of the files could not be read",
                self.destination,
                self.report.failed
            ));
        }
        self.publish()?;
        let has_nothing = self.report.written + self.report.skipped == 0;
        let counts = |is_an_image: &&bool| **is_an_image || has_nothing || !self.ingest.watches;
        let unstored = self.failures.values().filter(counts).count() as u64;
        Ok(Report { volume: self.volume, unstored, ..self.report })
    }

    /// Leaves a file out, and goes on with the others.
    pub fn fail(&mut self, path: &Path, error: Error) {
        self.report.failed += u64::from(
            self.failures.insert(path.to_owned(), error.kind() != ErrorKind::Unsupported).is_none(),
        );
        self.ingest.tell(Event::Failed(error));
    }

    /// Gives a file another chance.
    pub fn forget_failure(&mut self, path: &Path) {
        self.report.failed -= u64::from(self.failures.remove(path).is_some());
    }

    pub fn has_failed(&self, path: &Path) -> bool {
        self.failures.contains_key(path)
    }

    /// While watching, one file's fault is reported and the rest go on. Otherwise it ends the run,
    /// before anything is written.
    pub fn skip_if_watching<T>(&mut self, path: &Path, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if self.ingest.watches && error.kind() != ErrorKind::Interrupted => {
                self.fail(path, error);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Gives a notice, unless one on this `topic` has been given.
    pub fn note_once(&mut self, topic: &str, notice: impl FnOnce() -> Advice) {
        if !self.told.contains(topic) {
            self.told.insert(topic.to_owned());
            self.ingest.note(notice());
        }
    }
}

fn absent(error: Error) -> Result<Option<Volume>> {
    if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) }
}
