//! Whether an ingest is one of many images, and what it takes from the container that is there.

use std::collections::BTreeMap;

use ambizarr::{Remedy, Result, Store, ensure, error};

use super::route::{Place, Routed};
use crate::Volume;
use crate::containers::{Container, Described, Record, Slot};
use crate::ingest::discover::{Matcher, Natural};
use crate::ingest::{Ingest, Order};
use crate::volume::{Pattern, SourceRules};

/// What stays the same throughout an ingest of many images.
pub(in crate::ingest) struct Setup {
    /// The user's options, and for the rest those of the container's first image.
    pub(super) ingest: Ingest,
    /// The same, as far as they concern finding files.
    pub(super) scouting: Ingest,
    /// The container's place.
    pub(super) store: Store,
    /// `None` if there is none yet, or it is to be replaced.
    pub(super) container: Option<Container>,
    pub(super) is_plate: bool,
    /// The well's path, if the destination is one well of the plate.
    pub(super) well: Option<String>,
    /// Whether several files may make one image. Otherwise each file has images of its own.
    pub(super) joins_files: bool,
    /// The names of the first image's channels.
    channel_names: Vec<String>,
}

impl Setup {
    /// `None` if the ingest is of one volume.
    pub fn new(given: &Ingest, store: &Store) -> Result<Option<Self>> {
        let is_replaced = replaces_all(given);
        let mut container = if is_replaced { None } else { Container::find(store)? };
        let (mut ingest, mut channel_names) = (given.clone(), Vec::new());
        if let Some(first) = container.as_ref().and_then(first_image) {
            inherit(&mut ingest, first.source_rules()?);
            channel_names.extend(first.channel_names().into_iter().map_while(|name| name));
        }
        let pattern =
            |text: &String| Pattern { text: text.clone(), given: true, ..Pattern::default() };
        let matcher = ingest.pattern.as_ref().map(pattern).map(Matcher::new).transpose()?;
        let (has_wells, has_fields) =
            matcher.as_ref().map_or((false, false), |own| (own.names_wells(), own.names_fields()));
        if !(has_wells || has_fields || ingest.all_series) {
            return container.map_or(Ok(None), |container| Err(misfit(&container)));
        }
        check_options(&ingest, has_fields)?;
        let (mut store, mut well) = (store.clone(), None);
        if let Some(slot) = Slot::find(&store.child("0")?, None).ok().flatten()
            && let Some((path, _)) =
                slot.path.rsplit_once('/').filter(|_| !has_wells && !is_replaced)
        {
            (store, well) = (slot.container.store().clone(), Some(path.to_owned()));
            container = Some(slot.container);
        } else {
            ensure!(
                Slot::find(&store, None)?.is_none(),
                InvalidInput,
                "{store}: is the place of one image, and cannot hold several; give its plate or collection"
            );
        }
        let is_plate = has_wells || well.is_some();
        match &container {
            Some(container) => {
                check_container(container, is_plate, ingest.options.ome_version.as_deref())?
            }
            None => {
                ensure!(
                    ingest.label.is_none(),
                    NotFound,
                    "{store}: is no plate or collection; labels need their images, so ingest those first"
                );
                ambizarr::internal::Draft::check(&store, is_replaced).or_else(|error| {
                    // A concurrent writer may have made it meanwhile.
                    Container::find(&store)?.map(drop).ok_or(error)
                })?;
            }
        }
        let joins_files = has_wells
            || has_fields
            || ingest.order.is_some()
            || matcher.is_some_and(|own| "tczyx".chars().any(|field| own.has(field)));
        let scouting = Ingest { label: None, overwrite: false, ..ingest.clone() };
        Ok(Some(Self {
            ingest,
            scouting,
            store,
            container,
            is_plate,
            well,
            joins_files,
            channel_names,
        }))
    }

