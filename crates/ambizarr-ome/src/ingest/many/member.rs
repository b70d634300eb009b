//! The ingest of one image among many.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use ambizarr::internal::input::Inputs;
use ambizarr::{Group, Result, Store};

use super::route::Routed;
use super::setup::Setup;
use crate::containers::Record;
use crate::ingest::commit::{self, Progress};
use crate::ingest::context::Context;
use crate::ingest::discover::{self, Scheme, Source};
use crate::ingest::log::Log;
use crate::ingest::target::Target;
use crate::ingest::{Ingest, plan};

/// The topics of the notices that any image has given.
pub(super) type Told = Arc<Mutex<HashSet<String>>>;

/// What an image's ingest has from being one of many.
#[derive(Clone)]
pub(in crate::ingest) struct Member {
    pub name: String,
    /// What stands for each channel in the files' names, throughout the container.
    pub channel_keys: Vec<String>,
    /// Whether one file is all of it, so that no number in that file's name is a section's.
    pub is_one_file: bool,
    /// Opens sources with the settings of the container's store, wherever the image is made.
    pub inputs: Inputs,
    pub told: Told,
    pub progress: Option<Arc<Progress>>,
}

/// An image's ingest, with its files and its place.
pub(super) struct Job {
    pub ingest: Ingest,
    pub sources: Vec<Source>,
    pub store: Store,
    /// Within the container.
    pub path: String,
}

/// What a job has to store.
pub(super) struct Size {
    pub images: u64,
    pub bytes: u64,
}

impl Job {
    pub fn new(
        setup: &Setup,
        record: &Record,
        routed: &Routed,
        store: Store,
        path: String,
        told: &Told,
    ) -> Self {
        let (mut ingest, is_label) = (setup.ingest.clone(), setup.ingest.label.is_some());
        (ingest.series, ingest.all_series) = (routed.series, false);
        ingest.overwrite &= is_label;
        ingest.pattern.take_if(|_| !setup.joins_files);
        // An image that exists may have been corrected since.
        if setup.joins_files && !is_label && Group::open(&store).is_err() {
            ingest.options = record.described.complete(&ingest.options);
        }
        ingest.member = Some(Member {
            name: routed.name.clone(),
            channel_keys: if is_label { Vec::new() } else { record.channel_keys.clone() },
            is_one_file: !setup.joins_files,
            inputs: setup.store.inputs(),
            told: told.clone(),
            progress: None,
        });
        Self { ingest, sources: routed.sources.clone(), store, path }
    }

    /// Makes it one of so many `workers`, which share the memory and count their progress together.
    pub fn share(&mut self, progress: &Arc<Progress>, workers: usize) {
        self.ingest.memory /= workers as u64;
        self.ingest.member.iter_mut().for_each(|own| own.progress = Some(progress.clone()));
    }

    /// Checks names and headers, and writes nothing. Registration is too costly to do twice, so a job
    /// that asks for it is not planned.
    pub fn check(&self) -> Result<Size> {
        // The run itself reports a file that does not decode.
        let ingest = &Ingest { on_event: None, ..self.ingest.clone() };
        let (target, log) = (Target::open(ingest, &self.store)?, Log::new(ingest));
        let (cx, mut scheme) =
            (Context { ingest, target: &target, log: &log }, Scheme::new(ingest, &target)?);
        let files = discover::open(cx, &scheme, self.sources.clone())?;
        let found = discover::place(cx, &mut scheme, &files)?;
        let bytes = found.tiles.iter().map(|tile| {
            let (image, [height, width]) = (&tile.pixels.opened.image, tile.placed.shape);
            let sizes = [height, width, image.channels, image.data_type.size().unwrap_or(1) as u64];
            sizes.into_iter().fold(1, u64::saturating_mul)
        });
        let mut size =
            Size { images: found.tiles.len() as u64, bytes: bytes.fold(0, u64::saturating_add) };
        if found.tiles.is_empty() || !scheme.registration.methods.is_none() {
            return Ok(size);
        }
        let plans = plan::plan(cx, &scheme, &found.tiles, ingest.replace)?;
        plan::check_axes(cx, &found)?;
        if target.volume.is_none() {
            commit::create_apart(cx, &Store::memory(), &found, &plans)?;
        }
        size.images = plans.iter().map(plan::SectionPlan::stores).sum();
        Ok(size)
    }
}