    /// Adds to a container's record what these images bring.
    pub(super) fn note(&self, record: &mut Record, routed: &[Routed]) {
        for own in routed {
            if let Place::Series(key) = &own.place {
                record.number(key);
            }
        }
        if !self.joins_files || self.ingest.label.is_some() {
            return;
        }
        record.described = Described::of(record.described.complete(&self.ingest.options));
        let words = routed.iter().flat_map(|own| &own.channels);
        let words = BTreeMap::from_iter(words.map(|word| (Natural::of(word), word)));
        let has =
            |names: &[String], word: &Natural| names.iter().any(|own| Natural::of(own) == *word);
        // If the channels' names are just what the files have for `{c}`, they give the order.
        let orders = [&self.ingest.options.channel_names, &self.channel_names];
        let order = orders.into_iter().find(|names| words.keys().all(|word| has(names, word)));
        if record.channel_keys.is_empty() && !words.is_empty() {
            record.channel_keys = order.cloned().unwrap_or_default();
        }
        for (natural, word) in words {
            if !has(&record.channel_keys, &natural) {
                record.channel_keys.push(word.clone());
            }
        }
    }
}

/// Whether the whole container is replaced. With a label, `overwrite` replaces only that label.
pub(super) fn replaces_all(ingest: &Ingest) -> bool {
    ingest.overwrite && ingest.label.is_none()
}

fn first_image(container: &Container) -> Option<Volume> {
    Volume::open(&container.store().child(&container.first_image().ok()??).ok()?).ok()
}

/// Takes what a volume would remember, so that a new image is made as the first was.
fn inherit(ingest: &mut Ingest, rules: SourceRules) {
    let is_told = ingest.pattern.is_some() || ingest.order.is_some() || ingest.positions.is_some();
    let is_same = |own: &Pattern| !is_told || ingest.pattern.as_ref() == Some(&own.text);
    if let Some(pattern) = rules.pattern.filter(|own| own.given && is_same(own)) {
        ingest.pattern = Some(pattern.text);
        ingest.overlap = ingest.overlap.or(pattern.overlap);
        ingest.steps = pattern.steps.into_iter().chain(ingest.steps.clone()).collect();
    }
    if rules.is_ordered && !is_told {
        ingest.order = Some(Order::Name);
    }
    if ingest.label.is_none() {
        ingest.stitches |= rules.registration.stitch;
        ingest.align = ingest.align.or(rules.registration.align);
        ingest.matches_intensity |= rules.registration.match_intensity;
        ingest.flat_field = ingest.flat_field.take().or(rules.flat_field.map(Into::into));
    }
}

fn check_options(ingest: &Ingest, has_fields: bool) -> Result<()> {
    let one_by_one = [
        ("positions", ingest.positions.is_some()),
        ("save_positions", ingest.save_positions.is_some()),
        ("gather", ingest.gather.is_some()),
    ];
    for (name, is_given) in one_by_one {
        ensure!(
            !is_given,
            error!(InvalidInput, "an option is for one volume, but this ingest makes several")
                .suggest(
                    "leave out {}, or ingest each image by itself, at its path",
                    [Remedy::option(name)]
                )
        );
    }
    ensure!(
        !(ingest.watches && ingest.overwrite),
        error!(InvalidInput, "a watcher cannot replace a plate or a collection as a whole")
            .suggest("leave out {}, and give a new path", [Remedy::switch("overwrite")])
    );
    ensure!(
        !(ingest.all_series && has_fields),
        error!(InvalidInput, "both the names and the files' images would number the fields")
            .suggest(
                "leave `{field}` out of {}, or choose one image with {}",
                ["pattern", "series"].map(Remedy::option)
            )
    );
    Ok(())
}

fn check_container(container: &Container, is_plate: bool, version: Option<&str>) -> Result<()> {
    ensure!(container.is_plate() == is_plate, misfit(container));
    ensure!(
        is_plate || container.has_record(),
        InvalidInput,
        "{}: is another tool's collection, which does not say what files its images are of; choose another path",
        container.store()
    );
    container.check_takes(version).map_err(|error| error.at(container.store()))
}

/// The ingest does not say which of the container's images its files go to.
fn misfit(container: &Container) -> ambizarr::Error {
    let error = error!(InvalidInput, "{}: is a {} of images", container.store(), container.kind());
    match container.is_plate() {
        true => error.suggest(
            "give {} with `{well}`, or the path of one image in it, such as B/3/0",
            [Remedy::option("pattern")],
        ),
        false => error.suggest(
            "give {}, or {} with `{field}` and no `{well}`, or the path of one image in it",
            [Remedy::value("series", "all"), Remedy::option("pattern")],
        ),
    }
}
